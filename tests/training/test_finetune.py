import json
import shutil
import socket
import subprocess
import sys

import pytest
import yaml
from tiny import PRETRAIN, TRAIN, assert_same_weights, kallini_stand_in, losses
from transformers import AutoModelForCausalLM, AutoTokenizer

from recovery_hf import (
    PretrainConfig,
    RecoveryError,
    Splits,
    TrainConfig,
    build_dataset,
    get_language,
    load_model,
    load_pairs,
    pretrain_model,
    read_predictions,
    recover,
    train_model,
)
from recovery_hf.cli import main
from recovery_hf.corpora.grammar import sentences
from recovery_hf.training import finetune
from recovery_hf.training.checkpoints import kept_checkpoints

SPARSE = {"optimizer": "muon", "sparse_vocabulary": True}


def test_the_loss_is_stock_sft_trainers(job, tiny_dataset, tiny_base, tmp_path):
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    pairs = load_pairs(tiny_dataset).pairs("train")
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
    stock = SFTTrainer(str(tiny_base), arguments, train_dataset=Dataset.from_list(rows))
    stock.train()
    ours = json.loads((out / "loss.json").read_text())
    for key in ("loss", "grad_norm"):
        assert [e[key] for e in ours] == pytest.approx(
            [e[key] for e in stock.state.log_history[:2]], rel=1e-4
        )


@pytest.mark.parametrize("sparse", [{}, SPARSE, SPARSE | {"optimizer": "adamw"}])
@pytest.mark.parametrize("objective", ["standard", "bag"])
def test_micro_batches_change_nothing(job, objective, sparse):
    whole, parts = (
        train_model(TrainConfig(**job(f"by-{size}", micro_batch_size=size, objective=objective, **sparse)))
        for size in (0, 3)
    )
    assert losses(parts) == pytest.approx(losses(whole), rel=1e-5)


# The entry point once for each way, in one launch, since starting takes longer than training.
EACH_WAY = """
import contextlib, runpy, sys
for way in sys.argv[1:]:
    sys.argv[1:] = [f"{way}.yaml", "--steps", "4", "--out", f"{way}-two"]
    with contextlib.suppress(SystemExit):
        runpy.run_module("recovery_hf.train", run_name="__main__")
"""


def test_two_processes_give_the_loss_of_one(job, tmp_path):
    ways = {"dense": {}, "sparse": SPARSE}
    for way, changes in ways.items():
        (tmp_path / f"{way}.yaml").write_text(yaml.safe_dump(job("unused", steps=99, **changes)))
    (tmp_path / "each_way.py").write_text(EACH_WAY)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = f"-m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_port {port}".split()
    subprocess.run([sys.executable, *launch, "each_way.py", *ways], cwd=tmp_path, check=True)
    for way, changes in ways.items():
        one, two = train_model(TrainConfig(**job(f"{way}-one", **changes))), tmp_path / f"{way}-two"
        assert losses(two) == pytest.approx(losses(one), rel=1e-5)
        name = "predictions/test.free.4.jsonl"
        assert (two / name).read_text() == (one / name).read_text()


@pytest.mark.parametrize("way", [{}, {"optimizer": "muon"}, SPARSE, {"lora": {}, "aligned_positions": True}])
def test_an_interrupted_run_resumes_to_the_same_weights(job, tiny_dataset, tmp_path, monkeypatch, way):
    dropout = PRETRAIN | {"dropout": 0.1, "steps": 0}
    base = pretrain_model(PretrainConfig(dataset=str(tiny_dataset), out=str(tmp_path / "base"), **dropout))
    changes = {
        "steps": 6,
        "batch_size": 64,
        "base_model": str(base),
        **way,
        "fresh_perturbations": True,
    }
    whole = train_model(TrainConfig(**job("whole", **changes)))
    write = finetune.write_predictions

    def interrupt(path, predictions):
        if path.name == "test.free.4.jsonl":
            raise KeyboardInterrupt
        write(path, predictions)

    config = TrainConfig(**job("broken", **changes))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(finetune, "write_predictions", interrupt)
        train_model(config)
    (tmp_path / "broken/checkpoints/checkpoint-4/model.safetensors").write_bytes(b"half")
    with pytest.raises(RecoveryError, match="not a finished"):
        load_model(tmp_path / "broken")
    resumed = train_model(config)
    assert_same_weights(whole, resumed, rtol=0, atol=0)
    assert losses(resumed) == losses(whole)
    assert len(list(resumed.glob("predictions/*"))) == 6


