"""One offline HTML file, with each figure also as PDF and each table as CSV and LaTeX."""

import base64
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import matplotlib.figure
import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from recovery_hf.core.files import listed
from recovery_hf.report.plots import STYLE, as_svg, legend, stack
from recovery_hf.report.tables import as_latex, as_text
from recovery_hf.report.wording import Glossary
from recovery_hf.runs.storage import whole_file, write_csv, write_text

SPREAD = re.compile(r"(-?[\d.,]+) (\[.*\]|± .*)")
# Takes a name, a sentence and a remark.
SENTENCE = Markup('<div class="sentence"><strong>{}</strong><q dir="auto">{}</q><small>{}</small></div>')


@dataclass(frozen=True)
class Table:
    """`shown` is the readable form for the page and LaTeX, if it differs from the numbers in `frame`."""

    name: str
    caption: str
    frame: pd.DataFrame
    shown: pd.DataFrame | None = None
    folded: bool = False

    @cached_property
    def text(self) -> pd.DataFrame:
        return as_text(self.frame if self.shown is None else self.shown)


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    figure: matplotlib.figure.Figure
    folded: bool = False

    def __post_init__(self) -> None:
        legend(self.figure)


Block = Table | Figure | Markup | str


@dataclass(frozen=True)
class Section:
    """`answer` answers the section's heading, and `summary` says what it shows.

    A plain string among the blocks is an escaped paragraph. Folded blocks share one fold, at the end.
    """

    summary: str
    blocks: Sequence[Block] = field(default_factory=list)
    answer: str = ""


class Unsupported(Exception):
    """Raised in place of a section that the results cannot support. The message says what it needs."""


def write_report(
    folder: Path,
    title: str,
    notes: Sequence[str],
    sections: Mapping[str, Callable[[], Section]],
    opening: Callable[[], Section] | None = None,
    terms: Mapping[str, str] | None = None,
) -> Path:
    """Write `report.html`, `figures/` and `tables/`. `notes` head the page; sections are keyed by title.

    The `opening` comes before the contents. Each part marks the `terms` that it uses with their definitions.
    """
    shown, left_out, written, glossary = [], [], set[Path](), Glossary(terms or {})

    def part(heading: str, section: Section) -> dict[str, Any]:
        blocks = [_store(block, folder, written) for block in section.blocks]
        return vars(section) | {"title": heading, "blocks": blocks}

    with matplotlib.rc_context(STYLE):
        first = opening and part("", opening())
        for heading, make in sections.items():
            try:
                shown.append(part(heading, make()))
            except Unsupported as needs:
                left_out.append((heading, str(needs)))
    # Files of an earlier report would pass for current results.
    stored = (listed(folder, pattern) for pattern in ("figures/*.pdf", "tables/*.csv", "tables/*.tex"))
    for stale in set[Path]().union(*stored) - written:
        stale.unlink()
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    templates.filters["with_definitions"] = glossary.marked
    parts = {"title": title, "notes": notes, "opening": first, "sections": shown, "left_out": left_out}
    page = templates.get_template("page.html").render(parts, glossary=glossary, spread=SPREAD.fullmatch)
    write_text(folder / "report.html", page)
    return folder / "report.html"


def _store(block: Block, folder: Path, written: set[Path]) -> dict[str, Any]:
    """Write the block's files, and give what the page needs of it."""
    item = {"block": block, "folded": getattr(block, "folded", False)}
    if isinstance(block, Table):
        csv, latex = (folder / "tables" / f"{block.name}.{suffix}" for suffix in ("csv", "tex"))
        write_csv(csv, block.frame)
        write_text(latex, as_latex(block.text))
        written |= {csv, latex}
        return item | {"kind": "table"}
    if isinstance(block, Figure):
        figure, pdf = block.figure, folder / "figures" / f"{block.name}.pdf"
        with whole_file(pdf) as scratch:
            figure.savefig(scratch, format="pdf", metadata={"CreationDate": None})
        written.add(pdf)
        figure.set_layout_engine("none")
        wide = svg_address(as_svg(figure))
        stack(figure)
        return item | {"kind": "figure", "wide": wide, "narrow": svg_address(as_svg(figure))}
    return item | {"kind": "markup" if isinstance(block, Markup) else "paragraph"}


def svg_address(svg: str) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"


def bullets(items: Iterable[str]) -> Markup:
    return Markup("<ul>{}</ul>").format(Markup().join(map(Markup("<li>{}</li>").format, items)))
