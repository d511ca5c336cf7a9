"""A preset that changes under a begun folder, and folders that earlier releases wrote."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import yaml
from tiny import PRETRAIN, STUDY, TRAIN

from recovery_hf import RecoveryError, load_pairs, load_study, run_study
from recovery_hf.cli import main
from recovery_hf.experiments.recovery.plan import plan
from recovery_hf.runs.config import PRESETS, overlay

SAMPLES = Path(__file__).parents[2] / "samples"
# What the sample studies were given over the quickstart preset, but for their corpus and language.
SAMPLE = {
    "test_size": 4,
    "pretrain": {"layers": 1, "width": 8, "heads": 1, "positions": 128, "vocabulary": 300, "steps": 2},
    "train": {"steps": 2, "save_every": 2, "batch_size": 4, "validation_lines": 2},
    "scoring": {"metrics": ["exact_match", "bleu", "paper_bleu", "f1", "adl"], "resamples": 100},
}


@pytest.fixture
def change_preset(tmp_path, monkeypatch):
    presets = shutil.copytree(PRESETS, tmp_path / "presets")
    monkeypatch.setattr("recovery_hf.runs.config.PRESETS", presets)

    def change(name, settings):
        file = presets / f"{name}.yaml"
        file.write_text(yaml.safe_dump(overlay(yaml.safe_load(file.read_text()), settings)))

    return change


def stamps(folder):
    files = [*folder.rglob("*.safetensors"), *folder.rglob("*.jsonl"), *folder.rglob("dataset/*.parquet")]
    return {path: path.stat().st_mtime_ns for path in files}


def values(results, metric):
    return results[results.metric == metric].set_index(["split", "system"]).value.sort_index()


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_study_keeps_its_recipe_and_unit_and_is_scored_anew(tmp_path, change_preset, version):
    out = shutil.copytree(SAMPLES / f"format-{version}/study", tmp_path / "study")
    stored, before = pd.read_csv(out / "results.csv"), stamps(out)
    change_preset("train/quick", {"learning_rate": 0.5})
    change_preset("study/quickstart", {"corpora": ["gone.txt"], "languages": ["no-shuffle"], "data_seed": 3})
    assert not run_study(load_study(settings=SAMPLE), out).failures
    assert before == stamps(out)
    now = pd.read_csv(out / "results.csv")
    pd.testing.assert_frame_equal(pd.read_csv(out / f"results-format-{version}.csv"), stored)
    pd.testing.assert_series_equal(values(now, "paper_bleu"), values(stored, "bleu"))
    assert values(now, "bleu")["test", "inverse"] == 1 > values(stored, "bleu")["test", "inverse"]
    assert not set(now[now.metric == "exact_match"].signature) & set(stored.signature)

    run_study(load_study(settings=SAMPLE | {"languages": ["full-shuffle"]}), out, stage="data")
    assert load_pairs(out / "runs/grammar/full-shuffle/all/dataset").tokenizer.unit == "token"
    with pytest.raises(RecoveryError, match=r"learning_rate was 0\.00\d, now 0\.5"):
        own = {"train": {"learning_rate": 0.5}, "languages": ["partial-reverse"]}
        plan(load_study(settings=overlay(SAMPLE, own)), out)


def test_a_setting_that_is_changed_in_python_is_the_users_own(tiny_study):
    config = load_study(settings=STUDY)
    with pytest.raises(RecoveryError, match="seed was 0, now 5"):
        plan(replace(config, data_seed=5), tiny_study)


def test_a_setting_that_is_no_longer_given_and_another_preset_are_changes(tiny_study):
    with pytest.raises(RecoveryError, match="steps was 20, now 450"):
        plan(load_study(settings=overlay(STUDY | {"train": {}}, {"train": _without_steps()})), tiny_study)
    with pytest.raises(RecoveryError, match="learning_rate was"):
        plan(load_study(settings=overlay(STUDY, {"train": {"preset": "quick"}})), tiny_study)


def _without_steps():
    return {key: value for key, value in STUDY["train"].items() if key != "steps"}


def test_a_file_with_nested_presets_keeps_its_recipe_while_its_grid_grows(tmp_path, change_preset, capsys):
    train = {"preset": "small", **TRAIN, "steps": 1, "decoders": ["bag"], "validation_lines": 0}
    settings = STUDY | {"pretrain": {"preset": "small", **PRETRAIN, "steps": 0}, "train": train}
    (tmp_path / "mine.yaml").write_text(
        yaml.safe_dump(settings | {"languages": ["partial-reverse"], "test_size": 2})
    )
    command = ["study", str(tmp_path / "mine.yaml"), "--out", str(tmp_path / "out"), "--stage", "train"]
    command += ["--set", "scoring={metrics: [bleu], parser: null}"]
    assert main(command) == 0
    change_preset("train/small", {"schedule": "cosine"})
    for seeds in ("0,1", "0,1,2"):
        assert main([*command, "--seeds", seeds]) == 0
        assert "schedule was 'linear', now 'cosine'" in capsys.readouterr().err
    added = json.loads(next(tmp_path.rglob("seed-2/recovery.json")).read_text())
    assert added["settings"]["schedule"] == "linear"
    assert main([*command, "--set", "train.schedule=cosine"]) == 2


def test_an_older_study_whose_near_copies_straddle_its_splits_does_not_grow(tmp_path):
    out = shutil.copytree(SAMPLES / "format-2/study", tmp_path / "study")
    manifest = out / "runs/grammar/partial-reverse/all/dataset/recovery.json"
    manifest.write_text(manifest.read_text().replace('"train": 24', '"train": 25'))
    with pytest.raises(RecoveryError, match="splits otherwise"):
        plan(load_study(settings=SAMPLE | {"languages": ["partial-reverse", "full-shuffle"]}), out)
