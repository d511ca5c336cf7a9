"""Spaces: a static one for each metric module, and the demo."""

import logging
import os
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory

from markdown_it import MarkdownIt

import recovery_hf
from recovery_hf.core.files import listed
from recovery_hf.demo.exhibit import EXHIBIT, PLUGIN_FOLDER, Exhibit, exhibit_record
from recovery_hf.hub.repo import CARD, Files, Repo, check_id, json_file
from recovery_hf.runs.config import PLUGINS
from recovery_hf.runs.markdown import with_header
from recovery_hf.scoring.modules import METRICS, metric_names, stage_metric

log = logging.getLogger(__name__)

_PACKAGE = Path(recovery_hf.__file__).parent
# As with the metrics: inside the package in a wheel, beside it in a checkout.
SPACE = METRICS.parent / "spaces"
_SOURCES = (".py", ".css", ".html", ".jinja", ".yaml")
_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{name}</title>
<style>
:root {{ color-scheme: light dark; }}
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 50rem; margin: 2rem auto; padding: 0 1rem; }}
pre, table {{ display: block; overflow-x: auto; }}
th, td {{ padding: .2rem .6rem; text-align: left; vertical-align: top; }}
</style>
{card}</html>
"""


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
    page = _PAGE.format(name=escape(name), card=MarkdownIt("js-default").render(card))
    files: Files = {
        **dict(sorted(staged.items())),
        CARD: with_header(header | {"tags": ["evaluate", "metric", "recovery-hf"]}, card).encode(),
        "index.html": page.encode(),
    }
    return Repo("space", repo_id, files, f"{name}.py", space_sdk="static", only_code=True)


def demo_repo(repo_id: str, exhibit: Exhibit) -> Repo:
    """Spaces installs the requirements before it copies the files in, so the package travels as source."""
    files: Files = {name: SPACE / name for name in ("app.py", CARD, "requirements.txt")}
    for file in listed(_PACKAGE, "**/*"):
        inside = file.relative_to(_PACKAGE)
        if file.suffix in _SOURCES and inside.parts[0] not in (METRICS.name, SPACE.name):
            files[f"recovery_hf/{inside.as_posix()}"] = file
    files |= {
        f"recovery_hf/metrics/{name}/{name}.py": METRICS / name / f"{name}.py" for name in metric_names()
    }
    for number, plugin in enumerate(filter(None, os.environ.get(PLUGINS, "").split(os.pathsep)), 1):
        file = Path(plugin).expanduser()
        log.info("The demo carries your plugin %s, whose languages it offers.", file.name)
        files[f"{PLUGIN_FOLDER}/{number}_{file.name}"] = file.read_bytes()
    files[EXHIBIT] = json_file(exhibit_record(exhibit))
    return Repo("space", repo_id, files, EXHIBIT, space_sdk="gradio")
