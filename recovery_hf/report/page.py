"""One offline HTML file, with each figure also as PDF and each table as CSV and LaTeX."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import matplotlib.figure
import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from recovery_hf.report.latex import as_latex
from recovery_hf.report.plots import STYLE, legend
from recovery_hf.report.tables import as_text, write_csv
from recovery_hf.standalone.listing import listed
from recovery_hf.storage import whole_file, write_text


@dataclass(frozen=True)
class Table:
    """`shown` is the readable form for the page and LaTeX, if it differs from the numbers in `frame`."""

    name: str
    caption: str
    frame: pd.DataFrame
    shown: pd.DataFrame | None = None
    folded: bool = False


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    figure: matplotlib.figure.Figure

    def __post_init__(self) -> None:
        legend(self.figure)


@dataclass(frozen=True)
class Section:
    """`summary` says what the section shows. A plain string among the blocks is an escaped paragraph."""

    summary: str
    blocks: Sequence[Table | Figure | Markup | str] = field(default_factory=list)


class Unsupported(Exception):
    """Raised in place of a section that the results cannot support. The message says what it needs."""


def write_report(
    folder: Path, title: str, notes: Sequence[str], sections: Mapping[str, Callable[[], Section]]
) -> Path:
    """Write `report.html`, `figures/` and `tables/`. `notes` head the page; sections are keyed by title."""
    shown, left_out, written = [], [], set[Path]()
    with matplotlib.rc_context(STYLE):
        for heading, make in sections.items():
            try:
                section = make()
            except Unsupported as needs:
                left_out.append((heading, str(needs)))
                continue
            blocks = [_store(block, folder, written) for block in section.blocks]
            shown.append({"title": heading, "summary": section.summary, "blocks": blocks})
    # Files of an earlier report would pass for current results.
    stored = (listed(folder, pattern) for pattern in ("figures/*.pdf", "tables/*.csv", "tables/*.tex"))
    for stale in set[Path]().union(*stored) - written:
        stale.unlink()
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    page = templates.get_template("page.html").render(
        title=title, notes=notes, sections=shown, left_out=left_out
    )
    write_text(folder / "report.html", page)
    return folder / "report.html"


def _store(block: Table | Figure | Markup | str, folder: Path, written: set[Path]) -> dict[str, Any]:
    if isinstance(block, Table):
        text = as_text(block.frame if block.shown is None else block.shown)
        csv, latex = (folder / "tables" / f"{block.name}.{suffix}" for suffix in ("csv", "tex"))
        write_csv(csv, block.frame)
        write_text(latex, as_latex(text))
        written |= {csv, latex}
        return {
            "kind": "table",
            "block": block,
            "columns": list(text.columns),
            "rows": text.to_numpy().tolist(),
        }
    if isinstance(block, Figure):
        pdf, svg = folder / "figures" / f"{block.name}.pdf", io.BytesIO()
        with whole_file(pdf) as scratch:
            block.figure.savefig(scratch, format="pdf", metadata={"CreationDate": None})
        block.figure.set_layout_engine("none")
        block.figure.savefig(svg, format="svg", metadata={"Date": None})
        written.add(pdf)
        return {"kind": "figure", "block": block, "svg": base64.b64encode(svg.getvalue()).decode()}
    return {"kind": "markup" if isinstance(block, Markup) else "paragraph", "block": block}
