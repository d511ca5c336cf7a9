"""The same lines, however they were saved."""

import csv
import gzip
import io
import json
import random
import sys
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recovery_hf import Corpus, RecoveryError, read_lines
from recovery_hf.corpora import text as decoding
from recovery_hf.corpora.passage import MAX_LINE_CHARACTERS

LINES = ['"Well," she said; then she left.', "The café isn’t open, sadly.", "None of 007 is NaN"]
TEXT = "\n".join(LINES) + "\n"
CONLLU = (
    "# text = Dogs don't bark loudly.\n1\tDogs\tdog\t_\t_\t_\t0\t_\t_\t_\n\n"
    "1\tIt\tit\t_\t_\t_\t_\t_\t_\t_\n2-3\tisn't\t_\t_\t_\t_\t_\t_\t_\t_\n"
    "2\tis\tbe\t_\t_\t_\t_\t_\t_\t_\n3\tn't\tnot\t_\t_\t_\t_\t_\t_\t_\n3.1\tso\tso\t_\t_\t_\t_\t_\t_\t_\n"
    "4\tlate\tlate\t_\t_\t_\t_\t_\t_\tSpaceAfter=No\n5\t.\t.\t_\t_\t_\t_\t_\t_\t_\n"
)


def table(header=("id", "text"), delimiter=",", above=""):
    file = io.StringIO()
    rows = [[number, line] if len(header) != 1 else [line] for number, line in enumerate(LINES)]
    csv.writer(file, delimiter=delimiter).writerows([header, *rows] if header else rows)
    return above + file.getvalue()


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


JSONL = "".join(json.dumps({"id": 1, "Text": line}) + "\n" for line in LINES)
SAME = {
    "plain.anything": TEXT,
    "bom.txt": TEXT.encode("utf-8-sig"),
    "joined.txt": "".join(f"\ufeff{line}\n" for line in LINES),
    "utf16.txt": TEXT.encode("utf-16"),
    "utf16be.txt": TEXT.encode("utf-16-be"),
    "utf32.txt": TEXT.encode("utf-32"),
    "utf32le.txt": TEXT.encode("utf-32-le"),
    "crlf.txt": TEXT.replace("\n", "\r\n") + "\x1a",
    "cr.txt": TEXT.replace("\n", "\r"),
    "spaces.txt": "\n" + TEXT.replace("\n", " \t\n\n").rstrip(),
    "never_zipped.gz": TEXT,
    "[a]*::b.txt": TEXT,
    "zipped.txt": gzip.compress(TEXT.encode()),
    "comma.csv": table(),
    "zipped.CSV.gz": gzip.compress(table().encode("utf-16")),
    "semicolon.csv": table(("ID", " TEXT "), ";"),
    "title.csv": table(above="My corpus, 2024\n\n"),
    "padded_title.csv": table(delimiter=";", above="Text;\n;\n"),
    "excel.csv": table(delimiter=";", above="sep=;\r\n"),
    "fenced.csv": table(above="```csv\n") + "```\n",
    "trailing.csv": table().replace("\r\n", "  \n\n"),
    "one_column.csv": table(["sentence"]),
    "one_bare_column.csv": "Title\ntext\n" + TEXT,
    "no_header.csv": TEXT,
    "quoted.tsv": table(delimiter="\t"),
    "unquoted.tsv": "sentence\tlabel\n" + TEXT.replace("\n", "\t1\n"),
    "rows.jsonl": JSONL + "\n",
    "rows.json": JSONL,
    "rows.unknown": JSONL,
    "strings.json": "\n".join(map(json.dumps, LINES)),
    "list.jsonl": json.dumps(LINES, indent=1),
    "list.json": json.dumps(LINES, indent=1),
    "document.jsonl": json.dumps({"text": TEXT}),
    "rows.parquet": parquet(id=[1, 2, 3, 4], text=[*LINES, None]),
    "parquet.gz": gzip.compress(parquet(only=LINES)),
}


@pytest.fixture
def read(tmp_path):
    def read(name, content, dropped=None, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_lines(Corpus(tmp_path / name, **options), dropped))

    return read


