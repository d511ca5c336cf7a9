import pytest
from tiny import STUDY

from recovery_hf import RecoveryError, load_study
from recovery_hf.experiments.recovery.grid import cells_of, runs_of


def test_only_keeps_some_cells_of_the_grid(tmp_path):
    only = [{"train_sizes": [100]}, {"languages": ["partial-reverse"]}]
    runs = runs_of(load_study(settings=STUDY | {"train_sizes": [50, 100], "only": only}), tmp_path)
    assert [(run.cell.language, run.cell.size) for run in runs] == [
        ("partial-reverse", 50),
        ("partial-reverse", 100),
        ("local-shuffle-w3", 100),
    ]


def test_a_language_that_only_leaves_out_altogether_is_named(tmp_path):
    with pytest.raises(RecoveryError, match="no run for local-shuffle-w3"):
        runs_of(load_study(settings=STUDY | {"only": [{"languages": ["partial-reverse"]}]}), tmp_path)


@pytest.mark.parametrize(("shared", "names"), [(False, ["base", "base-8"]), (True, ["base", "base"])])
def test_each_seed_has_its_own_base_model_unless_they_share_one(tmp_path, shared, names):
    runs = runs_of(load_study(settings=STUDY | {"seeds": [7, 8], "shared_base_model": shared}), tmp_path)
    assert [run.base_model.name for run in runs[:2]] == names


def test_the_claims_preset_has_what_the_claims_need(tmp_path):
    config = load_study("claims")
    cells = cells_of(runs_of(config, tmp_path))
    texts = [cell.text for cell in cells]
    assert {text: texts.count(text) for text in texts} == {
        ("short", 2000): 3,
        ("short", 30000): 12,
        ("long", 30000): 5,
    }
    assert len(config.seeds) == 3 and config.train.decoders == ("free",)
