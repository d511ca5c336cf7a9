"""Runs in several workers, shards of the datasets, and the work that a dry run foretells."""

import multiprocessing
import os
import re
import shutil
import signal
import time

import pandas as pd
import pytest
import yaml
from tiny import STUDY

from recovery_hf import RecoveryError, load_study, run_study
from recovery_hf.cli import main
from recovery_hf.experiments.recovery import training
from recovery_hf.runs.config import overlay

pytestmark = pytest.mark.usefixtures("brief_report")
PARENT = os.getpid()


def command(tmp_path, settings=STUDY):
    (tmp_path / "study.yaml").write_text(yaml.safe_dump({"preset": "quickstart"} | settings))
    return ["study", str(tmp_path / "study.yaml"), "--out", str(tmp_path / "out")]


def fail_one(run, launcher):
    assert os.getpid() != PARENT
    if run.cell.language == "partial-reverse":
        raise RuntimeError("out of memory")


def interrupt(run, launcher):
    if run.cell.language == "partial-reverse":
        os.kill(PARENT, signal.SIGINT)
    time.sleep(600)


def die(run, launcher):
    os.kill(os.getpid(), signal.SIGKILL)


def test_workers_give_the_results_of_one_process(tiny_study, tmp_path, capfd):
    assert main([*command(tmp_path), "--jobs", "2"]) == 0
    assert (tmp_path / "out/results.csv").read_text() == (tiny_study / "results.csv").read_text()
    weights = [file.relative_to(tiny_study) for file in tiny_study.glob("runs/*/*/*/*/model.safetensors")]
    assert len(weights) == 4
    assert all((tmp_path / "out" / file).read_bytes() == (tiny_study / file).read_bytes() for file in weights)
    assert "[2/2] Fine-tuning on local-shuffle-w3: step 20 of 20" in capfd.readouterr().err


def test_a_failure_an_interrupt_and_a_dead_worker(tiny_study, tmp_path, monkeypatch):
    out, others = shutil.copytree(tiny_study, tmp_path / "out"), set(multiprocessing.active_children())
    monkeypatch.setattr(training, "train", fail_one)
    failures = run_study(load_study(settings=STUDY), out, jobs=2).failures
    assert failures == {"grammar, partial-reverse, all lines, seed 0": "RuntimeError: out of memory"}
    assert "out of memory" in (out / "report.html").read_text()
    monkeypatch.setattr(training, "train", interrupt)
    assert main([*command(tmp_path), "--jobs", "2"]) == 130
    monkeypatch.setattr(training, "train", die)
    with pytest.raises(RecoveryError, match="fewer --jobs"):
        run_study(load_study(settings=STUDY), out, jobs=2)
    assert set(multiprocessing.active_children()) <= others


def test_fetching_parses_no_corpus_and_shards_share_out_the_datasets(tmp_path, capsys):
    changes = {
        "languages": ["no-hop", "head-final"],
        "seeds": [0, 1],
        "parsing": {"parser": "en_core_web_sm"},
    }
    study = command(tmp_path, overlay(STUDY, changes | {"train": {"decoders": ["free"]}}))

    def built():
        return sorted(file.parts[-4] for file in tmp_path.glob("out/runs/*/*/*/dataset/train.parquet"))

    assert main([*study, "--dry-run"]) == 0
    assert "2 datasets, with up to 400 lines to parse" in capsys.readouterr().out
    assert main([*study, "--stage", "fetch"]) == 0 and built() == []
    assert main([*study, "--stage", "data", "--shard", "0/2"]) == 0 and built() == ["no-hop"]
    assert main([*study, "--stage", "data", "--shard", "1/2"]) == 0 and built() == ["head-final", "no-hop"]


def test_a_dry_run_says_what_parsing_costs_without_cupy(tmp_path, capsys, monkeypatch):
    def hours(steps):
        assert main([*command(tmp_path, overlay(STUDY, {"train": {"steps": steps}})), "--dry-run"]) == 0
        return [
            float(found) for found in re.findall(r"CuPy is missing.* ([\d.]+) hours", capsys.readouterr().out)
        ]

    monkeypatch.setattr("recovery_hf.experiments.recovery.plan.find_spec", lambda name: None)
    assert not hours(20) and 0.1 < hours(10**6)[0] == pytest.approx(hours(10**7)[0] / 10, abs=0.06)
    monkeypatch.setattr("recovery_hf.experiments.recovery.plan.find_spec", lambda name: name)
    assert not hours(10**7)


def test_a_dry_run_foretells_the_steps_and_predictions(tiny_study, tmp_path, capsys):
    assert main([*command(tmp_path), "--dry-run"]) == 0
    said = capsys.readouterr().out
    scored = pd.read_csv(tiny_study / "results.csv").dropna(subset="seed").query("metric == 'exact_match'")
    assert f"score: {scored.n.sum()} predictions, each parsed by en_core_web_sm" in said
    assert re.search(r"2 runs, with 48 steps over about [\d,]+ tokens", said) and "up to 0 lines" in said
