"""Speech written down: CHAT transcripts and subtitles. Each utterance or cue is a line."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

import srt
from rustling.chat import CHAT

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.passage import MAX_LINE_CHARACTERS, Passage, too_long
from recovery_hf.corpora.text import whole_text

CUE_TIMES = r"\d+:\d+[:,.][\d:,.]+ *--> *\d"
_WEBVTT_BLOCK = re.compile(r"\n\n(WEBVTT|NOTE|STYLE|REGION)\b.*(\n(?!.*-->).+)*")
_CUE_NAME = re.compile(rf"(\n\n.+|\n\d+)?\n(?={CUE_TIMES})")
_CUE_MARKUP = re.compile(r"</?[A-Za-z\d][^<>]*>|\{\\[^{}]*\}")
_DIRECTION = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
# A count of repetitions; a time mark, as CLAN shows it and as it is then copied; and an old-style pause.
_UNSPOKEN = re.compile(r"\[x \d+\]|•\d+_\d+•|(?<!\S)#+[\d_:.]*(?!\S)")
# Pitch, speed and voice; and within a word, a drawn-out sound or a pause.
_PROSODY = re.compile(r"[↑↓↗↘→⇗⇘≈≋‡„∙°∆∇◉▁▔☺♋⁇∬∮⁎]|(?<=[^\W\d])[:^]+")


def read_chat(lines: Iterable[str], name: str, dropped: Counter[str]) -> Iterator[Passage]:
    """The words of the main tiers as CLAN counts them: without codes, fillers or retraced words."""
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
    text = "\n\n" + whole_text((_DIRECTION.sub("", line).strip() + "\n" for line in lines), name).lstrip()
    # WebVTT is SubRip once its notes are gone and each cue has a number in place of its name.
    if text.startswith("\n\nWEBVTT"):
        text = _WEBVTT_BLOCK.sub("", text)
    text = _CUE_NAME.sub("\n\n1\n", re.sub(r"\n{3,}", "\n\n", text))
    try:
        cues = [_cue_lines(cue.content) for cue in srt.parse(text.strip())]
    except (srt.SRTParseError, ValueError, OverflowError):
        raise RecoveryError(f"{name} is not valid SubRip or WebVTT. Mend its cues and their times.") from None
    # Automatic captions scroll: a cue shows the end of the last one again, above its new line.
    overlaps = [_overlap(before, cue) for before, cue in pairwise([[], *cues])]
    scrolled = sum(0 < overlap < len(cue) for overlap, cue in zip(overlaps, cues, strict=True))
    for number, (overlap, cue) in enumerate(zip(overlaps, cues, strict=True), 1):
        repeated = overlap if scrolled >= len(cues) / 5 else 0
        if repeated:
            dropped["repeated by scrolling captions"] += repeated
        if cue[repeated:] or not cue:
            yield Passage(" ".join(cue[repeated:]), number)


def _cue_lines(content: str) -> list[str]:
    text = _DIRECTION.sub("", html.unescape(_CUE_MARKUP.sub("", content)))
    return [line.strip() for line in text.split("\n") if line.strip()]


def _overlap(before: list[str], cue: list[str]) -> int:
    """How many of the first lines of `cue` are the last of the one before. A screen holds up to four."""
    counts = range(1, min(len(cue), 4) + 1)
    return max((count for count in counts if before[-count:] == cue[:count]), default=0)
