"""The one reader: the rows of whatever a source names, in the format that its name or its start shows."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain, islice
from pathlib import Path, PurePosixPath

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.corpora.corpus import COMPRESSED, STDIN, Corpus, Format, is_url
from recovery_hf.corpora.grammar import endless_sentences
from recovery_hf.corpora.passage import MAX_ROW_CHARACTERS
from recovery_hf.corpora.prose import html_paragraphs, plain_lines, tags_refused
from recovery_hf.corpora.rows import Reader, Records, Row, used_columns
from recovery_hf.corpora.streams import archive_kind, members, open_bytes, seekable, shown, text_files
from recovery_hf.corpora.tables import delimited_rows, json_document, json_lines, parquet_rows
from recovery_hf.corpora.text import split_lines, text_chunks, whole_text
from recovery_hf.corpora.transcripts import CUE_TIMES, read_chat, read_subtitles
from recovery_hf.corpora.treebanks import read_conllu

GRAMMAR_LINES = 100_000
_HUB_OPTIONS = ("config", "split", "revision", "file")
_FILE_ENDING = re.compile(
    r"\.(txt|train|test|jsonl?|[ct]sv|parquet|conllup?|cha|srt|vtt|zip|tar|t?gz|bz2|xz|zst)$", re.IGNORECASE
)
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
_JSON_START = re.compile(
    r'\[\s*\[\s*"|\[\s*\n\s*"|\["[^"\n]*", ?"|(\[\s*)?\{\s*"[^"\n]*"\s*:\s*(["\[{\d-]|true|false|null)'
)
# A whole value on the first line, and the start of another below it.
_JSON_LINES_START = re.compile(r'(\{.*\}|\[.*\]|".*")[ \t]*\n\s*["\[{]')
_STARTS: dict[Format, re.Pattern[str]] = {
    "conllu": re.compile(r"#\s*global\.columns\s*=|(#.*\n)*+1(-\d+)?(\t[^\t\n]+){9}$", re.MULTILINE),
    "chat": re.compile(r"@(UTF8|Begin)\s*\n|@(Participants|Languages|PID|Font|Window):\s"),
    "subtitles": re.compile(rf"WEBVTT\b|(\d+ *\n)?{CUE_TIMES}"),
}
_ANNOTATED = {"conllu": read_conllu, "chat": read_chat, "subtitles": read_subtitles}
_TAGS_START = re.compile(r"<(\?xml|!doctype|html\b|tei\b|\w+ [\w:]+=[\"'])", re.IGNORECASE)


def read_rows(reader: Reader) -> Iterator[Row]:
    corpus = reader.corpus
    source, path = corpus.source, Path(os.path.expanduser(corpus.source))  # noqa: PTH111
    hub_options = [name for name in _HUB_OPTIONS if getattr(corpus, name) is not None]
    if not (corpus.synthetic or source == STDIN or is_url(source) or path.exists()):
        if not (is_hub_id(source) or hub_options) or "://" in source:
            raise RecoveryError(f"There is no file or folder at {shown(source)}.")
        yield from read_file(_hub_file(corpus, corpus.file), reader) if corpus.file else _hub_rows(reader)
    elif hub_options:
        raise RecoveryError(f"--{hub_options[0]} is for Hub datasets, and {shown(source)} is not one.")
    elif corpus.synthetic:
        # Some to spare beyond `first`, for the length filters.
        lines = islice(endless_sentences(), max(GRAMMAR_LINES, (corpus.first or 0) * 5 // 4 + 20))
        yield from (Row(source, number, line) for number, line in enumerate(lines, 1))
    elif source != STDIN and path.is_dir():
        inside = (file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file())
        for name in text_files(inside, source, corpus.members):
            yield from read_file(str(path / name), reader)
    else:
        yield from read_file(source, reader)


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
        is_lines = _JSON_LINES_START.match(head) or (form == "jsonl" and not head.startswith("["))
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
    if _JSON_START.match(head):
        return "jsonl" if named == "jsonl" else "json"
    if reader.table:
        return "json" if head.startswith(("[", "{", "//", "```")) and named not in ("csv", "tsv") else "csv"
    corpus = reader.corpus
    asks_for_table = corpus.column is not None or corpus.delimiter is not None
    for form, start in _STARTS.items():
        if start.match(head) and not (asks_for_table and named in ("csv", "tsv")):
            return form
    return named or ("csv" if asks_for_table else "text")


def is_hub_id(source: str) -> bool:
    """Whether `source`, which is not on disk, is `owner/name` rather than a mistyped path."""
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source, re.ASCII):
        return False
    return not _FILE_ENDING.search(source) and not Path(source).parent.is_dir()


def unreachable(source: str, error: Exception) -> RecoveryError:
    return RecoveryError(
        f"{source} is not on disk, and cannot be read as a Hub dataset ({first_line(error)}). "
        "Check its id, config and revision, the network, and `hf auth login` if it is private."
    )


def _hub_file(corpus: Corpus, file: str) -> str:
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(corpus.source, file, repo_type="dataset", revision=corpus.revision)
    except Exception as error:  # The client passes on its transport's errors as well as its own.
        raise unreachable(corpus.source, error) from error


def _hub_rows(reader: Reader) -> Iterator[Row]:
    from datasets import load_dataset

    corpus, name = reader.corpus, reader.corpus.source
    try:
        # The first lines of a large dataset need not wait for all of it.
        splits = load_dataset(name, corpus.config, revision=corpus.revision, streaming=bool(corpus.first))
        split = corpus.split or (next(iter(splits)) if len(splits) == 1 else "train")
        if split not in splits:
            choice = f"Choose with --split: {', '.join(splits)}."
            raise RecoveryError(f"{name} has no split {split!r}. {choice}")
        rows = splits[split]
        names = list(rows.column_names or next(iter(rows), ()))
        for number, row in enumerate(rows.select_columns(used_columns(names, reader) or names[:1]), 1):
            yield Row(name, number, dict.fromkeys(names) | row)
    except RecoveryError:
        raise
    except Exception as error:  # Each of the library's builders and transports fails in its own way.
        if "Config name is missing" in str(error):
            configs = ", ".join(re.findall(r"'([^']+)'", str(error).splitlines()[1])[:20])
            choice = f"Choose with --config: {configs}."
            raise RecoveryError(f"{name} has several configs. {choice}") from error
        raise unreachable(name, error) from error
