"""Folders that were stored in each released format still open whole."""

import shutil
from pathlib import Path

import datasets
import pandas as pd
import pytest

from recovery_hf import Estimation, load_model, load_pairs, load_reorderer, read_predictions, recover
from recovery_hf.cli import main
from recovery_hf.runs.storage import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def samples(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name(f"format-{request.param}"), tmp_path / "samples")


def test_a_study_gives_the_results_that_it_stored(samples):
    results = samples / "study/results.csv"
    stored = pd.read_csv(results)
    results.unlink()
    assert main(["report", str(results.parent)]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(results)[stored.columns], stored)
    page = results.with_name("report.html").read_text(encoding="utf-8")
    plug_in = stored.signature.str.contains("plug-in").any()
    assert ("estimates from raw counts" in page, "Kneser–Ney m-gram" in page) == (plug_in, not plug_in)


def test_a_dataset_and_its_models_give_the_predictions_that_they_stored(samples, tmp_path):
    cell = samples / "study/runs/grammar/partial-reverse/all"
    pairs = load_pairs(cell / "dataset").pairs("test")
    assert datasets.load_dataset(str(cell / "dataset"))["test"]["text"][:] == [pair.text for pair in pairs]
    stored = read_predictions(cell / "seed-0/predictions/test.bag.2.jsonl")
    assert recover(load_model(cell / "seed-0"), pairs, "bag") == stored != []
    command = (
        f"train small --dataset {cell}/dataset --base-model {cell}/base --steps 1 --out {tmp_path}/again"
    )
    assert main(command.split()) == 0


def test_a_redundancy_study_reports_and_its_model_gives_the_bits_that_it_stored(samples):
    folder = samples / "redundancy"
    assert main(["report", str(folder)]) == 0
    assert (folder / "figures/figure-4-effect.pdf").exists()
    stored = pd.read_csv(folder / "validation/table.csv").query("sentence == 1")
    found = load_reorderer(folder / "model", Estimation(prior=str(folder / "model"))).reorder(stored.text[0])
    assert [row.log2_q for row in found.scramblings] == pytest.approx(stored.log2_q.tolist(), abs=1e-3)


def test_words_trees_and_a_trained_tokenizer_open_with_an_empty_cache(tmp_path, monkeypatch):
    study = shutil.copytree(Path(__file__).with_name("format-2") / "words", tmp_path / "words")
    cell, results = study / "runs/gold/head-final/all", pd.read_csv(study / "results.csv")
    monkeypatch.setenv("RECOVERY_HF_CACHE", str(tmp_path / "cache"))
    stored = read_predictions(cell / "seed-0/predictions/test.bag.2.jsonl")
    pairs = load_pairs(cell / "dataset").pairs("test")
    assert all(pair.tree["heads"] == [2, 0, 2] and len(pair.units) == 3 for pair in pairs)
    assert recover(load_model(cell / "seed-0"), pairs, "bag") == stored != []
    assert main(["report", str(study)]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(study / "results.csv")[results.columns], results)
