"""Prose without what surrounds it: licences, ids, speaker tags, headings, HTML and wrapped lines."""
# ruff: noqa: SIM905

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from html.parser import HTMLParser
from itertools import chain, groupby, islice, pairwise

import regex

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.words import is_unspaced
from recovery_hf.corpora.passage import MAX_LINE_CHARACTERS, Passage, batches
from recovery_hf.corpora.rows import Reader, Records
from recovery_hf.corpora.tables import DELIMITERS, splits_evenly
from recovery_hf.corpora.text import split_lines

# Files are often joined end to end, so the layout is judged anew for each stretch of so many lines.
_STRETCH = 1000
_AS_IT_IS = "To take each line as it is, give --format text."
_GUTENBERG = re.compile(r"\s*\*{3} ?(START|END) OF TH(E|IS) .{0,10}PROJECT GUTENBERG", re.IGNORECASE)
_GUTENBERG_SIGN_OFF = re.compile(r"End of (the |this )?Project Gutenberg", re.IGNORECASE)
_NUMBERED = re.compile(r"^\s*\d+(\t|[.)]\s+)(?=[^\t]+$)")
_TAGS = re.compile(r"</[A-Za-z][\w:]*>|^<\w+ [\w:]+=[\"']")
_CHAT_TIER = re.compile(r"^%\w+:\s|^\*\w+:\s.* \S*[.?!](?<!\w.)( \x15.*)?$")
# BabyLM's and WikiText's: a speaker's tag; a heading; a note on what is done; and a mark inside a word.
_SPEAKER = re.compile(r"^(\*[A-Z][A-Z\d]*:(\s+|$)|[A-Z]:\t)")
_HEADING = re.compile(r"^(= |==)[= ]*+[^=]+=[= ]*$")
_NOTE = re.compile(r"\[[^\[\]]*\]$|%[a-z]+:\s")
_ESCAPE = re.compile(r" @([-,.])@ ")
_STOP = regex.compile(r"\p{Sentence_Terminal}")
_CLAUSE_END = regex.compile(r"""(?r)[\p{Sentence_Terminal}…:;,][\s"'_\p{Pi}\p{Pf}\p{Pe}]*""")  # From the end.
_TWO_BREAKS = re.compile(r"(<br ?/?>\s*){2,}", re.IGNORECASE)
_INLINE = """
    a abbr acronym b bdi bdo big br c cite code data del dfn em font hi i img ins kbd mark nobr q ruby samp
    small span strike strong sub sup time tt u var w wbr
""".split()
_NOT_PROSE = """
    aside button footer h1 h2 h3 h4 h5 h6 header nav noscript rt script select style svg teiheader
    template title
""".split()


def plain_lines(chunks: Iterator[str], name: str, reader: Reader) -> Records:
    corpus = reader.corpus
    # A perturbed line may be longer than its original.
    limit = 2 * MAX_LINE_CHARACTERS if reader.verbatim else MAX_LINE_CHARACTERS
    lines: Records = enumerate(split_lines(chunks, name, limit), 1)
    if corpus.format is None:
        # Lines that go with those of another file, being `verbatim`, are never changed: only refused.
        if not reader.verbatim:
            lines = _without_numbers(_without_licence(lines, name, reader.dropped), name)
        lines = _checked(lines, name, reader)
    return paragraphs(lines, name) if corpus.paragraphs else lines


def _stretches(lines: Records, name: str) -> Iterator[tuple[list[tuple[int, str]], list[str], str]]:
    """Each stretch, the lines to judge it by, and its name. A short last one borrows the lines before it."""
    recent: deque[str] = deque(maxlen=_STRETCH)
    while stretch := list(islice(lines, _STRETCH)):
        place = f"Near line {stretch[0][0]:,}, {name}" if recent else name
        recent.extend(line.rstrip()[:1000] for _, line in stretch)
        yield stretch, list(recent), place


def _without_numbers(lines: Records, name: str) -> Records:
    """A file that begins with numbered lines must go on so. `_checked` refuses numbers that begin later."""
    head = list(islice(lines, _STRETCH))
    filled = [line.rstrip() for _, line in head if line.strip()]
    if not (_are_numbered(filled) and _NUMBERED.match(filled[0])):
        yield from chain(head, lines)
        return
    for stretch, sample, place in _stretches(chain(head, lines), name):
        if _share([line for line in sample if line], _NUMBERED) < 0.5:
            raise RecoveryError(f"{place} stops numbering its lines. Split it there. {_AS_IT_IS}")
        yield from ((number, _NUMBERED.sub("", line.rstrip())) for number, line in stretch)


