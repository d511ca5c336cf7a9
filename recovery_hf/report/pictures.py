"""A line drawn twice: across the page, and down it. `lines.css` shows the second where the first has no room.

So a long line, or a narrow screen, never shrinks a label or cuts a picture off.
"""

from collections.abc import Iterable
from typing import NamedTuple
from unicodedata import east_asian_width

from markupsafe import Markup

_SVG = Markup('<svg class="{}" role="img" aria-label="{}" width="{:.0f}" height="{:.0f}">{}</svg>')
_PICTURE = Markup('<div class="picture {}" style="--width:{:.0f}px">{}{}</div>')


class Drawing(NamedTuple):
    width: float
    height: float
    parts: Iterable[Markup]


def picture(kind: str, label: str, across: Drawing, down: Drawing) -> Markup:
    drawn = (
        _SVG.format(way, label, drawing.width, drawing.height, Markup().join(drawing.parts))
        for way, drawing in (("across", across), ("down", down))
    )
    return _PICTURE.format(kind, across.width, *drawn)


def text_width(text: str) -> int:
    """In Latin letters. A Chinese or Japanese character is as wide as two."""
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)
