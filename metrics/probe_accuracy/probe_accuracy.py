"""Probe and control accuracy. The card beside this file has the definition."""

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401

from .errors import RecoveryError
from .intervals import mean
from .line_measure import LineMeasure
from .line_metric import REDUNDANCY_PAPER, LineMetric
from .string_metrics import EditSimilarity
from .words import visible


class ProbeAccuracy(EditSimilarity, LineMetric):
    """One minus the Levenshtein distance in characters over the longer line's length."""

    source = REDUNDANCY_PAPER
