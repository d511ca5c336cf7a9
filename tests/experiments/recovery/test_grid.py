"""The grid of a config, and how its runs are shared out."""

from pathlib import Path
from textwrap import fill
from zipfile import ZipFile

import pytest
from tiny import STUDY

from recovery_hf import RecoveryError, load_study
from recovery_hf.corpora.grammar import sentences
from recovery_hf.experiments.recovery.grid import Settled, cells_of, grid_of, runs_of
from recovery_hf.experiments.recovery.plan import default_jobs, plan, share_of
from recovery_hf.pairs.options import Units


def runs_of_preset(name):
    """With no plan, which would read the preset's corpora."""
    config = load_study(name)
    settled = {corpus.name: Settled("en", Units(), config.scoring) for corpus in config.corpora}
    return runs_of(grid_of(config, Path("out"), settled, None))


def planned(changes, out):
    return plan(load_study(settings=STUDY | changes), out)


def test_only_keeps_some_cells_of_the_grid(tmp_path):
    only = [{"train_sizes": [100]}, {"languages": ["partial-reverse"]}]
    runs = planned({"train_sizes": [50, 100], "only": only}, tmp_path).runs
    assert [(run.cell.language, run.cell.size) for run in runs] == [
        ("partial-reverse", 50),
        ("partial-reverse", 100),
        ("local-shuffle-w3", 100),
    ]


def test_a_language_that_only_leaves_out_altogether_is_named(tmp_path):
    with pytest.raises(RecoveryError, match="no run for local-shuffle-w3"):
        planned({"only": [{"languages": ["partial-reverse"]}]}, tmp_path)


def test_one_language_of_the_claims_preset_reads_the_hard_wrapped_books_as_sentences(tmp_path):
    """That language has no run on the long lines, nor at the small size."""
    lines = [line for line in sentences(400) if 4 <= len(line.split()) <= 9]
    book = "\n\n".join(fill(" ".join(lines[start : start + 8]), 70) for start in range(0, len(lines), 8))
    with ZipFile(tmp_path / Path(load_study("claims").corpora[0].train.source).name, "w") as archive:
        archive.writestr("corpora/ChiLit/alice.txt", book)
        for name in ("girls", "howwhy"):
            archive.writestr(f"corpora/ChiLit/{name}.txt", "This book is left out.")
    only = [
        {"corpora": ["short"], "train_sizes": [100]},
        {"corpora": ["long"], "languages": ["full-shuffle"]},
    ]
    only += [{"train_sizes": [50], "languages": ["full-shuffle"]}]
    small = {"languages": ["local-shuffle-w5"], "train_sizes": [50, 100], "test_size": 5, "only": only}
    config = load_study("claims", small | {"pretrain_only": True, "controls": False}, tmp_path)
    [(cell, dataset)] = plan(config, tmp_path / "out").datasets.items()
    texts = {passage.text for passage in dataset.survey.sample}
    assert cell.text == ("short", 100) and len(texts) > 50 and texts <= set(lines)


@pytest.mark.parametrize(("shared", "names"), [(False, ["base", "base-8"]), (True, ["base", "base"])])
def test_each_seed_has_its_own_base_model_unless_they_share_one(tmp_path, shared, names):
    runs = planned({"seeds": [7, 8], "shared_base_model": shared}, tmp_path).runs
    assert [run.base_model.name for run in runs[:2]] == names


def test_a_corpus_may_name_its_own_natural_language_beside_its_name(tmp_path):
    text = {"source": "grammar", "first": 40}
    corpora = [{"name": "found", "train": text}, {"name": "named", "train": text, "lang": "bg"}]
    settled = planned({"corpora": corpora, "pretrain_only": True}, tmp_path).settled
    assert {name: (one.lang, one.units.unit) for name, one in settled.items()} == {
        "found": ("en", "subword"),
        "named": ("bg", "word"),
    }


def test_the_claims_preset_has_what_the_claims_need():
    runs = runs_of_preset("claims")
    texts = [cell.text for cell in cells_of(runs)]
    assert {text: texts.count(text) for text in texts} == {
        ("short", 2000): 3,
        ("short", 30000): 12,
        ("long", 30000): 5,
    }
    assert len(runs) == 60 and {run.cell.recipe.decoders for run in runs} == {("free",)}


def test_the_paper_preset_scales_its_steps_and_lists_its_runs():
    runs = runs_of_preset("paper")
    assert len(runs) == 2 * 2 * 6 * 5 and len(runs_of_preset("controls")) == 2 * 2 * 3 * 5
    recipes = {(run.cell.size, run.cell.recipe.steps, run.cell.recipe.warmup_steps) for run in runs}
    assert recipes == {(10_000, 500, 50), (100_000, 5000, 500)}
    assert {(run.cell.recipe.learning_rate, run.cell.recipe.temperature) for run in runs} == {(2e-5, 0.3)}
    for shards in (["0/3", "1/3", "2/3"], ["1/3", "2/3", "3/3"]):
        assert sorted(str(run) for shard in shards for run in runs[share_of(shard)]) == sorted(map(str, runs))


@pytest.mark.parametrize(
    ("preset", "cores", "jobs"),
    [("quickstart", 1, 1), ("quickstart", 2, 4), ("laptop", 2, 2), ("paper", 8, 1)],
)
def test_only_small_models_go_side_by_side_unasked(monkeypatch, preset, cores, jobs):
    monkeypatch.setattr("torch.get_num_threads", lambda: cores)
    monkeypatch.setattr("recovery_hf.experiments.recovery.plan.can_fork", lambda: True)
    assert default_jobs(runs_of_preset(preset)) == jobs
