"""Steps that touch a few rows of the embedding table, against steps over all of it."""

import numpy as np
import pytest
from tiny import random_model

from recovery_hf import get_language, perturb_lines
from recovery_hf.corpora.grammar import sentences
from recovery_hf.training import muon
from recovery_hf.training.examples import Example, make_example
from recovery_hf.training.loss import token_losses
from recovery_hf.training.muon import Muon

PAIRS = perturb_lines(get_language("partial-reverse"), sorted(sentences(20), key=len)[:5])


@pytest.mark.parametrize("objective", ["standard", "bag"])
def test_with_every_token_a_candidate_the_steps_are_the_dense_ones(objective):
    def trained(is_sparse):
        model = random_model(objective=objective, positions=256)
        network, batch = model.network, [make_example(model.prompt, pair, objective) for pair in PAIRS]
        rows = muon.SparseRows(network) if is_sparse else None
        every = np.arange(network.config.vocab_size)
        optimizer = Muon(network, 1e-3, 0, rows=rows)
        for _ in range(3):
            loss = token_losses(network, batch, 0.1, candidates=every if is_sparse else None).mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        return loss.item(), network.get_input_embeddings().weight

    (loss, table), (dense_loss, dense_table) = trained(True), trained(False)
    start = random_model(positions=256).network.get_input_embeddings().weight
    assert loss == pytest.approx(dense_loss, rel=1e-4)
    assert (table - dense_table).norm() < 0.01 * (start - dense_table).norm()


def test_the_candidates_are_the_steps_tokens_and_in_time_every_other():
    rng, step = np.random.default_rng(0), [Example([5, 9, 70], [], [70, 1999])]
    samples = [muon.candidates_for(step, 2000, rng) for _ in range(200)]
    assert all({5, 9, 70, 1999} <= set(ids) and len(ids) == 256 for ids in samples)
    assert len(np.unique(samples)) == 2000


def test_weighted_candidates_give_on_average_the_whole_softmaxs_sum():
    rng, step = np.random.default_rng(0), [Example([5, 9, 70], [], [70, 1999])]
    scores = np.exp(rng.standard_normal(2000))
    scores[[5, 9, 70, 1999]] = 500
    samples = [muon.candidates_for(step, 2000, rng) for _ in range(200)]
    sums = [scores[ids] @ muon.stand_in_weights(step, ids, 2000) for ids in samples]
    assert np.mean(sums) == pytest.approx(scores.sum(), rel=0.02)
