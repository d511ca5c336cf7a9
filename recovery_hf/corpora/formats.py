"""Reading one file, in the format that its name or its first lines show."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from recovery_hf.corpora.corpus import COMPRESSED, Corpus, Format, is_url
from recovery_hf.corpora.delimited import delimited_rows
from recovery_hf.corpora.passage import MAX_LINE_CHARACTERS, MAX_ROW_CHARACTERS
from recovery_hf.corpora.records import Records, json_document, json_lines, parquet_rows
from recovery_hf.corpora.rows import Needs, Row
from recovery_hf.corpora.streams import open_bytes, shown
from recovery_hf.corpora.text import split_lines, text_chunks
from recovery_hf.corpora.treebanks import read_conllu

EXTENSIONS: dict[str, Format] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".conllu": "conllu",
}
_CONLLU_START = re.compile(r"(#.*\n)*+1(-\d+)?(\t[^\t\n]+){9}$", re.MULTILINE)
# A line of text may itself begin with a bracket or a brace, so one character does not tell.
_JSON_START = re.compile(r'\[\s*\[\s*"|(\[\s*)?\{\s*"[^"\n]*"\s*:')


def read_file(source: str, corpus: Corpus, needs: Needs, dropped: Counter[str]) -> Iterator[Row]:
    name = shown(source)
    path = COMPRESSED.sub("", (urlsplit(source).path if is_url(source) else source).lower())
    with open_bytes(source) as file:
        records = _records(file, name, EXTENSIONS.get(PurePosixPath(path).suffix), corpus, needs, dropped)
        yield from (Row(name, *record) for record in records)


def _records(
    file: io.BufferedReader,
    name: str,
    named: Format | None,
    corpus: Corpus,
    needs: Needs,
    dropped: Counter[str],
) -> Records:
    if (corpus.format or named) == "parquet" or file.peek().startswith(b"PAR1\x15"):
        return parquet_rows(file, name, needs)
    rest = text_chunks(file, name, corpus.encoding)
    first = next(rest, "")
    chunks, head = chain([first], rest), first.lstrip()
    form = corpus.format or _format(head, named, needs.table, corpus.column)
    if form == "text":
        # A perturbed line may be longer than its original.
        return enumerate(split_lines(chunks, name, MAX_LINE_CHARACTERS * (2 if needs.verbatim else 1)), 1)
    lines = split_lines(chunks, name, MAX_ROW_CHARACTERS)
    if form == "conllu":
        return ((passage.number, passage) for passage in read_conllu(lines, name))
    if form in ("csv", "tsv"):
        return delimited_rows(lines, name, corpus, needs, dropped)
    # Each kind of JSON is often saved under the other's extension.
    if re.match(r"\{.*\} *\n\s*\{", head) or (form == "jsonl" and not head.startswith("[")):
        return json_lines(lines, name)
    return json_document(chunks, name)


def _format(head: str, named: Format | None, table: bool, column: str | None) -> Format:
    if _JSON_START.match(head):
        return "jsonl" if named == "jsonl" else "json"
    if table and named not in ("csv", "tsv"):
        return "json" if head.startswith(("[", "{")) else "csv"
    return named or ("conllu" if _CONLLU_START.match(head) else "text" if column is None else "csv")
