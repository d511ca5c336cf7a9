"""A preset that changes under a begun folder, and folders that release 0.1.0 wrote."""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pytest
import yaml
from tiny import PRETRAIN, STUDY, TRAIN

from recovery_hf import RecoveryError, load_study, run_study
from recovery_hf.cli import main
from recovery_hf.experiments.redundancy.config import load_redundancy
from recovery_hf.runs.config import PRESETS, option, overlay
from recovery_hf.runs.storage import claim, write_manifest

SAMPLES = Path(__file__).parents[2] / "samples/format-1"
# What the sample study was given, over the quickstart preset.
SAMPLE = {
    "corpora": [{"source": "grammar", "first": 30, "max_words": 8}],
    "languages": ["partial-reverse"],
    "test_size": 4,
    "pretrain": {"layers": 1, "width": 8, "heads": 1, "positions": 128, "vocabulary": 300, "steps": 2},
    "train": {"steps": 2, "save_every": 2, "batch_size": 4, "validation_lines": 2},
    "scoring": {"metrics": ["exact_match", "bleu", "f1", "adl"], "resamples": 100},
}


@pytest.fixture
def change_preset(tmp_path, monkeypatch):
    presets = shutil.copytree(PRESETS, tmp_path / "presets")
    for module in ("config", "storage"):
        monkeypatch.setattr(f"recovery_hf.runs.{module}.PRESETS", presets)

    def change(name, settings):
        file = presets / f"{name}.yaml"
        file.write_text(yaml.safe_dump(overlay(yaml.safe_load(file.read_text()), settings)))

    return change


@pytest.fixture
def said(monkeypatch):
    warnings = []
    monkeypatch.setattr(
        "recovery_hf.runs.storage.log.warning", lambda text, *parts: warnings.append(text % parts)
    )
    return warnings


def stamps(folder):
    files = (path for path in (folder / "runs").rglob("*.*") if path.name not in ("recovery.json", ".lock"))
    return {path: path.stat().st_mtime_ns for path in files if not path.name.startswith(".")}


def scores_but_entropies(folder):
    results = pd.read_csv(folder / "results.csv")
    return results[~results.metric.str.startswith("local_entropy")].reset_index(drop=True)


def test_a_half_finished_study_of_the_first_release_goes_on_as_it_was_stored(tmp_path, change_preset, said):
    out = shutil.copytree(SAMPLES / "study", tmp_path / "study")
    stored = scores_but_entropies(out)
    next(out.rglob("test.bag.2.json")).unlink()
    next(out.rglob("arcs.bag.parquet")).unlink()
    # The first release's entropies are estimated anew, with whatever is stored beside them.
    remade = ("test.input.0.json", "train.input.0.json", "train.original.0.json", "example.json")
    before = {path: stamp for path, stamp in stamps(out).items() if path.name not in remade}
    change_preset("train/quick", {"learning_rate": 0.5})
    change_preset("study/quickstart", {"corpora": ["gone.txt"], "languages": ["no-shuffle"], "data_seed": 3})
    own = {key: value for key, value in SAMPLE.items() if key not in ("corpora", "languages")}
    for _ in range(2):
        assert not run_study(load_study(settings=own), out).failures
        assert "earlier preset" in said[-1] and "train.learning_rate was 0.003, now 0.5" in said.pop()
    assert before.items() < stamps(out).items()
    now = scores_but_entropies(out)
    pd.testing.assert_frame_equal(now[now.metric.isin(stored.metric)].reset_index(drop=True), stored)
    with pytest.raises(RecoveryError, match=r"learning_rate was 0\.003, now 0\.5"):
        run_study(load_study(settings=overlay(own, {"train": {"learning_rate": 0.5}})), out)
    # A config that was changed in Python counts as the user's own throughout.
    with pytest.raises(RecoveryError, match="base was made with other settings"):
        run_study(replace(load_study(settings=SAMPLE), data_seed=0), out)


