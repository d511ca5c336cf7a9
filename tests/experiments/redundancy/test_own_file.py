"""`recovery-hf redundancy reviews.csv --classifier MODEL`."""

import json
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import permutations
from threading import Thread

import pandas as pd
import pytest

from recovery_hf.cli import main

# Every order is as common as any other, so no reordering model can beat chance.
TEXTS = [" ".join(order) for order in permutations(("film", "was", "good"))]
ROWS = pd.DataFrame([{"review": text, "stars": stars} for text in TEXTS for stars in (0, 1)])
COLUMNS = ["--column", "review", "--label", "stars"]
LABELS = ["--labels", "0=negative,1=positive"]


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture
def command(roberta, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("my reviews.csv", index=False)
    model = roberta("RobertaForSequenceClassification", id2label={0: "NEGATIVE", 1: "POSITIVE"})
    return lambda *flags, file="my reviews.csv": main(["redundancy", file, "--classifier", model, *flags])


def test_a_table_needs_no_trained_model(command, tmp_path, capsys):
    out = tmp_path / "redundancy-my-reviews"
    assert command(*COLUMNS, *LABELS, "--items", "11", "--stages", "consistency,report") == 0
    assert "a random 11 of its 12 items" in capsys.readouterr().err
    assert len(pd.read_csv(out / "tasks/my-reviews/consistency/table.csv")) == 11
    assert "run again with --reordering-model" in (out / "report.html").read_text()

    assert command(*COLUMNS, *LABELS, "--items", "11", "--dry-run") == 0
    assert "grammar, consistency, pmi" in capsys.readouterr().out
    assert command(*COLUMNS, *LABELS, "--dry-run", "--lang", "de", "--out", "german") == 0
    assert "knows only English" in capsys.readouterr().out

    more = ["--stages", "pmi,report", "--reconstructed-sentences", "3"]
    assert command(*COLUMNS, *LABELS, "--items", "11", *more) == 0
    table = pd.read_csv(out / "tasks/my-reviews/pmi/table.csv")
    assert table.reconstruction.notna().sum() == 3
    assert (2 ** -table.groupby("text").order_information.mean()).sum() == pytest.approx(1)
    assert "does no better than a blind guess" in (out / "report.html").read_text()
    assert pd.read_csv(out / "tables/models.csv").role.tolist()[1:] == ["reordering model (q)", "prior (p)"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "no column 'text'. Choose one with --column"),
        (COLUMNS[:2], "no column 'label'. Choose one with --label"),
        (COLUMNS, "--classifier-labels"),
    ],
)
def test_a_mistake_names_its_cause(command, capsys, flags, message):
    assert command(*flags) == 2
    assert message in capsys.readouterr().err


def test_a_urls_key_is_in_no_file_and_no_message(command, tmp_path, capsys):
    ROWS.to_csv("reviews.csv", index=False)
    with HTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/reviews.csv?token=sesame.sesame"
        statuses = (
            command(*COLUMNS, *LABELS, "--stages", "consistency,report", file=url),
            command(*COLUMNS, "--labels", "7=a,8=b", file=url),
        )
        server.shutdown()
    assert statuses == (0, 2) and "sesame" not in "".join(capsys.readouterr())
    files = [path for path in (tmp_path / "redundancy-reviews").rglob("*") if path.is_file()]
    assert len(files) > 5 and not any(b"sesame" in path.read_bytes() for path in files)


def test_text_that_scrambling_cannot_change_is_refused(command, capsys):
    texts = ["这部电影非常好看。", "故事太无聊了。"] * 3
    pd.DataFrame({"review": texts, "stars": [1, 0] * 3}).to_csv("unspaced.csv", index=False)
    assert command(*COLUMNS, *LABELS, file="unspaced.csv") == 2
    assert "no sentence of two words" in capsys.readouterr().err


def test_a_json_list_is_a_table_and_a_json_object_is_a_config(command, tmp_path, capsys):
    ROWS.set_axis(["text", "label"], axis=1).to_json("rte.json", orient="records")
    (tmp_path / "config.json").write_text(json.dumps({"tasks": ["toy-roles"]}))
    for file, task in ("rte.json", "my-rte"), ("config.json", "toy-roles"):
        assert command("--check", file=file) == 0
        assert json.loads(capsys.readouterr().out)["task"] == task
    assert command(*COLUMNS, file="laptop") == 2 and "is for a table" in capsys.readouterr().err
