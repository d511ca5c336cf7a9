"""Stored folders: files that appear whole, a manifest, and one writer at a time."""

import hashlib
import json
import logging
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from recovery_hf.core import __version__
from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.files import listed
from recovery_hf.runs.config import Settings
from recovery_hf.runs.migration import FORMAT_VERSION, NOT_RECORDED, migrated

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)

MANIFEST = "recovery.json"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LOCK = ".lock"
_PARTIAL = ".partial"
_LIBRARIES = ("torch", "transformers", "trl", "accelerate", "datasets", "evaluate", "spacy", "numpy")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds.

    A link is followed, not replaced. A device or a pipe, which cannot appear whole, is written directly.
    """
    if (path.exists() and not path.is_file()) or str(path).startswith(("/dev/std", "/dev/fd/")):
        yield path
        return
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{_PARTIAL}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def refuse_unwritable(path: Path, *, folder: bool = False) -> None:
    """Fail before the work if its result could not be written to the file, or the `folder`, at `path`."""
    if path.exists() and path.is_dir() != folder:
        is_now, wanted = ("file", "folder") if folder else ("folder", "file")
        raise RecoveryError(f"{path} is a {is_now}. Give a {wanted} for the output.")
    if path.exists() and not path.is_file():
        holder = path
    else:
        real = Path(os.path.realpath(path))
        holder = next(parent for parent in real.parents if parent.exists())
        if real.is_symlink() or not holder.is_dir():
            cause = "its links run in a circle" if real.is_symlink() else f"{holder} is not a folder"
            raise RecoveryError(f"{path} cannot be written: {cause}.")
    if not os.access(holder, os.W_OK):
        raise RecoveryError(f"{path} cannot be written: {holder} is read-only.")


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def copy_files(files: Mapping[str, Path], folder: Path) -> None:
    for name, file in files.items():
        with whole_file(folder / name) as scratch:
            scratch.write_bytes(file.read_bytes())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise RecoveryError(f"{path} is damaged ({error}). Remove {path.parent} and run again.") from error


def fingerprint(value: Any) -> str:
    """A short digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def manifest_for(kind: str, settings: Settings, **facts: Any) -> dict[str, Any]:
    header = {"format_version": FORMAT_VERSION, "kind": kind, "finished": True, "settings": settings}
    return header | facts | {"versions": _versions()}


@cache
def _versions() -> dict[str, str]:
    return {"recovery-hf": __version__} | {name: metadata.version(name) for name in _LIBRARIES}


def write_manifest(folder: Path, kind: str, settings: Settings, **facts: Any) -> None:
    """Mark `folder` as a finished `kind`. Call it last, once every other file is in place."""
    write_json(folder / MANIFEST, manifest_for(kind, settings, **facts))


def read_manifest(folder: Path, *kinds: str) -> dict[str, Any]:
    """The manifest of `folder`, migrated to today's format. With `kinds`, it must hold one of them."""
    path, wanted = folder / MANIFEST, " or ".join(kinds) or "recovery-hf"
    if not path.is_file():
        cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise RecoveryError(f"{folder} is not a {wanted} folder: {cause}.")
    manifest = read_json(path)
    if not isinstance(manifest, dict) or not isinstance(manifest.get("format_version"), int):
        raise RecoveryError(f"{path} is not a recovery-hf manifest: it has no format version.")
    if manifest["format_version"] > FORMAT_VERSION:
        raise RecoveryError(
            f"{folder} has format version {manifest['format_version']}, and this release reads up to "
            f"version {FORMAT_VERSION}. Upgrade recovery-hf."
        )
    manifest = migrated(manifest, folder)
    if kinds and manifest.get("kind") not in kinds:
        raise RecoveryError(f"{folder} holds a {manifest.get('kind')}, not a {wanted}.")
    return manifest


def trained_manifest(folder: Path, *kinds: str) -> dict[str, Any]:
    """The manifest of a model whose training has ended."""
    manifest = read_manifest(folder, *kinds)
    if not manifest["finished"]:
        raise RecoveryError(f"The training of {folder} has not finished. Run its command again.")
    return manifest


