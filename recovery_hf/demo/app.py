"""Putting the tabs together, and serving them."""

from pathlib import Path
from typing import Any

import gradio as gr
from markupsafe import Markup

from recovery_hf import report
from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.tokens import GPT2
from recovery_hf.demo.answers import explained, load_parsers
from recovery_hf.demo.config import DemoConfig
from recovery_hf.demo.loaded_models import load_runs
from recovery_hf.demo.perturb_tab import perturb_tab
from recovery_hf.demo.recover_tab import recover_tab
from recovery_hf.demo.redundancy_tab import redundancy_tab
from recovery_hf.demo.score_tab import score_tab
from recovery_hf.demo.visitors import MAX_UPLOAD_BYTES, OnGpu
from recovery_hf.report import pieces

_LINES = Path(report.__file__).with_name("lines.css")
_STYLES = (_LINES, pieces.STYLE, Path(__file__).with_name("demo.css"))
_INTRODUCTION = """\
# When word order is destroyed, how much comes back?
An *impossible language* scrambles ordinary text by a rule that no human language follows.
Type a sentence, and see if a model gets it back.
"""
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
        with gr.Tab("Recover"):
            recover_tab(app, runs, config.observer_model, parsers, on_gpu)
        with gr.Tab("Perturb"):
            perturb_tab(parsers)
        with gr.Tab("Score"):
            score_tab(parsers, [GPT2.name, *(run.last.line_tokenizer.name for run in runs.values())])
        with gr.Tab("Redundancy") as tab:
            redundancy_tab(tab, config, on_gpu)
        if config.study:
            with gr.Tab("Results"):
                terms = explained(Markup(config.study).striptags())
                gr.HTML(pieces.page(Markup(config.study), terms), elem_id="results")
    # One request at a time in each tab: a model is not safe to share between threads.
    return app.queue(max_size=200, default_concurrency_limit=1)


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
