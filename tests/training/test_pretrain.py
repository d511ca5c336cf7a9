import json
import math

import pytest
import torch
from tiny import PRETRAIN, assert_same_weights
from transformers import AutoModelForCausalLM, AutoTokenizer

from recovery_hf import PretrainConfig, RecoveryError, load_pairs, pretrain_model
from recovery_hf.models.vocabulary import Vocabulary
from recovery_hf.training import trainer
from recovery_hf.training.muon import Muon
from recovery_hf.training.schedule import shuffled


def test_pretraining_sees_the_perturbed_training_lines_and_nothing_else(short_pairs, tmp_path, monkeypatch):
    seen, losses = [], trainer.token_losses
    monkeypatch.setattr(
        trainer,
        "token_losses",
        lambda *given, **keys: seen.extend(keys["examples"]) or losses(*given, **keys),
    )
    recipe = PRETRAIN | {"steps": 15, "learning_rate": 1e-2, "block_size": 64}
    out = pretrain_model(PretrainConfig(dataset=str(short_pairs), out=str(tmp_path / "base"), **recipe))
    tokenizer = AutoTokenizer.from_pretrained(out)
    vocabulary = Vocabulary(tokenizer, ["🅁"])
    allowed = {
        vocabulary.text(vocabulary.spell(p.perturbed_ids)) for p in load_pairs(short_pairs).pairs("train")
    }
    whole_lines = {line for block in seen for line in vocabulary.text(block.ids).split("<|endoftext|>")[1:-1]}
    assert len(whole_lines) > 30 and whole_lines <= allowed
    assert all(list(block.ids[1:]) == list(block.targets[:-1]) for block in seen)
    history = json.loads((out / "loss.json").read_text())
    assert history[-1]["loss"] < history[0]["loss"] - 0.5
    assert AutoModelForCausalLM.from_pretrained(out).config.vocab_size == len(tokenizer) <= 501


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "rwkv"])
def test_each_checkpoint_records_the_held_out_perplexity_that_its_weights_give(
    short_pairs, tmp_path, architecture
):
    recipe = PRETRAIN | {"save_every": 2, "keep_checkpoints": 1, "dropout": 0.1, "dataset": str(short_pairs)}
    recipe["architecture"] = architecture
    out = pretrain_model(PretrainConfig(out=str(tmp_path / "base"), **recipe))
    pairs = load_pairs(short_pairs).pairs("validation")
    for step, folder in {2: out / "checkpoints/checkpoint-2", 4: out}.items():
        network = AutoModelForCausalLM.from_pretrained(folder)
        config = network.config
        assert (config.model_type, config.num_hidden_layers, config.hidden_size) == (architecture, 2, 32)
        vocabulary, nats = Vocabulary(AutoTokenizer.from_pretrained(folder), ["🅁"]), 0
        for pair in pairs:
            ids = torch.tensor([[vocabulary.eos, *vocabulary.spell(pair.perturbed_ids), vocabulary.eos]])
            nats += network(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
        expected = math.exp(nats / sum(len(pair.perturbed_ids) + 1 for pair in pairs))
        record = json.loads((out / f"held_out/step-{step}.json").read_text())
        assert record["perplexity"] == pytest.approx(expected, rel=1e-3)
    unmeasured = pretrain_model(PretrainConfig(out=str(tmp_path / "other"), validation_lines=0, **recipe))
    assert_same_weights(out, unmeasured)


def test_an_impossible_size_is_refused():
    with pytest.raises(RecoveryError, match="multiple of heads"):
        PretrainConfig(width=100, heads=12)


def test_an_unknown_trainer_key_is_refused(short_pairs, tmp_path):
    with pytest.raises(RecoveryError, match="Did you mean 'report_to'"):
        pretrain_model(PretrainConfig(dataset=str(short_pairs), out=str(tmp_path), sft={"raport_to": "none"}))


def test_each_epoch_deals_every_example_once():
    draws = [draw for step in range(5) for draw in shuffled(10, 4, 0)(step)]
    assert sorted((d.epoch, d.example) for d in draws) == [(e, i) for e in (0, 1) for i in range(10)]
    assert [d.example for d in draws[:10]] != [d.example for d in draws[10:]]


def test_muon_moves_the_matrices_as_torchs_does():
    from tiny import random_model

    ours, theirs = random_model().network, random_model().network
    name = "transformer.h.0.mlp.c_proj.weight"
    start = ours.get_parameter(name).detach().clone()
    stock = torch.optim.Muon(
        [theirs.get_parameter(name)], lr=0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"
    )
    for network, optimizer in ((ours, Muon(ours, 0.01, 0.1)), (theirs, stock)):
        torch.manual_seed(1)
        for _ in range(3):
            for weight in network.parameters():
                weight.grad = torch.randn_like(weight)
            optimizer.step()
    moved, expected = (network.get_parameter(name).detach() - start for network in (ours, theirs))
    assert (moved - expected).norm() < 0.03 * expected.norm()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"architecture": "t5"}, "Unknown architecture"),
        ({"architecture": "bert", "architecture_settings": {"bert": {"is_decoder": False}}}, "is to predict"),
        ({"architecture": "mamba", "architecture_settings": {"mamba": {"state": 4}}}, "state_size"),
    ],
)
def test_an_architecture_that_cannot_serve_is_refused(short_pairs, tmp_path, settings, message):
    with pytest.raises(RecoveryError, match=message):
        pretrain_model(PretrainConfig(dataset=str(short_pairs), out=str(tmp_path), **PRETRAIN | settings))
