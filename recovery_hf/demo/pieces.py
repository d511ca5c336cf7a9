"""The HTML that the tabs are made of. Everything that is not `Markup` is escaped; `demo.css` styles it."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from markupsafe import Markup

from recovery_hf.pairs.pair import Pair, perturbed_units, source_units
from recovery_hf.report.markup import text_width

_CHARACTER, _PADDING, _GAP, _HEIGHT, _DROP = 8.6, 12, 4, 28, 92
_CHIP = Markup(
    '<g class="chip {kind}" style="--hue:{hue};--dx:{dx:.0f}px;--dy:{dy}px"><rect x="{x:.0f}" y="{y}" '
    'width="{width:.0f}" height="{height}" rx="6"/><text x="{centre:.0f}" y="{baseline}">{text}</text></g>'
)
_THREAD = Markup('<path style="--hue:{0}" d="M{1:.0f} {3}C{1:.0f} {5} {2:.0f} {5} {2:.0f} {4}"/>')


def page(*blocks: str) -> str:
    # A plain string: `Markup` would escape whatever Gradio joined to it.
    return str(Markup('<div class="answer">{}</div>').format(Markup().join(blocks)))


def heading(text: str) -> Markup:
    return Markup("<h3>{}</h3>").format(text)


def note(text: str, kind: str = "note") -> Markup:
    return Markup('<p class="{}">{}</p>').format(kind, text)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], kind: str = "numbers") -> Markup:
    def row(tag: str, cells: Sequence[str]) -> Markup:
        return Markup("<tr>{}</tr>").format(
            Markup().join(Markup("<{0}>{1}</{0}>").format(tag, c) for c in cells)
        )

    body = Markup().join(row("td", cells) for cells in rows)
    return Markup('<div class="scroll"><table class="{}">{}{}</table></div>').format(
        kind, row("th", headings), body
    )


def tiles(*entries: tuple[str, str, str]) -> Markup:
    """Large figures, each as its name, its value and what it means."""
    tile = Markup('<div class="tile"><span>{}</span><strong>{}</strong><small>{}</small></div>')
    return Markup('<div class="tiles">{}</div>').format(
        Markup().join(tile.format(*entry) for entry in entries)
    )


def labelled(*lines: tuple[str, str]) -> Markup:
    items = Markup().join(Markup("<dt>{}</dt><dd>{}</dd>").format(*line) for line in lines)
    return Markup('<dl class="lines">{}</dl>').format(items)


def moving_tokens(pair: Pair, markers: Sequence[str]) -> Markup:
    """The units before and after, each pair joined by a thread. A unit's hue is its original place."""
    assert pair.order is not None
    before, after = source_units(pair), perturbed_units(pair)
    above, below = (
        _row([pair.tokenizer.decode(unit, markers).strip() or "␣" for unit in units])
        for units in (before, after)
    )
    # `order` counts in ids, and a unit goes where its first id goes.
    unit_at = {start: number for number, start in enumerate(accumulate(map(len, before), initial=0))}
    sources = [unit_at.get(pair.order[start], -1) for start in accumulate(map(len, after[:-1]), initial=0)]
    hues = [round(265 * index / max(len(above) - 1, 1)) for index in range(len(above))]
    threads, chips = [], [_chip(*token, 1, "", hue) for token, hue in zip(above, hues, strict=True)]
    for (text, centre, width), source in zip(below, sources, strict=True):
        if source < 0:
            chips.append(_chip(text, centre, width, _DROP, "marker", 0))
        else:
            start = above[source][1]
            threads.append(
                _THREAD.format(hues[source], start, centre, _HEIGHT + 1, _DROP, (_HEIGHT + _DROP) // 2)
            )
            chips.append(_chip(text, centre, width, _DROP, "moved", hues[source], start - centre))
    width = max(centre + size / 2 for _, centre, size in above + below) + _GAP
    frame = Markup(
        '<div class="scroll"><svg class="tokens" role="img" aria-label="{0} becomes: {1}" '
        'viewBox="0 0 {2:.0f} {3}" style="--width:{2:.0f}px">{4}</svg></div>'
    )
    return frame.format(pair.text, pair.perturbed, width, _DROP + _HEIGHT + 2, Markup().join(threads + chips))


def _row(texts: Sequence[str]) -> list[tuple[str, float, float]]:
    """Each unit's text, centre and width."""
    widths = [max(text_width(text), 1.5) * _CHARACTER + _PADDING for text in texts]
    ends = accumulate(width + _GAP for width in widths)
    return [(text, end - width / 2, width) for text, end, width in zip(texts, ends, widths, strict=True)]


def _chip(text: str, centre: float, width: float, y: int, kind: str, hue: int, dx: float = 0) -> Markup:
    place = {"x": centre - width / 2, "y": y, "centre": centre, "baseline": y + 19, "dx": dx, "dy": 1 - y}
    return _CHIP.format(text=text, width=width, height=_HEIGHT, kind=kind, hue=hue, **place)
