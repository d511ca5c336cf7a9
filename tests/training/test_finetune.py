import json
import os
import runpy
import shutil
import socket
import sys
from itertools import product
from pathlib import Path
from unittest.mock import Mock, patch

import pytest
import torch
import yaml
from accelerate import PartialState
from accelerate.state import AcceleratorState
from huggingface_hub import ModelCard
from tiny import PRETRAIN, assert_same_weights, kallini_stand_in, losses, random_model
from transformers import AutoModelForCausalLM, AutoTokenizer, T5Config

from recovery_hf import (
    Corpus,
    PretrainConfig,
    RecoveryError,
    Splits,
    TrainConfig,
    build_dataset,
    get_language,
    load_model,
    pretrain_model,
    read_predictions,
    recover,
    train_model,
)
from recovery_hf.cli import main
from recovery_hf.corpora.grammar import sentences
from recovery_hf.runs import config as settings
from recovery_hf.runs.storage import read_manifest
from recovery_hf.training import arguments, finetune, trainer
from recovery_hf.training.checkpoints import Checkpoints, kept_checkpoints
from recovery_hf.training.examples import Examples

SPARSE = {"optimizer": "muon", "sparse_vocabulary": True}


def test_the_loss_is_stock_sft_trainers(job, undecoded, short_dataset, short_base, tmp_path):
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    pairs = short_dataset.pairs("train")
    out = train_model(TrainConfig(**job(steps=2, batch_size=len(pairs), warmup_steps=0, micro_batch_size=50)))
    prompt, rows = load_model(out).prompt, []
    for pair in pairs:
        prefix = prompt.prefix(pair.perturbed_ids).ids
        answer = [*prompt.vocabulary.spell(pair.ids), prompt.vocabulary.eos]
        rows.append({"input_ids": prefix + answer, "completion_mask": [0] * len(prefix) + [1] * len(answer)})
    arguments = SFTConfig(
        str(tmp_path / "stock"),
        max_steps=2,
        per_device_train_batch_size=len(pairs),
        learning_rate=1e-3,
        lr_scheduler_type="cosine",
        weight_decay=0.01,
        label_smoothing_factor=0.1,
        completion_only_loss=True,
        logging_steps=1,
        bf16=False,
        use_cpu=True,
        save_strategy="no",
    )
    stock = SFTTrainer(str(short_base), arguments, train_dataset=Dataset.from_list(rows))
    stock.train()
    ours = json.loads((out / "loss.json").read_text())
    for key in ("loss", "grad_norm"):
        assert [e[key] for e in ours] == pytest.approx(
            [e[key] for e in stock.state.log_history[:2]], rel=1e-4
        )


@pytest.mark.parametrize(
    ("objective", "sparse"),
    [("standard", {}), ("standard", SPARSE), ("standard", SPARSE | {"optimizer": "adamw"}), ("bag", SPARSE)],
)
def test_micro_batches_change_nothing(job, undecoded, objective, sparse):
    whole, parts = (
        train_model(TrainConfig(**job(f"by-{size}", micro_batch_size=size, objective=objective, **sparse)))
        for size in (0, 3)
    )
    assert losses(parts) == pytest.approx(losses(whole), rel=1e-5)


def launched(rank, port, files):
    """What `accelerate launch -m recovery_hf.train` runs. A fork spares each process the import of torch."""
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    AcceleratorState._reset_state(reset_partial_state=True)
    for file in files:
        sys.argv[1:] = [str(file), "--steps", "2"]
        with pytest.raises(SystemExit, match="0"):
            runpy.run_module("recovery_hf.train", run_name="__main__")
    assert PartialState().num_processes == 2
    group = torch.distributed.group.WORLD._get_backend(torch.device("cpu"))
    assert group.options._timeout.total_seconds() == 4321


