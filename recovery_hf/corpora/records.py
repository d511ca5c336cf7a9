"""JSON Lines, JSON lists and Parquet."""

import json
from collections.abc import Iterable, Iterator
from typing import IO, Any

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.corpora.rows import Reader, used_columns

# A JSON list cannot be streamed, and takes several times its size in memory.
MAX_JSON_CHARACTERS, MAX_JSON_BRACKETS = 500_000_000, 20_000_000
Records = Iterator[tuple[int, Any]]


def json_lines(lines: Iterable[str], name: str) -> Records:
    """Each line's number and value; a blank line's is None."""
    for number, line in enumerate(lines, 1):
        try:
            yield number, json.loads(line) if line.strip() else None
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too deep or too long")
            raise _invalid(name, number, cause) from None


def json_document(chunks: Iterable[str], name: str) -> Records:
    """The items of a JSON list; or the lines of JSON Lines, which is often saved as `.json`."""
    text, brackets = "", 0
    for chunk in chunks:
        text += chunk
        brackets += chunk.count("[") + chunk.count("{")
        if len(text) > MAX_JSON_CHARACTERS or brackets > MAX_JSON_BRACKETS:
            raise RecoveryError(
                f"{name} is over the limit for one JSON document: {MAX_JSON_CHARACTERS:,} characters, or "
                f"{MAX_JSON_BRACKETS:,} brackets. Save it as JSON Lines, with the extension .jsonl."
            )
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or not text.strip():
            return json_lines(text.rstrip().split("\n"), name)
        raise _invalid(name, error.lineno, error.msg) from None
    except (ValueError, RecursionError):
        raise RecoveryError(f"{name} is not valid JSON (too deep or too long).") from None
    return enumerate(value if isinstance(value, list) else [value], 1)


def _invalid(name: str, number: int, cause: str) -> RecoveryError:
    remedy = "Mend it, or name the file's real format with --format."
    return RecoveryError(f"Line {number:,} of {name} is not valid JSON ({cause}). {remedy}")


def parquet_rows(file: IO[bytes], name: str, reader: Reader, max_bytes: int) -> Records:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(file, pre_buffer=False)
        names, number, size = table.schema_arrow.names, 0, 0
        for batch in table.iter_batches(100, columns=used_columns(names, reader) or names[:1]):
            if (size := size + batch.nbytes) > max_bytes:
                break
            for row in batch.to_pylist():
                yield (number := number + 1), dict.fromkeys(names) | row
    except (pa.ArrowException, OSError, UnicodeDecodeError, OverflowError) as error:
        raise RecoveryError(f"{name} is not a readable Parquet file ({first_line(error)}).") from error
    if size > max_bytes:
        raise RecoveryError(f"{name} unpacks to more than the limit of {max_bytes:,} bytes. Split it.")
