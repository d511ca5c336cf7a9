"""`pytest -m gpu`: the main paths on a CUDA GPU, in bf16, with no network and no parser.

`pytest -m slow` runs the same tests on the CPU, which checks the tests themselves.
"""

import subprocess
import sys

import pytest
import torch
import yaml
from tiny import assert_same_weights, losses
from transformers import TrainerCallback

from recovery_hf import (
    Corpus,
    PretrainConfig,
    Search,
    Splits,
    TrainConfig,
    build_dataset,
    get_language,
    load_model,
    load_pairs,
    pretrain_model,
    recover,
    train_model,
)

BASE = {"layers": 2, "width": 64, "heads": 4, "positions": 128, "block_size": 32, "dropout": 0}
BASE |= {"position_init": "sinusoidal", "embedding_std": 0.1, "position_std": 0.2}
BASE |= {"steps": 5, "batch_size": 8, "warmup_steps": 1}
RECIPE = {"batch_size": 32, "micro_batch_size": 0, "optimizer": "muon", "learning_rate": 6e-3}
RECIPE |= {"warmup_steps": 5, "label_smoothing": 0, "aligned_positions": True, "validation_lines": 0}


@pytest.fixture(
    scope="module",
    params=[pytest.param("cuda", marks=pytest.mark.gpu), pytest.param("cpu", marks=pytest.mark.slow)],
)
def device(request):
    if torch.cuda.is_available() != (request.param == "cuda"):
        pytest.skip("needs a CUDA GPU" if request.param == "cuda" else "a GPU is in view")
    return request.param


@pytest.fixture(scope="module")
def start(device, tmp_path_factory):
    """A dataset with a tokenizer of its own, and a base model."""
    folder, corpus = tmp_path_factory.mktemp("gpu"), Corpus("grammar", first=2000, max_words=6)
    language, splits = get_language("full-reverse"), Splits(test_size=50)
    build_dataset(language, corpus, folder / "pairs", splits, tokenizer="bpe-1000")
    base = pretrain_model(PretrainConfig(dataset=str(folder / "pairs"), out=str(folder / "base"), **BASE))
    return {"dataset": str(folder / "pairs"), "base_model": str(base)}


@pytest.fixture
def train(start, tmp_path):
    def run(name, callbacks=(), **changes):
        config = TrainConfig(**start | RECIPE | changes, out=str(tmp_path / name))
        return train_model(config, callbacks=callbacks)

    return run


@pytest.mark.parametrize("way", [{}, {"objective": "bag"}, {"sparse_vocabulary": True}])
def test_a_model_learns_in_bf16_and_decodes_as_on_the_cpu(device, start, train, way):
    class Where(TrainerCallback):
        def on_step_end(self, args, state, control, model, **others):
            self.found = model.device.type, args.bf16

    out = train("run", [where := Where()], steps=250, save_every=250, precision="bf16", **way)
    model, pairs = load_model(out), load_pairs(start["dataset"]).pairs("test")
    assert where.found == (device, True) and model.network.device.type == device
    searches = [("bag", Search(beams=4))]
    if "objective" not in way:
        searches += [("free", Search()), ("free", Search(beams=4)), ("free", Search(temperature=0.1))]
    found = [recover(model, pairs, *search) for search in searches]
    model.network.cpu()
    for search, lines in zip(searches, found, strict=True):
        assert sum(line.prediction == line.pair.text for line in lines) >= 0.6 * len(pairs)
        same = sum(a == b for a, b in zip(lines, recover(model, pairs, *search), strict=True))
        assert same >= len(pairs) - 1


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("bf16", 3e-2)])
def test_the_fast_path_and_micro_batches_give_the_general_routes_loss(train, precision, tolerance):
    fast = train("fast", steps=3, precision=precision)
    general = train(
        "general", steps=3, precision=precision, micro_batch_size=8, sft={"gradient_checkpointing": True}
    )
    assert losses(fast) == pytest.approx(losses(general), rel=tolerance)


def test_lora_learns_and_merges(train):
    pytest.importorskip("peft")
    out = train("run", steps=40, lora={"r": 8}, optimizer="adamw")
    assert losses(out)[-1] < 0.9 * losses(out)[0] and load_model(out).origin.training_lines


def test_with_full_determinism_a_run_resumes_to_the_same_weights(train):
    class Interrupt(TrainerCallback):
        def on_step_begin(self, args, state, control, **others):
            if state.global_step == 3:
                raise KeyboardInterrupt

    recipe = {"steps": 4, "save_every": 2, "sft": {"full_determinism": True}}
    try:
        with pytest.raises(KeyboardInterrupt):
            train("broken", [Interrupt()], **recipe)
        assert_same_weights(train("broken", **recipe), train("whole", **recipe), rtol=0, atol=0)
    finally:
        torch.use_deterministic_algorithms(False)


def test_two_processes_give_the_loss_of_one(device, start, train, tmp_path):
    if device == "cuda" and torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    recipe = {"steps": 3, "precision": "fp32"}
    (tmp_path / "job.yaml").write_text(
        yaml.safe_dump(start | RECIPE | recipe | {"out": str(tmp_path / "two")})
    )
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    subprocess.run([*launch, "-m", "recovery_hf.train", tmp_path / "job.yaml"], check=True)
    assert losses(tmp_path / "two") == pytest.approx(losses(train("one", **recipe)), rel=1e-3)
