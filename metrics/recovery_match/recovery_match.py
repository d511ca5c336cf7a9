"""Exact match, BLEU, chrF and word errors. The card beside this file has the definitions."""

# `evaluate` copies only the helpers that a script names, so those that the helpers need are named too.
# It would take a comment after an import for a URL.
# ruff: noqa: F401

from .errors import RecoveryError
from .intervals import mean
from .line_measure import LineMeasure
from .line_metric import LineMetric
from .string_metrics import WordMatch
from .words import visible


class RecoveryMatch(WordMatch, LineMetric):
    """How closely a prediction's words match the reference's."""
