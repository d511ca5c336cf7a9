"""The criteria, on simulated results that hold, fail and are too noisy to tell."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from recovery_hf.experiments.redundancy.claims import CLAIMS
from recovery_hf.experiments.redundancy.regression import summarise
from recovery_hf.experiments.redundancy.results import Results
from recovery_hf.experiments.redundancy.sections.effect import comparisons
from recovery_hf.experiments.redundancy.sections.opening import (
    where_order_matters,
    whether_redundancy_explains,
)
from recovery_hf.experiments.redundancy.sections.tasks import pmi_by_task
from recovery_hf.experiments.redundancy.tasks import PAPER_TASKS
from recovery_hf.report.claims import Claim, Measurement, judge
from recovery_hf.runs.stage import Stored

AS_PUBLISHED = {"slope": 1.5, "spread": 1.0, "kept": 0.97, "intercept": 1.5, "cued": 0.95, "link": 0.1}
OPPOSITE = {"slope": -0.2, "spread": 0.02, "kept": 0.6, "intercept": -0.5, "cued": 0.5, "link": 0.9}
BORDERLINE = {"slope": 0.2, "spread": 0.2, "kept": 0.9, "intercept": 0.7, "cued": 0.7, "link": 0.5}


def simulate(slope, spread, kept, intercept, cued, link, noise=0.05, saved=0.5, guessing=(), **settings):
    rng, count, consistency, pmi = np.random.default_rng(0), 20 if noise > 0.1 else 200, {}, {}
    for name in PAPER_TASKS:
        labels, words = ["a", "b"] * (count // 2), rng.normal(size=count)
        items = {
            "row": range(count),
            "label": labels,
            "prediction": labels,
            "correct": True,
            "scramblings": 6,
        }
        table = pd.DataFrame(items | {"consistent": rng.binomial(6, kept, count)})
        facts = {"near_chance": name in guessing, "accuracy": 1, "accuracy_ci_high": 1, "chance": 0.5}
        consistency[name] = Stored(
            table, facts, {"outputs": ["a", "b"], "synthetic": False, "scramblings": 6}
        )
        predictor = link * words + (1 - link**2) ** 0.5 * rng.normal(size=count)
        rows = {"row": range(count), "sentence": range(count), "words": words, "chance_bits": 10}
        rows |= {"pmi": predictor, "pmi_per_word": predictor}
        rows |= {"order_information": 10 * (1 - saved), "redundancy": saved}
        pmi[name] = Stored(pd.DataFrame(rows), {}, {"reordering_model": "t5@1", "scramblings": 6})
    means = {"pmi": slope, "pmi_sd": spread, "intercept": intercept}
    for name in PAPER_TASKS:
        means |= {
            f"pmi[{name}]": slope + spread * (name in ("boolq", "copa")),
            f"intercept[{name}]": intercept,
        }
    draws = pd.DataFrame({name: rng.normal(mean, noise, 1000) for name, mean in means.items()})
    facts = {
        "tasks": [name for name in PAPER_TASKS if name not in guessing],
        "items": 7 * count,
        "length_pmi_correlation": link,
    }
    draws["chain"] = np.repeat([1, 2], 500)
    facts |= {
        "scales": {"pmi": (0, 2)},
        "divergences": 0,
        "summary": summarise(draws).to_json(orient="records"),
    }
    fit = Stored(draws, facts, {"predictor": "pmi_per_word", "scale": 2} | settings)
    exact = rng.random(2 * count) < np.repeat([cued, 0.5], count)
    grammar = pd.DataFrame(
        {"type": np.repeat(["A", "B"], count), "sentence": range(2 * count), "exact": exact}
    )
    return Results(None, None, Stored(grammar, {}, {"scramblings": 6}), consistency, pmi, fit, {})


def verdicts(results):
    return {finding.number: finding.verdict for finding in judge("paper", CLAIMS, results).findings}


@pytest.mark.parametrize(
    ("world", "verdict", "words"),
    [
        (AS_PUBLISHED, "holds", "explains some of it"),
        (OPPOSITE, "fails", "runs the other way"),
        (BORDERLINE | {"noise": 0.5}, "undecided", "no clear sign"),
    ],
)
def test_each_verdict_is_reached(world, verdict, words):
    results = simulate(**world)
    assert verdicts(results) == dict.fromkeys(range(1, 9), verdict)
    assert words in whether_redundancy_explains(results)


def having(verdict, results):
    return [number for number, found in verdicts(results).items() if found == verdict]


def test_no_claim_is_tested_on_synthetic_text_or_on_two_scramblings():
    for setting in {"synthetic": True}, {"scramblings": 2}:
        results = simulate(**AS_PUBLISHED)
        for stage in results.consistency.values():
            stage.settings.update(setting)
        assert having("holds", results) == [7] and len(having("not tested", results)) == 7
    assert having("holds", replace(simulate(**AS_PUBLISHED), model={"synthetic": True})) == [3]


def test_a_slope_is_not_tested_where_nearly_every_answer_is_kept():
    assert having("holds", simulate(**AS_PUBLISHED | {"kept": 0.999})) == [3, 7]


def test_what_rests_on_a_reordering_model_that_was_still_improving_is_undecided():
    results = simulate(**AS_PUBLISHED)
    assert having("undecided", replace(results, losses=[9, 5, 3, 2])) == [1, 2, 4, 5, 7, 8]
    assert having("undecided", replace(results, losses=[9, 5, 3, 2.95])) == []


@pytest.mark.parametrize(("low", "verdict"), [(0.19, "undecided"), (0.4, "holds")])
def test_a_simulated_interval_must_clear_the_threshold_by_more_than_its_own_noise(low, verdict):
    claim = Claim("", "", "", 0.18, lambda _: Measurement((low + 0.5, low, low + 1), "", simulated=True))
    assert judge("paper", [claim], None).findings[0].verdict == verdict


def test_a_searched_redundancy_is_not_called_a_lower_bound():
    results = simulate(**AS_PUBLISHED)
    for stage in results.pmi.values():
        stage.table["log2_q"] = -1.0
    assert "at least 50%" in pmi_by_task(results).answer
    results.pmi["sst2"].settings["lm_beams"] = 8
    section = pmi_by_task(results)
    assert "at least" not in section.answer and "redundancy an upper bound" in section.summary


def test_models_that_only_guess_decide_nothing():
    blind, guessing = simulate(**AS_PUBLISHED, saved=-0.1), simulate(**AS_PUBLISHED, guessing=["sst2", "rte"])
    assert having("not tested", blind) == [1, 2, 4, 5, 6, 7, 8]
    assert "cannot say" in whether_redundancy_explains(blind)
    assert having("not tested", guessing) == [3, 4, 5, 6]
    assert "cannot be judged for SST-2 and RTE" in where_order_matters(guessing)


def test_a_task_whose_classifier_guesses_stays_out_of_the_fit():
    results = simulate(**AS_PUBLISHED, guessing=["rte"])
    fit, items = results.fitted
    assert set(results.tasks) == set(items.task) == set(PAPER_TASKS) - {"rte"} and not fit.withheld
    assert "near chance" in judge("paper", CLAIMS, results).findings[3].note
    assert having("holds", results) == [1, 2, 3, 7, 8]
    # A stored fit that has the task gives no estimate.
    mixed, _ = replace(results, regression=simulate(**AS_PUBLISHED).regression).fitted
    assert mixed.summary.estimate.isna().all() and "the other tasks alone" in mixed.withheld


@pytest.mark.parametrize("fault", ["divergences", "chains", "labels"])
def test_a_spoiled_fit_gives_no_estimate(fault):
    results = simulate(**AS_PUBLISHED)
    draws, facts = results.regression.table, results.regression.facts
    if fault == "divergences":
        facts["divergences"] = 50
    elif fault == "chains":
        facts["summary"] = summarise(draws.assign(pmi=draws.pmi + draws.chain)).to_json(orient="records")
    else:
        copa = results.consistency["copa"]
        copa.table["prediction"] = copa.table.label.map({"a": "b", "b": "a"})
        copa.facts.update(accuracy=0, accuracy_ci_high=0.02)
    assert results.fitted[0].summary.estimate.isna().all()
    assert ("wrong labels" if fault == "labels" else "not converge") in whether_redundancy_explains(results)
    assert [number for number, verdict in verdicts(results).items() if verdict == "holds"] == [3, 7]


def test_a_slope_on_shuffled_outcomes_is_put_down_to_the_released_code():
    results = simulate(**AS_PUBLISHED)
    others = {"released_code": results.regression, "placebo": simulate(**OPPOSITE).regression}
    answer = comparisons(replace(results, comparisons=others)).answer
    assert re.search(r"even when .* code, the slope is 1\.\d+ .* placebo, the slope is -0\.\d+ ", answer)


def test_a_fit_to_total_pmi_is_not_set_against_the_paper():
    judgement = judge("paper", CLAIMS, simulate(**AS_PUBLISHED, predictor="pmi"))
    assert [finding.number for finding in judgement.tested] == [3, 7]
    assert "The paper's predictor is PMI per word" in judgement.findings[0].note