def _are_numbered(lines: Sequence[str]) -> bool:
    return len(lines) > 1 and _share(lines, _NUMBERED) >= 0.8


def _checked(lines: Records, name: str, reader: Reader) -> Records:
    """`lines`, unless some stretch of them is not one sentence or paragraph a line."""
    for stretch, sample, place in _stretches(lines, name):
        filled = [line.lstrip() for line in sample if line]
        if _share(filled, _TAGS) >= 0.5:
            raise tags_refused(place)
        if not reader.verbatim and _share(filled, _CHAT_TIER) >= 0.5:
            raise RecoveryError(f"{place} looks like CHAT. For its speech, give --format chat. {_AS_IT_IS}")
        if _is_table([_SPEAKER.sub("", line) for line in filled], reader.verbatim):
            remedy = "For one column, give --format csv and --column, with --no-header if no row names them."
            raise RecoveryError(f"{place} looks like a table. {remedy} {_AS_IT_IS}")
        if not reader.verbatim and _are_numbered(filled):
            raise RecoveryError(f"{place} has numbered lines below others. Split it there. {_AS_IT_IS}")
        if not (reader.corpus.paragraphs or reader.verbatim) and _is_wrapped(sample):
            raise RecoveryError(f"{place} looks hard-wrapped. To join lines, give --paragraphs. {_AS_IT_IS}")
        yield from stretch


def tags_refused(name: str) -> RecoveryError:
    remedy = "For the text between its tags, give --format html."
    return RecoveryError(f"{name} looks like a web page or XML. {remedy} {_AS_IT_IS}")


def _share(lines: Sequence[str], sign: re.Pattern[str]) -> float:
    return sum(map(bool, map(sign.search, lines))) / max(len(lines), 1)


def _is_table(lines: Sequence[str], may_be_shuffled: bool) -> bool:
    """Prose has commas too, but in no fixed number and with spaces after them."""
    for delimiter in DELIMITERS:
        is_common = sum(delimiter in line for line in lines) > max(1, len(lines) / 2)
        if is_common and splits_evenly(lines, delimiter):
            names = lines[0].split(delimiter)
            has_header = len(names) > 1 and all(name.strip('"').isidentifier() for name in names)
            tight = re.compile(rf"[{delimiter}][A-Za-z]|\D[{delimiter}]\d|^\d+[{delimiter}][^\d\s]|\|.*\w")
            if delimiter == "\t" or has_header or (_share(lines, tight) >= 0.9 and not may_be_shuffled):
                return True
    return False


