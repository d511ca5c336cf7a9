"""What TRL's users expect: SFTConfig's keys, callbacks, LoRA, and scores at the end."""

import json

import pytest
import torch
import yaml
from peft import PeftModel
from safetensors.torch import load_file
from tiny import losses
from transformers import AutoModelForCausalLM, TrainerCallback

from recovery_hf import RecoveryError, TrainConfig, load_model, read_predictions, recover, train_model
from recovery_hf.cli import main
from recovery_hf.training import checkpoints, gpt2


def test_tensorboard_gets_the_losses_and_the_command_prints_the_scores(job, tmp_path, capsys):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job()))
    assert main(["train", str(tmp_path / "job.yaml"), "--set", "sft.report_to=tensorboard"]) == 0
    [events] = (tmp_path / "run").rglob("events.out.*")
    logged = EventAccumulator(str(events)).Reload().Scalars("train/loss")
    assert [entry.value for entry in logged] == pytest.approx(losses(tmp_path / "run"))
    out, err = capsys.readouterr()
    assert "The test lines at step 2" in out and "exact_match" in out and "copy" in out
    assert "CPU (threads: " in err and "fp32" in err and err.endswith(f"Model: {tmp_path / 'run'}\n")
    # Where the losses go is no part of the model; how it learns is.
    assert train_model(TrainConfig(**job())) == tmp_path / "run"
    with pytest.raises(RecoveryError, match=r"sft\.adam_beta2 was None, now 0\.9"):
        train_model(TrainConfig(**job(sft={"adam_beta2": 0.9})))


@pytest.mark.parametrize("objective", ["standard", "bag"])
def test_gradient_checkpointing_runs_each_layer_twice_for_the_same_loss(job, monkeypatch, objective):
    class Passes(TrainerCallback):
        count = 0

        def on_train_begin(self, args, state, control, model, **others):
            model.transformer.h[0].ln_1.register_forward_pre_hook(self.add)

        def add(self, module, inputs):
            self.count += module.training

    plain = train_model(TrainConfig(**job("plain", objective=objective)))
    monkeypatch.delattr(gpt2, "scored_states")
    passes, sft = Passes(), {"gradient_checkpointing": True}
    out = train_model(TrainConfig(**job(objective=objective, sft=sft)), callbacks=[passes])
    assert losses(out) == pytest.approx(losses(plain), rel=1e-4) and passes.count >= 2 * 2


def test_torch_compile_sees_the_model(job, monkeypatch):
    graphs = []
    torch._dynamo.register_backend(lambda graph, inputs: graphs.append(graph) or graph, "recording")
    # The Trainer leaves its backend in the environment.
    monkeypatch.setenv("ACCELERATE_DYNAMO_BACKEND", "no")
    compile_ = torch.compile

    def compile_one_layer(model, **options):
        """Tracing the whole model takes seconds."""
        layer = model.transformer.h[0].mlp
        layer.forward = compile_(layer.forward, backend="recording")
        return model

    monkeypatch.setattr(torch, "compile", compile_one_layer)
    sft = {"torch_compile_backend": "eager"}
    out = train_model(TrainConfig(**job(steps=1, label_smoothing=0, sft=sft)))
    assert graphs and load_model(out).origin.training_lines


