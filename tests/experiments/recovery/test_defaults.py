"""What `study --corpus` does with no other flag: its recipe, fitted to the text, and its clock."""

import json
import re
from dataclasses import replace

import pytest
from tiny import STUDY

from recovery_hf import load_pairs, load_study, run_study
from recovery_hf.cli import main
from recovery_hf.corpora.grammar import sentences
from recovery_hf.experiments.recovery import timing
from recovery_hf.experiments.recovery.plan import plan
from recovery_hf.pairs import splitting
from recovery_hf.training.schedule import short_first

BARE = {"scoring": {"parser": None}, "validation_share": 0.001, "test_size": 10}


@pytest.fixture
def corpus(tmp_path):
    """200 training lines, a hundredth of those that get the full steps; and one that is dropped."""
    lines = [line for line in sentences(400) if len(line.split()) > 2][:210]
    (tmp_path / "mine.txt").write_text("\n".join([*lines, "Short."]))
    return str(tmp_path / "mine.txt")


def text_study(corpus, **settings):
    return load_study("text", BARE | {"corpora": [corpus]} | settings)


@pytest.mark.parametrize(
    ("flags", "steps"),
    [([], "120 steps"), (["--pretrain-only"], "100 steps of pre"), (["--set", "train.steps=77"], "77 steps")],
)
def test_a_small_corpus_gets_fewer_steps_unless_they_are_given(corpus, capsys, flags, steps):
    command = ["study", "--corpus", corpus, "--dry-run", "--test-size", "10", "--validation-share", "0.001"]
    assert main([*command, "--set", "scoring.parser=null", *flags]) == 0
    printed = capsys.readouterr()
    assert f"mine, full-shuffle, all lines, seed 0: {steps}" in printed.out
    assert re.search(r"This will take about .* here\.", printed.err)


def test_a_corpus_is_read_once_and_a_large_one_is_sampled(corpus, tmp_path, monkeypatch, capsys):
    reads, read_whole = [], splitting.read_whole
    monkeypatch.setattr(splitting, "read_whole", lambda *given: reads.append(1) or read_whole(*given))
    command = ["study", "--corpus", corpus, "--out", str(tmp_path / "out"), "--stage", "data"]
    assert (
        main([*command, "--max-train-size", "50", "--test-size", "10", "--set", "scoring.parser=null"]) == 0
    )
    assert len(reads) == 1
    said = [line for line in capsys.readouterr().err.splitlines() if "dropped" in line]
    assert said == ["Lines dropped from mine: 1 under 3 words, 150 beyond train_size."]
    datasets = [load_pairs(folder) for folder in (tmp_path / "out").rglob("dataset")]
    assert [sum(dataset.splits.num_rows.values()) for dataset in datasets] == [60] * 5


def test_a_growing_study_keeps_its_fitted_steps(corpus, tmp_path):
    run_study(text_study(corpus, languages=["no-shuffle"]), tmp_path / "out", stage="data")
    larger = {"source": "grammar", "first": 900}
    grown = plan(text_study(corpus, languages=["no-shuffle"], corpora=[corpus, larger]), tmp_path / "out")
    assert [(run.cell.pretraining.steps, run.cell.recipe.steps) for run in grown.runs] == [(20, 120)] * 2


def test_the_recipe_gives_way_to_a_rule_that_it_does_not_suit(corpus, tmp_path):
    runs = plan(text_study(corpus, languages=["word-shuffle", "full-shuffle"]), tmp_path / "out").runs
    recipes = [(run.cell.recipe.objective, run.cell.recipe.fresh_perturbations) for run in runs[:2]]
    assert recipes == [("standard", False), ("bag", True)]


def test_short_first_begins_with_the_shortest_lines_and_ends_with_all():
    lengths = list(range(1000, 0, -1))
    schedule = short_first(lengths, 50, 100, seed=0)
    first, last = ([lengths[draw.example] for draw in schedule(step)] for step in (0, 99))
    assert max(first) < 110 and max(last) > 900 and len(set(first)) == len(set(last)) == 50
    assert schedule(7) == short_first(lengths, 50, 100, seed=0)(7) != short_first(lengths, 50, 100, seed=1)(7)
    assert len(short_first([3, 4], 8, 10, seed=0)(0)) == 8


def test_the_time_left_follows_the_steps_that_are_done(tmp_path, monkeypatch):
    settings = STUDY | {"languages": ["partial-reverse"], "pretrain": STUDY["pretrain"] | {"steps": 0}}
    planned = replace(plan(load_study(settings=settings), tmp_path), extent="train")
    folder, now, said = planned.runs[0].folder, [0], []
    monkeypatch.setattr(timing, "monotonic", lambda: now[0])
    monkeypatch.setattr(timing.log, "info", lambda text, *values: said.append(text % values))

    class FiveStepsInTenMinutes:
        def wait(self, seconds):
            now[0] += 600
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "loss.json").write_text(json.dumps([{"step": now[0] // 120}]))
            return now[0] > 1200

    timing.Clock(planned)._tick(FiveStepsInTenMinutes())
    assert said == ["25% done, about 30 minutes left.", "50% done, about 20 minutes left."]