def test_two_processes_give_the_loss_of_one(job, tmp_path):
    ways = {"dense": {}, "sparse": SPARSE}
    alone = {way: train_model(TrainConfig(**job(f"{way}-one", **changes))) for way, changes in ways.items()}
    for way, changes in ways.items():
        settings = job(f"{way}-two", steps=99, sft={"ddp_timeout": 4321}, **changes)
        (tmp_path / f"{way}.yaml").write_text(yaml.safe_dump(settings))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    files = [tmp_path / f"{way}.yaml" for way in ways]
    torch.multiprocessing.start_processes(launched, (port, files), nprocs=2, start_method="fork")
    for way, one in alone.items():
        two, name = tmp_path / f"{way}-two", "predictions/test.free.2.jsonl"
        assert losses(two) == pytest.approx(losses(one), rel=1e-5)
        assert (two / name).read_text() == (one / name).read_text()


@pytest.fixture(scope="module")
def base_with_dropout(short_pairs, tmp_path_factory):
    places = {"dataset": str(short_pairs), "out": str(tmp_path_factory.mktemp("dropout"))}
    return str(pretrain_model(PretrainConfig(**places, **PRETRAIN | {"dropout": 0.1, "steps": 0})))


def prefetching_as_on_a_gpu(batches_a_step):
    with patch.object(arguments, "best_device", lambda: torch.device("cuda")):
        return arguments.prefetching(batches_a_step)


def only_in_a_worker(function):
    return lambda *inputs: function(*inputs) if torch.utils.data.get_worker_info() else 1 / 0


@pytest.mark.parametrize("way", [{}, SPARSE, {"lora": {}, "aligned_positions": True, "optimizer": "muon"}])
def test_an_interrupted_run_resumes_to_the_same_weights(job, base_with_dropout, tmp_path, monkeypatch, way):
    # The last step lies in the second epoch.
    changes = way | {"steps": 2, "save_every": 1, "batch_size": 40, "fresh_perturbations": True}
    changes |= {"base_model": base_with_dropout}
    whole = train_model(TrainConfig(**job("whole", **changes)))
    write = finetune.write_predictions

    def interrupt(path, predictions):
        if path.name == "test.free.2.jsonl":
            raise KeyboardInterrupt
        write(path, predictions)

    if not way:
        # As on a GPU. The whole run made its batches in this process.
        monkeypatch.setattr(trainer, "prefetching", prefetching_as_on_a_gpu)
        monkeypatch.setattr(Examples, "__call__", only_in_a_worker(Examples.__call__))
    config = TrainConfig(**job("broken", **changes))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(finetune, "write_predictions", interrupt)
        train_model(config)
    (tmp_path / "broken/checkpoints/checkpoint-2/model.safetensors").write_bytes(b"half")
    with pytest.raises(RecoveryError, match="not a finished"):
        load_model(tmp_path / "broken")
    resumed = train_model(config)
    assert_same_weights(whole, resumed, rtol=0, atol=0)
    assert losses(resumed) == losses(whole)
    assert len(list(resumed.glob("predictions/*"))) == 2


def test_old_weights_are_pruned_and_their_predictions_kept(job):
    out = train_model(TrainConfig(**job(steps=4, save_every=1, keep_checkpoints=2, validation_lines=3)))
    assert list(kept_checkpoints(out)) == [2, 3]
    assert not list(out.rglob("*.pt"))
    assert len(list(out.glob("predictions/test.*"))) == 4
    stored = read_predictions(out / "predictions/validation.free.2.jsonl")
    assert len(stored) == 3
    assert recover(load_model(kept_checkpoints(out)[2]), [line.pair for line in stored]) == stored


def test_a_finished_run_is_not_redone_and_other_settings_are_refused(job, undecoded):
    out = train_model(TrainConfig(**job()))
    written = (out / "model.safetensors").stat().st_mtime_ns
    train_model(TrainConfig(**job()))
    assert (out / "model.safetensors").stat().st_mtime_ns == written
    with pytest.raises(RecoveryError, match="steps was 2, now 5"):
        train_model(TrainConfig(**job(steps=5)))


