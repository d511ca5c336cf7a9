"""A pair's tokens, words or characters, each joined by a thread to its new place."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from markupsafe import Markup

from recovery_hf.pairs.pair import Pair, perturbed_units, source_units
from recovery_hf.report.pictures import Drawing, picture, text_width

_BROKEN = "\ufffd"
# In pixels. `_REACH` is how far the threads run.
_CHIP_LETTER, _PADDING, _SPACE, _HEIGHT, _REACH = 8.6, 12, 4, 24, 72
_CHIP = Markup(
    '<g class="chip {kind}" style="--hue:{hue};--dx:{dx:.0f}px;--dy:{dy:.0f}px"><rect x="{left:.0f}" '
    'y="{box.y:.0f}" width="{box.width:.0f}" height="{height}" rx="6"/>'
    '<text x="{box.x:.0f}" y="{box.y:.0f}" dy="17">{box.text}</text></g>'
)
_THREAD = Markup('<path style="--hue:{}" d="{}"/>')


class _Box(NamedTuple):
    """Around a unit's text. `x` is its centre, and `y` its top."""

    text: str
    x: float
    y: float
    width: float


def moving_units(pair: Pair, markers: Sequence[str]) -> Markup:
    """A unit's hue is its original place."""
    assert pair.order is not None
    before, after = _labels(pair), perturbed_units(pair)
    # `order` counts in ids, and a unit goes where its first id goes.
    unit_at = {start: n for n, start in enumerate(accumulate(map(len, source_units(pair)), initial=0))}
    sources = [unit_at.get(pair.order[start]) for start in accumulate(map(len, after[:-1]), initial=0)]
    texts = [pair.tokenizer.decode(unit, markers).strip() or "␣" for unit in after]
    moved = [
        before[source] if source is not None and _BROKEN in text else text
        for text, source in zip(texts, sources, strict=True)
    ]
    column = max(map(_width, [*before, *moved]))
    across = _drawing(_row(before, 1), _row(moved, _HEIGHT + _REACH), sources)
    down = _drawing(_column(before, 1, column), _column(moved, column + 1.5 * _REACH, column), sources)
    return picture("tokens", f"{pair.text} becomes: {pair.perturbed}", across, down)


def broken_characters(pair: Pair) -> str:
    """Why a perturbed line shows �, or nothing if it does not."""
    if pair.perturbed.count(_BROKEN) <= pair.text.count(_BROKEN):
        return ""
    return (
        "The unit “token” is Kallini et al.'s exact rule, which moves the pieces of a character apart. They "
        f"show as {_BROKEN}, though a model can tell them apart. Every other unit keeps characters whole."
    )


def _labels(pair: Pair) -> list[str]:
    """A token that is only part of a character is labelled with the character, and which part it is."""
    texts = [pair.tokenizer.decode(unit).strip() or "␣" for unit in source_units(pair)]
    if pair.units is not None:
        return texts
    spans = pair.tokenizer.spans(pair.text)
    for index, (start, end) in enumerate(spans):
        parts = [other for other, span in enumerate(spans) if span[0] < end and start < span[1]]
        if _BROKEN in texts[index] and len(parts) > 1:
            texts[index] = f"{pair.text[start:end].strip()} {parts.index(index) + 1}/{len(parts)}"
    return texts


def _width(text: str) -> float:
    return max(text_width(text), 1.5) * _CHIP_LETTER + _PADDING


def _row(texts: Sequence[str], y: float) -> list[_Box]:
    ends = accumulate(_width(text) + _SPACE for text in texts)
    return [
        _Box(text, end - _width(text) / 2, y, _width(text)) for text, end in zip(texts, ends, strict=True)
    ]


def _column(texts: Sequence[str], left: float, width: float) -> list[_Box]:
    return [
        _Box(text, left + width / 2, 1 + row * (_HEIGHT + _SPACE), width) for row, text in enumerate(texts)
    ]


def _drawing(before: Sequence[_Box], after: Sequence[_Box], sources: Sequence[int | None]) -> Drawing:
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
    return Drawing(width + 2, top + _HEIGHT + 2, threads + chips)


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
