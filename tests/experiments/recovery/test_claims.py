"""The criteria, on simulated results in which each claim is true, false, or lost in noise."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from recovery_hf.experiments.recovery.claims.criteria import CLAIMS
from recovery_hf.experiments.recovery.claims.evidence import Evidence
from recovery_hf.experiments.recovery.claims.jackknife import interval, mean_of, smallest
from recovery_hf.experiments.recovery.results import CELL
from recovery_hf.experiments.recovery.sections.curves import sentence_length
from recovery_hf.experiments.recovery.sections.damage import correlations, dose_and_response
from recovery_hf.experiments.recovery.sections.opening import _against, _limits, ranking
from recovery_hf.experiments.recovery.sections.scores import _spread
from recovery_hf.report.claims import judge

FREE, COPY = "free (standard objective)", 0.1
REVERSE, LOCAL, FULL = PAPER = ("partial-reverse", "local-shuffle-w3", "full-shuffle")
FAR = ("full-reverse", "even-odd-shuffle")
OTHERS = ("local-shuffle-w2", "local-shuffle-w10", *(f"mallows-p{n}" for n in range(10, 60, 10)))
INVERTIBLE = (REVERSE, FULL, *FAR)
SHORT = dict(
    zip(
        (*PAPER, *FAR, *OTHERS),
        [0.8, 0.6, 0.4, 0.7, 0.55, 0.75, 0.3, 0.88, 0.82, 0.67, 0.5, 0.38],
        strict=True,
    )
)
# Triple F1 by corpus and size, in a world where the paper is right.
TRUE = {
    ("short", 1000): SHORT,
    ("long", 1000): {REVERSE: 0.9, LOCAL: 0.75, FULL: 0.1, FAR[0]: 0.15, FAR[1]: 0.1},
    ("short", 100): {REVERSE: 0.7, LOCAL: 0.4, FULL: 0.1},
}
FALSE = {
    ("short", 1000): SHORT | {FULL: 0.85, "local-shuffle-w10": 0.72},
    ("long", 1000): {REVERSE: 0.9, LOCAL: 0.4, FULL: 0.1, FAR[0]: 0.7, FAR[1]: 0.1},
    ("short", 100): {REVERSE: 0.3, LOCAL: 0.4, FULL: 0.7},
}


def simulate(scores, right=True, seed_spread=0.002, seeds=3, lines=60, late_rise=0.01):
    """`right` says whether the claims that do not rest on `scores` are true."""
    rng, final, earlier, curves, damage = np.random.default_rng(0), [], [], [], []

    def noisy(mean, spread=0.03):
        return mean + spread * rng.standard_normal(lines)

    for (corpus, size), languages in scores.items():
        words = np.resize(
            [38, 42] if corpus == "long" else [5, 6] if corpus == "short" else [4, 9, 40], lines
        )
        for language, f1 in languages.items():
            cell = {"corpus": corpus, "language": language, "train_size": size}
            rows = cell | {"line": range(lines), "words": words, "predicted_words": words, "split": "test"}
            copy = rows | {"system": "copy", "setup": "copy", "f1": noisy(COPY), "exact_match": 0.0}
            natural = rows | {"system": "original", "setup": "original", "perplexity": 50.0, "adl": 2.0}
            final += [copy | {"perplexity": 5000.0}, natural]
            for seed, luck in enumerate(np.linspace(-seed_spread, seed_spread, seeds)):
                model = rows | {"system": "free", "setup": FREE, "seed": seed}
                perplexity = np.exp(noisy(np.log(200 if right else 4000) + 10 * luck))
                output = {"perplexity": perplexity, "adl": noisy((1.8 if right else 2.0) + luck)}
                final.append(model | output | {"step": 2, "f1": noisy(f1 + luck), "exact_match": 0.3})
                early = {"f1": noisy(0.3 + luck), "exact_match": 0.05 if right else 0.3}
                earlier.append(model | early | {"step": 1})
            curve = cell | {"setup": FREE, "metric": "f1"}
            curves += [curve | {"step": 3, "value": f1 - late_rise}, curve | {"step": 4, "value": f1}]
            good, useless = f1 + 10 * seed_spread * rng.standard_normal(), rng.random()
            arcs, length = (good, useless) if right else (useless, good)
            damage.append(cell | {"exact_surviving_arcs": arcs, "exact_input_adl": 5 - length})
            # The paper's measures tell the opposite story.
            damage[-1] |= {"paper_surviving_arcs": length, "paper_input_adl": 5 - arcs}
    frames = (pd.concat(map(pd.DataFrame, sets), ignore_index=True) for sets in (final, earlier))
    invertible = {language: language in INVERTIBLE for language in SHORT}
    langs = {corpus: "en" for corpus, _ in scores}
    damage = pd.DataFrame(damage).set_index(CELL)
    return Evidence(*frames, pd.DataFrame(curves), damage, invertible, langs, set(), "exact")


def judged(evidence):
    return {finding.number: finding for finding in judge("recovery paper", CLAIMS, evidence).tested}


def untested(evidence):
    findings = judge("recovery paper", CLAIMS, evidence).findings
    return {finding.number: finding.note for finding in findings if finding.verdict == "not tested"}


@cache
def findings(world):
    scores = FALSE if world == "fails" else TRUE
    evidence = simulate(scores, right=world != "fails", seed_spread=0.2 if world == "undecided" else 0.002)
    return judged(evidence)


@pytest.mark.parametrize("world", ["holds", "fails", "undecided"])
@pytest.mark.parametrize("number", range(1, len(CLAIMS) + 1))
def test_each_claim_gets_the_verdict_of_its_world(number, world):
    finding = findings(world)[number]
    assert finding.verdict == world, finding
    assert finding.ci_low <= finding.estimate <= finding.ci_high


def test_the_estimates_are_the_simulated_effects():
    fluency = np.log(5000 / 200) / np.log(5000 / 50)
    expected = {1: 0.2, 2: 0.1, 3: 0.75, 4: 0.2 / 0.9 - 0.05, 5: fluency, 6: 0.2, 8: 0.75 - 0.125, 9: 0.15}
    assert {n: findings("holds")[n].estimate for n in expected} == pytest.approx(expected, abs=0.02)
    columns = {number: finding.columns for number, finding in findings("holds").items()}
    assert columns[9]["languages"] == "local-shuffle-w2, local-shuffle-w3, local-shuffle-w10"
    assert (columns[2]["corpus"], columns[8]["train_size"]) == ("short, long", "100, 1000")


def test_the_papers_measures_are_used_only_where_they_are_asked_for_and_then_named():
    exact = findings("holds")[7]
    paper = judged(replace(simulate({("short", 1000): SHORT}), convention="paper"))[7]
    assert (exact.verdict, paper.verdict) == ("holds", "fails")
    assert "paper" not in exact.figures + exact.note
    assert "input ADL (paper)" in paper.figures and "the paper's conventions" in paper.note


def test_corpora_in_two_natural_languages_are_not_compared_and_each_has_its_own_score():
    evidence = simulate({("short", 1000): {LOCAL: 0.6}, ("long", 1000): dict.fromkeys(PAPER, 0.5)})
    evidence = replace(evidence, langs={"short": "en", "long": "bg"})
    assert 2 not in judged(replace(evidence))
    evidence.lines["bleu"] = evidence.lines.f1
    evidence.lines.loc[evidence.lines.corpus == "long", ["f1", "adl", "perplexity"]] = np.nan
    found = judged(evidence)
    assert {n: finding.columns["corpus"] for n, finding in found.items()} == {
        1: "long",
        4: "short",
        6: "short",
    }
    assert "BLEU" in found[1].measure and "triple F1" in found[4].measure
    assert np.isfinite([finding.estimate for finding in found.values()]).all()


def test_models_that_do_not_beat_copy_decide_nothing_about_difficulty():
    scores = {key: {name: f1 / 10 for name, f1 in cell.items()} for key, cell in TRUE.items()}
    found = judged(simulate(scores))
    assert found.pop(5).verdict == "holds"
    assert {finding.verdict for finding in found.values()} == {"undecided"}
    assert all("too weak to judge by" in finding.note for finding in found.values())


def test_a_collapse_without_the_simple_rules_does_not_show_its_cause():
    scores = {key: {name: cell[name] for name in PAPER} for key, cell in TRUE.items()}
    finding = judged(simulate(scores))[3]
    assert (finding.verdict, finding.ci_low > finding.threshold) == ("undecided", True)
    assert "full-reverse" in finding.note


def test_a_small_grid_tests_what_it_can_and_says_what_the_rest_need():
    evidence = simulate({("mixed", 1000): {LOCAL: 0.6}})
    assert list(judged(evidence)) == [2, 4, 6] and "two training sizes" in untested(evidence)[8]
    judgement = judge("paper", CLAIMS, evidence)
    assert judgement.tally == "Of the paper's 9 claims, 2 hold, 1 is undecided and 6 are not tested."
    assert judgement.outcome.endswith("“Output ADL falls below the natural value” holds.")
    assert judged(evidence)[2].columns["corpus"] == "mixed (4 to 9 words), mixed (10 to 40 words)"


def test_no_claim_is_tested_on_synthetic_text_or_on_two_seeds():
    scores = {("short", 1000): dict.fromkeys(PAPER, 0.5)}
    synthetic, two_seeds = replace(simulate(scores), synthetic={"short"}), simulate(scores, seeds=2)
    assert list(untested(synthetic).values()) == ["A test needs real text, and this is synthetic."] * 9
    assert list(untested(two_seeds).values()) == ["A test needs 3 seeds or more."] * 9


def test_no_claim_is_tested_on_models_that_are_nearly_perfect():
    evidence = simulate({key: dict.fromkeys(cell, 0.96) for key, cell in TRUE.items()})
    evidence.earlier["exact_match"] = 0.95
    notes = untested(evidence)
    assert [number for number, note in notes.items() if "ceiling effect" in note] == [1, 2, 6, 8, 9]
    assert "unfaithful" in notes[5] and "under 0.9" in notes[4] and "under 0.9" in notes[7]
    # A collapse would have shown, however high the scores.
    assert judged(evidence)[3].verdict == "fails"


def test_lines_of_under_thirty_words_are_not_long():
    evidence = simulate({key: {name: cell[name] for name in PAPER} for key, cell in TRUE.items()})
    evidence.lines["words"] = evidence.lines.words.clip(upper=29)
    assert [number for number, note in untested(evidence).items() if "30 words" in note] == [2, 3]


@pytest.mark.parametrize(
    ("late_rise", "cause"), [(0.05, "still improving"), (np.nan, "No earlier checkpoint")]
)
def test_only_the_claim_on_early_training_is_decided_before_the_models_settle(late_rise, cause):
    found = judged(simulate(TRUE, late_rise=late_rise))
    assert found.pop(4).verdict == "holds" and len(found) == 8
    assert all(finding.verdict == "undecided" and cause in finding.note for finding in found.values())


def test_damage_metrics_are_compared_on_six_languages_and_with_no_random_number(monkeypatch):
    five, six = (simulate({("short", 1000): dict(list(SHORT.items())[:count])}) for count in (5, 6))
    monkeypatch.delattr(np.random, "default_rng")
    assert "6 languages" in untested(five)[7] and 7 in judged(six)


@pytest.mark.parametrize(
    ("right", "said"),
    [
        ((181, 180, 179), "alike"),
        ((180, 150, 149), "easiest to recover is partial-reverse. No language"),
        ((180, 179, 150), "hardest to recover is full-shuffle. No language"),
        ((180, 165, 150), "easiest to recover is partial-reverse, and the hardest is full-shuffle"),
        ((183, 180, 177), "none is clearly"),
    ],
)
def test_a_language_is_easiest_or_hardest_only_by_a_paired_interval(right, said):
    evidence = simulate({("short", 1000): dict.fromkeys(PAPER, 0.5)}, seeds=1, lines=200)
    lines = evidence.lines
    is_right = lines.line < lines.language.map(dict(zip(PAPER, right, strict=True)))
    lines["exact_match"] = lines["f1"] = is_right.astype(float)
    assert said in ranking(evidence.shown[0])


def test_no_language_is_hardest_where_two_scores_disagree():
    evidence = simulate({("short", 1000): {REVERSE: 0.8, LOCAL: 0.6, FULL: 0.4}})
    evidence.lines["exact_match"] = evidence.lines.language.map({REVERSE: 0.5, LOCAL: 0.1, FULL: 0.3})
    said = ranking(evidence.shown[0])
    assert said.endswith("partial-reverse. No language is clearly the hardest by every score.")


def test_a_lead_lost_in_the_luck_of_seeds_is_not_called_level():
    group = simulate({("short", 1000): {REVERSE: 0.5}}, seed_spread=0.4).groups[0]
    assert _against("copy", group, [REVERSE]).startswith(f"does not clearly differ from copy for {REVERSE}")


@pytest.mark.parametrize(
    ("scored", "warned"), [("aaabbb", []), ("aaab", ["one"]), ("aabb", ["two"]), ("aab", ["one", "two"])]
)
def test_the_limit_of_few_seeds_is_told_by_the_runs_that_were_scored(scored, warned):
    config = SimpleNamespace(seeds=[0, 1, 2], pretrain=None)
    study = SimpleNamespace(config=config, models=[SimpleNamespace(cell=cell) for cell in scored])
    assert [sentence.split()[1] for sentence in _limits(study)] == warned


def test_the_main_caption_names_each_kind_of_spread_in_its_table():
    assert "interval" not in _spread(pd.Series([0, 3, 3])) and "±" not in _spread(pd.Series([0, 1, 1]))
    mixed = _spread(pd.Series([0, 3, 1]))
    assert "±" in mixed and "interval" in mixed


def test_a_trend_with_length_needs_an_interval_and_a_bin_five_lines():
    evidence = simulate({("mixed", 1000): {REVERSE: 0.5, LOCAL: 0.5}})
    lines = evidence.lines
    lines.loc[lines.line < 4, "words"] = 15
    falls = (lines.language == LOCAL) & (lines.words == 40) | (lines.line == 5)
    lines.loc[falls, "exact_match"] = 0.0
    section = sentence_length(SimpleNamespace(evidence=evidence))
    assert section.answer.endswith(f"exact match falls for {LOCAL}; shows no clear change for {REVERSE}.")
    assert section.blocks[-1].frame.words.tolist() == ["≤5", "6–10", "21–40"] * 2


def test_a_damage_metric_gets_no_credit_for_telling_which_languages_lose_information():
    scores = {name: (0.8 if name in INVERTIBLE else 0.3) + f1 / 100 for name, f1 in SHORT.items()}
    evidence = simulate({("short", 1000): scores})
    evidence.damage["exact_surviving_arcs"] = [float(name in INVERTIBLE) for name in scores]
    assert evidence.groups[0].agreement("exact_surviving_arcs", list(scores)).value == 0


def test_the_report_names_the_damage_metric_that_predicts_recovery():
    evidence = simulate({("short", 1000): SHORT})
    evidence.damage["exact_direction_kept"] = evidence.damage.exact_surviving_arcs
    answer, table = correlations(evidence.groups[0], ["exact_input_adl", "exact_direction_kept"])
    assert answer == "Better than chance: direction kept."
    assert table.correlation.round(1).tolist()[1] == 1.0


def test_the_section_on_damage_metrics_draws_a_panel_for_each_that_has_a_correlation():
    evidence = simulate({("short", 1000): SHORT})
    study = SimpleNamespace(
        evidence=evidence,
        config=SimpleNamespace(languages=list(SHORT), scoring=SimpleNamespace(convention="exact")),
        languages={name: SimpleNamespace(invertible=name in INVERTIBLE) for name in SHORT},
    )
    table, figure, points = dose_and_response(study).blocks
    assert table.frame.metric.tolist() == ["exact_input_adl"]
    assert [len(panel.lines) for panel in figure.figure.axes] == [len(SHORT)]
    gains = [(f1 - COPY) / (1 - COPY) for f1 in SHORT.values()]
    assert points.frame.gain.tolist() == pytest.approx(gains, abs=0.02)


@pytest.mark.parametrize(("seed_spread", "line_spread"), [(0.1, 0.01), (0.0, 0.3), (0.05, 0.3)])
def test_an_interval_covers_the_truth_whether_seeds_or_lines_vary(seed_spread, line_spread):
    rng, covered = np.random.default_rng(0), []
    for trial in range(200):
        values = rng.normal(0, seed_spread, (3, 1)) + rng.normal(0, line_spread, (1, 40))
        found = interval(mean_of(values, "lines", trial))
        covered.append(found.low < 0 < found.high)
    assert 0.9 <= np.mean(covered) < 1


def test_scores_on_the_same_lines_are_paired():
    values = np.random.default_rng(0).random((1, 50))
    difference = interval(mean_of(values + 0.01, "lines", "a") - mean_of(values, "lines", "b"))
    assert (difference.low, difference.high) == pytest.approx((0.01, 0.01))


def test_many_margins_make_a_refutation_harder():
    draws = mean_of(np.random.default_rng(0).standard_normal((1, 50)), "lines", "a")
    assert smallest([draws] * 5).high > smallest([draws]).high
    assert smallest([draws] * 5).low == smallest([draws]).low
