"""The bytes of a file, a URL or standard input, decompressed."""

import io
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from xopen import xopen

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.corpora.corpus import STDIN, is_url

HEAD_BYTES = 1 << 16
_TIMEOUT_SECONDS = 30


def shown(source: str) -> str:
    return "standard input" if source == STDIN else source


@contextmanager
def open_bytes(source: str) -> Iterator[Any]:
    with _open(source) as stored:
        yield decompressed(stored, shown(source), can_seek=source != STDIN and stored.seekable())


def decompressed(file: Any, name: str, can_seek: bool = False) -> Any:
    """A stream whose `peek` gives its first `HEAD_BYTES`, even from a slow pipe."""
    stored: Any = io.BufferedReader(_Stream(file, f"{name} cannot be read to its end", can_seek), HEAD_BYTES)
    plain: Any = xopen(stored, "rb", threads=0)
    damage = f"{name} is a damaged gzip or other compressed file"
    return stored if plain is stored else io.BufferedReader(_Stream(plain, damage), HEAD_BYTES)


@contextmanager
def seekable(file: Any, name: str, max_bytes: int) -> Iterator[Any]:
    """`file`, or else a copy of it on disk. One of over `max_bytes` is refused."""
    with tempfile.TemporaryFile(buffering=HEAD_BYTES) as copy:
        while not file.seekable() and copy.tell() <= max_bytes and (block := file.read(1 << 20)):
            copy.write(block)
        whole = file if file.seekable() else copy
        if whole.seek(0, io.SEEK_END) > max_bytes:
            raise RecoveryError(f"{name} is over the limit of {max_bytes:,} bytes, once unpacked. Split it.")
        whole.seek(0)
        yield whole


class _Stream(io.RawIOBase):
    """Each transport and decompressor fails in its own way. Through this, all raise our error."""

    def __init__(self, file: Any, fault: str, can_seek: bool = False) -> None:
        self._file, self._fault, self._can_seek = file, fault, can_seek

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._can_seek

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence) if self._can_seek else super().seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        try:
            return self._file.readinto(buffer)
        except RecoveryError:
            raise
        except Exception as error:
            raise RecoveryError(f"{self._fault} ({first_line(error)}).") from error


def _open(source: str) -> AbstractContextManager[Any]:
    if source == STDIN:
        return nullcontext(sys.stdin.buffer)
    try:
        if not is_url(source):
            return Path(source).expanduser().open("rb")
        import requests

        response = requests.get(source, stream=True, timeout=_TIMEOUT_SECONDS)
        response.raise_for_status()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise RecoveryError(f"{source} cannot be read: {cause}.") from error
    if response.headers.get("Content-Type", "").startswith("text/html"):
        raise RecoveryError(f"{source} is a web page. Give the address of the raw file.")
    response.raw.decode_content = True
    return response.raw
