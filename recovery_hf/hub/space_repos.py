"""Spaces: a static one for each metric module, and the demo."""

import logging
import os
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from markdown_it import MarkdownIt

from recovery_hf.core.files import listed
from recovery_hf.demo.config import CONFIG_FILE, PLUGIN_FOLDER, DemoConfig
from recovery_hf.hub.repo import CARD, Files, Repo, check_id, json_file, render
from recovery_hf.runs.config import PLUGINS
from recovery_hf.runs.markdown import with_header
from recovery_hf.scoring.modules import METRICS, metric_names, stage_metric

log = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parents[1]
# As with the metrics: inside the package in a wheel, beside it in a checkout.
SPACE = METRICS.parent / "spaces"
_SOURCES = (".py", ".css", ".html", ".jinja", ".yaml")


def metric_repo(owner: str, name: str) -> Repo:
    """`evaluate` looks for NAME.py in the Space called NAME, so the owner alone can be chosen."""
    repo_id = check_id(f"{owner}/{name}")
    with TemporaryDirectory() as scratch:
        staged = {file.name: file.read_bytes() for file in stage_metric(name, Path(scratch)).parent.iterdir()}
    heading, _, rest = staged[CARD].decode().partition("\n")
    card = (
        f'{heading}\n\n```python\nimport evaluate\n\nmetric = evaluate.load("{repo_id}")\n```\n\n'
        f"It needs the packages in this Space's `requirements.txt`, and not recovery-hf.\n{rest}"
    )
    header = {"title": heading.lstrip("# "), "sdk": "static", "app_file": "index.html", "license": "mit"}
    page = render("metric.html", name=name, card=MarkdownIt("js-default").render(card))
    files: Files = {
        **dict(sorted(staged.items())),
        CARD: with_header(header | {"tags": ["evaluate", "metric", "recovery-hf"]}, card).encode(),
        "index.html": page.encode(),
    }
    return Repo("space", repo_id, files, f"{name}.py", space_sdk="static")


def demo_repo(repo_id: str, config: DemoConfig) -> Repo:
    """Spaces installs the requirements before it copies the files in, so the package travels as source."""
    files: Files = {name: SPACE / name for name in ("app.py", CARD, "requirements.txt")}
    for file in listed(_PACKAGE, "**/*"):
        inside = file.relative_to(_PACKAGE)
        if file.suffix in _SOURCES and inside.parts[0] not in (METRICS.name, SPACE.name):
            files[f"recovery_hf/{inside.as_posix()}"] = file
    for name in metric_names():
        files[f"recovery_hf/metrics/{name}/{name}.py"] = METRICS / name / f"{name}.py"
    for number, plugin in enumerate(filter(None, os.environ.get(PLUGINS, "").split(os.pathsep)), 1):
        file = Path(plugin).expanduser()
        log.info("The demo carries your plugin %s, whose languages it offers.", file.name)
        files[f"{PLUGIN_FOLDER}/{number}_{file.name}"] = file.read_bytes()
    if config.models or config.reorderer:
        log.info("If the demo's models are private, add a read token as the Space's secret HF_TOKEN.")
    files[CONFIG_FILE] = json_file(asdict(config))
    return Repo("space", repo_id, files, CONFIG_FILE, space_sdk="gradio")