def test_an_english_base_gets_the_markers_is_labelled_and_generates_with_plain_transformers(job, tmp_path):
    base = str(kallini_stand_in(tmp_path / "english"))
    out = train_model(TrainConfig(**job(base_model=base, steps=1)))
    card = ModelCard.load(out / "README.md")
    assert "English control" in card.text and card.data.language == ["en"]
    assert all(line.english_control for line in read_predictions(out / "predictions/test.free.1.jsonl"))
    network, tokenizer = AutoModelForCausalLM.from_pretrained(out), AutoTokenizer.from_pretrained(out)
    prompt = tokenizer("Fix this text:The 🅁 dog\nCorrected:", return_tensors="pt")
    assert 50257 in prompt.input_ids and network.config.vocab_size == 50258
    assert network.config.scale_attn_by_inverse_layer_idx and network.config.use_cache
    assert network.generate(**prompt, max_new_tokens=3).shape[1] > prompt.input_ids.shape[1]


def test_other_text_keeps_its_natural_language_from_the_pairs_to_the_card(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    people, deeds = ["Сосед", "Учитель", "Рыбак", "Мальчик", "Врач"], ["чинит", "красит", "ищет", "продаёт"]
    things = ["старую лодку", "новый забор", "свою телегу"]
    lines = [" ".join(words) + "." for words in product(people, deeds, things)]
    Path("text.txt").write_text("\n".join(lines), encoding="utf-8")
    build_dataset("no-reverse", "text.txt", "pairs", Splits(test_size=2), tokenizer="bpe-400")
    short = ["--dataset", "pairs", "--steps", "1", "--batch-size", "2", "--validation-lines", "0"]
    assert main(["train", *short, "--out", "model"]) == 2
    assert "no Kallini checkpoint for the natural language ru" in capsys.readouterr().err
    assert main(["pretrain", "quick", *short, "--layers", "1", "--width", "16", "--out", "base"]) == 0
    assert main(["train", "quick", *short, "--base-model", "base", "--out", "model"]) == 0
    card = ModelCard.load("model/README.md")
    assert read_manifest(Path("base"))["lang"] == load_model("model").lang == "ru"
    assert card.data.language == ["ru"]
    # Its base model saw Russian in its own order, and no English.
    assert "Natural-text control" in card.text and "English" not in card.text + capsys.readouterr().err


@pytest.mark.parametrize("command", ["train", "pretrain"])
def test_a_folder_keeps_the_preset_that_it_was_begun_with(
    job, undecoded, tmp_path, monkeypatch, capsys, command
):
    presets = shutil.copytree(settings.PRESETS, tmp_path / "presets")
    monkeypatch.setattr(settings, "PRESETS", presets)
    own = job(preset="small", steps=1)
    del own["learning_rate"]
    if command == "pretrain":
        own = PRETRAIN | own
        del own["base_model"]
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(own))
    words = [command, str(tmp_path / "job.yaml")]
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "_finish", Mock(side_effect=RecoveryError("Stopped before the end.")))
        assert main([*words, "--weight-decay", "0.2"]) == 2
    # A flag that is left out is the user's change.
    assert main(words) == 2 and "weight_decay was 0.2, now 0.01" in capsys.readouterr().err
    preset = presets / command / "small.yaml"
    preset.write_text(preset.read_text().replace("3e-3", "0.5"))
    assert main([*words, "--weight-decay", "0.2"]) == 0
    assert "learning_rate was 0.003, now 0.5" in capsys.readouterr().err
    assert read_manifest(tmp_path / "run")["settings"]["learning_rate"] == 0.003
    assert main([*words, "--weight-decay", "0.2", "--learning-rate", "0.5"]) == 2


def test_overlong_lines_are_skipped_in_training_and_flagged_in_the_test_set(job, tmp_path):
    for name, lines in {
        "train": [*sentences(20), "dog " * 200],
        "test": ["A cat sleeps.", "cat " * 200],
    }.items():
        (tmp_path / f"{name}.txt").write_text("\n".join(lines))
    language, splits = get_language("partial-reverse"), Splits(validation_share=0)
    build_dataset(
        language, tmp_path / "train.txt", tmp_path / "data", splits, test_corpus=tmp_path / "test.txt"
    )
    out = train_model(TrainConfig(**job(dataset=str(tmp_path / "data"), steps=1)))
    assert json.loads((out / "recovery.json").read_text())["overlong_training_lines"] == 1
    fits, overlong = read_predictions(out / "predictions/test.free.1.jsonl")
    assert (fits.overlong, overlong.overlong, overlong.prediction) == (False, True, "")