@pytest.mark.parametrize("name", SAME)
def test_every_form_gives_the_clean_lines(read, name):
    assert read(name, SAME[name]) == LINES


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", table(("n", "Line"), ";", "A title\n"), {"column": "line"}),
        ("a.csv", table(("n", "line"), ",", "A title,\n"), {"column": "2", "header": True}),
        ("a.csv", table(()), {"column": "2", "header": False}),
        ("a.txt", table(("n", "line"), "\t"), {"column": "line"}),
        ("a.txt", table(), {"format": "csv"}),
        ("a.json", TEXT, {"format": "text"}),
        ("a.txt", TEXT.encode("mac-roman"), {"encoding": "mac-roman"}),
    ],
)
def test_options_settle_what_the_file_does_not(read, name, content, options):
    assert read(name, content, **options) == LINES


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", table(("source", "target")), {}, "which column .* --column.*'source', 'target'"),
        ("a.csv", table(("text", "Text")), {}, "which column"),
        ("a.csv", table(), {"column": "txet"}, "no column 'txet'"),
        ("a.csv", table(()), {"column": "2"}, "--header or --no-header"),
        ("a.csv", "id,text\n1,a b c\n2,a b, c d\n", {}, "Line 3 .* 3 cells, not 2"),
        ("a.csv", 'id,text\n1,"a b c\n2,a b c\n', {}, "Line 2 .* not a valid row"),
        ("a.jsonl", '{"text": "a b c"}\n{"text": \n', {}, "Line 2 .* not valid JSON"),
        ("a.jsonl", '{"text": "a b c"}\n{"other": "a b c"}\n', {}, "Row 2 .* no key 'text'"),
        ("a.jsonl", '{"text": ["a", "b"]}', {}, "where text should be"),
        ("a.jsonl", '{"text": "a b \\ud83d"}', {}, "half a Unicode character"),
        ("a.json", '[["b a", "a b"]]', {}, "import-pairs"),
        ("a.conllu", "1\tDogs\tdog\n", {}, "Line 1 .* not CoNLL-U"),
        ("a.parquet", TEXT, {}, "not a readable Parquet"),
        ("a.gz", gzip.compress(TEXT.encode())[:-9], {}, "damaged gzip"),
        ("a.txt", random.Random(0).randbytes(5000), {}, "binary"),
        ("a.txt", TEXT + "a \0 c", {}, "Line 4 .* binary or damaged"),
        ("a.txt", b"%PDF-1.7 a b c", {}, "binary"),
        ("a.txt", TEXT.encode() + b"one \xff byte", {}, "Line 4 .* not valid utf-8.* --encoding"),
        ("a.txt", "это не западный текст".encode("cp1251"), {}, "--encoding"),
        ("a.txt", TEXT.encode("cp1252"), {}, "Line 2 .* --encoding"),
        ("a.txt", "渡船は夜明けに出る".encode("iso2022_jp"), {}, "--encoding"),
        ("a.csv", "id,text\n1,a b c\nd e f\n", {}, "Line 3 .* 1 cells, not 2.* --quoting"),
        ("a.csv", "Review\na b c\n", {}, "--header or --no-header"),
        ("a.csv", "<!DOCTYPE html>\n<p>Sign in to go on</p>", {}, "web page"),
        ("a.txt", TEXT, {"lang": "German!"}, "lang"),
        ("a.txt", "", {}, "is empty"),
        ("a.txt", "too short\n", {}, "1 under 3 words.* --min-words"),
        ("a.txt", TEXT, {"encoding": "rot13"}, "Unknown encoding"),
        ("a.txt", TEXT, {"split": "train"}, "for Hub datasets"),
        ("a.jsonl", JSONL + json.dumps({"text": "a " * MAX_LINE_CHARACTERS}), {}, "Line 4 .* limit"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_bad_input_names_its_cause(read, name, content, options, message):
    with pytest.raises(RecoveryError, match=message):
        read(name, content, **options)


def test_a_legacy_byte_is_refused_however_late_it_comes(read, monkeypatch):
    monkeypatch.setattr(decoding, "CHUNK_CHARACTERS", 700)
    content = ("a b c d\r\n" * 9000 + TEXT).encode("cp1252")
    with pytest.raises(RecoveryError, match=r"Line 9,002 .* --encoding"):
        read("a.txt", content)
    assert read("a.txt", content, encoding="cp1252")[9000:] == LINES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32-be"])
def test_unicode_needs_no_flag_wherever_its_head_is_cut(read, encoding):
    for shift in range(1, 5):
        lines = ["x" * shift + " y z", *["лодка уже ушла " + "🚢" * 200] * 90]
        assert read("a.txt", "\n".join(lines).encode(encoding)) == lines


@pytest.mark.parametrize("name", ["a.conllu", "a.txt"])
def test_conllu_gives_its_text_or_spells_it_out(read, name):
    assert read(name, CONLLU) == ["Dogs don't bark loudly.", "It isn't late."]


def test_an_endless_line_is_refused_with_its_number(monkeypatch):
    class Endless(io.RawIOBase):
        start = b"a b c\n"

        def readable(self):
            return True

        def readinto(self, buffer):
            buffer[:], self.start = self.start.ljust(len(buffer), b"x"), b""
            return len(buffer)

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Endless())))
    with pytest.raises(RecoveryError, match=r"Line 2 of standard input .* 100,000 characters"):
        list(read_lines("-"))


def test_damaged_bytes_give_lines_or_a_clear_error(read):
    rng, outcomes = random.Random(0), Counter()
    for name, content in [*SAME.items(), ("a.conllu", CONLLU)] * 8:
        data = bytearray(content if isinstance(content, bytes) else content.encode())
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(data))
            data[at : at + rng.randint(0, 3)] = rng.choice(
                [rng.randbytes(1), *(bytes([c]) for c in b'"\n\t,;{[-=|')]
            )
        try:
            lines = read(name, bytes(data))
        except RecoveryError:
            outcomes["refused"] += 1
        else:
            assert all(line.encode() and "\n" not in line for line in lines)
            outcomes["spared a line" if set(lines) & set(LINES) else "read"] += 1
    assert outcomes["spared a line"] > outcomes.total() / 4 and outcomes["refused"] > outcomes.total() / 10
