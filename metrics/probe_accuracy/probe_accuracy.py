"""Probe and control accuracy. The card beside this file has the definition."""

from rapidfuzz.distance import Levenshtein

from .errors import RecoveryError
from .intervals import mean

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401
from .line_metric import REDUNDANCY_PAPER, LineMetric
from .measures import Measures


class ProbeAccuracy(LineMetric):
    """One minus the Levenshtein distance in characters over the longer line's length."""

    source = REDUNDANCY_PAPER

    def _measure(self, predictions: list[str], references: list[str]) -> Measures:
        """Gives `accuracy`, a mean over lines.

        Args:
            predictions: Reconstructed lines for probe accuracy; scrambled lines for control accuracy.
            references: The original lines.
        """
        accuracy = [
            Levenshtein.normalized_similarity(line, wanted) if line.strip() else 0.0
            for line, wanted in zip(predictions, references, strict=True)
        ]
        return Measures({"accuracy": accuracy})
