"""A study that only pre-trains: its seeds, its controls, and its report."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tiny import STUDY

from recovery_hf import RecoveryError, load_pairs, load_results, load_study, minimal_pairs, run_study
from recovery_hf.experiments.recovery.analysis import Analysis
from recovery_hf.experiments.recovery.plan import plan
from recovery_hf.experiments.recovery.results import Results
from recovery_hf.runs.config import overlay

ONLY = overlay(
    STUDY, {"pretrain_only": True, "controls": True, "seeds": [3, 4], "pretrain": {"save_every": 2}}
)
ONLY["languages"] = ["partial-reverse", "full-shuffle", "no-shuffle"]


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    return run_study(load_study(settings=ONLY), tmp_path_factory.mktemp("learn") / "out")


def last_record(folder):
    return json.loads((folder / "held_out/step-4.json").read_text())


def test_each_seed_has_a_curve_beside_its_control_and_nothing_is_fine_tuned(outcome):
    out = outcome.report.parent
    curves = pd.read_csv(out / "learnability.csv").set_index(["language", "seed", "step"])
    assert not outcome.failures and len(curves) == 3 * 2 * 2 and curves.perplexity.is_unique
    assert curves.control.groupby("language").first().to_dict() == {
        "partial-reverse": "no-reverse",
        "full-shuffle": "no-shuffle",
        "no-shuffle": "no-shuffle",
    }
    assert curves.control_perplexity["full-shuffle"].equals(curves.perplexity["no-shuffle"])
    assert [path.name for path in out.glob("controls/grammar/*")] == ["no-reverse"]
    assert not [*out.glob("**/seed-*"), *out.glob("**/references"), *out.glob("claims.csv")]
    page = outcome.report.read_text()
    assert "How easily is each language learned?" in page and "not scored yet" not in page
    assert "no-reverse" in outcome.summary
    tables = load_results(out)
    assert tables.lines.empty and set(tables.claims.verdict) == {"not tested"}


def test_nothing_is_compared_until_the_control_beats_the_frequencies_of_tokens(outcome):
    out = outcome.report.parent
    table = pd.read_csv(out / "tables/learnability.csv").set_index("language")
    assert table.ratio.isna().all() and "too little word order" in outcome.report.read_text()
    dataset = load_pairs(out / "runs/grammar/no-shuffle/all/dataset")
    train, held_out = (
        [token for pair in pairs for token in (*pair.ids, "end")]
        for pairs in (dataset.pairs("train"), dataset.pairs("validation"))
    )
    unigram = np.exp(-np.mean([np.log((train.count(token) or 0.5) / len(train)) for token in held_out]))
    assert table.unigram_perplexity["full-shuffle"] == pytest.approx(unigram)


def test_the_ratio_is_that_of_the_stored_bits_on_the_same_tokens(outcome, monkeypatch):
    monkeypatch.setattr("recovery_hf.experiments.recovery.learnability.LEARNED_BELOW", np.inf)
    out = outcome.report.parent
    own, control = (
        [last_record(out / cell / base) for base in ("base", "base-4")]
        for cell in ("runs/grammar/partial-reverse/all", "controls/grammar/no-reverse/all")
    )
    assert own[0]["tokens"] == control[0]["tokens"]
    ratios = [one["perplexity"] / other["perplexity"] for one, other in zip(own, control, strict=True)]
    row = Analysis(out).learnability.last.set_index("language").loc["partial-reverse"]
    assert row.ratio == pytest.approx(np.sqrt(np.prod(ratios)))
    assert row.ratio_ci_low < row.ratio < row.ratio_ci_high


def test_it_can_go_on_to_fine_tune_with_its_seeds_in_another_order(outcome, tmp_path):
    out = shutil.copytree(outcome.report.parent, tmp_path / "out")
    cell, train = out / "runs/grammar/full-shuffle/all", {"steps": 1, "decoders": ["bag"]}
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*.safetensors")}
    more = {"pretrain_only": False, "seeds": [4], "languages": ["full-shuffle", "no-shuffle"], "train": train}
    report = run_study(
        load_study(settings=overlay(ONLY, more | {"scoring": {"metrics": ["bleu"], "parser": None}})), out
    ).report
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in before.items())
    assert json.loads((cell / "seed-4/recovery.json").read_text())["origin"]["base_model"].startswith(
        "base-4"
    )
    assert "How much comes back?" in report.read_text()


def test_a_control_that_failed_shows_at_the_top_of_the_report(outcome, tmp_path, monkeypatch):
    def fail_control(run, launcher):
        if run.cell.language == "no-reverse":
            raise RuntimeError("out of memory")

    monkeypatch.setattr("recovery_hf.experiments.recovery.training.train", fail_control)
    out = shutil.copytree(outcome.report.parent, tmp_path / "out")
    page = run_study(load_study(settings=ONLY), out).report.read_text()
    assert "Failed: grammar, no-reverse, all lines, seed 3. RuntimeError: out of memory" in page


def test_a_begun_study_cannot_start_to_share_its_base_models(outcome):
    with pytest.raises(RecoveryError, match="begun with shared_base_model: false"):
        run_study(load_study(settings=ONLY | {"shared_base_model": True}), outcome.report.parent)


def test_languages_share_a_control_unless_their_units_or_recipes_differ(tmp_path):
    languages = ["full-shuffle", "even-odd-shuffle", "head-final", "word-hop", "local-shuffle-w3"]
    overrides = {"local-shuffle-w3": {"pretrain": {"steps": 8}}}
    config = load_study(
        settings=ONLY
        | {"languages": languages, "overrides": overrides, "seeds": [0], "parsing": {"parser": "small"}}
    )
    controls = [run.cell for run in plan(config, tmp_path).runs[len(languages) :]]
    assert [(cell.folder.parent.name, cell.units.unit, cell.pretraining.steps) for cell in controls] == [
        ("no-shuffle", "subword", 4),
        ("no-reorder", "word", 4),
        ("no-hop", "subword", 4),
        ("no-shuffle-for-local-shuffle-w3", "subword", 8),
    ]
    assert len(plan(replace(config, controls=False), tmp_path).runs) == len(languages)


def test_a_tree_language_and_its_control_read_the_same_words(tmp_path):
    (tmp_path / "lines.txt").write_text("".join(f"She doesn't like the well-known {n}.\n" for n in range(60)))
    settings = {"corpora": [{"source": str(tmp_path / "lines.txt")}], "lang": "en", "seeds": [0]}
    settings |= {"languages": ["flip-obj", "no-shuffle"], "parsing": {"parser": "small"}}
    run_study(load_study(settings=ONLY | settings), tmp_path / "out", stage="data")
    [(cell, control), (no_shuffle, _)] = Results(tmp_path / "out").controls.items()
    own, same, other = (
        [sorted(pair.perturbed_ids) for pair in load_pairs(one.dataset).pairs("train")]
        for one in (cell, control, no_shuffle)
    )
    assert own == same != other
    assert all(pair.perturbed_ids == pair.ids for pair in load_pairs(control.dataset).pairs("train"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"pretrain": None}, "needs a recipe"), ({"validation_share": 0}, "validation lines")],
)
def test_a_study_that_could_measure_nothing_is_refused(change, cause):
    with pytest.raises(RecoveryError, match=cause):
        load_study(settings=ONLY | change)


def test_architectures_are_compared_and_tested_each_beside_its_own_control(tmp_path, monkeypatch):
    monkeypatch.setattr("recovery_hf.experiments.recovery.learnability.LEARNED_BELOW", np.inf)
    file, out = tmp_path / "pairs.csv", tmp_path / "out"
    rows = [f"The {noun} runs.,The {noun} run.,{noun[0]}" for noun in ("dog", "cat", "cow", "man")]
    file.write_text("\n".join(["good,bad,group", *rows, "He is in.,He is is in.,m"]))
    settings = {"languages": ["full-shuffle"], "seeds": [0], "controls": True, "minimal_pairs": [str(file)]}
    settings |= {"architectures": ["gpt2", "mamba"], "train": {"steps": 1, "decoders": ["bag"]}}
    settings["scoring"] = {"metrics": ["bleu"], "parser": None}
    outcome = run_study(load_study(settings=overlay(STUDY, settings)), out)
    assert not outcome.failures
    assert not pd.read_csv(out / "results.csv").english_control.any()
    assert "mamba" in outcome.summary and "gpt2" in outcome.summary
    row = pd.read_csv(out / "tables/minimal-pairs.csv").set_index("architecture").loc["mamba"]
    cells = ("runs/grammar/full-shuffle/all", "controls/grammar/no-shuffle/all")
    own, control = (minimal_pairs(out / cell / "base.mamba", file).accuracy for cell in cells)
    assert (row.n, row.dropped, row.score, row.control_score, row.difference) == (
        4,
        1,
        own,
        control,
        own - control,
    )
    assert 0 <= row.score_ci_low <= own <= row.score_ci_high <= 1
    ratio = last_record(out / cells[0] / "base.mamba")["perplexity"]
    ratio /= last_record(out / cells[1] / "base.mamba")["perplexity"]
    assert pd.read_csv(out / "tables/learnability.csv").ratio[1] == pytest.approx(ratio)
    assert json.loads((out / cells[0] / "seed-0.mamba/config.json").read_text())["model_type"] == "mamba"
    with pytest.raises(RecoveryError, match="Did you mean 'llama'"):
        plan(load_study(settings=overlay(STUDY, settings | {"architectures": ["lama"]})), out)
