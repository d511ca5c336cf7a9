"""Destroy word order, train models to restore it, and measure what comes back.

The names in `__all__` are the public API. Everything else in the package is private.
"""

from importlib import import_module
from typing import Any

from recovery_hf.core import __version__ as __version__

# Imported on first use, so that `--help` does not wait for torch.
_PUBLIC = {
    "RecoveryError": "core.errors",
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
    "Splits": "pairs.options",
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
    "reference": "decoding.recover",
    "unscramble": "decoding.unscrambling",
    "best_orders": "decoding.unscrambling",
    "Prediction": "decoding.predictions",
    "load_study": "experiments.recovery.config",
    "run_study": "experiments.recovery.run",
    "build_report": "experiments.recovery.report",
    "load_results": "experiments.recovery.analysis",
    "load_metric": "scoring.modules",
    "score": "scoring.scores",
    "ScoreConfig": "scoring.config",
    "read_predictions": "scoring.files",
    "paired_test": "core.intervals",
    "damage": "scoring.damage",
    "arc_table": "scoring.arcs",
    "minimal_pairs": "scoring.acceptability",
    "surprisal": "scoring.probe",
    "Probing": "scoring.config",
    "PairColumns": "scoring.config",
    "load_reorderer": "experiments.redundancy.reorderer",
    "Estimation": "experiments.redundancy.config",
    "Publishing": "hub.repo",
    "publish_dataset": "hub.publish",
    "publish_model": "hub.publish",
    "publish_study": "hub.publish",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    found = getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)
    _add_pictures()
    return found


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def _add_pictures() -> None:
    """A notebook asks a pair or a prediction for its picture, and the code that draws it imports them."""
    from recovery_hf.decoding.predictions import Prediction
    from recovery_hf.pairs.pair import Pair

    Pair._repr_html_ = _pair_picture  # type: ignore[attr-defined]
    Prediction._repr_html_ = _prediction_picture  # type: ignore[attr-defined]


def _pair_picture(pair: Any) -> str:
    from recovery_hf.report.notebook import pair_html

    return pair_html(pair)


def _prediction_picture(prediction: Any) -> str:
    from recovery_hf.report.notebook import prediction_html

    return prediction_html(prediction)
