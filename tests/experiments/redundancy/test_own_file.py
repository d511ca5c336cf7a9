"""`recovery-hf redundancy reviews.csv --classifier MODEL`."""

import json
from itertools import permutations

import pandas as pd
import pytest

from recovery_hf.cli import main

# Every order is as common as any other, so no reordering model can beat chance.
TEXTS = [" ".join(order) for order in permutations(("film", "was", "good"))]
ROWS = pd.DataFrame([{"review": text, "stars": stars} for text in TEXTS for stars in (0, 1)])
COLUMNS = ["--column", "review", "--label", "stars"]
LABELS = ["--labels", "0=negative,1=positive"]


@pytest.fixture
def command(roberta, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("my reviews.csv", index=False)
    model = roberta("RobertaForSequenceClassification", id2label={0: "NEGATIVE", 1: "POSITIVE"})
    return lambda *flags, file="my reviews.csv": main(["redundancy", file, "--classifier", model, *flags])


def test_a_table_gives_consistency_and_a_reordering_model_adds_the_rest(command, t5, tmp_path, capsys):
    out = tmp_path / "redundancy-my-reviews"
    assert command(*COLUMNS, *LABELS, "--items", "11") == 0
    assert "a random 11 of its 12 items" in capsys.readouterr().err
    assert len(pd.read_csv(out / "tasks/my-reviews/consistency/table.csv")) == 11
    assert "run again with --reordering-model" in (out / "report.html").read_text()

    more = ["--reordering-model", t5, "--set", f"estimation.prior={t5}", "--stages", "pmi,report"]
    assert command(*COLUMNS, *LABELS, "--items", "11", *more, "--reconstructed-sentences", "3") == 0
    assert pd.read_csv(out / "tasks/my-reviews/pmi/table.csv").reconstruction.notna().sum() == 3
    for said in (capsys.readouterr().err, (out / "report.html").read_text()):
        assert "is no better than chance on my-reviews" in said
    assert pd.read_csv(out / "tables/models.csv").role.tolist()[1:] == ["reordering model (q)", "prior (p)"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "no column 'text'. Choose one with --column"),
        (COLUMNS[:2], "no column 'label'. Choose one with --label"),
        (COLUMNS, "--classifier-labels"),
        ([*COLUMNS, *LABELS, "--reordering-model", "gpt2"], "must be an encoder-decoder"),
    ],
)
def test_a_mistake_names_its_cause(command, gpt2, capsys, flags, message):
    assert command(*(gpt2 if flag == "gpt2" else flag for flag in flags)) == 2
    assert message in capsys.readouterr().err


def test_a_json_list_is_a_table_and_a_json_object_is_a_config(command, tmp_path, capsys):
    ROWS.set_axis(["text", "label"], axis=1).to_json("rte.json", orient="records")
    (tmp_path / "config.json").write_text(json.dumps({"tasks": ["toy-roles"]}))
    for file, task in ("rte.json", "my-rte"), ("config.json", "toy-roles"):
        assert command("--check", file=file) == 0
        assert json.loads(capsys.readouterr().out)["task"] == task
    assert command(*COLUMNS, file="laptop") == 2 and "is for a table" in capsys.readouterr().err