@contextmanager
def claim(folder: Path, kind: str, settings: Settings, *, wait: bool = False) -> Iterator[bool]:
    """Hold `folder` as its only writer, and yield whether its work is already finished.

    Refuses a folder with someone else's files, or with work done under other settings. The lock dies
    with the process, so a killed command never blocks the next. With `wait`, queue behind the holder.
    """
    refuse_occupied(folder, kind)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if not wait:
            raise RecoveryError(f"Another command is writing to {folder}. Wait for it to end.") from None
        log.info("Waiting for another command to finish with %s.", folder)
        lock.acquire()
    try:
        yield _begin(folder, kind, settings)
    finally:
        lock.release()


def mark_folder(folder: Path, kind: str) -> None:
    """Give a folder that holds other stored folders its manifest, before anything is put in it."""
    with claim(folder, kind, {}, wait=True):
        pass


def refuse_occupied(folder: Path, kind: str) -> None:
    """Fail now, as `claim` would later, unless `folder` is new, empty, or holds a `kind`."""
    if folder.is_file():
        raise RecoveryError(f"{folder} is a file. Give a folder for the output.")
    if not folder.exists():
        refuse_unwritable(folder, folder=True)
    # One listing: a second writer may be creating the manifest at this moment.
    names = [path.name for path in listed(folder)]
    if MANIFEST in names:
        read_manifest(folder, kind)
    elif any(name != _LOCK and not name.endswith(_PARTIAL) for name in names):
        raise RecoveryError(f"{folder} holds files that recovery-hf did not write. Choose an empty folder.")


def _begin(folder: Path, kind: str, settings: Settings) -> bool:
    # Only a killed writer leaves these.
    for scratch in folder.glob(f".*{_PARTIAL}"):
        scratch.unlink()
    manifest = read_manifest(folder, kind) if (folder / MANIFEST).exists() else None
    if manifest is None or not begun(folder):
        write_manifest(folder, kind, settings, finished=False)
        return False
    _refuse(folder, manifest["settings"], settings)
    return bool(manifest["finished"])


def begun(folder: Path) -> dict[str, Any] | None:
    """The manifest, if there is work: a start that failed before it stored any ties the folder to nothing."""
    if not (folder / MANIFEST).is_file():
        return None
    if is_finished(folder):
        return read_manifest(folder)
    files = (path.name for path in listed(folder, "**/*") if path.is_file())
    has_work = any(name not in (MANIFEST, _LOCK) and not name.endswith(_PARTIAL) for name in files)
    return read_manifest(folder) if has_work else None


def is_finished(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and bool(read_json(folder / MANIFEST).get("finished"))


def refuse_changes(folder: Path, settings: Settings) -> None:
    """Fail now, as `claim` would later, if `folder` was begun with other values of these settings."""
    if manifest := begun(folder):
        _refuse(folder, manifest["settings"], {**manifest["settings"], **settings})


def _refuse(folder: Path, old: Settings, new: Settings) -> None:
    if changed := changes(old, new):
        raise RecoveryError(
            f"{folder} was made with other settings ({'; '.join(changed)}). "
            "Choose another output folder, or remove this one."
        )


def changes(old: Settings, new: Settings, prefix: str = "") -> list[str]:
    """Each difference in words. A missing setting counts as null."""
    old, new = json.loads(json.dumps([old, new]))
    found = []
    for key in sorted(old.keys() | new.keys()):
        was, now = old.get(key), new.get(key)
        if isinstance(now, dict) and isinstance(old.get(key, {}), dict):
            found += changes(was or {}, now, f"{prefix}{key}.")
        elif was not in (now, NOT_RECORDED):
            # A list of corpora, written out twice, would fill the screen.
            is_long = isinstance(now, list) and any(isinstance(entry, dict) for entry in now)
            found.append(f"{prefix}{key} differ" if is_long else f"{prefix}{key} was {was!r}, now {now!r}")
    return found


def write_csv(path: Path, frame: "DataFrame") -> None:
    write_text(path, csv_text(frame))


def csv_text(frame: "DataFrame", header: bool = True) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def guard(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell

    return frame.astype(object).map(guard).to_csv(index=False, header=header, lineterminator="\n")
