"""On long lines a plain LM's redundancy is an upper bound, so a rank test says whether it beats chance."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoModelForCausalLM

from recovery_hf import load_metric, load_reorderer
from recovery_hf.core.order_information import load_reordering_model
from recovery_hf.experiments.redundancy.config import Estimation, redundancy_config
from recovery_hf.experiments.redundancy.measures import measure_pmi
from recovery_hf.experiments.redundancy.results import Results
from recovery_hf.experiments.redundancy.sections.tasks import pmi_by_task
from recovery_hf.runs.stage import Stored

NOUNS = ("dog", "cat", "bird")
LONG = [f"A good {one} chased the very bad {other}." for one, other in permutations(NOUNS, 2)]


@pytest.fixture(scope="module")
def models(tmp_path_factory, gpt2, tokenizer):
    """Folders of one tiny LM: with random weights, trained, and with every token equally likely."""
    model = AutoModelForCausalLM.from_pretrained(gpt2)

    def saved():
        folder = tmp_path_factory.mktemp("lm")
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return str(folder)

    ids = torch.tensor([[tokenizer.eos_token_id, *tokenizer.encode(line)] for line in LONG])
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    for _ in range(20):
        model(input_ids=ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    trained = saved()
    torch.nn.init.zeros_(model.get_output_embeddings().weight)
    return {"random": gpt2, "trained": trained, "uniform": saved()}


@pytest.mark.parametrize(("kind", "at_chance"), [("random", True), ("uniform", True), ("trained", False)])
def test_a_high_upper_bound_does_not_pass_a_model_at_chance(models, kind, at_chance):
    scores = load_metric("word_order_pmi").compute(
        predictions=LONG, references=LONG, reordering_model=models[kind], beams=2
    )
    assert scores["lower_bounds"] == len(LONG) and scores["no_better_than_chance"] is at_chance

    reorderer = load_reorderer(models[kind], Estimation(lm_beams=2))
    assert reorderer.reorder(LONG[0]).no_better_than_chance is at_chance
    table, facts = measure_pmi(reorderer, pd.DataFrame({"text": LONG}), redundancy_config({"scramblings": 1}))
    results = Results(
        None, None, None, {}, {"mine": Stored(table, facts, reorderer.versions(True))}, None, {}
    )
    assert facts["ranks_at_chance"] is at_chance and bool(results.faults) is at_chance
    assert ("blind guess" in pmi_by_task(results).answer) is at_chance
    if kind == "uniform":
        assert scores["redundancy_ci_low"] > 0.5


def test_a_good_model_is_at_chance_on_text_whose_order_is_random(models):
    model, rng = load_reordering_model(models["trained"], beams=2), np.random.default_rng(0)
    corpora = [[" ".join(rng.permutation(line.split())) for line in LONG[:4]] for _ in range(20)]
    assert sum(not model.ranks_at_chance(lines) for lines in corpora) <= 2
