"""Files that are more than prose: archives, transcripts, tables whose quotes are in doubt, wrapped lines."""

import bz2
import gzip
import io
import logging
import lzma
import tarfile
import textwrap
import zipfile
from collections import Counter

import pytest

from recovery_hf import Corpus, RecoveryError, read_lines
from recovery_hf.corpora import formats, quoting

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
def notices(monkeypatch):
    """The warnings given so far."""
    found, handler = [], logging.Handler(logging.WARNING)
    handler.emit = lambda record: found.append(record.getMessage())
    monkeypatch.setattr(logging.getLogger("recovery_hf"), "handlers", [handler])
    return found


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_lines(Corpus(tmp_path / name, **options)))

    return read


CHINESE = "渡船天亮以前就开走了" * 4
TWO_WORDS = "1\tWe\t_\t_\t_\t_\t2\tnsubj\t_\t_\n2\tgo\t_\t_\t_\t_\t0\troot\t_\t_\n"
PARTS = {"c/2.csv": f"id,text\n7,{LINES[1]}\n", "c/1.txt": LINES[0], "c/README_en": "not this text"}
SAME = {
    "a.zip": zipped(PARTS | {"__MACOSX/c/._1.txt": "\0\5"}),
    "zip_without_extension": zipped({"inner.txt.gz": gzip.compress(TEXT.encode("utf-16"))}),
    "a.tgz": tarred(PARTS),
    "a.csv.bz2": bz2.compress(f"id,text\n1,{LINES[0]}\n2,{LINES[1]}".encode()),
    "a.xz": lzma.compress(TEXT.encode()),
    "a.srt": SRT,
    "subtitles.txt": SRT.replace("dawn.\n\n", "dawn.\n"),
    "a.vtt": "WEBVTT\n\nNOTE by hand\n\n" + SRT.replace(",", ".").replace("00:00:", "00:"),
}


@pytest.mark.parametrize("name", SAME)
def test_every_form_gives_the_clean_lines(read, notices, name):
    assert read(name, SAME[name]) == LINES
    assert not notices


@pytest.mark.parametrize("name", ["a.cha", "a.txt"])
def test_chat_gives_whole_utterances_without_codes(read, name):
    assert read(name, CHAT) == ["shall we feed the duckies now ?", "they ate it all ..."]


def test_chat_loses_its_marks_of_voice_and_its_copied_times(read):
    assert read("a.cha", "*KID:\tno:: °not° the ba^nana . •10_90•\n") == ["no not the banana ."]


def test_a_column_is_not_ignored_in_silence(read, notices):
    assert read("a.conllup", PLUS, column="UPOS") == ["Ferries leave early"]
    assert len(notices) == 1 and "--column does not apply" in notices[0]


def test_a_header_may_begin_with_an_empty_cell(read):
    assert read("a.csv", f'"","x"\n"1","{LINES[0]}"\n"2","{LINES[1]}"\n', column=2, header=True) == LINES


def test_a_line_break_is_no_space_in_chinese_or_after_a_soft_hyphen(read):
    text = f"{CHINESE}\n{CHINESE}\n\nThe fer\xad\nry is\nlate.\n\n渡船 已经\n开走 了\n"
    assert read("a.txt", text, paragraphs=True) == [CHINESE * 2, "The ferry is late.", "渡船 已经 开走 了"]


def test_project_gutenbergs_licence_is_noticed(read, notices):
    read("a.txt", f"Free for all to use.\n*** START OF THE PROJECT GUTENBERG EBOOK FERRIES ***\n{TEXT}")
    assert len(notices) == 1 and "licence" in notices[0]


@pytest.mark.parametrize("name", ["a.conllup", "a.tsv"])
def test_conllu_plus_has_the_columns_that_it_declares(read, name):
    assert read(name, PLUS) == ["Ferries leave early"]


def test_a_treebanks_folder_gives_each_sentence_once(tmp_path):
    files = {"x-test.conllup": PLUS, "x-test.txt": "Ferries leave early", "stats.xml": "<a> b c </a>"}
    for name, content in (files | {"eval.log": "a b c", "CONTRIBUTING.md": "a b c"}).items():
        (tmp_path / name).write_text(content)
    assert list(read_lines(tmp_path)) == ["Ferries leave early"]


def test_wrapped_lines_are_noticed_and_joined(read, notices):
    assert read("a.txt", WRAPPED, paragraphs=True) == PARAGRAPHS
    assert read("a.csv", f'id,text\n1,"{WRAPPED}"', paragraphs=True) == PARAGRAPHS
    assert len(read("a.txt", WRAPPED, format="text")) > 2 and not notices
    read("a.txt", WRAPPED)
    assert len(notices) == 1 and "--paragraphs" in notices[0]


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        ("3\tThe ferry is late.\n4\tSo are we, sadly.\n", "--format tsv and --column"),
        ("who,said\nA,the ferry is late\nB,so are we\n", "--format csv and --column"),
        ("A|the ferry is late|x\nB|so are we|y\n", "--format csv and --column"),
        ("*ADU:\tfeed the ducks .\n%com:\tat the pond\n", "--format chat"),
        ("<?xml version='1.0'?>\n<text>\nThe ferry is late.\n</text>\n", "XML or HTML"),
        ("<p>The ferry is late.</p>\n<p>So are we.</p>\n", "XML or HTML"),
        ("(S (NP (NN rain)) (VP (VBZ falls)))\n", "bracketed trees"),
        ("The/DT ferry/NN left/VBD ./.\n", "tagged text"),
        ("Oslo NNP B-LOC\nsleeps VBZ O\n", "a token on each line"),
        ("<s>\nThe\tDT\tthe\nferry\tNN\tferry\nleft\tVBD\tleave\n</s>\nWe go now\n", "a token on each line"),
        ("0:00:01.500,0:00:03.000\nThe ferry is late.\n", "timestamps"),
        ("# ::snt Ferries leave.\n(l / leave-11\n  :ARG0 (f / ferry))\n", "AMR"),
        (f"{CHINESE}\n{CHINESE}\n{CHINESE}。\n", "--paragraphs"),
    ],
    ids=range(13),
)
def test_structure_read_as_prose_is_noticed(read, notices, content, remedy):
    read("a.txt", content, format="text")
    assert not notices
    read("a.txt", content)
    assert len(notices) == 1 and remedy in notices[0]


