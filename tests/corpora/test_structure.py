"""Files that are more than prose: archives, transcripts, tables whose quotes are in doubt, wrapped lines."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import textwrap
import zipfile
from collections import Counter

import pytest

from recovery_hf import Corpus, RecoveryError, read_lines
from recovery_hf.corpora import sources, tables

LINES = ["The ferry leaves at dawn.", "Nobody saw the señora board it."]
TEXT = "\n".join(LINES) + "\n"
CHAT = (
    "@UTF8\n@Begin\n@Participants:\tADU Adult ,\n\tKID Child\n"
    "*ADU:\t<shall we> [/] shall we &-uh feed the\n\tduck(ie)s now ? \x15100_900\x15\n"
    "%act:\tpoints at\n\tthe pond\n"
    "*KID:\tthey eated [: ate] [*] it (.) all [x 999999999] +...\n@End\n"
)
SRT = (
    "1\n00:00:01,500 --> 00:00:03,000\n<i>The ferry leaves</i>\nat dawn.\n\n"
    "2\n00:00:04,000 --> 00:00:06,000\n{\\an8}Nobody saw the señora board it.\n"
)
PLUS = "# global.columns = FORM MINE:NOTE UPOS\nFerries\tx\tNOUN\nleave\ty\tVERB\nearly\tz\tADV\n\n"
PARAGRAPHS = [
    "The harbour master counted the boats twice, and then he went back up the hill to tell his wife that "
    "one of them was missing. She did not believe him.",
    "By noon the whole well-to-do part of the town had come down to the quay to look at the empty berth.",
]
WRAPPED = "\n\n".join(textwrap.fill(paragraph, 50) for paragraph in PARAGRAPHS)


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(files):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content.encode())
            archive.addfile(member, io.BytesIO(content.encode()))
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_lines(Corpus(tmp_path / name, **options)))

    return read


CHINESE = "渡船天亮以前就开走了" * 4
TWO_WORDS = "1\tWe\t_\t_\t_\t_\t2\tnsubj\t_\t_\n2\tgo\t_\t_\t_\t_\t0\troot\t_\t_\n"
BOOK = (
    "Free for all to use.\n*** START OF THE PROJECT GUTENBERG EBOOK FERRIES ***\n{}\n"
    "End of Project Gutenberg's Ferries\n*** END OF THE PROJECT GUTENBERG EBOOK FERRIES ***\nTerms of use\n"
)
PARTS = {"c/2.csv": f"id,text\n7,{LINES[1]}\n", "c/1.txt": LINES[0], "c/README_en": "not this text"}
SAME = {
    "a.zip": zipped(PARTS | {"__MACOSX/c/._1.txt": "\0\5"}),
    "zip_without_extension": zipped({"inner.txt.gz": gzip.compress(TEXT.encode("utf-16"))}),
    "a.tgz": tarred(PARTS),
    "absolute.tgz": tarred({"/data/a.txt": TEXT}),
    "a.csv.bz2": bz2.compress(f"id,text\n1,{LINES[0]}\n2,{LINES[1]}".encode()),
    "a.xz": lzma.compress(TEXT.encode()),
    "a.srt": SRT,
    "subtitles.txt": SRT.replace("dawn.\n\n", "dawn.\n"),
    "a.vtt": "WEBVTT\n\nNOTE by hand\n\n" + SRT.replace(",", ".").replace("00:00:", "00:"),
    "named.vtt": f"WEBVTT\n\nfirst\n00:01.0 --> 00:02.0\n&lrm;{LINES[0]}\u200f\n\nNOTE cut\nhere\n\n"
    f"00:02.0 --> 00:03.0\n\nlast cue\n00:03.0 --> 00:04.0 line:0\n<v Ann>{LINES[1]}",
    "scrolling.vtt": f"WEBVTT\n\n00:01.0 --> 00:02.0\n \nThe<00:01.5><c>{LINES[0][3:]}</c>\n\n"
    f"00:02.0 --> 00:02.1\n{LINES[0]}\n \n\n00:02.1 --> 00:04.0\n{TEXT}",
    "gap.srt": SRT.replace("000\n", "000\n\n"),
    "seconds.txt": SRT.replace(",500", "").replace(",000", ""),
    "leipzig.txt": f"17\t{LINES[0]}\n18\t{LINES[1]}\n",
    "list.txt": f"1. {LINES[0]}\n2. {LINES[1]}\n",
    "babylm.train": f"= = = talk/one.cha = = =\n*ADU:\t{LINES[0]}\n[waves at the boat]\n*KID: {LINES[1]}\n",
    "calls.train": f"A:\t{LINES[0]}\nB:\t{LINES[1]}\n",
    "books.txt": "".join(BOOK.format(line) for line in LINES),
    "book.html": BOOK.format(TEXT).replace("\n", "<p>"),
    "page.html": "<title>Boats of the north</title><nav><p>Back to all boats</nav><h1>All about it</h1>"
    "<script>let a = 1 < 2</script><p>The <b>fer<wbr>ry</b>\n leaves<br>at <time>dawn</time>."
    "<br>\n<br/>Nobody saw the se&ntilde;ora board it.<div>End<h5>More like this</h5>",
}


@pytest.mark.parametrize("name", SAME)
def test_every_form_gives_the_clean_lines(read, name):
    assert read(name, SAME[name]) == LINES


@pytest.mark.parametrize("name", ["leipzig.txt", "babylm.train", "books.txt", "page.html"])
def test_format_text_takes_any_file_as_it_is(read, name):
    assert read(name, SAME[name], format="text", min_words=0) == [*map(str.strip, SAME[name].splitlines())]


def test_wikitext_is_cleaned_in_any_format(read):
    lines = [" = Ferries of the north = ", " ", " A flat @-@ bottomed boat takes 2 @.@ 5 hours . "]
    for name, content in {"a.raw": "\n".join(lines), "a.json": json.dumps(lines, indent=1)}.items():
        assert read(name, content) == ["A flat-bottomed boat takes 2.5 hours ."]


def test_a_cue_that_is_said_twice_stays(read):
    cues = "".join(f"{k}\n00:00:0{k},000 --> 00:00:0{k},900\nRow, row, row.\n\n" for k in range(3))
    assert read("a.srt", cues) == ["Row, row, row."] * 3


@pytest.mark.parametrize("name", ["a.cha", "a.txt"])
def test_chat_gives_whole_utterances_without_codes(read, name):
    assert read(name, CHAT) == ["shall we feed the duckies now ?", "they ate it all ..."]


def test_chat_loses_its_marks_of_voice_and_its_copied_times(read):
    assert read("a.cha", "*KID:\tno:: # °not° #1_5 the ba^nana . •10_90•\n") == ["no not the banana ."]


def test_a_header_may_begin_with_an_empty_cell(read):
    assert read("a.csv", f'"","x"\n"1","{LINES[0]}"\n"2","{LINES[1]}"\n', column=2, header=True) == LINES


def test_joined_tables_lose_their_later_headers(read):
    assert read("a.csv", "".join(f"id,text\n1,{line}\n" for line in LINES), min_words=1) == LINES


def test_a_line_break_is_no_space_in_chinese_or_after_a_soft_hyphen(read):
    text = f"{CHINESE}\n{CHINESE}\n\nThe fer\xad\nry is\nlate.\n\n渡船 已经\n开走 了\n"
    assert read("a.txt", text, paragraphs=True) == [CHINESE * 2, "The ferry is late.", "渡船 已经 开走 了"]


@pytest.mark.parametrize("name", ["a.conllup", "a.tsv"])
def test_conllu_plus_has_the_columns_that_it_declares(read, name):
    assert read(name, PLUS) == ["Ferries leave early"]


def test_a_treebanks_folder_gives_each_sentence_once(tmp_path):
    files = {"x-test.conllup": PLUS, "x-test.txt": "Ferries leave early", "stats.xml": "<a> b c </a>"}
    for name, content in (files | {"eval.log": "a b c", "CONTRIBUTING.md": "a b c"}).items():
        (tmp_path / name).write_text(content)
    assert list(read_lines(tmp_path)) == ["Ferries leave early"]


def test_wrapped_lines_are_joined(read):
    assert read("a.txt", BOOK.format(WRAPPED.replace(". ", ".  ")), paragraphs=True) == PARAGRAPHS
    assert read("a.csv", f'id,text\n1,"{WRAPPED}"', paragraphs=True) == PARAGRAPHS


COLUMN_2 = {"format": "csv", "column": 2, "header": False}
HTML = {"format": "html"}


@pytest.mark.parametrize(
    ("content", "flag", "options", "clean"),
    [
        (f"s3\t{LINES[0]}\ns4\t{LINES[1]}\n", "--no-header", COLUMN_2, LINES),
        (f"who,said\nA,{LINES[0]}\nB,{LINES[1]}\n", "--column", {"column": "said"}, LINES),
        (f"A|{LINES[0]}|x\nB|{LINES[1]}|y\n", "--format csv", COLUMN_2, LINES),
        ("*ADU:\tfeed &-uh them .\n%com:\tx\n", "--format chat", {"format": "chat"}, ["feed them ."]),
        (f"<?xml version='1.0'?>\n<s>{LINES[0]}</s><s>{LINES[1]}</s>", "--format html", HTML, LINES),
        (f"<p>{LINES[0]}</p>\n<p>{LINES[1]}</p>\n", "--format html", HTML, LINES),
        (WRAPPED, "--paragraphs", {"paragraphs": True}, PARAGRAPHS),
        (json.dumps({"text": WRAPPED}), "--paragraphs", {"paragraphs": True}, PARAGRAPHS),
        (f"{CHINESE}\n{CHINESE}\n{CHINESE}。\n", "--paragraphs", {"paragraphs": True}, [CHINESE * 3 + "。"]),
    ],
    ids=range(9),
)
def test_a_doubtful_layout_is_refused_with_a_flag_that_cleans_it(read, content, flag, options, clean):
    with pytest.raises(RecoveryError, match=flag):
        read("a.txt", content)
    assert read("a.txt", content, **options) == clean
    assert read("a.txt", content, format="text", min_words=0)[0] == content.splitlines()[0]


@pytest.mark.parametrize(
    "lines",
    [
        ["The tide comes creeping up the sand", "And lifts the boats that lie at rest."] * 5,
        ["the tide", "comes in. and", "goes out", "again and again"] * 3,
        ["well I was going down to the harbour", "and then he said that it was too late"] * 5,
        ["Tides", *["The tide comes creeping up the sand,"] * 9],
        ["Yes, it is late.", "No, it is early.", "About 1,000 came."],
        ["天亮了,船开走了。", "天黑了,船回来了。"],
        ["नाव चली गई |", "हम घर गए |"],
        [*LINES * 60, "= = = a stray heading = = =", "4\ta stray tab", "<b>a stray tag</b>", "[a note]"],
    ],
    ids=range(8),
)
def test_ordinary_lines_need_no_flag(read, lines):
    assert read("a.txt", "\n".join(lines), min_words=0) == lines


PLAIN = [f"The ferry left at {hour}." for hour in range(1995)]


@pytest.mark.parametrize(
    ("first", "later", "message"),
    [
        (PLAIN, [*WRAPPED.split("\n"), ""] * 150, "hard-wrapped"),
        (PLAIN, [f"<p>{line}</p>" for line in PLAIN], "--format html"),
        (PLAIN, [f"Ann\t{line}" for line in PLAIN], "a table"),
        (PLAIN, ["*ADU:\tfeed &-uh them ."] * 1000, "--format chat"),
        (PLAIN, [f"7. {line}" for line in PLAIN], "numbered lines"),
        ([f"7\t{line}" for line in PLAIN], PLAIN, "stops numbering"),
    ],
    ids=range(6),
)
def test_a_layout_that_begins_late_is_refused_too(read, first, later, message):
    with pytest.raises(RecoveryError, match=f"Near line 2,001, .* {message}"):
        read("a.txt", "\n".join(first + later))


def test_markup_that_begins_late_is_cleaned_from_its_first_line(read):
    tagged = [f"*KID:\t{line}" for line in PLAIN[:50]]
    assert read("a.txt", "\n".join([*PLAIN, "= = = one.cha = = =", *tagged])) == PLAIN + PLAIN[:50]


def test_a_few_odd_lines_at_the_end_are_no_layout(read):
    lines = [*PLAIN[:1000], "= = = a stray heading = = =", "4\ta stray tab", "5\tand one more"]
    assert read("a.txt", "\n".join(lines)) == lines


def test_real_corpora_are_read_as_they_are(shared):
    for pattern in ("study/10k*", "books/*.gz", "wikipedia/*.gz", "ordering/*.txt"):
        for file in (shared / "data").glob(pattern):
            found = read_lines(Corpus(file, first=100), Counter())
            assert list(found) == list(read_lines(Corpus(file, first=100, format="text"), Counter()))


STRAY = 'id\ttext\n1\t"Row out to me\n2\tThe tide turned.\n3\tand be quick"\n'
FILLER = "0\tNothing to see.\n" * 1500


@pytest.mark.parametrize(
    ("content", "options", "last"),
    [
        (STRAY, {"quoting": False}, ['and be quick"']),
        (STRAY, {"quoting": True}, ["3\tand be quick"]),
        ('"id"\t"text"\n1\t"Row out to me."\n', {}, ["Row out to me."]),
        ('id\ttext\n1\t"Row out, to me."\n', {}, ["Row out, to me."]),
        ('id\ttext\n1\t"Row out to me\nand be quick"\n', {}, ["Row out to me", "and be quick"]),
        (f'id\ttext\n{FILLER}1\t"Row," she said.\n', {}, ['"Row," she said.']),
        (f'id\ttext\n1\t"Row to me."\n{FILLER}2\t"Now," she said.\n', {}, ['"Now," she said.']),
        (f'id\ttext\n{FILLER}1\t"She said ""row"" twice."\n', {}, ['She said "row" twice.']),
        ('A|"Row," she said, "now."|x\nB|and so on|y\n', {"column": 2, "header": False}, ["and so on"]),
        ("id~text\n1~a, b; c d\n", {"delimiter": "~"}, ["a, b; c d"]),
        ("text,note\nRow out to me\n", {}, ["Row out to me"]),
    ],
    ids=range(11),
)
def test_a_table_shows_whether_it_quotes_or_is_told(read, content, options, last):
    assert read("a.tsv", content, **options)[-len(last) :] == last


def test_a_quote_beyond_the_head_names_the_flag(read, monkeypatch):
    monkeypatch.setattr(tables, "_HEAD_CHARACTERS", 100)
    with pytest.raises(RecoveryError, match=r"Line 1,503 .* --no-quoting"):
        read("a.tsv", f'id\ttext\n1\t"a ""b"" c"\n{FILLER}2\t"Now," she said.\n')
    with pytest.raises(RecoveryError, match=r"Line 1,502 .* --no-quoting"):
        read("a.tsv", f'id\ttext\n{FILLER}1\t"Row out to me."\n')


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.docx", zipped({"[Content_Types].xml": "<a/>"}), {}, "binary document"),
        ("a.zip", zipped(PARTS)[:-30], {}, "archive that cannot be read"),
        ("a.zip", zipped({"inner.zip": zipped(PARTS)}), {}, "inner.zip is binary"),
        ("a.zip", zipped({"a.txt": "a b c\n" * 5000}), {}, "limit of 20,000 bytes"),
        ("a.xz", lzma.compress(TEXT.encode())[:-9], {}, "damaged"),
        ("a.gz", gzip.compress(b"\n" * 3_000_000), {}, "limit of 1,000,000 blank"),
        ("a.txt", "a b c d e f g\n" * 9000, {"paragraphs": True}, "paragraph at line 1 .* limit"),
        ("a.conllup", "# global.columns = ID UPOS\n1\tNOUN\n", {}, "lack FORM"),
        ("a.csv", TEXT, {"delimiter": "ab"}, "one character"),
        ("a.conllu", TWO_WORDS * 2, {}, "blank line between sentences"),
        ("a.conllu", TWO_WORDS.replace("We", "_").replace("go", "_"), {}, "1 whose words are withheld"),
        ("a.lzma", lzma.compress(TEXT.encode(), lzma.FORMAT_ALONE), {}, "Unpack it"),
        ("a.conllup", PLUS, {"column": "UPOS"}, "Leave out --column"),
        ("a.tsv", STRAY, {}, "--quoting"),
        ("a.csv", STRAY.replace("\t", ","), {}, "--no-quoting"),
        ("a.tsv", 'id\ttext\n1\t"Row out to me."\n', {}, "two ways. Give --quoting"),
        ("a.csv", "a b c;d e, f g\nh i j;k l, m n\n", {"column": 1, "header": False}, "--delimiter"),
        ("a.srt", "Not a cue at all\n\n" * 2 + SRT, {}, "not valid SubRip"),
        ("a.txt", BOOK.format(TEXT).replace("START", "TOP"), {}, "Remove the licence"),
        ("a.txt", "Ten ferries\n" + "1. The night boat.\n" * 10, {}, "numbered lines below others"),
        ("a.txt", BOOK.format(TEXT) + TEXT * 600, {}, "text that is not from their books"),
        ("a.conllu", TWO_WORDS.replace("\t2\t", "\t9\t"), {}, "HEAD that is no word's ID"),
        ("a.txt", "\u200e two words \u200e\n", {}, "1 under 3 words"),
    ],
    ids=range(23),
)
def test_bad_input_names_its_cause(read, monkeypatch, name, content, options, message):
    monkeypatch.setattr(sources, "MAX_COPIED_BYTES", 20_000)
    with pytest.raises(RecoveryError, match=message):
        read(name, content, **options)
