"""From bytes to lines in one pass, so that a pipe reads as a file does."""

import io
import re
from collections.abc import Iterable, Iterator

from charset_normalizer import from_bytes

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.passage import too_long

CHUNK_CHARACTERS = 1 << 20
MAX_BLANK_CHARACTERS = 1_000_000
# JSON lists and subtitles are parsed whole, and take several times their size in memory.
MAX_DOCUMENT_CHARACTERS = 500_000_000
_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
# A byte that does not decode is kept as a surrogate, so that its line can be named.
_UNDECODED = re.compile("[\udc80-\udcff]|\x1b\\$[@B)]")  # ISO 2022 hides in ASCII, behind an escape.


def text_chunks(file: io.BufferedReader, name: str, encoding: str | None) -> Iterator[str]:
    """The text of `file` in pieces, with every line ending in a bare newline."""
    encoding = encoding or _unicode_form(file.peek())
    text = io.TextIOWrapper(file, encoding, "surrogateescape", newline="\n")
    invalid = f"is not valid {encoding}. If it is text, name its encoding (such as cp1252) with --encoding."
    lines_before = 0
    try:
        while chunk := text.read(CHUNK_CHARACTERS) + text.readline(CHUNK_CHARACTERS):
            # Python's csv module doubles the CR on Windows, and DOS programs end a file with Ctrl-Z.
            chunk = re.sub(r"\r\r\n|\r\n?", "\n", chunk).removesuffix("\x1a").removeprefix("\ufeff")
            if chunk.startswith(("%PDF-", "{\\rtf")):
                raise RecoveryError(f"{name} is a binary document, not text. Save it as plain text.")
            fault = re.search("\0", chunk) or _UNDECODED.search(chunk)
            if fault:
                number = lines_before + chunk.count("\n", 0, fault.start()) + 1
                cause = invalid if fault.re is _UNDECODED else "is binary or damaged. Unpack it, or mend it."
                raise RecoveryError(f"Line {number:,} of {name} {cause}")
            lines_before += chunk.count("\n")
            yield chunk
    except UnicodeError:
        raise RecoveryError(f"{name} {invalid}") from None


def _unicode_form(head: bytes) -> str:
    """UTF-16 and UTF-32 show by their byte-order mark or their NUL bytes. All else must be UTF-8."""
    if b"\0" not in head and not head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "utf-8"
    matches = [
        match
        for sample in (head, head[:-2])  # The head may end in the middle of a surrogate pair.
        for match in from_bytes(sample, cp_isolation=_UNICODE, threshold=1.0, enable_fallback=False)
    ]
    return min(matches).encoding if matches else "utf-8"


def whole_text(chunks: Iterable[str], name: str) -> str:
    text = ""
    for chunk in chunks:
        text += chunk
        if len(text) > MAX_DOCUMENT_CHARACTERS:
            raise RecoveryError(
                f"{name} is over the limit of {MAX_DOCUMENT_CHARACTERS:,} characters for one document. "
                "Split it, or save it as JSON Lines."
            )
    return text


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