def test_real_corpora_raise_no_alarm(shared, notices):
    for pattern in ("study/1*", "books/*.gz", "bibles/*", "wikipedia/*.gz"):
        for file in (shared / "data").glob(pattern):
            assert len(list(read_lines(Corpus(file, first=500, min_words=1), Counter()))) == 500
    assert not notices


STRAY = 'id\ttext\n1\t"Row out to me\n2\tThe tide turned.\n3\tand be quick"\n'
FILLER = "0\tNothing to see.\n" * 1500


@pytest.mark.parametrize(
    ("content", "options", "last", "doubt"),
    [
        (STRAY, {}, ['"Row out to me', "The tide turned.", 'and be quick"'], "give --quoting"),
        (STRAY, {"quoting": False}, ['and be quick"'], None),
        (STRAY, {"quoting": True}, ["3\tand be quick"], None),
        (STRAY.replace("\t", ","), {}, ["3,and be quick"], "give --no-quoting"),
        ('id\ttext\n1\t"Row out to me."\n', {}, ["Row out to me."], "give --no-quoting"),
        ('"id"\t"text"\n1\t"Row out to me."\n', {}, ["Row out to me."], None),
        ('id\ttext\n1\t"Row out to me\nand be quick"\n', {}, ["Row out to me", "and be quick"], None),
        (f'id\ttext\n{FILLER}1\t"Row," she said.\n', {}, ['"Row," she said.'], None),
        (f'id\ttext\n1\t"Row to me."\n{FILLER}2\t"Now," she said.\n', {}, ['"Now," she said.'], None),
        (f'id\ttext\n{FILLER}1\t"She said ""row"" twice."\n', {}, ['She said "row" twice.'], None),
        ('A|"Row," she said, "now."|x\nB|and so on|y\n', {"column": 2, "header": False}, ["and so on"], None),
        ("a b c;d e, f g\nh i j;k l, m n\n", {"column": 1, "header": False}, ["h i j"], "--delimiter"),
        ("id~text\n1~a, b; c d\n", {"delimiter": "~"}, ["a, b; c d"], None),
    ],
    ids=range(13),
)
def test_two_readings_are_never_settled_in_silence(read, notices, content, options, last, doubt):
    assert read("a.tsv", content, **options)[-len(last) :] == last
    assert [doubt in notice for notice in notices] == ([True] if doubt else [])


def test_a_quote_beyond_the_look_ahead_names_the_flag(read, monkeypatch):
    monkeypatch.setattr(quoting, "_LOOK_AHEAD_CHARACTERS", 100)
    with pytest.raises(RecoveryError, match=r"Line 1,503 .* --no-quoting"):
        read("a.tsv", f'id\ttext\n1\t"a ""b"" c"\n{FILLER}2\t"Now," she said.\n')


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.docx", zipped({"[Content_Types].xml": "<a/>"}), {}, "binary document"),
        ("a.zip", zipped(PARTS)[:-30], {}, "archive that cannot be read"),
        ("a.zip", zipped({"inner.zip": zipped(PARTS)}), {}, "inner.zip is a binary file"),
        ("a.zip", zipped({"a.txt": "a b c\n" * 5000}), {}, "limit of 20,000 bytes"),
        ("a.xz", lzma.compress(TEXT.encode())[:-9], {}, "damaged"),
        ("a.gz", gzip.compress(b"\n" * 3_000_000), {}, "limit of 1,000,000 blank"),
        ("a.txt", "a b c d e f g\n" * 9000, {"paragraphs": True}, "paragraph at line 1 .* limit"),
        ("a.conllup", "# global.columns = ID UPOS\n1\tNOUN\n", {}, "lack FORM"),
        ("a.csv", TEXT, {"delimiter": "ab"}, "one character"),
        ("a.conllu", TWO_WORDS * 2, {}, "blank line between sentences"),
        ("a.conllu", TWO_WORDS.replace("We", "_").replace("go", "_"), {}, "1 whose words are withheld"),
        ("a.lzma", lzma.compress(TEXT.encode(), lzma.FORMAT_ALONE), {}, "Unpack it"),
    ],
    ids=range(12),
)
def test_bad_input_names_its_cause(read, monkeypatch, name, content, options, message):
    monkeypatch.setattr(formats, "MAX_COPIED_BYTES", 20_000)
    with pytest.raises(RecoveryError, match=message):
        read(name, content, **options)
