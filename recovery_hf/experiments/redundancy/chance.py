"""Whether a classifier does better than guessing, and what to tell the user if it does not."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.stats import binomtest

from recovery_hf.runs.stage import Stored


def plain_accuracy(labels: Sequence[str], correct: int) -> dict[str, Any]:
    """Near chance means: not significantly above always giving the commonest label (one-sided, 5%)."""
    chance = max(map(labels.count, set(labels))) / len(labels)
    low, high = binomtest(correct, len(labels)).proportion_ci(method="wilson")
    return {
        "accuracy": correct / len(labels),
        "accuracy_ci_low": float(low),
        "accuracy_ci_high": float(high),
        "chance": chance,
        "near_chance": bool(binomtest(correct, len(labels), chance, alternative="greater").pvalue > 0.05),
    }


def seems_mislabelled(stage: Stored) -> bool:
    """Accuracy is significantly below blind guessing, or would be far higher with the answers renamed."""
    facts, answered = stage.facts, stage.table.dropna(subset="prediction")
    confusion = pd.crosstab(answered.prediction, answered.label).to_numpy()
    renamed = int(confusion[linear_sum_assignment(confusion, maximize=True)].sum())
    as_it_is = max(facts["accuracy"], facts["chance"])
    # The best of all renamings flatters a classifier that only guesses, hence the strict level.
    gains = binomtest(renamed, len(answered), as_it_is, alternative="greater").pvalue < 0.001
    below = facts["accuracy_ci_high"] < 1 / len(set(stage.settings["outputs"]))
    return bool(gains or (below and len(confusion) > 1))


def chance_warning(name: str, stage: Stored) -> str | None:
    accuracy, chance = stage.facts["accuracy"], stage.facts["chance"]
    if seems_mislabelled(stage):
        return (
            f"On {name} the classifier's answers seem to be mapped to the wrong labels: accuracy is "
            f"{accuracy:.2f}, and the commonest label alone gives {chance:.2f}. Check the map in "
            f"--classifier-labels (or --labels, or `answers:`), which may be reversed."
        )
    if stage.facts["near_chance"]:
        return (
            f"On {name} the classifier is near chance: accuracy {accuracy:.2f} is not significantly "
            f"above the commonest label's {chance:.2f}. Its consistency may say little about word order."
        )
    return None
