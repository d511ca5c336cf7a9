"""From bytes to lines in one pass, so that a pipe reads as a file does."""

import codecs
import io
import logging
import re
from collections.abc import Iterable, Iterator

from charset_normalizer import from_bytes

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.passage import too_long

log = logging.getLogger(__name__)

CHUNK_CHARACTERS = 1 << 20
MAX_BLANK_CHARACTERS = 1_000_000
_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
}
# Short Finnish or French lines score up to 0.8 for mess as cp1252, and Russian ones over 1.
_MOST_MESS = 0.9
_BINARY_STARTS = (
    b"%PDF-",
    b"PK\x03\x04",
    b"\xd0\xcf\x11\xe0",
    b"\x89PNG",
    b"\xff\xd8\xff",
    b"{\\rtf",
)
# 7-Zip, RAR, LZ4, LZMA, Unix's compress, and gzip within gzip.
_PACKED_STARTS = (b"7z\xbc\xaf", b"Rar!\x1a", b"\x04\x22\x4d\x18", b"]\0\0\x80", b"\x1f\x9d", b"\x1f\x8b")
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
# CHAT marks its times with \x15, and its underlining with \x01 and \x02.
_CONTROL = re.compile("[\x03-\x08\x0e-\x14\x16-\x19\x1c-\x1f]")
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")


def text_chunks(file: io.BufferedReader, name: str, encoding: str | None) -> Iterator[str]:
    """The text of `file` in pieces, with every line ending in a bare newline."""
    head = file.peek()
    if head.startswith(_BINARY_STARTS):
        raise _binary(name)
    if head.startswith(_PACKED_STARTS):
        raise RecoveryError(f"{name} is a binary file, packed in a way that cannot be read. Unpack it first.")
    encoding = encoding or next((wide for marks, wide in _MARKS.items() if head.startswith(marks)), None)
    if encoding is None and head.count(0) > len(head) / 10:
        # Cut where no character can be cut in two.
        encoding = _guess(head[: head.rfind(0) // 2 * 2], ["utf_16_le", "utf_16_be"], name)
    # A byte that does not decode is kept as a surrogate, so that its line can be named.
    text = io.TextIOWrapper(file, encoding or "utf-8", "surrogateescape", newline="\n")
    lines_before = 0
    try:
        while chunk := text.read(CHUNK_CHARACTERS) + text.readline(CHUNK_CHARACTERS):
            # ASCII is the same in UTF-8 and cp1252, so the choice waits for the first chunk that is not.
            if encoding is None and not chunk.isascii():
                encoding = _narrow_encoding(chunk, name)
            if encoding == "cp1252" != text.encoding:
                chunk = chunk.encode(errors="surrogateescape").decode(encoding, "surrogateescape")
            # Python's csv module doubles the CR on Windows, and DOS programs end a file with Ctrl-Z.
            chunk = re.sub(r"\r\r\n|\r\n?", "\n", chunk).removesuffix("\x1a").removeprefix("\ufeff")
            if not lines_before and len(_CONTROL.findall(chunk[:4096])) > max(2, len(chunk[:4096]) / 50):
                raise _binary(name)
            if fault := _NOT_TEXT.search(chunk):
                number = lines_before + chunk.count("\n", 0, fault.start()) + 1
                if fault[0] == "\0":
                    raise RecoveryError(f"{name} is binary or damaged: line {number:,} holds a NUL byte.")
                raise _invalid(f"Line {number:,} of {name}", encoding)
            lines_before += chunk.count("\n")
            yield chunk
    except UnicodeError:
        raise _invalid(name, encoding) from None


def _narrow_encoding(chunk: str, name: str) -> str:
    """UTF-8 with a stray byte is still UTF-8: read as cp1252, all its other accents would break."""
    runs = _NOT_ASCII.findall(chunk)
    if 2 * sum(bool(_NOT_TEXT.search(run)) for run in runs) <= len(runs):
        return "utf-8"
    return _guess(chunk.encode(errors="surrogateescape"), ["cp1252"], name)


def _guess(sample: bytes, candidates: list[str], name: str) -> str:
    match = from_bytes(sample, cp_isolation=candidates, threshold=_MOST_MESS).best()
    option = "--encoding"
    if match is None:
        raise RecoveryError(
            f"{name} is binary, or neither Unicode nor Western text. Name its encoding with {option}."
        )
    log.warning("%s is not UTF-8. Reading it as %s, a guess that %s overrides.", name, match.encoding, option)
    return match.encoding


def _binary(name: str) -> RecoveryError:
    return RecoveryError(f"{name} is a binary file, not text. Save it as plain text, CSV or JSON Lines.")


def _invalid(what: str, encoding: str | None) -> RecoveryError:
    remedy = "Mend it, or name the file's encoding with --encoding."
    return RecoveryError(f"{what} is not valid {encoding}. {remedy}")


def split_lines(chunks: Iterable[str], name: str, limit: int) -> Iterator[str]:
    """Lines without their ends. One over `limit` is refused before the rest of it is read."""
    count, rest = 0, ""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split("\n")
        for index, line in enumerate([*lines, rest], count + 1):
            if len(line) > limit:
                raise too_long(name, index, limit)
        if len(chunk) >= MAX_BLANK_CHARACTERS and chunk.isspace():
            raise RecoveryError(
                f"{name} passes the limit of {MAX_BLANK_CHARACTERS:,} blank characters in a row."
            )
        count += len(lines)
        # Files joined end to end keep their byte-order marks.
        yield from (line.removeprefix("\ufeff") for line in lines)
    if rest:
        yield rest.removeprefix("\ufeff")
