"""Which files of a folder or an archive hold the text."""

import logging
import tarfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, Any

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.corpora.corpus import COMPRESSED
from recovery_hf.corpora.streams import decompressed
from recovery_hf.runs.storage import MANIFEST

log = logging.getLogger(__name__)

MAX_MEMBERS = 1_000_000
_NOT_TEXT = ("readme", "license", "licence", "thumbs", "desktop")
_RECORDS = (MANIFEST, "citation.cff")
_ANNOTATED = (".conllu", ".conllup", ".cha")
# What Universal Dependencies and TalkBank ship beside those.
_COMPANIONS = (".xml", ".md", ".log", ".cdc", ".html", ".py", ".pl", ".sh", ".mp3", ".mp4", ".wav")
# Word, Excel, OpenDocument and EPUB files are zip archives too.
_DOCUMENT_PARTS = {"[Content_Types].xml", "mimetype"}
_SKIPPED_SHOWN = 20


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

    if skipped := [name for name, path in paths.items() if not is_text(path)]:
        more = f", and {len(skipped) - _SKIPPED_SHOWN:,} more" * (len(skipped) > _SKIPPED_SHOWN)
        log.info("Not read as part of %s: %s%s.", container, ", ".join(skipped[:_SKIPPED_SHOWN]), more)
    return [name for name, path in paths.items() if is_text(path)]


def _matching(names: Iterable[str], container: str, patterns: Sequence[str]) -> list[str]:
    """A pattern matches the end of a path, so an archive's top folder need not be named."""
    visible = [name for name in sorted(names, key=PurePosixPath) if PurePosixPath(name).name[0] != "."]
    wanted, unwanted = set[str](), set[str]()
    for pattern in patterns:
        if not (found := {name for name in visible if PurePosixPath(name).match(pattern.removeprefix("!"))}):
            raise RecoveryError(f"No file in {container} matches {pattern!r} in --members.")
        (unwanted if pattern.startswith("!") else wanted).update(found)
    return [name for name in visible if (name in wanted or not wanted) and name not in unwanted]


def is_archive(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06")) or head[257:263] in (b"ustar\0", b"ustar ")


def members(
    file: IO[bytes], name: str, max_bytes: int, patterns: Sequence[str] = ()
) -> Iterator[tuple[str, Any]]:
    """The name and the stream of each text file in a zip or tar archive. Nothing is unpacked onto disk."""
    with _as_damage(name):
        open_member, sizes = _contents(file)
    if _DOCUMENT_PARTS & sizes.keys():
        raise RecoveryError(f"{name} is a binary document, not text. Save it as plain text or CSV.")
    if len(sizes) > MAX_MEMBERS:
        raise RecoveryError(f"{name} holds more than the limit of {MAX_MEMBERS:,} files. Unpack it.")
    chosen = text_files(sizes, name, patterns)
    if sum(sizes[member] for member in chosen) > max_bytes:
        raise RecoveryError(f"{name} unpacks to more than the limit of {max_bytes:,} bytes. Split it.")
    if len(chosen) > 1:
        log.info("Reading the %d files in %s as one.", len(chosen), name)
    for member in chosen:
        with _as_damage(name):
            stream = open_member(member)
        yield f"{name}/{member}", decompressed(stream, f"{name}/{member}")


def _contents(file: IO[bytes]) -> tuple[Any, dict[str, int]]:
    """How to open a member by name, and each member's size."""
    is_zip = file.read(2) == b"PK" and zipfile.is_zipfile(file)
    file.seek(0)
    if is_zip:
        archive = zipfile.ZipFile(file)
        return archive.open, {m.filename: m.file_size for m in archive.infolist() if not m.is_dir()}
    tape = tarfile.TarFile(fileobj=file)
    return tape.extractfile, {member.name: member.size for member in tape if member.isfile()}


@contextmanager
def _as_damage(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A password, a rare compression method and damage each raise their own.
        raise RecoveryError(f"{name} is an archive that cannot be read ({first_line(error)}).") from error
