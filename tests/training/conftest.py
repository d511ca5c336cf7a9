import pytest
from tiny import PRETRAIN

from recovery_hf import Corpus, PretrainConfig, Splits, build_dataset, load_pairs, pretrain_model
from recovery_hf.training import finetune, jobs

SHORT = {"steps": 2, "batch_size": 8, "warmup_steps": 0, "learning_rate": 1e-3, "validation_lines": 0}


@pytest.fixture(scope="session")
def short_pairs(tmp_path_factory):
    """Few short lines, since decoding them is much of a tiny training's time."""
    folder, corpus = tmp_path_factory.mktemp("short") / "pairs", Corpus("grammar", first=70, max_words=5)
    build_dataset("partial-reverse", corpus, folder, Splits(test_size=2, validation_share=0.1))
    return folder


@pytest.fixture(scope="session")
def short_base(short_pairs):
    places = {"dataset": str(short_pairs), "out": str(short_pairs.with_name("base"))}
    return pretrain_model(PretrainConfig(**places, **PRETRAIN | {"steps": 0}))


@pytest.fixture(scope="session")
def short_dataset(short_pairs):
    return load_pairs(short_pairs)


@pytest.fixture
def undecoded(monkeypatch):
    """For a test that reads no predictions."""
    monkeypatch.setattr(finetune, "held_out_pairs", lambda *arguments: {})


@pytest.fixture
def job(short_pairs, short_dataset, short_base, tmp_path, monkeypatch):
    """Makes the settings of a fine-tuning. The short pairs are opened once for all of them."""

    def opened(source, *arguments, **options):
        return short_dataset if source == str(short_pairs) else load_pairs(source, *arguments, **options)

    monkeypatch.setattr(jobs, "load_pairs", opened)

    def settings(name="run", **changes):
        places = {"dataset": str(short_pairs), "base_model": str(short_base), "out": str(tmp_path / name)}
        return SHORT | places | changes

    return settings
