"""Reading one file, in the format that its name or its first lines show."""

import io
import re
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path, PurePosixPath

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import COMPRESSED, Format
from recovery_hf.corpora.passage import MAX_ROW_CHARACTERS
from recovery_hf.corpora.prose import html_paragraphs, plain_lines, tags_refused
from recovery_hf.corpora.rows import Reader, Records, Row
from recovery_hf.corpora.streams import archive_kind, members, open_bytes, seekable, shown
from recovery_hf.corpora.tables import delimited_rows, json_document, json_lines, parquet_rows
from recovery_hf.corpora.text import split_lines, text_chunks, whole_text
from recovery_hf.corpora.transcripts import CUE_TIMES, read_chat, read_subtitles
from recovery_hf.corpora.treebanks import read_conllu

# Predictions, pairs and tasks are held in memory. A corpus is streamed, except for its archives and Parquet.
MAX_HELD_BYTES, MAX_HELD_ROWS = 500_000_000, 2_000_000
MAX_COPIED_BYTES = 10**12
EXTENSIONS: dict[str, Format] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".conllu": "conllu",
    ".conllup": "conllu",
    ".cha": "chat",
    ".srt": "subtitles",
    ".vtt": "subtitles",
    ".html": "html",
    ".htm": "html",
}
# A line of text may itself begin with a bracket or a brace, so one character does not tell.
JSON_START = re.compile(
    r'\[\s*\[\s*"|\[\s*\n\s*"|\["[^"\n]*", ?"|(\[\s*)?\{\s*"[^"\n]*"\s*:\s*(["\[{\d-]|true|false|null)'
)
_STARTS: dict[Format, re.Pattern[str]] = {
    "conllu": re.compile(r"#\s*global\.columns\s*=|(#.*\n)*+1(-\d+)?(\t[^\t\n]+){9}$", re.MULTILINE),
    "chat": re.compile(r"@(UTF8|Begin)\s*\n|@(Participants|Languages|PID|Font|Window):\s"),
    "subtitles": re.compile(rf"WEBVTT\b|(\d+ *\n)?{CUE_TIMES}"),
}
_ANNOTATED = {"conllu": read_conllu, "chat": read_chat, "subtitles": read_subtitles}
_TAGS_START = re.compile(r"<(\?xml|!doctype|html\b|tei\b|\w+ [\w:]+=[\"'])", re.IGNORECASE)


def read_file(source: str, reader: Reader) -> Iterator[Row]:
    """The rows of a file, a URL or standard input. An archive's files are read in turn, as a folder's are."""
    name, patterns = shown(source), reader.corpus.members
    max_bytes = reader.max_bytes or (MAX_HELD_BYTES if reader.held else MAX_COPIED_BYTES)
    with open_bytes(source) as file:
        if archive_kind(file.peek()):
            files = members(file, name, max_bytes, patterns)
        elif patterns and not Path(reader.corpus.source).expanduser().is_dir():
            raise RecoveryError(f"--members is for folders and archives, and {name} is one file.")
        else:
            files = iter([(name, file)])
        rows = (row for member, stream in files for row in _file_rows(stream, member, reader, max_bytes))
        for count, row in enumerate(rows, 1):
            if reader.held and count > MAX_HELD_ROWS:
                raise RecoveryError(f"{name} has more than the limit of {MAX_HELD_ROWS:,} rows. Split it.")
            yield row


def _file_rows(file: io.BufferedReader, name: str, reader: Reader, max_bytes: int) -> Iterator[Row]:
    named = EXTENSIONS.get(PurePosixPath(COMPRESSED.sub("", name.lower())).suffix)
    is_parquet = (reader.corpus.format or named) == "parquet" or file.peek().startswith(b"PAR1\x15")
    # Parquet's index is at its end. What is to be held is measured before any of it is parsed.
    with seekable(file, name, max_bytes) if is_parquet or reader.held else nullcontext(file) as ready:
        if is_parquet:
            records = parquet_rows(ready, name, reader, max_bytes)
        else:
            records = _text_records(text_chunks(ready, name, reader.corpus.encoding), name, named, reader)
        yield from (Row(name, number, value) for number, value in records)


def _text_records(rest: Iterator[str], name: str, named: Format | None, reader: Reader) -> Records:
    first = next(rest, "")
    chunks, head = chain([first], rest), first.lstrip()
    form = reader.corpus.format or _format(head, name, named, reader)
    if form == "text":
        return plain_lines(chunks, name, reader)
    lines = split_lines(chunks, name, MAX_ROW_CHARACTERS)
    if form in ("csv", "tsv"):
        return delimited_rows(lines, name, reader)
    if form in ("json", "jsonl"):
        # Each kind of JSON is often saved under the other's extension.
        is_lines = re.match(r"\{.*\} *\n\s*\{", head) or (form == "jsonl" and not head.startswith("["))
        return json_lines(lines, name) if is_lines else json_document(whole_text(chunks, name), name)
    # Predictions and their references share their options, so one of them may have no columns.
    if reader.corpus.column is not None and not reader.verbatim:
        raise RecoveryError(f"{name} is read as {form}, which has no columns. Leave out --column.")
    if form == "html":
        return html_paragraphs(whole_text(chunks, name), name, reader.dropped)
    return ((passage.number, passage) for passage in _ANNOTATED[form](lines, name, reader.dropped))


def _format(head: str, name: str, named: Format | None, reader: Reader) -> Format:
    if named != "html" and _TAGS_START.match(head):
        raise tags_refused(name)
    if JSON_START.match(head):
        return "jsonl" if named == "jsonl" else "json"
    if reader.table:
        return "json" if head.startswith(("[", "{", "//", "```")) and named not in ("csv", "tsv") else "csv"
    corpus = reader.corpus
    asks_for_table = corpus.column is not None or corpus.delimiter is not None
    for form, start in _STARTS.items():
        if start.match(head) and not (asks_for_table and named in ("csv", "tsv")):
            return form
    return named or ("csv" if asks_for_table else "text")
