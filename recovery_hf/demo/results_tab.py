"""Results: the opening of a study's report, its curves and its main table, as HTML that a Space can carry."""

import matplotlib
from markupsafe import Markup

from recovery_hf.experiments.recovery.analysis import Analysis
from recovery_hf.experiments.recovery.results import faithfulness
from recovery_hf.experiments.recovery.sections.curves import curve_figures
from recovery_hf.experiments.recovery.sections.opening import overview, plain_findings
from recovery_hf.experiments.recovery.sections.scores import main_table
from recovery_hf.report import pieces
from recovery_hf.report.page import SPREAD, Figure, bullets, svg_address
from recovery_hf.report.plots import STYLE, as_svg, stack

_SYNTHETIC = "This study used synthetic sentences, which are far easier than real text."
_FIGURE = Markup(
    '<figure><picture><source media="(max-width: 800px)" srcset="{narrow}">'
    '<img alt="{caption}" src="{wide}"></picture><figcaption>{caption}</figcaption></figure>'
)


def study_view(study: Analysis) -> str:
    """Unlike the report, it quotes no line of the corpus, which may not be free to publish."""
    with matplotlib.rc_context(STYLE):
        first = _drawn(overview(study)) if faithfulness(study.final) else ""
        curves = [_drawn(figure) for figure in curve_figures(study)]
    main = main_table(study)
    rows = (list(map(two_lines, row)) for row in main.text.to_numpy())
    is_synthetic = any(dataset["synthetic"] for dataset in study.datasets.values())
    blocks = [
        pieces.note(_SYNTHETIC, "notice") if is_synthetic else "",
        pieces.heading("How much of the original does a trained model get back?"),
        first,
        pieces.heading("What was found"),
        bullets(plain_findings(study)),
        pieces.heading("The languages"),
        bullets(f"{name}: {rule.description}" for name, rule in study.languages.items()),
        pieces.heading("How recovery grows with training") if curves else "",
        *curves,
        pieces.heading("The final scores"),
        pieces.note(main.caption),
        pieces.table(list(main.text.columns), rows, "cards"),
    ]
    return str(Markup().join(blocks))


def _drawn(figure: Figure) -> Markup:
    wide = svg_address(as_svg(figure.figure))
    stack(figure.figure)
    return _FIGURE.format(caption=figure.caption, wide=wide, narrow=svg_address(as_svg(figure.figure)))


def two_lines(cell: str) -> str:
    """A score's spread goes under it, so that the table fits."""
    parts = SPREAD.fullmatch(cell)
    return Markup("{} <small>{}</small>").format(*parts.groups()) if parts else cell
