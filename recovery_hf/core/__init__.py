"""Helpers that the `evaluate` modules share, and that the package uses too.

Each file is copied beside a module's script, to run where `recovery_hf` is not installed. So these files
import one another only as `from .name import x`, and nothing else of ours.
"""

__version__ = "0.3.0"
