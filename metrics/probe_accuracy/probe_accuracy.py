"""Probe and control accuracy. The card beside this file has the definition."""

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401

from rapidfuzz.distance import Levenshtein

from .errors import RecoveryError
from .intervals import Measures
from .line_metric import REDUNDANCY_PAPER, LineMetric
from .words import visible


class ProbeAccuracy(LineMetric):
    """One minus the Levenshtein distance in characters over the longer line's length."""

    source = REDUNDANCY_PAPER
    version = "2.0"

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
