"""Putting the tabs together, with the one that only shows a study, and serving them."""

from pathlib import Path
from typing import Any

import gradio as gr
from markupsafe import Markup

from recovery_hf import report
from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import locate
from recovery_hf.core.tokens import GPT2
from recovery_hf.demo.answers import explained, load_parsers
from recovery_hf.demo.config import DemoConfig, StudyView
from recovery_hf.demo.loaded_models import load_runs
from recovery_hf.demo.perturb_tab import perturb_tab
from recovery_hf.demo.recover_tab import recover_tab
from recovery_hf.demo.redundancy_tab import redundancy_tab
from recovery_hf.demo.score_tab import score_tab
from recovery_hf.demo.visitors import MAX_UPLOAD_BYTES, OnGpu
from recovery_hf.experiments.redundancy.config import Estimation
from recovery_hf.experiments.redundancy.reorderer import load_reorderer
from recovery_hf.models.manifest import REORDERING_MODEL
from recovery_hf.report import pieces
from recovery_hf.report.page import SPREAD, svg_address
from recovery_hf.runs.storage import read_manifest

_LINES = Path(report.__file__).with_name("lines.css")
_STYLES = (_LINES, pieces.STYLE, Path(__file__).with_name("demo.css"))
_INTRODUCTION = """\
# When word order is destroyed, how much comes back?
An *impossible language* rearranges ordinary text by a rule that no human language follows. See what a rule
does to a sentence, then watch a model that grew up on that language try to undo it.
"""
_NO_MODEL = """\
Here a trained model restores a perturbed sentence, but this demo was started with none. `recovery-hf study`
trains some; then run `recovery-hf demo results/quickstart`."""
_NO_REORDERER = """\
Here a reordering model shows how much of a sentence's order its words alone give away, but this demo was
started with none. `recovery-hf train-reorderer` makes one; add its folder to `recovery-hf demo`."""
_NO_STUDY = "A study's curves appear here. Give its folder to `recovery-hf demo`."
_FIGURE = Markup(
    '<figure><figcaption>{0}</figcaption><picture><source media="(max-width: 800px)" srcset="{2}">'
    '<img alt="Scores by training step: {0}" src="{1}"></picture></figure>'
)
# An upload is deleted as it is read. Every minute, so are those that have waited five minutes in vain.
_SWEEP = (60, 300)


def build_app(config: DemoConfig, on_gpu: OnGpu = lambda function: function) -> gr.Blocks:
    """Load all that `config` names, and lay out the tabs. On ZeroGPU, `on_gpu` is `spaces.GPU`."""
    runs = load_runs(config.models)
    parsers = load_parsers(config.parsers, (run.last.lang for run in runs.values()))
    with gr.Blocks(
        title="Word order recovery", analytics_enabled=False, fill_width=True, delete_cache=_SWEEP
    ) as app:
        gr.Markdown(_INTRODUCTION)
        with gr.Tab("Perturb"):
            perturb_tab(parsers)
        with gr.Tab("Recover") as tab:
            if runs:
                recover_tab(tab, runs, parsers, on_gpu)
            else:
                gr.Markdown(_NO_MODEL)
        with gr.Tab("Score"):
            score_tab(parsers, [GPT2.name, *(run.last.line_tokenizer.name for run in runs.values())])
        with gr.Tab("Redundancy") as tab:
            source = config.reorderer
            if source:
                manifest = read_manifest(locate(source, weights=False), REORDERING_MODEL)
                redundancy_tab(tab, load_reorderer(source, Estimation(prior=config.prior)), manifest, on_gpu)
            else:
                gr.Markdown(_NO_REORDERER)
        with gr.Tab("Results"):
            if config.study:
                gr.HTML(_results(config.study), elem_id="results")
            else:
                gr.Markdown(_NO_STUDY)
    # One request at a time in each tab: a model is not safe to share between threads.
    return app.queue(max_size=200, default_concurrency_limit=1)


def _results(study: StudyView) -> str:
    synthetic = "This study used synthetic sentences, which are far easier than real text."
    caption = "Test scores at the last step: with a 95% interval for one seed, or ± the deviation of several."
    headings, *rows = study.table
    return pieces.page(
        pieces.note(synthetic, "notice") if study.synthetic else "",
        pieces.heading("What was found") if study.findings else "",
        *(pieces.note(finding, "finding") for finding in study.findings),
        pieces.heading("How recovery grows with training"),
        *(
            _FIGURE.format(text, svg_address(wide), svg_address(narrow))
            for text, wide, narrow in study.curves
        ),
        pieces.heading("Where it ends"),
        pieces.note(caption),
        pieces.table(headings, (list(map(_two_lines, row)) for row in rows), "cards"),
        explained(" ".join([*study.findings, *headings, "copy inverse decoder objective"])),
    )


def _two_lines(cell: str) -> str:
    """A score's spread goes under it, so that the table fits."""
    parts = SPREAD.fullmatch(cell)
    return Markup("{} <small>{}</small>").format(*parts.groups()) if parts else cell


def launch(app: gr.Blocks, **options: Any) -> None:
    """`options` are those of `Blocks.launch`."""
    # System fonts, so that a page asks nothing of another host.
    theme = gr.themes.Default(
        primary_hue="blue", font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]
    ).set(body_text_color_subdued="*neutral_500")
    app.launch(
        theme=theme,
        css_paths=list(_STYLES),
        # Gradio drops container queries from the files above.
        head=f"<style>{_LINES.read_text('utf-8')}</style>",
        max_file_size=MAX_UPLOAD_BYTES,
        footer_links=["api", "settings"],
        ssr_mode=False,
        run_history=False,
        **options,
    )


def serve(app: gr.Blocks, port: int | None = None) -> str:
    """Start the app on loopback, in the background, and give its URL."""
    try:
        launch(
            app, server_name="127.0.0.1", server_port=port, share=False, prevent_thread_lock=True, quiet=True
        )
    except OSError as error:
        if "port" not in str(error):
            raise
        raise RecoveryError(f"Port {port or 7860} is not free. Choose another with --port.") from error
    return app.local_url
