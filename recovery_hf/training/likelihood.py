"""Moved to `loss`."""

from recovery_hf.training.loss import line_bits as line_bits
