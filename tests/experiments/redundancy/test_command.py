import json
import re
from itertools import product

import pandas as pd
import pytest
import yaml
from faults import FAULTS, run_until

from recovery_hf.cli import main
from recovery_hf.experiments.redundancy import run, stages
from recovery_hf.runs.storage import claim

NASTY = "=1+1 <script>alert(1)</script> $x^$ was"


@pytest.fixture
def command(t5, tmp_path):
    """Runs a tiny study of two tasks, with these flags and changes to its file."""
    texts = [
        f"{a} was {b}"
        for a, b in product(("the dog", "a very good film", "a cat"), ("good", "not bad", "really bad."))
    ]
    rows = [
        {"text": text, "label": label} for text in (*texts, NASTY, "dog " * 600) for label in ("yes", "no")
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "mine.csv", index=False)
    settings = {
        "preset": "quickstart",
        "corpus": {"first": 60},
        "training": {"base_model": t5, "steps": 2},
        "estimation": {"prior": t5},
        "classifier": t5,
        "validation_sentences": 4,
        "grammar_sentences": 8,
        "regression": {"chains": 2, "warmup": 20, "draws": 20, "comparisons": ["placebo"]},
        "tasks": [
            {"name": "toy-roles", "items": 8},
            {"name": "mine", "source": str(tmp_path / "mine.csv"), "prompt": "{text}"},
        ],
    }

    def call(*flags, **changes):
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(settings | changes))
        return main(["redundancy", str(tmp_path / "study.yaml"), "--out", str(tmp_path / "out"), *flags])

    return call


def test_a_study_resumes_and_reports_every_figure_and_table(command, tmp_path, monkeypatch, capsys, drawn):
    out = tmp_path / "out"

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(stages, "measure_consistency", interrupt)
        assert command() == 130
    finished = {
        path: path.stat().st_mtime_ns for path in (out / "model/model.safetensors", out / "grammar/table.csv")
    }
    assert command() == 0
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    printed = capsys.readouterr()
    assert printed.out.strip() == str(out / "report.html")
    assert "On mine the classifier is near chance" in printed.err and "2 are too long to score" in printed.err

    page = (out / "report.html").read_text()
    assert {int(n) for n in re.findall(r"figures/figure-(\d+)-", page)} == set(range(2, 11))
    assert all(
        text in page
        for text in ("Table 1.", "Table 2.", "0.948", "1.87", "Synthetic text", "not have converged")
    )
    assert "Left out" not in page and "<script>" not in page and "&lt;script&gt;" in page

    pmi, items = pd.read_csv(out / "tasks/mine/pmi/table.csv"), pd.read_csv(out / "regression/items.csv")
    assert len(pmi) == 22 * 6 and f"'{NASTY}" in set(pmi.text)
    mine = items[items.task == "mine"].set_index("row")
    assert (
        len(mine) == 10
        and json.loads((out / "regression/recovery.json").read_text())["facts"]["too_long_items"] == 1
    )
    assert mine.pmi.tolist() == pytest.approx(pmi.groupby("row").pmi_per_word.mean()[mine.index].tolist())

    assert pd.read_csv(out / "tables/comparisons.csv").fit.tolist() == ["PMI per word", "placebo"]
    assert pd.read_csv(out / "claims.csv").number.tolist() == [1, 7, 8]

    assert command("--stages", "grammar", "--scramblings", "5") == 2
    assert "scramblings was 6, now 5" in capsys.readouterr().err
    (out / "grammar/table.parquet").write_text("half")
    assert main(["report", str(out)]) == 2
    assert "grammar/table.parquet is damaged" in capsys.readouterr().err
    assert command() == 0 and "table.parquet is computed again" in capsys.readouterr().err


def test_consistency_runs_alone_and_the_report_says_what_is_missing(command, tmp_path, capsys):
    assert command("--stages", "consistency,report", "--tasks", "mine") == 0
    table = pd.read_csv(tmp_path / "out/tasks/mine/consistency/table.csv")
    assert f"survive {table.consistent.sum()} of {table.scramblings.sum()} " in capsys.readouterr().err
    page = (tmp_path / "out/report.html").read_text()
    assert "plain accuracy" in page and "It needs the `pmi` stage" in page
    for stage, needed in ("pmi", "model"), ("regression", "pmi"):
        assert command("--stages", stage, "--tasks", "mine") == 2
        assert f"Run the `{needed}` stage first" in capsys.readouterr().err


def test_a_given_model_is_not_trained_and_a_missing_extra_is_announced(
    command, t5, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(run, "find_spec", lambda name: None)
    assert command("--stages", "regression") == 2
    assert command("--reordering-model", t5, "--tasks", "mine") == 0
    assert capsys.readouterr().err.count("recovery-hf[regression]") == 2
    assert not (tmp_path / "out/model").exists() and (tmp_path / "out/figures/figure-7-grammar.pdf").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trainig": {}}, "Did you mean 'training'?"),
        ({"tasks": ["sst-2"]}, "Did you mean 'sst2'?"),
        ({"tasks": ["rte", "rte"]}, "Two tasks"),
        ({"estimation": {"decoder": "free"}}, "needs the `bag` decoder"),
        ({"estimation": {"prior": "./missing"}}, "no model folder"),
        ({"classifier": "./missing"}, "no model folder"),
        ({"tasks": ["rte"], "data_dir": "missing"}, "--data-dir needs one file"),
    ],
)
def test_mistakes_are_refused_before_work_starts(command, tmp_path, capsys, changes, message):
    assert command(**changes) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_folder_in_use_is_refused(command, tmp_path, capsys):
    with claim(tmp_path / "out", run.KIND, {}):
        assert command() == 2
    assert "Another command" in capsys.readouterr().err


def test_a_kill_in_every_stage_changes_no_result(command, tmp_path):
    chosen = ("--stages", "pairs,model,validation,grammar,consistency,pmi")
    assert command(*chosen) == 0
    arguments = ["redundancy", str(tmp_path / "study.yaml"), "--out", str(tmp_path / "killed"), *chosen]
    for file in (
        "pairs/validation.parquet",
        "checkpoint-2/recovery.json",
        "validation/table.csv",
        "grammar/table.csv",
        "mine/consistency/table.csv",
        "mine/pmi/table.csv",
    ):
        assert run_until(file, "kill", arguments) == FAULTS["kill"], file
    assert main(arguments) == 0
    tables = [path.relative_to(tmp_path / "out") for path in (tmp_path / "out").rglob("table.csv")]
    assert len(tables) == 6
    for table in [*tables, "model/model.safetensors"]:
        assert (tmp_path / "killed" / table).read_bytes() == (tmp_path / "out" / table).read_bytes()
