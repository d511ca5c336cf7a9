import json
import re
import shutil
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml
from faults import FAULTS, run_until

from recovery_hf.cli import main
from recovery_hf.experiments.redundancy import plan, results, run
from recovery_hf.runs.config import PRESETS, overlay
from recovery_hf.runs.storage import claim, read_manifest

NASTY = "=1+1 <script>alert(1)</script> $x^$ was"


@pytest.fixture
def command(t5, tmp_path, unsampled):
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
        "estimation": {"prior": t5, "keep_unknown": True},
        "classifier": t5,
        "validation_sentences": 4,
        "grammar_sentences": 8,
        "regression": {"chains": 2, "draws": 200, "comparisons": ["redundancy"]},
        "tasks": [
            {"name": "toy-roles", "items": 8},
            {"name": "mine", "source": str(tmp_path / "mine.csv"), "prompt": "{text}"},
        ],
    }

    def call(*flags, **changes):
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(settings | changes))
        return main(["redundancy", str(tmp_path / "study.yaml"), "--out", str(tmp_path / "out"), *flags])

    return call


def test_a_study_resumes_and_reports_every_figure_and_table(command, tmp_path, monkeypatch, capsys):
    out = tmp_path / "out"
    monkeypatch.setattr("recovery_hf.experiments.redundancy.sections.reordering._EXAMPLES", 100)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(run, "measure_consistency", interrupt)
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
    assert all(text in page for text in ("Table 1.", "Table 2.", "0.948", "Synthetic text", "is withheld"))
    assert pd.read_csv(out / "tables/regression.csv").estimate.isna().all()
    assert pd.read_csv(out / "tables/consistency.csv").consistency.isna().all()
    assert not re.search(r"\bnan\b", re.sub(r"base64,[^\"]*", "", page))
    assert "Left out" not in page and "<script>" not in page and "&lt;script&gt;" in page

    pmi, items = pd.read_csv(out / "tasks/mine/pmi/table.csv"), pd.read_csv(out / "regression/items.csv")
    assert len(pmi) == 22 * 6 and f"'{NASTY}" in set(pmi.text)
    mine = items[items.task == "mine"].set_index("row")
    assert (
        len(mine) == 10
        and json.loads((out / "regression/recovery.json").read_text())["facts"]["too_long_items"] == 1
    )
    assert mine.pmi.tolist() == pytest.approx(pmi.groupby("row").pmi_per_word.mean()[mine.index].tolist())

    assert pd.read_csv(out / "tables/comparisons.csv").fit.tolist() == ["PMI per word", "redundancy"]
    assert pd.read_csv(out / "claims.csv").verdict.tolist() == ["not tested"] * 8

    with monkeypatch.context() as patched:
        for fault in ("classifier_fault", "reordering_fault"):
            patched.setattr(results, fault, lambda name, stage: "")
        assert main(["report", str(out)]) == 0
    page = (out / "report.html").read_text()
    assert all(
        text in page for text in ("Redundancy explains some of it", "1.87", "over that without", "rises for")
    )
    assert pd.read_csv(out / "tables/task-effects.csv").pmi.tolist() == pytest.approx([1, 1], abs=0.05)

    manifest = (out / "recovery.json").read_text()
    for flags, message in (
        (["--stages", "grammar", "--scramblings", "5"], "scramblings was 6, now 5"),
        (["--set", "training.steps=3"], "steps was 2, now 3"),
        (["--set", "regression.scale=1"], "scale was 2, now 1"),
        (["--validation-sentences", "2"], "sentences was"),
        (["--tasks", "mine"], "is of other tasks"),
        (["--set", f"estimation.prior={out / 'model'}"], "prior was"),
    ):
        assert command("--dry-run", *flags) == 2
        assert message in capsys.readouterr().err
    assert command("--seed", "1") == 2 and (out / "recovery.json").read_text() == manifest
    (out / "grammar/table.parquet").write_text("half")
    assert main(["report", str(out)]) == 2
    assert "grammar/table.parquet is damaged" in capsys.readouterr().err
    assert command() == 0 and "table.parquet is computed again" in capsys.readouterr().err


