"""Inside the package, the helpers raise the package's own error. Beside a script lies a copy of its file."""

from recovery_hf.errors import RecoveryError, checked_list, first_line, unknown

__all__ = ["RecoveryError", "checked_list", "first_line", "unknown"]