@pytest.mark.parametrize("event", ["on_step_end", "on_save"])
def test_a_callback_that_stops_the_training_leaves_a_finished_model(job, event):
    def stop(self, args, state, control, **others):
        control.should_training_stop = state.global_step >= 2

    callback = type("Stop", (TrainerCallback,), {event: stop})()
    every = 2 if event == "on_save" else 9
    config = TrainConfig(**job(steps=8, save_every=every, test_every_checkpoint=False))
    out = train_model(config, callbacks=[callback])
    stored = read_predictions(out / "predictions/test.free.2.jsonl")
    assert json.loads((out / "recovery.json").read_text())["step"] == 2
    assert recover(load_model(out), [line.pair for line in stored]) == stored


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"report_to": "wandb"}, "It goes under `sft:`"),
        ({"peft_config": {}}, "It goes under `lora:`"),
        ({"sft": {"max_steps": 3}}, "Use the setting `steps`"),
        ({"sft": {"bf16": True}}, "Use the setting `precision`"),
        ({"sft": {"packing": True}}, "builds and orders the examples itself"),
        ({"sft": {"hub_token": "secret"}}, "hf auth login"),
        ({"sft": {"push_to_hub": True}}, "needs sft.hub_model_id"),
        ({"sft": {"torch_compile": True}, "objective": "bag"}, "which the bag objective replaces"),
        ({"sft": {"raport_to": "wandb"}}, "Did you mean 'report_to'"),
        ({"sft": {"logging_strategy": "often"}}, "SFTConfig refuses"),
        ({"sft": {"report_to": "nowhere"}}, "nowhere"),
        ({"lora": {"rank": 4}}, "lora key 'rank'"),
        ({"lora": {"target_modules": ["q_proj"]}}, "PEFT cannot adapt"),
        ({"lora": {"target_modules": ["c_attn", "lm_head"]}}, "name it in lora.modules_to_save"),
        ({"lora": {"modules_to_save": ["embed_tokens"]}}, "has no such module"),
        ({"lora": {"modules_to_save": "wte"}}, "must be a list"),
        ({"lora": {"alora_invocation_tokens": [5]}}, "trained and then merged"),
        ({"lora": {}, "keep_checkpoints": 1}, "Set keep_checkpoints to 0"),
    ],
)
def test_a_key_that_cannot_work_is_explained(job, tmp_path, capsys, changes, message):
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job(**changes)))
    assert main(["train", str(tmp_path / "job.yaml")]) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_lora_leaves_an_adapter_and_the_same_model_merged(job, short_base, tmp_path, monkeypatch):
    base, config = short_base, TrainConfig(**job(lora={"r": 2}, learning_rate=0.05))
    # Stopped after its last checkpoint, so that merging must read the adapter back.
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(checkpoints, "save_merged", lambda *arguments: 1 / 0)
        train_model(config)
    out = train_model(config)
    before, after = (load_file(folder / "model.safetensors") for folder in (base, out))
    changed = {name.split(".")[-2] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"c_attn", "c_proj", "c_fc", "wte"} and before.keys() == after.keys()
    table = "transformer.wte.weight"
    marker = len(before[table]) - 1
    assert (before[table] != after[table]).any(1).nonzero().tolist() == [[marker]]
    assert str(base.parent) not in (out / "adapter/adapter_config.json").read_text()
    adapted = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(base), out / "adapter").eval()
    ids = torch.tensor([[46, marker, 329]])
    torch.testing.assert_close(load_model(out).network(ids).logits, adapted(ids).logits, atol=1e-4, rtol=0)
    stored = read_predictions(out / "predictions/test.free.2.jsonl")[:2]
    assert recover(load_model(out), [line.pair for line in stored]) == stored


@pytest.mark.parametrize("saved", [["lm_head"], ["lm_head", "wte", "ln_f"]])
def test_lora_trains_tied_embeddings_whole_and_saves_the_model_that_it_trained(job, short_base, saved):
    class Logits(TrainerCallback):
        def on_train_end(self, args, state, control, model, **others):
            self.found = model.eval()(input_ids=ids).logits

    ids, trained = torch.tensor([[46, 7, 329]]), Logits()
    config = TrainConfig(**job(lora={"modules_to_save": saved}, learning_rate=0.05))
    network = load_model(train_model(config, callbacks=[trained])).network
    torch.testing.assert_close(network(ids).logits, trained.found, atol=1e-4, rtol=0)
    before = load_file(short_base / "model.safetensors")["transformer.wte.weight"]
    assert (network.transformer.wte.weight != before).any(1).all()
