import gc
import weakref

import numpy as np
import pytest
import torch
from other_models import ARCHITECTURES, network
from transformers import AutoModelForCausalLM

from recovery_hf.core import likelihood
from recovery_hf.core.likelihood import PrefixTree, log_probabilities


def sequences(count, longest=9):
    rng = np.random.default_rng(0)
    return [tuple(rng.integers(3, 6, rng.integers(1, longest + 1)).tolist()) for _ in range(count)]


@torch.inference_mode()
def plain(model, ids):
    logits = model(torch.tensor([ids])).logits[0].log_softmax(-1)
    return logits[range(len(ids) - 1), list(ids[1:])].numpy()


@pytest.mark.parametrize("kind", ARCHITECTURES)
@pytest.mark.parametrize("longest", [4, 9])
def test_any_architecture_gives_the_probabilities_of_its_own_forward_pass(kind, longest):
    model, lines = network(kind), sequences(12, longest)
    for ids, found in zip(lines, log_probabilities(model, lines), strict=True):
        np.testing.assert_allclose(found, plain(model, ids), atol=1e-4)


def test_a_prefix_is_computed_once():
    tree = PrefixTree(network("llama"), range(10), 5)
    tree.read([(3, 4, 5), (3, 4, 6)])
    tree.read([(3, 4, 6, 7), (3, 4)])
    assert tree.computed == 5


def test_a_full_cache_and_many_passes_change_no_result(monkeypatch):
    monkeypatch.setattr(likelihood, "_CACHE_BYTES", 1)
    monkeypatch.setattr(likelihood, "_CPU_PASS", 2)
    model, lines = network("llama"), sequences(40)
    tree = PrefixTree(model, range(10), 9)
    first, again = tree.read(lines), tree.read(lines)
    assert tree.computed > len({ids[: end + 1] for ids in lines for end in range(len(ids))})
    for ids, *found in zip(lines, first, again, log_probabilities(model, lines), strict=True):
        for values in (found[0].tokens, found[1].tokens, found[2]):
            np.testing.assert_allclose(values, plain(model, ids), atol=1e-4)


def test_the_cache_keeps_to_its_size_however_wide_the_heads_are(monkeypatch):
    monkeypatch.setattr(likelihood, "_CACHE_BYTES", 20_000)
    config = network("llama").config
    config.head_dim = 32
    tree = PrefixTree(AutoModelForCausalLM.from_config(config).eval(), range(10), 9)
    tree.read(sequences(40))
    assert 0 < sum(store.nbytes for layer in tree._layers for store in layer._stores) <= 20_000


def test_a_model_is_freed_once_its_user_drops_it():
    model = network("llama")
    log_probabilities(model, sequences(3))
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


def test_no_sequences_have_no_probabilities():
    assert log_probabilities(network("llama"), []) == []
