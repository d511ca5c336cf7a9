"""JSON Lines, JSON lists and Parquet."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

from recovery_hf.corpora.rows import Needs, used_columns
from recovery_hf.errors import RecoveryError, first_line

# A JSON list cannot be streamed, and takes several times its size in memory.
MAX_JSON_CHARACTERS = 500_000_000
Records = Iterator[tuple[int, Any]]


def json_lines(lines: Iterable[str], name: str) -> Records:
    """Each line's number and value; a blank line's is None."""
    for number, line in enumerate(lines, 1):
        try:
            yield number, json.loads(line) if line.strip() else None
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too deep or too long")
            raise RecoveryError(f"Line {number:,} of {name} is not valid JSON ({cause}).") from None


def json_document(chunks: Iterable[str], name: str) -> Records:
    """The items of a JSON list; or the lines of JSON Lines, which is often saved as `.json`."""
    text = ""
    for chunk in chunks:
        text += chunk
        if len(text) > MAX_JSON_CHARACTERS:
            raise RecoveryError(
                f"{name} is over the limit of {MAX_JSON_CHARACTERS:,} characters for one JSON document. "
                "Save it as JSON Lines, with the extension .jsonl."
            )
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or not text.strip():
            return json_lines(text.rstrip().split("\n"), name)
        raise RecoveryError(f"Line {error.lineno:,} of {name} is not valid JSON ({error.msg}).") from None
    except (ValueError, RecursionError):
        raise RecoveryError(f"{name} is not valid JSON (too deep or too long).") from None
    return enumerate(value if isinstance(value, list) else [value], 1)


def parquet_rows(file: IO[bytes], name: str, needs: Needs) -> Records:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with tempfile.TemporaryFile() as copy:
        # Parquet's index is at its end, where a stream cannot look.
        shutil.copyfileobj(file, copy)
        try:
            table = pq.ParquetFile(copy, pre_buffer=False)
            names = table.schema_arrow.names
            batches = table.iter_batches(1000, columns=used_columns(names, needs) or names[:1])
            yield from enumerate((dict.fromkeys(names) | row for b in batches for row in b.to_pylist()), 1)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise RecoveryError(f"{name} is not a readable Parquet file ({first_line(error)}).") from error
