"""Pictures of one line: its dependency arcs, and its units on their way to their new places.

Each is drawn twice, across the page and down it. `lines.css` shows the second where the first has no room.
That one shrinks if long words make it wider than the screen.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate, count
from typing import NamedTuple
from unicodedata import east_asian_width

from markupsafe import Markup

from recovery_hf.pairs.pair import Pair, perturbed_units, source_units

_SVG = Markup(
    '<svg class="{0}" role="img" aria-label="{1}" width="{2:.0f}" height="{3:.0f}" '
    'viewBox="0 0 {2:.0f} {3:.0f}">{4}</svg>'
)
_PICTURE = Markup('<div class="picture {}" style="--width:{:.0f}px">{}{}</div>')
ARC_KEY = Markup(
    '<p class="arc-key">An arc points from a word to its head. By each word stand its relation and the '
    'length of its arc, in words. An arc <span class="kept">keeps its direction</span> or is '
    '<span class="flipped">flipped</span>.</p>'
)
# In pixels. The lanes of a picture that runs down the page share `_ALL_LANES`, so that it fits a phone.
_LETTER, _SMALL_LETTER, _GAP, _ROW, _LANE, _ALL_LANES = 8.5, 7, 12, 24, 12, 160
_ARC = Markup('<g class="arc {}"><path d="{}"/><path class="tip" d="{}"/></g>')
_TEXT = Markup('<text class="{}" x="{:.0f}" y="{:.0f}">{}</text>')
# In pixels. `_REACH` is how far the threads run.
_CHIP_LETTER, _PADDING, _SPACE, _HEIGHT, _REACH = 8.6, 12, 4, 24, 72
_CHIP = Markup(
    '<g class="chip {kind}" style="--hue:{hue};--dx:{dx:.0f}px;--dy:{dy:.0f}px"><rect x="{left:.0f}" '
    'y="{box.y:.0f}" width="{box.width:.0f}" height="{height}" rx="6"/>'
    '<text x="{box.x:.0f}" y="{box.y:.0f}" dy="17">{box.text}</text></g>'
)
_THREAD = Markup('<path style="--hue:{}" d="{}"/>')


class _Drawing(NamedTuple):
    width: float
    height: float
    parts: Iterable[Markup]


def _picture(kind: str, label: str, across: _Drawing, down: _Drawing) -> Markup:
    drawn = (
        _SVG.format(way, label, drawing.width, drawing.height, Markup().join(drawing.parts))
        for way, drawing in (("across", across), ("down", down))
    )
    return _PICTURE.format(kind, across.width, *drawn)


def _text_width(text: str) -> int:
    """In Latin letters. A Chinese or Japanese character is as wide as two."""
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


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
    return _picture("arcs", label, _across(placed, lanes), _down(placed, lanes))


def _lanes(arcs: Sequence[_Arc]) -> dict[_Arc, int]:
    """Shortest first, each arc takes the nearest lane that is free along its whole length."""
    taken, lanes = set[tuple[int, int]](), {}
    for arc in sorted(arcs, key=lambda arc: len(arc.gaps)):
        lanes[arc] = next(lane for lane in count(1) if taken.isdisjoint((lane, gap) for gap in arc.gaps))
        taken.update((lanes[arc], gap) for gap in arc.gaps)
    return lanes


def _across(words: Sequence[_Word], lanes: dict[_Arc, int]) -> _Drawing:
    widths = [max(_text_width(word.text) * _LETTER, len(word.label) * _SMALL_LETTER) + _GAP for word in words]
    centres = [end - width / 2 for end, width in zip(accumulate(widths), widths, strict=True)]
    base, parts = _LANE * max(lanes.values(), default=0) + 4, []
    for arc, lane in lanes.items():
        start, end = centres[arc.start], centres[arc.end] + (6 if arc.start > arc.end else -6)
        line = f"M{start:.0f} {base}V{base - _LANE * lane}H{end:.0f}V{base}"
        parts.append(_ARC.format(arc.kind, line, f"M{end:.0f} {base + 1}l-3 -6h6z"))
    for centre, word in zip(centres, words, strict=True):
        parts.append(_TEXT.format("word", centre, base + 17, word.text))
        parts.append(_TEXT.format(f"relation {word.kind}", centre, base + 33, word.label))
    return _Drawing(sum(widths), base + 40, parts)


def _down(words: Sequence[_Word], lanes: dict[_Arc, int]) -> _Drawing:
    labels_end = max((len(word.label) + 2 for word in words), default=0) * _SMALL_LETTER
    base = labels_end + _GAP + max((_text_width(word.text) for word in words), default=0) * _LETTER
    deepest = max(lanes.values(), default=1)
    lane_width, parts = min(_LANE, _ALL_LANES / deepest), []
    for arc, lane in lanes.items():
        start, end = _ROW * (arc.start + 0.5), _ROW * (arc.end + 0.5) + (6 if arc.start > arc.end else -6)
        line = f"M{base:.0f} {start:.0f}h{4 + lane_width * lane:.0f}V{end:.0f}H{base:.0f}"
        parts.append(_ARC.format(arc.kind, line, f"M{base - 1:.0f} {end:.0f}l6 -3v6z"))
    for row, word in enumerate(words):
        parts.append(_TEXT.format("word", base - 5, _ROW * row + 17, word.text))
        parts.append(_TEXT.format(f"relation {word.kind}", labels_end, _ROW * row + 17, word.label))
    return _Drawing(base + lane_width * deepest + 8, _ROW * len(words), parts)


class _Box(NamedTuple):
    """Around a unit's text. `x` is its centre, and `y` its top."""

    text: str
    x: float
    y: float
    width: float


