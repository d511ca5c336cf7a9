"""Moved to `jobs`."""

from recovery_hf.training.jobs import HeldOut as HeldOut
from recovery_hf.training.jobs import read_held_out as read_held_out