def test_a_file_with_nested_presets_keeps_its_recipe_while_its_grid_grows(
    tiny_study, tmp_path, change_preset, said
):
    out = shutil.copytree(tiny_study, tmp_path / "study")
    train = {"preset": "small", "decoders": ["free", "bag"], **TRAIN}
    settings = STUDY | {"pretrain": {"preset": "small", **PRETRAIN}, "train": train}
    settings = overlay(settings, {"scoring": {"parser": "en_core_web_sm"}, "languages": ["partial-reverse"]})
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(settings))
    command = ["study", str(tmp_path / "mine.yaml"), "--out", str(out), "--stage", "train"]
    change_preset("train/small", {"schedule": "cosine"})
    assert main([*command, "--seeds", "0,1"]) == 0 and "schedule was 'linear', now 'cosine'" in said[0]
    added = json.loads(next(out.rglob("seed-1/recovery.json")).read_text())
    assert added["settings"]["schedule"] == "linear"
    assert main([*command, "--set", "train.schedule=cosine"]) == 2


@pytest.mark.parametrize("command", ["train", "pretrain"])
def test_a_training_tells_a_changed_preset_from_a_changed_flag(
    tiny_dataset, tiny_base, tmp_path, change_preset, said, command
):
    own = {"dataset": str(tiny_dataset), "out": str(tmp_path / "model"), "preset": "small"}
    own |= {"base_model": str(tiny_base), **TRAIN} if command == "train" else PRETRAIN
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(own))
    job = [command, str(tmp_path / "job.yaml"), "--steps", "1"]
    assert main([*job, "--weight-decay", "0.2"]) == 0
    # Under the same presets, a flag that is left out is the user's change.
    assert main(job) == 2
    change_preset(f"{command}/small", {"learning_rate": 0.5, "micro_batch_size": 2})
    assert main([*job, "--weight-decay", "0.2"]) == 0 and "(learning_rate was 0.003, now 0.5)" in said[0]
    assert main([*job, "--weight-decay", "0.3"]) == 2


def test_a_redundancy_study_of_the_first_release_keeps_that_releases_preset(tmp_path, change_preset, said):
    own = {"preset": "quickstart", "out": str(SAMPLES / "redundancy"), "scramblings": 5}
    change_preset("redundancy/quickstart", {"items": 7, "corpus": {"max_words": 20}})
    config, _ = load_redundancy(own, ())
    assert (config.items, config.corpus.max_words, config.scramblings) == (40, 10, 5)
    assert "items was 40, now 7" in said[0]
    assert (config.regression.predictor, config.regression.scale) == ("pmi", 1)
    chosen, _ = load_redundancy(own | {"regression": {"predictor": "log2_q"}}, ())
    assert (chosen.regression.predictor, chosen.regression.comparisons) == ("log2_q", ())


def test_a_new_redundancy_study_stores_its_preset(tmp_path, change_preset, capsys):
    command = ["redundancy", "quickstart", "--out", str(tmp_path / "out"), "--stages", "pairs"]
    change_preset("redundancy/quickstart", {"corpus": {"first": 20}})
    assert main(command) == 0
    change_preset("redundancy/quickstart", {"corpus": {"first": 30}})
    assert main(command) == main(command) == 0
    assert capsys.readouterr().err.count("corpus.first was 20, now 30") == 2
    assert main([*command, "--seed", "1"]) == 2


@dataclass(frozen=True)
class Later:
    added_later: str = option("token", "A setting that the stored folder is too early to have.")


def test_a_new_setting_changes_an_old_folder_only_if_it_is_used(tmp_path):
    write_manifest(tmp_path, "thing", {"a": 1})
    with claim(tmp_path, "thing", {"a": 1, "added_later": Later().added_later, "table": {}}) as finished:
        assert finished
    for used in ({"added_later": "word"}, {"table": {"rank": 8}}):
        with pytest.raises(RecoveryError, match="was None"), claim(tmp_path, "thing", {"a": 1, **used}):
            pass