def moving_units(pair: Pair, markers: Sequence[str]) -> Markup:
    """A unit's hue is its original place."""
    assert pair.order is not None
    units, after = source_units(pair), perturbed_units(pair)
    # `order` counts in ids, and a unit goes where its first id goes.
    unit_at = {start: n for n, start in enumerate(accumulate(map(len, units), initial=0))}
    sources = [unit_at.get(pair.order[start]) for start in accumulate(map(len, after[:-1]), initial=0)]
    before = [pair.tokenizer.decode(unit).strip() or "␣" for unit in units]
    moved = [pair.tokenizer.decode(unit, markers).strip() or "␣" for unit in after]
    column = max(map(_width, [*before, *moved]))
    across = _drawing(_row(before, 1), _row(moved, _HEIGHT + _REACH), sources)
    down = _drawing(_column(before, 1, column), _column(moved, column + _REACH, column), sources)
    return _picture("tokens", f"{pair.text} becomes: {pair.perturbed}", across, down)


def _width(text: str) -> float:
    return max(_text_width(text), 1.5) * _CHIP_LETTER + _PADDING


def _row(texts: Sequence[str], y: float) -> list[_Box]:
    ends = accumulate(_width(text) + _SPACE for text in texts)
    return [
        _Box(text, end - _width(text) / 2, y, _width(text)) for text, end in zip(texts, ends, strict=True)
    ]


def _column(texts: Sequence[str], left: float, width: float) -> list[_Box]:
    return [
        _Box(text, left + width / 2, 1 + row * (_HEIGHT + _SPACE), width) for row, text in enumerate(texts)
    ]


def _drawing(before: Sequence[_Box], after: Sequence[_Box], sources: Sequence[int | None]) -> _Drawing:
    in_rows = after[0].y > before[0].y
    hues = [round(265 * index / max(len(before) - 1, 1)) for index in range(len(before))]
    threads, chips = [], [_chip(box, "", hue, box) for box, hue in zip(before, hues, strict=True)]
    for box, source in zip(after, sources, strict=True):
        if source is None:
            chips.append(_chip(box, "marker", 0, box))
        else:
            threads.append(_THREAD.format(hues[source], _curve(before[source], box, in_rows)))
            chips.append(_chip(box, "moved", hues[source], before[source]))
    boxes = [*before, *after]
    width, top = max(box.x + box.width / 2 for box in boxes), max(box.y for box in boxes)
    return _Drawing(width + 2, top + _HEIGHT + 2, threads + chips)


def _curve(start: _Box, end: _Box, in_rows: bool) -> str:
    if in_rows:
        x1, y1, x2, y2 = start.x, start.y + _HEIGHT, end.x, end.y
        bends = x1, (y1 + y2) / 2, x2, (y1 + y2) / 2
    else:
        x1, x2 = start.x + start.width / 2, end.x - end.width / 2
        y1, y2 = start.y + _HEIGHT / 2, end.y + _HEIGHT / 2
        bends = (x1 + x2) / 2, y1, (x1 + x2) / 2, y2
    return f"M{x1:.0f} {y1:.0f}C" + " ".join(f"{value:.0f}" for value in (*bends, x2, y2))


def _chip(box: _Box, kind: str, hue: int, came_from: _Box) -> Markup:
    dx, dy, left = came_from.x - box.x, came_from.y - box.y, box.x - box.width / 2
    return _CHIP.format(box=box, left=left, dx=dx, dy=dy, height=_HEIGHT, kind=kind, hue=hue)
