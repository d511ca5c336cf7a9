"""Moved to `manifest`."""

from recovery_hf.models.manifest import control_name as control_name