def _is_wrapped(lines: Sequence[str]) -> bool:
    """Whether many lines stop in mid-clause, and do so where the next word would pass a common margin."""
    lengths = sorted(len(line) for line in lines if line)
    margin = lengths[len(lengths) * 19 // 20] if lengths else 0
    if not 30 <= margin <= 140 or sum(bool(_STOP.search(line)) for line in lines) < len(lengths) / 10:
        return False
    unfinished = full = running_on = 0
    for line, after in pairwise(lines):
        if line and after and not _CLAUSE_END.match(line):
            word = after.strip()[0] if is_unspaced(after) else after.split()[0]
            unfinished += 1
            if len(line) + 1 + len(word) > 0.85 * margin:
                full += 1
                running_on += not word[0].isupper()  # Each line of verse may begin with a capital.
    return running_on >= max(2, len(lengths) / 5) and full >= 0.7 * unfinished


def checked_cells(passages: Iterable[Passage], name: str) -> Iterator[Passage]:
    """The lines of a table's cells, unless the cells hold hard-wrapped documents."""
    for batch in batches(passages):
        holds_documents = len({passage.number for passage in batch}) < len(batch) / 2
        if holds_documents and _is_wrapped([passage.text.rstrip() for passage in batch]):
            raise RecoveryError(
                f"Near row {batch[0].number:,}, {name} looks hard-wrapped. To join lines, give --paragraphs. "
                "To take each line as it is, name the format with --format."
            )
        yield from batch


def paragraphs(lines: Iterable[tuple[int, str]], name: str) -> Records:
    """Each run of numbered lines between blank ones, joined, with the number of its first."""
    for filled, run in groupby(lines, key=lambda line: bool(line[1].strip())):
        start, text = 0, ""
        for number, line in run if filled else ():
            start = start or number
            text += line.strip() + "\n"
            if len(text) > MAX_LINE_CHARACTERS:
                raise RecoveryError(
                    f"The paragraph at line {start:,} of {name} is longer than the limit of "
                    f"{MAX_LINE_CHARACTERS:,} characters. Put a blank line between paragraphs."
                )
        if text:
            yield start, _unwrapped(text.strip())


def _unwrapped(text: str) -> str:
    """A word that was broken after its hyphen is one word again. Chinese is broken where it has no space."""
    between = "" if " " not in text and is_unspaced(text) else " "
    return re.sub("[ \t]+", " ", re.sub(r"(?<=\w-)\n|\xad\n", "", text).replace("\n", between))


def _without_licence(lines: Records, name: str, dropped: Counter[str]) -> Records:
    """Of one or more books from Project Gutenberg, what lies between the START and END lines."""
    head = list(islice(lines, _STRETCH))
    first_marker = next(filter(None, (_GUTENBERG.match(line) for _, line in head)), None)
    is_book = first_marker is not None and first_marker[1].upper() == "START"
    is_text, last_marker = not is_book, 0
    for number, line in chain(head, lines):
        marker = _GUTENBERG.match(line)
        # A licence and the next book's header are shorter than a stretch.
        if (marker and not is_book) or (not is_text and number - last_marker > _STRETCH):
            raise RecoveryError(
                f"Near line {number:,}, {name} mixes Project Gutenberg's licence with text that is not from "
                f"their books. Remove the licence. {_AS_IT_IS}"
            )
        if marker or (is_book and _GUTENBERG_SIGN_OFF.match(line)):
            is_text, last_marker = marker is not None and marker[1].upper() == "START", number
        elif is_text:
            yield number, line
            continue
        dropped["of Project Gutenberg's header and licence"] += 1


def without_markup(passages: Iterator[Passage], dropped: Counter[str]) -> Iterator[Passage]:
    """BabyLM and WikiText come as tables too, so this serves any format. A stray heading is no layout."""
    stretch = list(islice(passages, _STRETCH))
    first_line = next((passage.text.strip() for passage in stretch if passage.text.strip()), "")
    is_marked = bool(_HEADING.match(first_line)) or _has_markup(stretch)
    while stretch:
        # Markup may begin in the last few lines of a stretch, so the next one is judged before it is read.
        following = list(islice(passages, _STRETCH))
        if following and not is_marked:
            is_marked = _has_markup((stretch + following)[-_STRETCH:])
        for passage in stretch:
            text = passage.text.strip()
            if not is_marked:
                yield passage
            elif _HEADING.match(text) or _NOTE.match(text):
                dropped["headings and notes"] += 1
            else:
                yield passage._replace(text=_ESCAPE.sub(r"\1", _SPEAKER.sub("", text)))
        stretch = following


def _has_markup(passages: Iterable[Passage]) -> bool:
    lines = [passage.text.strip() for passage in passages if passage.text.strip()]
    return any(_share(lines, sign) >= 0.01 for sign in (_SPEAKER, _HEADING, _ESCAPE))


class _Page(HTMLParser):
    """The text of each block of a page, less what is not its prose."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks, self.left_out = [""], 0
        self._within: list[str] = []

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in _NOT_PROSE:
            self._within.append(tag)
        elif tag == "br":
            self.blocks[-1] += "\n"
        elif tag not in _INLINE:
            self.blocks.append("")

    def handle_endtag(self, tag: str) -> None:
        if tag in self._within:
            del self._within[self._within.index(tag) :]
        elif tag not in _INLINE:
            self.blocks.append("")

    def handle_data(self, data: str) -> None:
        if not self._within:
            self.blocks[-1] += data
        elif data.strip():
            self.left_out += 1


def html_paragraphs(text: str, name: str, dropped: Counter[str]) -> Records:
    page = _Page()
    try:
        page.feed(_TWO_BREAKS.sub("<p>", text))
        page.close()
    except AssertionError as error:  # The parser's way to refuse a declaration.
        raise RecoveryError(f"{name} is not valid HTML ({error}). Mend it.") from None
    dropped["of headings, menus and scripts"] += page.left_out
    blocks = (_unwrapped(block.strip()) for block in page.blocks if block.strip())
    return _without_licence(enumerate(blocks, 1), name, dropped)
