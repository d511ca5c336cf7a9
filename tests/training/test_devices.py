"""What a first run on a GPU would meet, as far as it can be simulated. test_gpu.py needs a real one."""

import logging
import os
from types import SimpleNamespace

import pytest
import torch
from accelerate import Accelerator, PartialState
from accelerate.state import AcceleratorState
from simulated_device import DEVICE, SimulatedDevice, is_on_device
from tiny import losses, random_model, tiny_reorderer
from transformers import GPT2Config, TrainerCallback, TrainingArguments

from recovery_hf import (
    Estimation,
    RecoveryError,
    Search,
    TrainConfig,
    get_language,
    load_reorderer,
    perturb_lines,
    recover,
    train_model,
)
from recovery_hf.cli import COMMANDS, main
from recovery_hf.core import loading, pipelines
from recovery_hf.core.files import DEVICE as VARIABLE
from recovery_hf.experiments.recovery import plan
from recovery_hf.training import arguments, trainer
from recovery_hf.training.loss import line_bits

PAIRS = perturb_lines(get_language("partial-reverse"), ["The dog saw", "A cat"])
ONE_STEP = {"steps": 1, "batch_size": 2, "validation_lines": 0}


@pytest.fixture
def said(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("recovery_hf"), "propagate", True)
    caplog.set_level(logging.INFO, "recovery_hf")
    return caplog


@pytest.fixture
def device(monkeypatch):
    """The Trainer, accelerate and our loader all take the simulated device for the best one."""
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **options: DEVICE)
    monkeypatch.setattr(torch.accelerator, "empty_cache", lambda: None)
    monkeypatch.setattr(TrainingArguments, "device", property(lambda self: self._setup_devices and DEVICE))
    monkeypatch.setenv("ACCELERATE_TORCH_DEVICE", str(DEVICE))
    AcceleratorState._reset_state(reset_partial_state=True)
    yield SimulatedDevice()
    AcceleratorState._reset_state(reset_partial_state=True)


def test_the_simulated_device_is_strict(device):
    with device:
        there, here = torch.ones(2, device=DEVICE) * 2, torch.ones(2)
        assert there.device == DEVICE and (there.cpu() + here).tolist() == [3, 3]
        with pytest.raises(RuntimeError, match="two devices"):
            there + here
        with pytest.raises(RuntimeError, match="two devices"):
            here[there.long() - 1]
        with pytest.raises(TypeError, match="NumPy"):
            there.numpy()


@pytest.mark.parametrize(
    "changes",
    [
        {"aligned_positions": True, "optimizer": "muon", "sparse_vocabulary": True},
        {"objective": "bag", "beams": 2},
        {"sft": {"neftune_noise_alpha": 1}, "lora": {}},
    ],
)
def test_training_keeps_its_tensors_on_the_device(job, undecoded, device, changes):
    class Where(TrainerCallback):
        def on_step_end(self, args, state, control, model, **others):
            self.on_device = all(map(is_on_device, model.parameters()))

    with device:
        train_model(TrainConfig(**job(**ONE_STEP, **changes)), callbacks=[where := Where()])
    assert where.on_device and device.operations > 100


@pytest.mark.parametrize(
    ("decoder", "search"),
    [("free", Search(beams=2)), ("free", Search(temperature=0.5)), ("bag", Search(beams=2))],
)
def test_decoding_keeps_its_tensors_on_the_device(device, decoder, search):
    model = random_model(positions=64)
    expected = recover(model, PAIRS, decoder, search), line_bits(model, PAIRS)
    with device:
        model.network.to(DEVICE)
        assert (recover(model, PAIRS, decoder, search), line_bits(model, PAIRS)) == expected
    assert device.operations > 100


def test_a_reorderer_keeps_its_tensors_on_the_device(device, tmp_path):
    with device:
        folder = tiny_reorderer(tmp_path)
        reordered = load_reorderer(folder, Estimation(prior=str(tmp_path / "t5"))).reorder(
            "Owls often hoot.", 1
        )
    assert reordered and device.operations > 100


def test_a_training_keeps_to_one_gpu_our_precision_and_kernels_other_than_cudnns(
    job, undecoded, monkeypatch, said
):
    class Watch(TrainerCallback):
        def on_step_end(self, args, state, control, **others):
            self.precision = AcceleratorState().mixed_precision
            self.cudnn = torch.backends.cuda.cudnn_sdp_enabled()

    set_up = TrainingArguments.__post_init__

    def with_two_gpus(self):
        set_up(self)
        self._n_gpu = 2

    monkeypatch.setattr(TrainingArguments, "__post_init__", with_two_gpus)
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "bf16")
    watch = Watch()
    assert losses(train_model(TrainConfig(**job(**ONE_STEP, precision="fp32")), callbacks=[watch]))
    assert "2 GPUs are in view, and one is used" in said.text
    assert watch.precision == "no"
    assert not watch.cudnn and torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize("changes", [{}, {"objective": "bag"}])
