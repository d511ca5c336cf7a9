"""Telling when a failure comes from the machine: a full disk, or a cache that cannot be written."""

import errno
import os
from pathlib import Path

_VARIABLES = (
    "HF_HOME",
    "HF_HUB_CACHE",
    "HF_DATASETS_CACHE",
    "HF_MODULES_CACHE",
    "XDG_CACHE_HOME",
    "RECOVERY_HF_CACHE",
)


def unwritable_cache(error: BaseException | None) -> str | None:
    """A message with the remedy, if that is behind `error`. Libraries often wrap it in their own."""
    if error is None:
        return None
    if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS) and error.filename:
        caches = [
            Path(folder).expanduser() for folder in ["~/.cache", *filter(None, map(os.getenv, _VARIABLES))]
        ]
        path = Path(str(error.filename))
        if any(path.is_relative_to(cache) or cache.is_relative_to(path) for cache in caches):
            return (
                f"The cache at {path} cannot be written ({error.strerror}). Set HF_HOME (for models and "
                "datasets) and RECOVERY_HF_CACHE (for parsers and parses) to folders that you can write to."
            )
    return unwritable_cache(error.__cause__ or error.__context__)


def disk_is_full(error: BaseException | None) -> bool:
    """Torch and safetensors write from compiled code, and tell of a full disk only in their message."""
    signs = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "file write failed", "unexpected pos")
    return error is not None and (
        any(sign in str(error) for sign in signs) or disk_is_full(error.__context__)
    )