def test_old_weights_are_pruned_and_their_predictions_kept(job):
    out = train_model(TrainConfig(**job(steps=4, save_every=1, keep_checkpoints=2)))
    assert list(kept_checkpoints(out)) == [2, 3]
    assert not list(out.rglob("*.pt"))
    assert len(list(out.glob("predictions/test.*"))) == 4
    stored = read_predictions(out / "predictions/validation.free.2.jsonl")
    assert len(stored) == TRAIN["validation_lines"]
    assert recover(load_model(kept_checkpoints(out)[2]), [line.pair for line in stored]) == stored


def test_a_finished_run_is_not_redone_and_other_settings_are_refused(job):
    out = train_model(TrainConfig(**job()))
    written = (out / "model.safetensors").stat().st_mtime_ns
    train_model(TrainConfig(**job()))
    assert (out / "model.safetensors").stat().st_mtime_ns == written
    with pytest.raises(RecoveryError, match="steps was 4, now 5"):
        train_model(TrainConfig(**job(steps=5)))


def test_a_checkpoint_stand_in_trains_and_generates_with_plain_transformers(job, tmp_path):
    base = kallini_stand_in(tmp_path / "base", ["🅁"])
    out = train_model(TrainConfig(**job(base_model=str(base), english_control=False, steps=1)))
    network, tokenizer = AutoModelForCausalLM.from_pretrained(out), AutoTokenizer.from_pretrained(out)
    prompt = tokenizer("Fix this text:The 🅁 dog\nCorrected:", return_tensors="pt")
    assert (
        50257 in prompt.input_ids
        and network.config.scale_attn_by_inverse_layer_idx
        and network.config.use_cache
    )
    assert network.generate(**prompt, max_new_tokens=3).shape[1] > prompt.input_ids.shape[1]
    assert not load_model(out).origin.english_control


def test_an_english_base_gets_the_markers_and_is_labelled_everywhere(job, tmp_path):
    base = str(kallini_stand_in(tmp_path / "english"))
    with pytest.raises(RecoveryError, match="leave out --no-english-control"):
        train_model(TrainConfig(**job(base_model=base, english_control=False)))
    out = train_model(TrainConfig(**job(base_model=base, steps=1)))
    assert load_model(out).network.config.vocab_size == 50258
    assert "English-trained control" in (out / "README.md").read_text()
    assert all(line.english_control for line in read_predictions(out / "predictions/test.free.1.jsonl"))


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
    (tmp_path / "text").write_text("\n".join(line for line in sentences(8000) if len(line.split()) in (4, 5)))
    dataset = build_dataset(get_language("full-reverse"), tmp_path / "text", data)
    small = PRETRAIN | {"steps": 0, "vocabulary": 2000, "position_init": "sinusoidal"}
    base = pretrain_model(PretrainConfig(dataset=str(data), out=str(tmp_path / "base"), **small))
    recipe = {"objective": "bag", "aligned_positions": True, "optimizer": "muon", "learning_rate": 1e-2}
    recipe |= {"steps": 120, "batch_size": 32, "warmup_steps": 5, "label_smoothing": 0}
    out = train_model(
        TrainConfig(dataset=str(data), base_model=str(base), out=str(tmp_path / "run"), **recipe)
    )
    predictions = recover(load_model(out), dataset.pairs("test"))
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
    hop = kallini_stand_in(tmp_path / "hop", ["🅂", "🄿"])
    for changes in (
        {"base_model": shuffled / "base"},
        {"dataset": shuffled / "dataset"},
        {"base_model": hop},
    ):
        with pytest.raises(RecoveryError, match="has the markers"):
            train_model(TrainConfig(**job(**{key: str(path) for key, path in changes.items()})))


def test_an_unreachable_default_checkpoint_is_named(job, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    with pytest.raises(
        RecoveryError, match=r"mission-impossible-lms/partial-reverse-gpt2 .* `recovery-hf pretrain`"
    ):
        train_model(TrainConfig(**job(base_model=None)))


def test_a_damaged_base_model_is_named(job, tiny_base, tmp_path):
    base = shutil.copytree(tiny_base, tmp_path / "damaged")
    (base / "model.safetensors").write_bytes(b"half")
    with pytest.raises(RecoveryError, match="damaged cannot be loaded"):
        train_model(TrainConfig(**job(base_model=str(base))))
    assert train_model(TrainConfig(**job(steps=1))).is_dir()
