"""Destroy word order, train models to restore it, and measure what comes back.

The names in `__all__` are the public API. Everything else in the package is private.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that `--help` does not wait for torch.
_PUBLIC = {
    "RecoveryError": "errors",
    "Language": "languages.base",
    "TreeLanguage": "languages.trees",
    "Line": "languages.base",
    "Perturbed": "languages.base",
    "get_language": "languages.registry",
    "register_language": "languages.registry",
    "ParserOptions": "languages.options",
    "Corpus": "corpora.corpus",
    "read_lines": "corpora.selection",
    "Pair": "pairs.pair",
    "perturb_lines": "pairs.perturb",
    "Splits": "pairs.splits",
    "build_dataset": "pairs.build",
    "import_pairs": "pairs.build",
    "load_pairs": "pairs.dataset",
    "PretrainConfig": "training.config",
    "pretrain_model": "training.start",
    "TrainConfig": "training.config",
    "train_model": "training.start",
    "load_model": "models.recovery_model",
    "Search": "decoding.config",
    "Observer": "decoding.config",
    "Prompting": "decoding.config",
    "prompt_model": "decoding.prompted",
    "recover": "decoding.recover",
    "reference": "decoding.references",
    "Prediction": "decoding.predictions",
    "load_study": "study.config",
    "run_study": "study.run",
    "build_report": "study.report",
    "load_metric": "scoring.modules",
    "score": "scoring.scores",
    "ScoreConfig": "scoring.config",
    "read_predictions": "scoring.files",
    "paired_test": "standalone.intervals",
    "damage": "scoring.damage",
    "arc_table": "scoring.arcs",
    "load_reorderer": "redundancy.sentence",
    "Estimation": "redundancy.recipes",
    "Publishing": "hub.config",
    "publish_dataset": "hub.publish",
    "publish_model": "hub.publish",
    "publish_study": "hub.publish",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)
