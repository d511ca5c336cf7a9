"""The manual's Python examples run, its configs and commands are accepted, and its links lead somewhere."""

import json
import os
import re
import runpy
import shlex
from pathlib import Path

import evaluate
import pytest
from faults import forked
from tiny import kallini_stand_in, tiny_reorderer

from recovery_hf import TrainConfig, load_study
from recovery_hf.cli import main
from recovery_hf.demo.app import build_app, serve
from recovery_hf.demo.config import demo_config
from recovery_hf.runs.config import build, read_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    return [
        text for page in pages for text in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)
    ]


@pytest.fixture
def demo_url(tmp_path):
    app = build_app(demo_config([], observer_model=str(kallini_stand_in(tmp_path / "lm"))))
    yield serve(app)
    app.close(verbose=False)


def run_examples(examples, folder):
    os.chdir(folder)
    evaluate.config.HF_EVALUATE_OFFLINE = True
    evaluate.config.HF_MODULES_CACHE = folder / "modules"
    assert main(["metrics", "install"]) == 0
    for text in examples:
        exec(text, {"__name__": "__main__"})


def test_the_python_examples_run(tmp_path, demo_url):
    """In a process of their own, since some examples register a language or load metrics by name."""
    reorderer = tiny_reorderer(tmp_path / "reorderer")
    config = json.loads((reorderer / "config.json").read_text())
    config["reordering_base_model"] = str(reorderer.with_name("t5"))
    (reorderer / "config.json").write_text(json.dumps(config))
    stand_ins = {"USER/reorderer": str(reorderer), "http://127.0.0.1:7860": demo_url}
    examples = [
        re.sub("|".join(stand_ins), lambda name: stand_ins[name[0]], text) for text in blocks("python")
    ]
    assert len(examples) >= 8
    process = forked(run_examples, examples, tmp_path)
    process.join()
    assert process.exitcode == 0


@pytest.mark.parametrize("page", ["training.md", "study.md", "units.md"])
def test_the_yaml_examples_are_valid(tmp_path, page):
    # A page's later blocks add keys to its first.
    (tmp_path / "config.yaml").write_text("\n".join(blocks("yaml", [ROOT / "docs" / page])))
    if page != "training.md":
        assert load_study(tmp_path / "config.yaml").languages
    else:
        assert build(TrainConfig, read_settings(tmp_path / "config.yaml", "train")).dataset


def test_the_commands_and_flags_exist(monkeypatch):
    monkeypatch.setenv("RECOVERY_HF_PLUGINS", "")
    monkeypatch.setattr("recovery_hf.cli.guarded", lambda command: 0)
    text = "\n".join(blocks("sh")).replace("\\\n", " ")
    commands = re.findall(r"(?:^|&& |bin/)recovery-hf (.*?)(?= \[|[#|>&]|$)", text, re.M)
    assert len(commands) > 15
    for command in commands:
        assert main(shlex.split(command)) == 0


def test_the_readmes_sentence_is_restored_as_shown(capsys):
    [session] = blocks("text", [ROOT / "README.md"])
    command, shown = session.splitlines()
    assert main(shlex.split(command.removeprefix("$ recovery-hf"))) == 0
    assert capsys.readouterr().out.strip() == shown


def test_the_glossary_is_up_to_date():
    written = runpy.run_path(str(ROOT / "docs/glossary.py"))["page"]()
    assert (ROOT / "docs/glossary.md").read_text() == written, "Run `python docs/glossary.py`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
