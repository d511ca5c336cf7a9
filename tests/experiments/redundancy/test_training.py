import os
import runpy
import shutil
import sys
from collections import Counter
from dataclasses import replace
from itertools import product
from socket import socket

import numpy as np
import pytest
import torch
from accelerate.state import AcceleratorState
from faults import forked
from safetensors.torch import load_file

from recovery_hf import Corpus, Estimation, RecoveryError, Splits, build_dataset, get_language, load_reorderer
from recovery_hf.experiments.redundancy.config import ReorderingConfig
from recovery_hf.experiments.redundancy.finetune import strip_position_cues
from recovery_hf.experiments.redundancy.training import train_reordering_model
from recovery_hf.runs.storage import read_manifest
from recovery_hf.training.checkpoints import Checkpoints
from recovery_hf.training.schedule import length_grouped


@pytest.fixture
def job(t5, tmp_path):
    lines = product(("the", "a"), ("dog", "cat", "bird"), ("chased", "saw"), ("Tom", "Zed", "good film"))
    (tmp_path / "corpus.txt").write_text("".join(" ".join(line) + "\n" for line in lines))
    build_dataset(get_language("word-shuffle"), tmp_path / "corpus.txt", tmp_path / "pairs", draws=6)
    recipe = {"steps": 6, "batch_size": 8, "learning_rate": 5e-3, "warmup_steps": 1, "objective": "bag"}
    return ReorderingConfig(
        dataset=str(tmp_path / "pairs"), out=str(tmp_path / "model"), base_model=t5, **recipe
    )


def assert_same_weights(first, second, tolerance):
    weights = (load_file(f"{folder}/model.safetensors") for folder in (first, second))
    torch.testing.assert_close(*weights, atol=tolerance, rtol=0)


def test_the_bag_objective_learns_an_order_and_the_folder_names_no_path(job, t5, tmp_path):
    model = train_reordering_model(replace(job, steps=80, dropout=0))
    assert load_reorderer(model, Estimation(prior=t5)).reconstruct(["Zed saw bird a"]) == ["a bird saw Zed"]
    assert read_manifest(model, "reordering model")["objective"] == "bag"
    for name in ("README.md", "recovery.json", "config.json"):
        assert str(tmp_path.parent) not in (model / name).read_text()
    for settings in ({"decoder": "free"}, {"renormalise": False}):
        with pytest.raises(RecoveryError, match=r"`bag` decoder|bag objective"):
            load_reorderer(model, Estimation(prior=t5, **settings))


def test_a_folder_that_is_trained_again_loads_with_its_new_weights(job, t5):
    def bits(steps):
        model = train_reordering_model(replace(job, steps=steps))
        found = load_reorderer(model, Estimation(prior=t5)).bits(["saw Tom Zed"], ["Zed saw Tom"])
        shutil.rmtree(model)
        return found

    assert bits(2) != bits(3)


def test_an_interrupted_training_resumes_to_the_same_weights(job, tmp_path, monkeypatch):
    job = replace(job, save_every=2, batch_size=64, bare_share=0.5)
    whole, save, saved = (
        train_reordering_model(replace(job, out=str(tmp_path / "whole"))),
        Checkpoints.on_save,
        [],
    )

    def interrupt(self, args, state, control, **others):
        save(self, args, state, control)
        saved.append(state.global_step)
        if state.global_step == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoints, "on_save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train_reordering_model(job)
    assert_same_weights(whole, train_reordering_model(job), 0)
    assert saved == [2, 4, 6]


def test_two_launched_processes_train_the_model_that_one_does(job, tmp_path):
    job = replace(job, dropout=0, steps=3)
    with socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    recipe = "--steps 3 --batch-size 8 --micro-batch-size 2 --learning-rate 5e-3 --warmup-steps 1 --dropout 0"
    command = f"{recipe} --objective bag".split()
    places = ["--dataset", job.dataset, "--base-model", job.base_model, "--out", str(tmp_path / "two")]

    def launch(rank):
        # What `accelerate launch` gives each process. A fork must first forget that its parent is alone.
        AcceleratorState._reset_state(reset_partial_state=True)
        os.environ.update(
            RANK=rank, LOCAL_RANK=rank, WORLD_SIZE="2", MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port)
        )
        sys.argv = ["train_reorderer", *command, *places]
        runpy.run_module("recovery_hf.train_reorderer", run_name="__main__")

    launched = [forked(launch, rank) for rank in "01"]
    for process in launched:
        process.join(120)
        process.kill()
    assert [process.exitcode for process in launched] == [0, 0]
    assert_same_weights(train_reordering_model(job), tmp_path / "two", 5e-4)


def test_the_wrong_language_or_base_model_is_refused(job, gpt2, tmp_path):
    build_dataset(get_language("no-shuffle"), Corpus("grammar", first=20), tmp_path / "other")
    for changes, message in (
        ({"dataset": str(tmp_path / "other")}, "not word-shuffle"),
        ({"base_model": gpt2}, "T5"),
    ):
        with pytest.raises(RecoveryError, match=message):
            train_reordering_model(replace(job, **changes))
    assert not (tmp_path / "model").exists()


def test_a_base_model_that_cannot_read_the_script_is_refused(job, tmp_path):
    (tmp_path / "ru.txt").write_text("Мама мыла раму.\nКошка спит на окне.\nМы идём домой.\n")
    build_dataset("word-shuffle", tmp_path / "ru.txt", tmp_path / "ru", Splits(test_size=0), unit="token")
    with pytest.raises(RecoveryError, match="training sentences in part as <unk>"):
        train_reordering_model(replace(job, dataset=str(tmp_path / "ru")))


def test_an_epoch_holds_every_example_in_batches_of_like_length():
    lengths = np.random.default_rng(0).integers(1, 50, 1003)
    schedule = length_grouped(lengths, 8, 0)
    batches, later = np.reshape([[d.example for d in schedule(step)] for step in range(252)], (2, 126, 8))
    assert batches.shape == (126, 8) and set(batches.flat) == set(range(1003))
    assert np.ptp(lengths[batches], axis=1).mean() < 3
    assert (batches != later).any()


def test_stripping_position_cues_keeps_only_a_names_capital():
    inner = Counter(["the", "dog", "saw", "Tom"])
    assert strip_position_cues("The dog saw Tom.", "Tom. The saw dog", inner) == (
        "the dog saw Tom",
        "Tom the saw dog",
    )
    assert strip_position_cues("Tom ran!", "ran! Tom", inner) == ("Tom ran!", "ran! Tom")
