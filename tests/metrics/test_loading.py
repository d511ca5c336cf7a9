import ast
import re
import shutil
import socket
import sys

import evaluate
import pytest
from faults import forked

from recovery_hf import load_metric
from recovery_hf.cli import main
from recovery_hf.scoring import modules
from recovery_hf.scoring.modules import METRICS, install_metrics, metric_names, stage_metric

NAMES = [
    "arc_survival",
    "arcs_restored",
    "average_dependency_length",
    "dependency_triple_f1",
    "naturalness",
    "probe_accuracy",
    "recovery_match",
]
LINES = {
    "predictions": ["a dog The chased cat.", "She reads."],
    "references": ["The dog chased a cat.", "She reads."],
}


def as_a_stranger(hub, closed_port, arguments, wanted):
    """In a fork where our package cannot be imported. The Hub answers in each way that it can refuse."""
    for module in [
        module for module in sys.modules if module.startswith(("recovery_hf", "evaluate_modules"))
    ]:
        del sys.modules[module]
    sys.modules["recovery_hf"] = None
    url = evaluate.config.HUB_EVALUATE_URL.removeprefix(evaluate.config.HF_ENDPOINT)
    evaluate.config.HF_ENDPOINT, evaluate.config.HUB_EVALUATE_URL = hub, hub + url
    assert {name: evaluate.load(name).compute(**arguments) for name in NAMES} == wanted
    name = "probe_accuracy"
    assert evaluate.load(f"{METRICS}/{name}").name == name
    for elsewhere in (f"{hub}/401", f"{hub}/403", closed_port):
        evaluate.config.HUB_EVALUATE_URL = elsewhere + url
        assert evaluate.load(name).name == name
    evaluate.config.HF_EVALUATE_OFFLINE = True
    # Each module has its own copy of the helpers, and still lets the other's option pass.
    both = evaluate.combine([name, "recovery_match"])
    assert both.compute(**arguments, chrf=True)["chrf"] > 0


def test_installed_modules_load_by_bare_name_without_our_package(
    modules_cache, server, closed_port, parser, tiny_lm, tmp_path, capsys, monkeypatch
):
    assert main(["metrics", "install"]) == 0
    assert capsys.readouterr().out.split() == metric_names()
    arguments = LINES | {"parser": parser, "model_id": tiny_lm}
    wanted = {name: load_metric(name).compute(**arguments) for name in NAMES}
    monkeypatch.chdir(tmp_path)
    stranger = forked(as_a_stranger, server.url, closed_port, arguments, wanted)
    stranger.join()
    assert stranger.exitcode == 0
    assert {path.split("/")[1] for path in server.asked} == {"spaces", "401", "403"}


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_installing_again_replaces_the_old_copy(modules_cache, tmp_path, monkeypatch):
    slot = install_metrics() / "evaluate-metric--probe_accuracy"
    assert slot.is_relative_to(modules_cache)
    upgraded = shutil.copytree(METRICS, tmp_path / "upgraded")
    with (upgraded / "probe_accuracy/probe_accuracy.py").open("a") as script:
        script.write("# upgraded\n")
    monkeypatch.setattr(modules, "METRICS", upgraded)
    for _ in range(2):
        install_metrics()
        [script] = slot.glob("*/probe_accuracy.py")
        assert script.read_text().endswith("# upgraded\n")


@pytest.mark.parametrize("name", metric_names())
def test_a_staged_folder_equals_the_checkouts_and_lists_what_it_imports(name, tmp_path):
    stage_metric(name, tmp_path)
    staged = {path.name: path.read_bytes() for path in tmp_path.iterdir() if not path.is_symlink()}
    assert staged == {path.name: path.read_bytes() for path in (METRICS / name).iterdir() if path.is_file()}
    listed = {
        re.split("[<>=]", line)[0].replace("-", "_") for line in staged["requirements.txt"].decode().split()
    }
    for file in tmp_path.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                assert f"{node.module}.py" in staged, f"{name}.py must import .{node.module} for {file.name}"
            elif isinstance(node, ast.Import | ast.ImportFrom):
                library = (getattr(node, "module", None) or node.names[0].name).split(".")[0]
                assert library in listed | sys.stdlib_module_names, f"{file.name} imports {library}"


@pytest.mark.parametrize("name", metric_names())
def test_the_cards_example_runs(name, monkeypatch):
    card = (METRICS / name / "README.md").read_text()
    assert re.findall("^## (.*)", card, re.MULTILINE) == ["Definition", "Example", "Limits", "Citation"]
    monkeypatch.setattr(evaluate, "load", load_metric)
    exec(re.search("```python\n(.*?)```", card, re.DOTALL)[1], {})
