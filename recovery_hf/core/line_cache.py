"""A disk cache of one JSON value for each line of text.

Entries are stored a batch to a file, since a study makes millions and clusters ration files. A file is
renamed into place and never changed, so processes share the cache with no lock, on a network file system
too. gzip's checksum shows up damage.
"""

import gzip
import hashlib
import json
import logging
import uuid
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .files import cache_folder, listed

log = logging.getLogger(__name__)

_LINES_PER_FILE = 256
_DAMAGE = (gzip.BadGzipFile, EOFError, zlib.error, ValueError)
_in_memory: ContextVar[dict[Path, dict] | None] = ContextVar("in_memory", default=None)


@contextmanager
def not_stored() -> Iterator[None]:
    """Within this, in this thread, values are kept only in memory: for text that is not ours to keep."""
    before = _in_memory.set({})
    try:
        yield
    finally:
        _in_memory.reset(before)


def cached(kind: str, version: str, texts: Sequence[str], compute: Callable[[list[str]], list]) -> list:
    """The value of each text. `compute` gets only texts that no process has stored, in order of length."""
    store = _store(cache_folder() / kind / _key(version).decode())
    keys = {text: _key(text) for text in texts}
    memory = _in_memory.get()
    values = {} if memory is None else memory.setdefault(store.folder, {})
    values |= store.read(set(keys.values()))
    missing = sorted((text for text, key in keys.items() if key not in values), key=lambda t: (len(t), t))
    if missing:
        with tqdm(total=len(missing), desc=kind, unit="line", leave=False, delay=3, disable=None) as progress:
            for start in range(0, len(missing), _LINES_PER_FILE):
                batch = missing[start : start + _LINES_PER_FILE]
                fresh = dict(zip((keys[text] for text in batch), compute(batch), strict=True))
                if memory is None:
                    store.write(fresh)
                values |= fresh
                progress.update(len(batch))
    return [values[keys[text]] for text in texts]


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).hexdigest()[:24].encode()


class _Store:
    """A folder of gzip files. A file's first line lists its keys; each later line is a value."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.file_of: dict[bytes, str] = {}
        self.indexed: set[str] = set()
        self.warned = False

    def read(self, keys: set[bytes]) -> dict[bytes, Any]:
        if not keys <= self.file_of.keys():
            self._index_new_files()
        wanted = defaultdict(list)
        for key in keys & self.file_of.keys():
            wanted[self.file_of[key]].append(key)
        values = {}
        for name, its_keys in wanted.items():
            try:
                header, *lines = gzip.decompress((self.folder / name).read_bytes()).splitlines()
                entries = dict(zip(header.split(), lines, strict=True))
                values.update({key: json.loads(entries[key]) for key in its_keys})
            except (*_DAMAGE, KeyError):
                self._discard(name)
            except OSError:
                self.indexed.discard(name)  # Removed since it was listed.
        return values

    def write(self, values: dict[bytes, Any]) -> None:
        lines = [b" ".join(values), *(json.dumps(v, separators=(",", ":")).encode() for v in values.values())]
        name = _key(lines[0].decode()).decode() + ".gz"
        scratch = self.folder / f"{uuid.uuid4().hex}.partial"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            scratch.write_bytes(gzip.compress(b"\n".join(lines), compresslevel=3))
            scratch.replace(self.folder / name)
        except OSError as error:
            if not self.warned:
                notice = "Going on without caching in %s: %s. RECOVERY_HF_CACHE names another folder."
                log.warning(notice, self.folder, error.strerror)
            self.warned = True
            with suppress(OSError):
                scratch.unlink()
        else:
            self.indexed.add(name)
            self.file_of.update(dict.fromkeys(values, name))

    def _index_new_files(self) -> None:
        for name in {path.name for path in listed(self.folder, "*.gz")} - self.indexed:
            try:
                with gzip.open(self.folder / name) as file:
                    self.file_of.update(dict.fromkeys(file.readline().split(), name))
                self.indexed.add(name)
            except _DAMAGE:
                self._discard(name)
            except OSError:
                continue  # Removed since it was listed, or another user's.

    def _discard(self, name: str) -> None:
        log.warning("The cache file %s is damaged; its lines will be computed again.", self.folder / name)
        self.indexed.discard(name)
        with suppress(OSError):
            (self.folder / name).unlink()


_store = cache(_Store)
