"""Overlong lines, damaged scores, litter, and mistakes that need no model to be seen."""

import errno
import shutil

import pandas as pd
import pytest
from tiny import STUDY, kallini_stand_in

from recovery_hf import RecoveryError, load_study, run_study
from recovery_hf.cli import main
from recovery_hf.cli.console import guarded
from recovery_hf.corpora.grammar import sentences
from recovery_hf.runs.config import overlay

LONG = [f"The {animal} sees" + " a big old bird and" * 40 + " sleeps." for animal in ("dog", "cat")]


def study_of(test_lines, folder):
    (folder / "test.txt").write_text("\n".join(test_lines))
    corpus = {"name": "книги", "train": {"source": "grammar", "first": 40}, "test": str(folder / "test.txt")}
    model = str(kallini_stand_in(folder / "lm"))
    changes = {
        "corpora": [corpus],
        "languages": ["full-shuffle"],
        "train": {"steps": 2, "save_every": 1, "decoders": ["bag"]},
        "scoring": {"metrics": ["exact_match", "f1", "adl", "perplexity"], "perplexity_model": model},
    }
    assert not run_study(load_study(settings=overlay(STUDY, changes)), folder / "out").failures
    results = pd.read_csv(folder / "out/results.csv")
    return folder / "out", results.query("system == 'bag' and split == 'test' and step == 2").set_index(
        "metric"
    )


def test_overlong_lines_are_left_out_of_the_outputs_own_measures(tmp_path):
    out, scores = study_of([*LONG, *sentences(200)[-3:]], tmp_path)
    assert scores.n.to_dict() == {"exact_match": 5, "f1": 5, "adl": 3, "perplexity": 3}
    assert pd.read_parquet(out / "lines.parquet").dropna(subset="seed").adl.count() == 3
    assert "Up to 2 test lines did not fit" in (out / "report.html").read_text()


def test_a_study_whose_test_lines_are_all_overlong_still_reports(tmp_path):
    _, scores = study_of(LONG, tmp_path)
    assert scores.value.isna().to_dict() == {
        "exact_match": False,
        "f1": False,
        "adl": True,
        "perplexity": True,
    }


@pytest.mark.usefixtures("brief_report")
def test_damaged_scores_are_computed_again_and_litter_is_ignored(tiny_study, tmp_path, capsys):
    out = shutil.copytree(tiny_study, tmp_path / "out")
    cell = out / "runs/grammar/partial-reverse/all"
    damaged = [cell / "seed-0/scores/arcs.free.parquet", cell / "references/scores/test.copy.0.json"]
    for file in damaged:
        file.write_bytes(file.read_bytes()[:99])
    (cell / "seed-0/scores/validation.bag.10.json").write_text("[]")
    for path in list(out.rglob("*")):
        (path / ".DS_Store" if path.is_dir() else path.with_name(f"._{path.name}")).write_bytes(b"\0\5")
    (out / "results.csv").unlink()
    assert main(["report", str(out)]) == 0
    assert (out / "results.csv").read_text() == (tiny_study / "results.csv").read_text()
    said = capsys.readouterr().err
    assert all(f"{file} is computed again" in said for file in damaged)
    assert not run_study(load_study(settings=STUDY), out).failures
    assert (out / "results.csv").read_text() == (tiny_study / "results.csv").read_text()


def test_a_folder_with_litter_alone_is_empty(tmp_path):
    for name in (".DS_Store", "._notes.json"):
        (tmp_path / name).write_bytes(b"\0")
    assert main(["perturb", "no-shuffle", "grammar", "--first", "20", "--out", str(tmp_path)]) == 0


def test_an_override_may_name_a_language_outside_the_grid(tmp_path):
    settings = overlay(STUDY, {"overrides": {"word-hop": {"steps": 3}}})
    assert run_study(load_study(settings=settings), tmp_path, stage="data").failures == {}


@pytest.mark.parametrize(("path", "remedy"), [(".cache", True), (".cache/hub/a.lock", True), ("out", False)])
def test_a_cache_that_cannot_be_written_names_the_remedy(tmp_path, monkeypatch, capsys, path, remedy):
    def command():
        cause = OSError(errno.EROFS, "Read-only file system", str(tmp_path / path))
        raise RecoveryError("The model cannot be fetched.") from cause

    monkeypatch.setenv("HOME", str(tmp_path))
    assert guarded(command) == 2
    said = capsys.readouterr().err
    assert ("HF_HOME" in said and "RECOVERY_HF_CACHE" in said) == remedy
