"""Plain text: joining wrapped lines, and noticing a file that is not prose with a line for each unit."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.words import is_unspaced
from recovery_hf.corpora.passage import MAX_LINE_CHARACTERS
from recovery_hf.corpora.rows import TEXT_NAMES, called

_SAMPLE_LINES = 2000
_NEARLY_ALL = 0.9
_SENTENCE_END = re.compile(r"""[.!?…:。！？]["'”’»)\]_]*$""")
_DELIMITERS = {"\t": "tabs", "|": "bars", ";": "semicolons", ",": "commas"}
# Formats that we do not read: how the file begins, or what most of its lines hold.
_FOREIGN_STARTS = {
    "XML or HTML": re.compile(r"<\?xml|<!doctype|<(html|tei)\b", re.IGNORECASE),
    "a Praat TextGrid": re.compile('File type = "ooTextFile'),
    "SubStation subtitles": re.compile(r"\[Script Info\]"),
    "AMR graphs": re.compile(r"# (::\w|AMR)"),
    "LaTeX": re.compile(r"\\documentclass"),
}
_FOREIGN_LINES = {
    "XML or HTML": re.compile(r"^</?[A-Za-z][^<>]*>$|</[A-Za-z][\w:]*>|^<\w+ [\w:]+=[\"']"),
    "bracketed trees": re.compile(r"\([A-Z][A-Z$-]*\d? +[^\s()]*[()]"),
    "tagged text": re.compile(r"^(\S+[/_][^\s/_]+ +){2}\S+[/_][^\s/_]"),
    "a token on each line": re.compile(
        r"^\S+\s(\S+\s){0,9}(O|[BI]-\w+)$|^\S+\t[A-Z][A-Z\d$]+(\t\S+)*$|^\d+\s\S+\s\S+\s[A-Z]+\s.*\s\d+\s\S"
    ),
    "Toolbox records": re.compile(r"^\\\w+ "),
    "text with timestamps": re.compile(r"^[\[(]?\d+:\d\d:\d\d"),
}
_CHAT_LINE = re.compile(r"[*%]\w+:\s|@\w")


def blocks(lines: Iterable[str], name: str) -> Iterator[tuple[int, list[str]]]:
    """Each run of lines between blank ones, stripped, with the number of its first."""
    numbered = enumerate((line.strip() for line in lines), 1)
    for filled, run in groupby(numbered, key=lambda line: bool(line[1])):
        block, size = list[str](), 0
        for number, line in run if filled else ():
            block.append(line)
            start, size = number + 1 - len(block), size + len(line) + 1
            if size > MAX_LINE_CHARACTERS:
                raise RecoveryError(
                    f"The paragraph at line {start:,} of {name} is longer than the limit of "
                    f"{MAX_LINE_CHARACTERS:,} characters. Put a blank line between paragraphs."
                )
        if block:
            yield start, block


def paragraphs(lines: Iterable[str], name: str) -> Iterator[tuple[int, str]]:
    for number, block in blocks(lines, name):
        text = "\n".join(block)
        # A word that was broken after its hyphen is one word again. Chinese is broken where it has no space.
        between = "" if " " not in text and is_unspaced(text) else " "
        yield number, re.sub(r"(?<=\w-)\n|\xad\n", "", text).replace("\n", between)


def hidden_structure(head: str) -> str | None:
    """What the start of a file looks like, if not prose, and the remedy."""
    lines = [
        text[:1000] for line in head.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES] if (text := line.strip())
    ]
    if not lines:
        return None
    if _share(lines, _CHAT_LINE) >= _NEARLY_ALL:
        return "CHAT. For the utterances alone, give --format chat"
    foreign = [kind for kind, start in _FOREIGN_STARTS.items() if start.match(head)]
    foreign += [kind for kind, sign in _FOREIGN_LINES.items() if _share(lines, sign) >= 0.5]
    if foreign:
        return f"{foreign[0]}, whose markup is being read as words. Save the text alone in a plain file"
    for delimiter, plural in _DELIMITERS.items():
        if _is_table(lines, delimiter):
            form = "--format tsv" if delimiter == "\t" else "--format csv"
            return f"a table split by {plural}. For one column, give {form} and --column"
    return None


def _share(lines: Sequence[str], sign: re.Pattern[str]) -> float:
    return sum(bool(sign.search(line)) for line in lines) / len(lines)


def _is_table(lines: Sequence[str], delimiter: str) -> bool:
    counts = Counter(line.count(delimiter) for line in lines)
    if len(lines) < 2 or counts[0] > max(len(lines) * (1 - _NEARLY_ALL), len(lines) > 2):
        return False
    if delimiter in "\t|":
        return True
    # Prose has commas too, but with spaces after them.
    names = lines[0].split(delimiter)
    is_header = len(names) > 1 and (called(names, *TEXT_NAMES) or all(name.isidentifier() for name in names))
    tight = re.compile(rf'{delimiter}[^\W\d]|\D{delimiter}\d|\d{delimiter}"')
    return bool(is_header) or _share(lines, tight) >= _NEARLY_ALL


def looks_wrapped(head: str) -> bool:
    """Whether many lines stop in mid-sentence, just where the next word would pass a common margin."""
    lines = [line.rstrip() for line in head.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]]
    lengths = sorted(len(line) for line in lines if line)
    margin = lengths[len(lengths) * 19 // 20] if lengths else 0
    if (
        not 30 <= margin <= 140
        or sum(bool(re.search(r"[.!?。！？]", line)) for line in lines) < len(lengths) / 10
    ):
        return False
    broken = sum(
        len(line) + 1 + _first_word_length(after) > 0.8 * margin and not after.lstrip()[0].isupper()
        for line, after in pairwise(lines)
        if line and after and not _SENTENCE_END.search(line)
    )
    return broken >= max(2, len(lengths) / 4)


def _first_word_length(line: str) -> int:
    return 1 if is_unspaced(line) else len(line.split()[0])