def test_a_gpu_without_bf16_trains_in_fp16_to_the_same_loss(job, undecoded, monkeypatch, said, changes):
    def on_a_t4(recipe, network):
        with monkeypatch.context() as patch:
            patch.setattr(arguments, "best_device", lambda: torch.device("cuda"))
            return arguments.mixed_precision(recipe, network)

    def with_loss_scaling(self, *inputs, **options):
        """accelerate leaves it out on a CPU."""
        set_up(self, *inputs, **options)
        self.native_amp, self.scaler = True, torch.amp.GradScaler("cpu", init_scale=1024)

    def attention(query, *others, **options):
        dtypes.add(query.dtype)
        return attend(query, *others, **options)

    plain = train_model(TrainConfig(**job("plain", steps=3, **changes)))
    set_up, attend, dtypes = Accelerator.__init__, torch.nn.functional.scaled_dot_product_attention, set()
    monkeypatch.setattr(trainer, "mixed_precision", on_a_t4)
    monkeypatch.setattr(Accelerator, "__init__", with_loss_scaling)
    monkeypatch.setattr("recovery_hf.training.base_model.check_steppable", lambda network: None)
    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", attention)
    halved = train_model(TrainConfig(**job("halved", steps=3, **changes)))
    assert ", fp16." in said.text and dtypes == {torch.float16}, "Flash attention takes no fp32."
    assert losses(halved) == pytest.approx(losses(plain), rel=2e-3) and not (halved / "scaler.pt").exists()

    gpt2, other = (SimpleNamespace(config=SimpleNamespace(model_type=name)) for name in ("gpt2", "t5"))
    unsuited = [
        (TrainConfig(), other),
        (TrainConfig(optimizer="muon"), gpt2),
        (TrainConfig(precision="fp32"), gpt2),
    ]
    assert not any(on_a_t4(*case)["fp16"] for case in unsuited)


@pytest.mark.parametrize("way", ["FSDP", "DEEPSPEED"])
def test_an_accelerate_config_that_splits_the_model_is_refused(job, monkeypatch, tmp_path, way):
    monkeypatch.setenv(f"ACCELERATE_USE_{way}", "true")
    with pytest.raises(RecoveryError, match=f"asks for {way}"):
        train_model(TrainConfig(**job()))
    assert not (tmp_path / "run").exists()


def test_a_gpu_that_torch_cannot_use_is_named(monkeypatch, said):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **options: None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    loading._warn_of_unusable_gpu.cache_clear()
    assert loading.best_device().type == "cpu" and "driver may be too old" in said.text


def test_the_device_flag_refuses_a_gpu_for_models_parsers_and_launchers(monkeypatch):
    monkeypatch.setenv(VARIABLE, "")
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **options: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr("spacy.prefer_gpu", lambda: pytest.fail("spaCy looked for a GPU."))
    monkeypatch.setattr("recovery_hf.cli._run", lambda arguments: 0)
    assert loading.best_device().type == "cuda" and plan._launcher_for_gpus()
    main(["languages", "--device", "cpu"])
    assert os.environ[VARIABLE] == "cpu", "Worker processes read it there."
    assert loading.best_device().type == "cpu" and not plan._launcher_for_gpus()
    assert pipelines._load.__wrapped__(pipelines.fetched_pipeline("en_core_web_sm"))("Owls hoot.")


def test_every_command_takes_a_device_and_a_missing_one_is_refused(monkeypatch, capsys):
    for command in COMMANDS:
        with pytest.raises(SystemExit):
            main([command, "--help"])
        assert "--device {cpu,cuda,mps}" in capsys.readouterr().out
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **options: None)
    monkeypatch.setenv(VARIABLE, "tpu")
    assert main(["languages"]) == 2 and "must be one of cpu, cuda, mps" in capsys.readouterr().err
    assert main(["languages", "--device", "mps"]) == 2 and "finds no mps device" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("gigabytes", "least", "most"), [(80, 20_000, 32_768), (16, 4000, 6000), (8, 1500, 2500)]
)
def test_micro_batches_grow_with_a_gpus_memory(monkeypatch, gigabytes, least, most):
    PartialState(cpu=True)
    card = SimpleNamespace(total_memory=gigabytes * 10**9)
    monkeypatch.setattr(arguments, "processes", lambda: SimpleNamespace(device=0))
    monkeypatch.setattr(arguments, "best_device", lambda: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: card)
    gpt2 = SimpleNamespace(config=GPT2Config(), num_parameters=lambda: 124 * 10**6)
    assert least <= arguments.tokens_at_once(gpt2) <= most
