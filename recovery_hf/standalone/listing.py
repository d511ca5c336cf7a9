"""Listing a folder without what file managers, archivers and notebooks leave in it."""

from pathlib import Path

_LITTER = {".DS_Store", "__MACOSX", "Thumbs.db", "desktop.ini", ".directory", ".ipynb_checkpoints"}


def listed(folder: Path, pattern: str = "*") -> list[Path]:
    """The paths that match the glob `pattern`, sorted."""
    return sorted(path for path in folder.glob(pattern) if not is_litter(path.relative_to(folder)))


def is_litter(path: Path) -> bool:
    return any(part in _LITTER or part.startswith(("._", ".nfs")) for part in path.parts)
