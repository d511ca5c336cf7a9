"""Speech written down: CHAT transcripts and subtitles. Each utterance or cue is a line."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from recovery_hf.corpora.passage import MAX_LINE_CHARACTERS, Passage, too_long
from recovery_hf.corpora.prose import blocks

CUE_TIMES = re.compile(r"^(\d+:)?\d+:\d\d[,.]\d+ *--> *\d", re.MULTILINE)
_CUE_MARKUP = re.compile(r"</?[A-Za-z\d][^<>]*>|\{\\[^{}]*\}")
# A count of repetitions; and a time mark, as CLAN shows it and as it is then copied.
_UNSPOKEN = re.compile(r"\[x \d+\]|•\d+_\d+•")
# Pitch, speed and voice; and within a word, a drawn-out sound or a pause.
_PROSODY = re.compile(r"[↑↓↗↘→⇗⇘≈≋‡„∙°∆∇◉▁▔☺♋⁇∬∮⁎]|(?<=[^\W\d])[:^]+")


def read_chat(lines: Iterable[str], name: str, dropped: Counter[str]) -> Iterator[Passage]:
    """The words of the main tiers as CLAN counts them: without codes, fillers or retraced words."""
    from rustling.chat import CHAT

    for number, tier in _tiers(lines, name):
        if tier.startswith("*"):
            parsed = CHAT.from_strs([_UNSPOKEN.sub("", tier)], parallel=False, strict=False)
            # A terminator such as +//? keeps only its punctuation.
            words = (
                re.sub("[^.?!]", "", word) if word[0] == "+" else word for word in parsed.words() if word
            )
            yield Passage(" ".join(_PROSODY.sub("", " ".join(words)).split()), number)
        elif not tier.startswith(("@", "%")):
            dropped["outside any CHAT tier"] += 1


def _tiers(lines: Iterable[str], name: str) -> Iterator[tuple[int, str]]:
    """An indented line goes on with the tier above it."""
    start, tier = 1, ""
    for number, line in enumerate(lines, 1):
        if tier and line[:1].isspace():
            tier += " " + line.strip()
        elif line.strip():
            if tier:
                yield start, tier
            start, tier = number, line.strip()
        if len(tier) > MAX_LINE_CHARACTERS:
            raise too_long(name, start)
    if tier:
        yield start, tier


def read_subtitles(lines: Iterable[str], name: str, dropped: Counter[str]) -> Iterator[Passage]:
    """SubRip and WebVTT: the lines below each pair of times."""
    for number, block in blocks(lines, name):
        times = [index for index, line in enumerate(block) if CUE_TIMES.match(line)]
        if not times and not block[0].startswith(("WEBVTT", "NOTE", "STYLE", "REGION")):
            dropped["outside any subtitle"] += len(block)
        for start, end in zip(times, [*times[1:], len(block)], strict=False):
            # Where the blank line between two cues is missing, the next cue's number comes before its times.
            end -= end < len(block) and block[end - 1].isdecimal()
            text = html.unescape(_CUE_MARKUP.sub("", " ".join(block[start + 1 : end])))
            yield Passage(text, number + start)
