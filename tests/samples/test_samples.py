"""Folders that were stored in each released format still open whole."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import datasets
import pandas as pd
import pytest

from recovery_hf import Estimation, load_model, load_pairs, load_reorderer, read_predictions, recover
from recovery_hf.cli import main
from recovery_hf.core.tokens import GPT2
from recovery_hf.runs.storage import FORMAT_VERSION, read_manifest


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def samples(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name(f"format-{request.param}"), tmp_path / "samples")


def as_named_today(stored, folder):
    """An older format's results, with the scores whose formula has changed under their new names."""
    if read_manifest(folder)["format_version"] >= 3:
        return stored
    names = stored.metric.replace(
        {"bleu": "paper_bleu", "exact_surviving_arcs": "exact_surviving_arcs_harmonic"}
    )
    for sign, prefix in {"plug-in": "plug_in_", "sample:small": "small_sample_"}.items():
        names = names.mask(stored.signature.str.contains(sign), names.str.replace("local_", prefix))
    return stored.assign(metric=names)


def assert_reports_what_it_stored(study):
    stored = as_named_today(pd.read_csv(study / "results.csv"), study)
    files = {path: path.read_bytes() for path in study.rglob("*.json")}
    (study / "results.csv").unlink()
    assert main(["report", str(study)]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(study / "results.csv")[stored.columns], stored)
    assert files == {path: path.read_bytes() for path in study.rglob("*.json")}


def assert_recovers(model, pairs, stored):
    # Rows of formats 1 and 2 name no natural language.
    stored = [replace(line, pair=replace(line.pair, lang=pairs[0].lang)) for line in stored]
    assert recover(load_model(model), pairs, "bag") == stored != []


def test_a_study_gives_the_results_that_it_stored(samples):
    assert_reports_what_it_stored(samples / "study")


def test_older_scores_that_were_wrong_lose_their_names(tmp_path):
    study = shutil.copytree(Path(__file__).with_name("format-1") / "study", tmp_path / "study")
    cell = study / "runs/grammar/partial-reverse/all"
    record = cell / "seed-0/scores/test.bag.2.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"flagged": {"overlong": 1, "cut": 0}}))
    assert main(["report", str(study)]) == 0
    results = pd.read_csv(study / "results.csv").query("system == 'bag' and split == 'test'")
    assert set(results.metric) == {"exact_match", "paper_bleu", "f1", "adl_with_overlong"}

    german = shutil.copytree(study, tmp_path / "german")
    text = "Die Kinder spielen heute nicht auf der Straße."
    for file in german.rglob("predictions/test.*.jsonl"):
        rows = pd.read_json(file, lines=True)
        rows = rows.assign(text=text, ids=[GPT2.encode(text)] * len(rows), order=None)
        rows.to_json(file, orient="records", lines=True)
    assert read_manifest(german / cell.relative_to(study) / "seed-0")["lang"] == "de"
    assert main(["report", str(german)]) == 0
    results = pd.read_csv(german / "results.csv")
    assert {"exact_match", "f1_as_english"} <= set(results.metric)
    assert results[results.signature.str.contains("en_core")].metric.str.endswith("_as_english").all()


def test_a_damaged_older_score_is_not_replaced_by_a_new_one(tmp_path, capsys):
    study = shutil.copytree(Path(__file__).with_name("format-2") / "study", tmp_path / "study")
    next(study.rglob("test.copy.0.json")).write_text("{")
    assert main(["report", str(study)]) == 2
    assert "test.copy.0.json is damaged" in capsys.readouterr().err


def test_a_dataset_and_its_models_give_the_predictions_that_they_stored(samples, tmp_path):
    cell = samples / "study/runs/grammar/partial-reverse/all"
    pairs = load_pairs(cell / "dataset").pairs("test")
    assert datasets.load_dataset(str(cell / "dataset"))["test"]["text"][:] == [pair.text for pair in pairs]
    stored = read_predictions(cell / "seed-0/predictions/test.bag.2.jsonl")
    assert_recovers(cell / "seed-0", pairs, stored)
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


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_words_trees_and_a_trained_tokenizer_open_with_an_empty_cache(tmp_path, monkeypatch, version):
    study = shutil.copytree(Path(__file__).with_name(f"format-{version}") / "words", tmp_path / "words")
    cell = study / "runs/gold/head-final/all"
    monkeypatch.setenv("RECOVERY_HF_CACHE", str(tmp_path / "cache"))
    stored = read_predictions(cell / "seed-0/predictions/test.bag.2.jsonl")
    pairs = load_pairs(cell / "dataset").pairs("test")
    assert all(pair.tree["heads"] == [2, 0, 2] and len(pair.units) == 3 for pair in pairs)
    assert_recovers(cell / "seed-0", pairs, stored)
    assert_reports_what_it_stored(study)