def test_the_bag_objective_learns_an_order_and_says_how_to_decode(tmp_path):
    data = tmp_path / "data"
    dataset = build_dataset("full-reverse", Corpus("grammar", first=60, min_words=4, max_words=4), data)
    small = PRETRAIN | {"steps": 0, "vocabulary": 2000, "position_init": "sinusoidal"}
    base = pretrain_model(PretrainConfig(dataset=str(data), out=str(tmp_path / "base"), **small))
    recipe = {"objective": "bag", "aligned_positions": True, "optimizer": "muon", "learning_rate": 1e-2}
    recipe |= {"steps": 30, "batch_size": 16, "warmup_steps": 5, "label_smoothing": 0, "validation_lines": 0}
    out = train_model(
        TrainConfig(dataset=str(data), base_model=str(base), out=str(tmp_path / "run"), **recipe)
    )
    predictions = recover(load_model(out), dataset.pairs("train"))
    assert {line.system for line in predictions} == {"bag"}
    assert sum(line.prediction == line.pair.text for line in predictions) > 0.7 * len(predictions)
    assert "`bag`" in (out / "README.md").read_text()
    with pytest.raises(RecoveryError, match="`free` does not apply"):
        recover(load_model(out), dataset.pairs("test"), "free")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dataset": "./nowhere"}, "no pair dataset at"),
        ({"lerning_rate": 1}, "Did you mean 'learning_rate'"),
        ({"steps": "many"}, "steps should be a valid integer"),
        ({"steps": 0}, "steps must be at least 1"),
        ({"base_model": "./nowhere"}, "no model folder"),
        ({"out": ""}, "Give --out"),
        ({"beams": 2, "temperature": 0.3}, "not both"),
    ],
)
def test_mistakes_give_one_line_before_anything_is_written(job, tmp_path, capsys, changes, message):
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job(**changes)))
    assert main(["train", str(tmp_path / "job.yaml")]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and not (tmp_path / "run").exists()


def test_a_base_model_with_other_markers_is_refused(job, tiny_study, tmp_path):
    shuffled = tiny_study / "runs/grammar/local-shuffle-w3/all"
    hop = random_model("word-hop")
    for part in (hop.network, hop.tokenizer):
        part.save_pretrained(tmp_path / "hop")
    for changes in (
        {"base_model": shuffled / "base"},
        {"dataset": shuffled / "dataset"},
        {"base_model": tmp_path / "hop"},
    ):
        with pytest.raises(RecoveryError, match="has the markers"):
            train_model(TrainConfig(**job(**{key: str(path) for key, path in changes.items()})))
    with pytest.raises(RecoveryError, match="leave out --no-english-control"):
        train_model(TrainConfig(**job(base_model=str(shuffled / "base"), english_control=False)))


def test_an_unreachable_default_checkpoint_is_named(job, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    with pytest.raises(
        RecoveryError, match=r"mission-impossible-lms/partial-reverse-gpt2 .* `recovery-hf pretrain`"
    ):
        train_model(TrainConfig(**job(base_model=None)))


def test_a_damaged_base_model_is_named(job, undecoded, short_base, tmp_path):
    base = shutil.copytree(short_base, tmp_path / "damaged")
    (base / "model.safetensors").write_bytes(b"half")
    with pytest.raises(RecoveryError, match="damaged cannot be loaded"):
        train_model(TrainConfig(**job(base_model=str(base))))
    assert not load_model(train_model(TrainConfig(**job(steps=1)))).english_control


def test_a_base_model_must_be_one_causal_lm(job, tiny_study, tmp_path):
    T5Config().save_pretrained(tmp_path / "t5")
    for base, message in [(tmp_path / "t5", "it is an encoder-decoder"), (tiny_study, "holds a study")]:
        with pytest.raises(RecoveryError, match=message):
            train_model(TrainConfig(**job(base_model=str(base))))