def test_consistency_runs_alone_and_the_report_says_what_is_missing(command, t5, tmp_path, capsys):
    assert command("--stages", "consistency,report", "--tasks", "mine") == 0
    assert "So it gets no consistency" in capsys.readouterr().err
    page = (tmp_path / "out/report.html").read_text()
    assert "plain accuracy" in page and "It needs the `pmi` stage" in page
    assert command("--stages", "pmi", "--tasks", "mine", "--items", "5", reordering_model=t5) == 2
    assert "consistency was made with other settings (items" in capsys.readouterr().err
    for stage, needed in ("pmi", "model"), ("regression", "pmi"):
        assert command("--stages", stage, "--tasks", "mine") == 2
        assert f"Run the `{needed}` stage first" in capsys.readouterr().err


def test_a_given_model_is_not_trained_and_a_missing_extra_is_announced(
    command, t5, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(plan, "find_spec", lambda name: None)
    assert command("--stages", "regression") == 2
    assert command("--reordering-model", t5, "--tasks", "mine", estimation={"prior": t5}, scramblings=1) == 0
    pmi = pd.read_csv(tmp_path / "out/tasks/mine/pmi/table.csv")
    assert pmi.has_unknown.sum() == 2 and pmi.pmi[pmi.has_unknown].isna().all()
    assert capsys.readouterr().err.count("recovery-hf[regression]") == 2
    assert not (tmp_path / "out/model").exists() and (tmp_path / "out/figures/figure-7-grammar.pdf").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trainig": {}}, "Did you mean 'training'?"),
        ({"tasks": ["sst-2"]}, "Did you mean 'sst2'?"),
        ({"stages": ["report"]}, "no study to report on"),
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


def test_a_dry_run_prints_the_plan_and_stores_nothing(command, tmp_path, capsys):
    assert command("--dry-run") == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].endswith("to be trained on grammar (en)") and "toy-roles (en): 8 of 288 items" in lines[1]
    assert lines[-1] == "stages: pairs, model, validation, grammar, consistency, pmi, regression, report"
    assert not (tmp_path / "out").exists()


def test_english_models_and_the_english_grammar_are_kept_from_other_text(
    command, t5, english_t5, tmp_path, capsys
):
    subjects, places = (
        ("Mein Bruder", "Die Lehrerin", "Unser Nachbar"),
        ("im Garten", "auf dem Markt", "zu Hause"),
    )
    lines = [
        f"{who} hat {count} Stunden lang {where} gearbeitet."
        for who, where in product(subjects, places)
        for count in ("zwei", "drei", "vier")
    ]
    (tmp_path / "de.txt").write_text("\n".join(line.replace("gearbeitet", "gelesen") for line in lines))
    pd.DataFrame({"text": lines, "label": ["ja", "nein", "ja"] * 9}).to_csv(tmp_path / "de.csv", index=False)
    corpus = {"source": str(tmp_path / "de.txt")}
    tasks = [{"name": "mine", "source": str(tmp_path / "de.csv"), "prompt": "{text}"}]
    for changes, message in (
        ({"classifier": english_t5}, "as --classifier"),
        ({"training": {"base_model": english_t5}}, "`base_model`"),
        ({"estimation": {"prior": english_t5}}, "`estimation.prior`"),
        ({"reordering_model": english_t5}, "The reordering model is for `en`, and mine is in `de`"),
        ({"tasks": ["toy-roles"]}, "The reordering model is for `de`, and toy-roles is in `en`"),
        ({"corpus": {"first": 60}, "lang": "de"}, "The reordering model is for `en`, and mine is in `de`"),
        ({"corpus": {"source": tasks[0]["source"]}}, "The corpus holds 100% of the sentences of mine"),
        ({"stages": ["pairs", "model", "grammar"]}, "The grammar check is in English"),
    ):
        assert command(**{"corpus": corpus, "tasks": tasks} | changes) == 2
        assert message in capsys.readouterr().err
    assert command("--dry-run", "--lang", "en", corpus=corpus, tasks=tasks, classifier=english_t5) == 0
    assert command(corpus=corpus, tasks=tasks, items=4, scramblings=1) == 0
    assert "Left out: grammar." in capsys.readouterr().err and not (tmp_path / "out/grammar").exists()
    assert json.loads((tmp_path / "out/model/config.json").read_text())["reordering_lang"] == "de"


