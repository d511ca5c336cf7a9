"""Reading one file, in the format that its name or its first lines show."""

import io
import re
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.archives import is_archive, members
from recovery_hf.corpora.corpus import COMPRESSED, Format, is_url
from recovery_hf.corpora.delimited import delimited_rows
from recovery_hf.corpora.passage import MAX_LINE_CHARACTERS, MAX_ROW_CHARACTERS
from recovery_hf.corpora.prose import hidden_structure, looks_wrapped, paragraphs
from recovery_hf.corpora.records import Records, json_document, json_lines, parquet_rows
from recovery_hf.corpora.rows import Reader, Row
from recovery_hf.corpora.streams import open_bytes, seekable, shown
from recovery_hf.corpora.text import split_lines, text_chunks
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
}
# A line of text may itself begin with a bracket or a brace, so one character does not tell.
JSON_START = re.compile(
    r'\[\s*\[\s*"|\[\s*\n\s*"|\["[^"\n]*", ?"|(\[\s*)?\{\s*"[^"\n]*"\s*:\s*(["\[{\d-]|true|false|null)'
)
_STARTS: dict[Format, re.Pattern[str]] = {
    "conllu": re.compile(r"#\s*global\.columns\s*=|(#.*\n)*+1(-\d+)?(\t[^\t\n]+){9}$", re.MULTILINE),
    "chat": re.compile(r"@(UTF8|Begin)\s*\n|@(Participants|Languages|PID|Font|Window):\s"),
    "subtitles": re.compile(rf"WEBVTT\b|(\d+ *\n)?{CUE_TIMES.pattern}", re.MULTILINE),
}
_ANNOTATED = {"conllu": read_conllu, "chat": read_chat, "subtitles": read_subtitles}
_GUTENBERG = re.compile(r"^\*\*\* ?START OF TH(E|IS) PROJECT GUTENBERG", re.MULTILINE)


def read_file(source: str, reader: Reader) -> Iterator[Row]:
    """The rows of a file, a URL or standard input. An archive's files are read in turn, as a folder's are."""
    for count, row in enumerate(_rows(source, reader), 1):
        if reader.held and count > MAX_HELD_ROWS:
            raise _too_many_rows(shown(source))
        yield row


def _too_many_rows(name: str) -> RecoveryError:
    return RecoveryError(f"{name} has more than the limit of {MAX_HELD_ROWS:,} rows. Split it.")


def _count_rows(file: io.BufferedReader, name: str) -> None:
    """Refuse in a moment what would take a minute to parse. A JSON list's lines are not its rows."""
    is_list = b"[" in file.peek()[:16]
    if not is_list and sum(b.count(b"\n") for b in iter(lambda: file.read(1 << 20), b"")) > MAX_HELD_ROWS:
        raise _too_many_rows(name)
    file.seek(0)


def _rows(source: str, reader: Reader) -> Iterator[Row]:
    name = shown(source)
    with open_bytes(source) as file:
        if not is_archive(file.peek()):
            if reader.corpus.members and not Path(reader.corpus.source).is_dir():
                raise RecoveryError(f"--members is for folders and archives, and {name} is one file.")
            yield from _file_rows(file, name, urlsplit(source).path if is_url(source) else source, reader)
            return
        with seekable(file, name, _max_bytes(reader)) as archive:
            for member, stream in members(archive, name, _max_bytes(reader), reader.corpus.members):
                yield from _file_rows(stream, member, member, reader)


def _max_bytes(reader: Reader) -> int:
    return reader.max_bytes or (MAX_HELD_BYTES if reader.held else MAX_COPIED_BYTES)


def _file_rows(file: io.BufferedReader, name: str, path: str, reader: Reader) -> Iterator[Row]:
    named = EXTENSIONS.get(PurePosixPath(COMPRESSED.sub("", path.lower())).suffix)
    is_parquet = (reader.corpus.format or named) == "parquet" or file.peek().startswith(b"PAR1\x15")
    # Parquet's index is at its end. What is to be held is measured before any of it is parsed.
    with (
        seekable(file, name, _max_bytes(reader)) if is_parquet or reader.held else nullcontext(file) as ready
    ):
        if is_parquet:
            records = parquet_rows(ready, name, reader, _max_bytes(reader))
        else:
            if reader.held:
                _count_rows(ready, name)
            records = _text_records(text_chunks(ready, name, reader.corpus.encoding), name, named, reader)
        yield from (Row(name, *record) for record in records)


def _text_records(rest: Iterator[str], name: str, named: Format | None, reader: Reader) -> Records:
    first = next(rest, "")
    chunks, head = chain([first], rest), first.lstrip()
    form = reader.corpus.format or _format(head, named, reader)
    if form == "text":
        return _plain_lines(chunks, head, name, reader)
    lines = split_lines(chunks, name, MAX_ROW_CHARACTERS)
    if form in ("csv", "tsv"):
        return delimited_rows(lines, name, reader)
    if form in ("json", "jsonl"):
        # Each kind of JSON is often saved under the other's extension.
        is_lines = re.match(r"\{.*\} *\n\s*\{", head) or (form == "jsonl" and not head.startswith("["))
        return json_lines(lines, name) if is_lines else json_document(chunks, name)
    if reader.corpus.column is not None:
        reader.notice(name, f"is read as {form}, to which --column does not apply.")
    passages = _ANNOTATED[form](lines, name, reader.dropped)
    return ((passage.number, passage) for passage in passages)


def _format(head: str, named: Format | None, reader: Reader) -> Format:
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


def _plain_lines(chunks: Iterator[str], head: str, name: str, reader: Reader) -> Records:
    corpus, as_it_is = reader.corpus, "--format text"
    if corpus.format is None and (looks := hidden_structure(head)):
        reader.notice(
            name, f"is read as plain lines, but looks like {looks}; {as_it_is} accepts it as it is."
        )
    elif corpus.format is None and not (corpus.paragraphs or reader.verbatim) and looks_wrapped(head):
        remedy = f"--paragraphs joins them; {as_it_is} accepts them as they are."
        reader.notice(name, f"looks hard-wrapped, so its lines are fragments. {remedy}")
    if _GUTENBERG.search(head):
        remedy = "Keep only what lies between its *** START and *** END lines."
        reader.notice(name, f"holds Project Gutenberg's header and licence, which are read as text. {remedy}")
    # A perturbed line may be longer than its original.
    lines = split_lines(chunks, name, MAX_LINE_CHARACTERS * (2 if reader.verbatim else 1))
    return paragraphs(lines, name) if corpus.paragraphs else enumerate(lines, 1)
