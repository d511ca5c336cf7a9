"""Folders and files: listing them, telling them by their content, and where the cache lies."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

# The variable that `--device` sets. Worker processes and the `evaluate` modules read it too.
DEVICE = "RECOVERY_HF_DEVICE"
DEVICES = ("cpu", "cuda", "mps")
_LITTER = {".DS_Store", "__MACOSX", "Thumbs.db", "desktop.ini", ".directory", ".ipynb_checkpoints"}


def listed(folder: Path, pattern: str = "*") -> list[Path]:
    """The paths that match the glob `pattern`, sorted."""
    return sorted(path for path in folder.glob(pattern) if not is_litter(path.relative_to(folder)))


def is_litter(path: Path) -> bool:
    return any(part in _LITTER or part.startswith(("._", ".nfs")) for part in path.parts)


def cache_folder() -> Path:
    folder = os.environ.get("RECOVERY_HF_CACHE")
    if folder:
        return Path(folder).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "recovery-hf"


def file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def files_digest(folder: Path, files: Iterable[Path]) -> str:
    """Identifies a local model by its content, since retraining one changes neither name nor version."""
    digest = hashlib.sha256()
    for path in sorted(files):
        name = path.relative_to(folder)
        if path.is_file() and not is_litter(name):
            digest.update(name.as_posix().encode() + file_digest(path))
    return digest.hexdigest()[:12]