def test_a_folder_goes_on_with_the_preset_that_it_was_begun_with(tmp_path, monkeypatch, capsys):
    preset = shutil.copytree(PRESETS, tmp_path / "presets") / "redundancy/quickstart.yaml"
    monkeypatch.setattr("recovery_hf.runs.config.PRESETS", tmp_path / "presets")
    arguments = ["redundancy", "quickstart", "--out", str(tmp_path / "out"), "--stages", "pairs"]
    for first in (20, 30, 30):
        preset.write_text(
            yaml.safe_dump(overlay(yaml.safe_load(preset.read_text()), {"corpus": {"first": first}}))
        )
        assert main(arguments) == 0
    assert capsys.readouterr().err.count("corpus.first was 20, now 30") == 2
    assert main([*arguments, "--seed", "1"]) == 2


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_folder_resumes_with_nothing_done_again(version, t5, tmp_path, monkeypatch, capsys):
    out = shutil.copytree(
        Path(__file__).parents[2] / f"samples/format-{version}/redundancy", tmp_path / "out"
    )
    monkeypatch.chdir(tmp_path)
    shutil.copytree(t5, "t5")
    # The samples do not hold the T5 that they were made with, so this one goes by its versions.
    stored = {
        stage: read_manifest(out / "tasks/toy-roles" / stage)["settings"] for stage in ("consistency", "pmi")
    }
    monkeypatch.setattr(
        "recovery_hf.experiments.redundancy.classifiers.version_of",
        lambda *_: stored["consistency"]["classifier"],
    )
    monkeypatch.setattr(
        "recovery_hf.core.reordering.load_prior", lambda name: SimpleNamespace(version=stored["pmi"]["prior"])
    )
    sizes = ["--validation-sentences", "2", "--grammar-sentences", "4"]
    flags = ["--classifier", "t5", "--tasks", "toy-roles", "--out", "out", *sizes]
    for setting in (
        "corpus.first=30",
        "training={base_model: t5, steps: 2}",
        "estimation.prior=t5",
        "regression={chains: 2, warmup: 20, draws: 20}",
    ):
        flags += ["--set", setting]
    before = {path: path.stat().st_mtime_ns for path in out.glob("*/**/*") if path.is_file()}
    # The first run stores the config in today's format, and the second reads that.
    for mode in ([], ["--dry-run"]):
        assert main(["redundancy", "quickstart", *flags, *mode]) == 0, capsys.readouterr().err
    assert before == {path: path.stat().st_mtime_ns for path in before}
    assert read_manifest(out)["config"]["regression"]["predictor"] == "pmi"
    assert read_manifest(out / "regression")["facts"]["log_bayes_factor_length"] is None
    assert pd.read_csv(out / "tables/pmi.csv").redundancy.notna().all()


def test_a_folder_in_use_is_refused(command, tmp_path, capsys):
    with claim(tmp_path / "out", run.KIND, {}):
        assert command() == 2
    assert "Another command" in capsys.readouterr().err


def test_a_kill_in_every_stage_changes_no_result(command, tmp_path):
    chosen = ("--stages", "pairs,model,validation,grammar,consistency,pmi")
    assert command(*chosen, tasks=[{"name": "toy-roles", "items": 3}], scramblings=2) == 0
    arguments = ["redundancy", str(tmp_path / "study.yaml"), "--out", str(tmp_path / "killed"), *chosen]
    for file in (
        "pairs/validation.parquet",
        "checkpoint-2/recovery.json",
        "validation/table.csv",
        "grammar/table.csv",
        "consistency/table.csv",
        "pmi/table.csv",
    ):
        assert run_until(file, "kill", arguments) == FAULTS["kill"], file
    assert main(arguments) == 0
    tables = [path.relative_to(tmp_path / "out") for path in (tmp_path / "out").rglob("table.csv")]
    assert len(tables) == 4
    for table in [*tables, "model/model.safetensors"]:
        assert (tmp_path / "killed" / table).read_bytes() == (tmp_path / "out" / table).read_bytes()
