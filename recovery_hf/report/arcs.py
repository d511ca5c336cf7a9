"""Dependency arcs as a picture, in which every length and every flip can be counted."""

from collections.abc import Sequence
from itertools import accumulate, count
from typing import NamedTuple

from markupsafe import Markup

from recovery_hf.report.pictures import Drawing, picture, text_width

ARC_KEY = Markup(
    '<p class="arc-key">An arc points from a word to its head. By each word stand its relation and the '
    'length of its arc, in words. An arc <span class="kept">keeps its direction</span> or is '
    '<span class="flipped">flipped</span>.</p>'
)
# In pixels. The lanes of a picture that runs down the page share `_ALL_LANES`, so that it fits a phone.
_LETTER, _SMALL_LETTER, _GAP, _ROW, _LANE, _ALL_LANES = 8.5, 7, 12, 24, 12, 160
_ARC = Markup('<g class="arc {}"><path d="{}"/><path class="tip" d="{}"/></g>')
_TEXT = Markup('<text class="{}" x="{:.0f}" y="{:.0f}">{}</text>')


class _Arc(NamedTuple):
    """`start` and `end` are the places of the word and its head, as drawn."""

    start: int
    end: int
    relation: str
    kind: str

    @property
    def gaps(self) -> range:
        return range(min(self.start, self.end), max(self.start, self.end))


class _Word(NamedTuple):
    text: str
    label: str = ""
    kind: str = "kept"


def arc_diagram(
    words: Sequence[str], arcs: Sequence[tuple[int, int, str]], ranks: Sequence[int] | None = None
) -> Markup:
    """`arcs` (dependent, head, relation), with `words[i]` standing at place `ranks[i]`."""
    ranks = range(len(words)) if ranks is None else ranks
    placed = [_Word(word) for _, word in sorted(zip(ranks, words, strict=True))]
    moved = []
    for word, head, relation in arcs:
        same_way = (word < head) == (ranks[word] < ranks[head])
        arc = _Arc(ranks[word], ranks[head], relation, "kept" if same_way else "flipped")
        moved.append(arc)
        placed[arc.start] = _Word(words[word], f"{relation} {len(arc.gaps)}", arc.kind)
    lanes = _lanes(moved)
    label = f"Dependency arcs over: {' '.join(word.text for word in placed)}"
    return picture("arcs", label, _across(placed, lanes), _down(placed, lanes))


def _lanes(arcs: Sequence[_Arc]) -> dict[_Arc, int]:
    """Shortest first, each arc takes the nearest lane that is free along its whole length."""
    taken, lanes = set[tuple[int, int]](), {}
    for arc in sorted(arcs, key=lambda arc: len(arc.gaps)):
        lanes[arc] = next(lane for lane in count(1) if taken.isdisjoint((lane, gap) for gap in arc.gaps))
        taken.update((lanes[arc], gap) for gap in arc.gaps)
    return lanes


def _across(words: Sequence[_Word], lanes: dict[_Arc, int]) -> Drawing:
    widths = [max(text_width(word.text) * _LETTER, len(word.label) * _SMALL_LETTER) + _GAP for word in words]
    centres = [end - width / 2 for end, width in zip(accumulate(widths), widths, strict=True)]
    base, parts = _LANE * max(lanes.values(), default=0) + 4, []
    for arc, lane in lanes.items():
        start, end = centres[arc.start], centres[arc.end] + (6 if arc.start > arc.end else -6)
        line = f"M{start:.0f} {base}V{base - _LANE * lane}H{end:.0f}V{base}"
        parts.append(_ARC.format(arc.kind, line, f"M{end:.0f} {base + 1}l-3 -6h6z"))
    for centre, word in zip(centres, words, strict=True):
        parts.append(_TEXT.format("word", centre, base + 17, word.text))
        parts.append(_TEXT.format(f"relation {word.kind}", centre, base + 33, word.label))
    return Drawing(sum(widths), base + 40, parts)


def _down(words: Sequence[_Word], lanes: dict[_Arc, int]) -> Drawing:
    labels_end = max((len(word.label) + 1 for word in words), default=0) * _SMALL_LETTER
    base = labels_end + _GAP + max((text_width(word.text) for word in words), default=0) * _LETTER
    deepest = max(lanes.values(), default=1)
    lane_width, parts = min(_LANE, _ALL_LANES / deepest), []
    for arc, lane in lanes.items():
        start, end = _ROW * (arc.start + 0.5), _ROW * (arc.end + 0.5) + (6 if arc.start > arc.end else -6)
        line = f"M{base:.0f} {start:.0f}h{4 + lane_width * lane:.0f}V{end:.0f}H{base:.0f}"
        parts.append(_ARC.format(arc.kind, line, f"M{base - 1:.0f} {end:.0f}l6 -3v6z"))
    for row, word in enumerate(words):
        parts.append(_TEXT.format("word", base - 5, _ROW * row + 17, word.text))
        parts.append(_TEXT.format(f"relation {word.kind}", labels_end, _ROW * row + 17, word.label))
    return Drawing(base + lane_width * deepest + 8, _ROW * len(words), parts)
