"""Moved to `predictions`."""

from recovery_hf.decoding.predictions import copy_text as copy_text
