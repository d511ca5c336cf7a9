"""Moved to `recover`."""

from recovery_hf.decoding.recover import reference as reference
