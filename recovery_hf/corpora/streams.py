"""The bytes of a file, a URL or standard input, decompressed; and the text files of a folder or archive."""

import io
import logging
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path, PurePosixPath
from textwrap import shorten
from typing import Any

from xopen import xopen

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.core.tokens import LINE_TOKENIZER
from recovery_hf.corpora.corpus import COMPRESSED, STDIN, is_url, without_secrets
from recovery_hf.runs.storage import MANIFEST

log = logging.getLogger(__name__)

HEAD_BYTES = 1 << 16
MAX_MEMBERS = 1_000_000
_TIMEOUT_SECONDS = 30
_NOT_TEXT = ("readme", "license", "licence", "thumbs", "desktop")
_RECORDS = (MANIFEST, LINE_TOKENIZER, "citation.cff")
_ANNOTATED = (".conllu", ".conllup", ".cha")
# What Universal Dependencies and TalkBank ship beside those.
_COMPANIONS = (".xml", ".md", ".log", ".cdc", ".html", ".py", ".pl", ".sh", ".mp3", ".mp4", ".wav")
# Word, Excel, OpenDocument and EPUB files are zip archives too.
_DOCUMENT_PARTS = {"[Content_Types].xml", "mimetype"}


def shown(source: str) -> str:
    return "standard input" if source == STDIN else without_secrets(source)


@contextmanager
def open_bytes(source: str) -> Iterator[Any]:
    with _open(source) as stored:
        yield _decompressed(stored, shown(source), can_seek=source != STDIN and stored.seekable())


def _open(source: str) -> AbstractContextManager[Any]:
    if source == STDIN:
        return nullcontext(sys.stdin.buffer)
    name = shown(source)
    try:
        if not is_url(source):
            return Path(source).expanduser().open("rb")
        import requests  # Local files are spared its import.

        response = requests.get(source, stream=True, timeout=_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        # The client's own message quotes the URL, with any key in it.
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise RecoveryError(f"{name} cannot be read: {cause}.") from None
    if not response.ok:
        raise RecoveryError(f"{name} cannot be read: HTTP {response.status_code} {response.reason}.")
    if response.headers.get("Content-Type", "").startswith("text/html"):
        raise RecoveryError(f"{name} is a web page. Give the address of the raw file, or save the page.")
    response.raw.decode_content = True
    return response.raw


def _decompressed(file: Any, name: str, can_seek: bool = False) -> Any:
    """A stream whose `peek` gives its first `HEAD_BYTES`, even from a slow pipe."""
    stored: Any = io.BufferedReader(_Stream(file, f"{name} cannot be read to its end", can_seek), HEAD_BYTES)
    plain: Any = xopen(stored, "rb", threads=0)
    damage = f"{name} is a damaged gzip or other compressed file"
    return stored if plain is stored else io.BufferedReader(_Stream(plain, damage), HEAD_BYTES)


@contextmanager
def _failing_as(fault: str) -> Iterator[None]:
    """Each transport, archive and decompressor fails in its own way. Within this, all raise our error."""
    try:
        yield
    except RecoveryError:
        raise
    except Exception as error:
        raise RecoveryError(f"{fault} ({first_line(error)}).") from error


class _Stream(io.RawIOBase):
    def __init__(self, file: Any, fault: str, can_seek: bool = False) -> None:
        self._file, self._fault, self._can_seek = file, fault, can_seek

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._can_seek

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence) if self._can_seek else super().seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        with _failing_as(self._fault):
            return self._file.readinto(buffer)


@contextmanager
def seekable(file: Any, name: str, max_bytes: int) -> Iterator[Any]:
    """`file`, or else a copy of it on disk. One of over `max_bytes` is refused."""
    with tempfile.TemporaryFile(buffering=HEAD_BYTES) as copy:
        while not file.seekable() and copy.tell() <= max_bytes and (block := file.read(1 << 20)):
            copy.write(block)
        whole = file if file.seekable() else copy
        check_size(name, whole.seek(0, io.SEEK_END), max_bytes)
        whole.seek(0)
        yield whole


def check_size(name: str, size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise RecoveryError(f"{name} is over the limit of {max_bytes:,} bytes, once unpacked. Split it.")


def archive_kind(head: bytes) -> str | None:
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    return "tar" if head[257:263] in (b"ustar\0", b"ustar ") else None


def members(file: Any, name: str, max_bytes: int, patterns: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """The name and the stream of each text file in a zip or tar archive. Nothing is unpacked onto disk."""
    kind, fault = archive_kind(file.peek()), f"{name} is an archive that cannot be read"
    with seekable(file, name, max_bytes) as whole, _failing_as(fault):
        # Not fsspec, which lists a tar in quadratic time, reads its links twice and fails on absolute names.
        if kind == "zip":
            archive = zipfile.ZipFile(whole)
            sizes = {entry.filename: entry.file_size for entry in archive.infolist() if not entry.is_dir()}
        else:
            tape = tarfile.TarFile(fileobj=whole)
            sizes = {entry.name: entry.size for entry in tape if entry.isfile()}
        if _DOCUMENT_PARTS & sizes.keys():
            raise RecoveryError(f"{name} is a binary document, not text. Save it as plain text or CSV.")
        if len(sizes) > MAX_MEMBERS:
            raise RecoveryError(f"{name} holds more than the limit of {MAX_MEMBERS:,} files. Unpack it.")
        chosen = text_files(sizes, name, patterns)
        check_size(name, sum(sizes[member] for member in chosen), max_bytes)
        if len(chosen) > 1:
            log.info("Reading the %d files in %s as one.", len(chosen), name)
        for member in chosen:
            stream = archive.open(member) if kind == "zip" else tape.extractfile(member)
            yield f"{name}/{member}", _decompressed(stream, f"{name}/{member}")


def text_files(names: Iterable[str], container: str, patterns: Sequence[str] = ()) -> list[str]:
    """Those of `names` to read, in order. The others are named, unless they are hidden."""
    if patterns:
        return _matching(names, container, patterns)
    visible = (name for name in names if not any(part[0] == "." for part in PurePosixPath(name).parts))
    paths = {
        name: PurePosixPath(COMPRESSED.sub("", name.lower())) for name in sorted(visible, key=PurePosixPath)
    }
    annotated = {path.with_suffix("") for path in paths.values() if path.suffix in _ANNOTATED}

    def is_text(path: PurePosixPath) -> bool:
        is_plain_copy = path.suffix == ".txt" and path.with_suffix("") in annotated
        is_companion = bool(annotated) and path.suffix in _COMPANIONS
        is_about = path.stem in _NOT_TEXT or path.name.startswith("readme") or path.name in _RECORDS
        return not (is_about or is_plain_copy or is_companion)

    skipped = [name for name, path in paths.items() if not is_text(path)]
    if skipped:
        log.info("Not read as part of %s: %s.", container, shorten(", ".join(skipped), 600))
    return [name for name, path in paths.items() if is_text(path)]


def _matching(names: Iterable[str], container: str, patterns: Sequence[str]) -> list[str]:
    """A pattern matches the end of a path, so an archive's top folder need not be named."""
    visible = [name for name in sorted(names, key=PurePosixPath) if PurePosixPath(name).name[0] != "."]
    wanted, unwanted = set[str](), set[str]()
    for pattern in patterns:
        found = {name for name in visible if PurePosixPath(name).match(pattern.removeprefix("!"))}
        if not found:
            raise RecoveryError(f"No file in {container} matches {pattern!r} in --members.")
        (unwanted if pattern.startswith("!") else wanted).update(found)
    return [name for name in visible if (name in wanted or not wanted) and name not in unwanted]
