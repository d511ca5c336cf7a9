"""The Colab notebook's cells, with stand-ins for Colab, the corpus, the Kallini checkpoint and the Hub."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hub_double import TOKEN
from hub_reader import run_card
from huggingface_hub import ModelCard
from tiny import kallini_stand_in

from recovery_hf.corpora.grammar import sentences

ROOT = Path(__file__).parents[2]
NOTEBOOK = json.loads((ROOT / "notebooks/colab.ipynb").read_text("utf-8"))
CELLS = ["".join(cell["source"]) for cell in NOTEBOOK["cells"] if cell["cell_type"] == "code"]


def as_python(cell):
    """IPython's two magics that the notebook uses, as calls of `shell`."""
    if cell.startswith("%%python\n"):
        return f"shell('python', {cell.removeprefix('%%python')!r})"
    return re.sub(r"^( *)!(.*)", lambda found: f"{found[1]}shell(f{found[2]!r})", cell, flags=re.M)


def test_the_notebook_asks_for_a_gpu_and_holds_no_output():
    assert (NOTEBOOK["nbformat"], NOTEBOOK["metadata"]["accelerator"]) == (4, "GPU")
    assert not any(cell.get("outputs") for cell in NOTEBOOK["cells"])
    for cell in CELLS:
        compile(as_python(cell), "cell", "exec")


@pytest.mark.slow
def test_the_notebook_runs_from_a_clone_to_a_published_model(hub, stranger, tmp_path, monkeypatch):
    kallini = "mission-impossible-lms/partial-reverse-gpt2"
    hub.add("model", kallini, kallini_stand_in(tmp_path / "kallini", ["🅁"]))
    hub.add("model", "openai-community/gpt2", kallini_stand_in(tmp_path / "gpt2"))
    lines = [line for line in sentences(400) if len(line.split()) <= 6]
    (tmp_path / "a.train").write_text("\n".join(lines[5:]))
    (tmp_path / "a.test").write_text("\n".join(lines[:5]))
    monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace(userdata={"HF_TOKEN": TOKEN}))
    monkeypatch.delenv("HF_TOKEN")
    del stranger["env"]["HF_TOKEN"]
    # This environment stands for Colab's: pip builds the clone, and installs it alone, into a folder.
    site, printed = tmp_path / "site", []
    stranger["env"]["PYTHONPATH"] = str(site)
    stranger["env"]["PATH"] = os.pathsep.join(
        [str(site / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    )

    def shell(command, text=None):
        command = command.replace("pip install", f"pip install --no-deps --target {site}")
        stranger["env"]["HF_TOKEN"] = os.environ.get("HF_TOKEN", "")
        done = subprocess.run(command, shell=True, input=text, capture_output=True, **stranger)
        assert done.returncode == 0, done.stderr
        printed.append(done.stdout)

    names = {"shell": shell}
    exec(CELLS[0], names)
    names |= {"REPOSITORY": ROOT.as_uri(), "HUB_USER": "me", "STEPS": 1}
    names |= {"TRAIN": tmp_path / "a.train", "TEST": tmp_path / "a.test"}
    for cell in CELLS[1:]:
        exec(as_python(cell), names)

    assert re.search(r"model: F1 0\.\d+ .*\ncopy: F1 0\.\d+", "".join(printed))
    card = ModelCard(hub.repos["model", "me/recover-partial-reverse"].files()["README.md"].decode())
    assert (card.data.base_model, card.data.datasets) == (kallini, ["me/impossible-pairs"])
    assert hub.repos["dataset", "me/impossible-pairs"].private
    rows = (stranger["cwd"] / "predictions.jsonl").read_text("utf-8").split("\n")[:-1]
    rows = list(map(json.loads, rows))
    assert run_card(card.text)(rows) == [row["prediction"] for row in rows]
