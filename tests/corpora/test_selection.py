import gzip
from collections import Counter

import pytest

from recovery_hf import Corpus, RecoveryError, read_lines
from recovery_hf.corpora.grammar import sentences

NUMBERED = [f"this is line {number}" for number in range(200)]


@pytest.fixture
def numbered(tmp_path):
    (tmp_path / "lines.txt").write_text("\n".join(NUMBERED))
    return tmp_path / "lines.txt"


def test_every_dropped_line_is_counted(tmp_path):
    (tmp_path / "a.csv").write_text("Title\nid,text\n1,a b\n2,a b c\n3,\n\n5,a b c d\n6,a b c d e\n")
    dropped = Counter()
    assert list(read_lines(Corpus(tmp_path / "a.csv", max_words=4), dropped)) == ["a b c", "a b c d"]
    reasons = ["above the header", "under 3 words", "over 4 words"]
    assert dropped == dict.fromkeys(reasons, 1) | {"blank": 2}


def test_paragraphs_split_into_sentences(tmp_path):
    expected = ["Mr. Hale left at 3.5 knots.", '"Is he gone?"', "“He is,” said Ann.", "Nobody minded much!"]
    (tmp_path / "a.txt").write_text(" ".join(expected), encoding="utf-8")
    assert list(read_lines(Corpus(tmp_path / "a.txt", sentences=True))) == expected


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        ("", ["渡船已经开走了。", "他说：“我们明天再来。”", "“那就明天见吧！”", "你还要等多久？"]),
        ("", ["船はもう出ました。", "「明日また来ましょう。」", "海は静かでした。"]),
        # Spaced as in French, whose rules take spaCy seconds to compile.
        (" ", ["La barca è già partita.", "« Torneremo domani. »", "« Davvero ? » chiese sua figlia."]),
        (" ", ["La barca è già partita.", "«\xa0Torneremo domani mattina.\xa0»", "Il mare era calmo."]),
        (" ", ["Das Boot fuhr am 3. Mai z.B. nach Kiel.", "»Wir kommen wieder.«", "Dann war es still."]),
        (" ", ["Лодка уже ушла.", "— Куда она ушла? — спросил старик.", "Никто не знал."]),
        (" ", ["The boat has left .", '" We will come back . "', "The sea was calm ."]),
    ],
    ids=range(7),
)
def test_sentences_keep_their_marks_in_any_script(tmp_path, between, expected):
    (tmp_path / "a.txt").write_text(between.join(expected), encoding="utf-8")
    assert list(read_lines(Corpus(tmp_path / "a.txt", sentences=True, min_words=0))) == expected


def test_later_lines_are_split_by_the_rules_of_their_own_natural_language(tmp_path):
    german = "Das Boot fuhr am 3. Mai nach Kiel."
    (tmp_path / "a.txt").write_text("It is the end.\n" * 1000 + f"{german}\n" * 10)
    assert list(read_lines(Corpus(tmp_path / "a.txt", sentences=True)))[1000:] == [german] * 10


def test_quotation_marks_can_be_made_straight(tmp_path):
    (tmp_path / "a.txt").write_text("“It’s late,” said ‘Ann’.", encoding="utf-8")
    assert list(read_lines(Corpus(tmp_path / "a.txt", straight_quotes=True))) == [
        "\"It's late,\" said 'Ann'."
    ]


def test_samples_are_seeded_nested_and_in_order(numbered):
    small, large = (list(read_lines(Corpus(numbered, sample=size))) for size in (10, 100))
    assert (len(small), len(large)) == (10, 100)
    assert set(small) < set(large)
    assert large == [line for line in NUMBERED if line in large] != NUMBERED[:100]
    assert small != list(read_lines(Corpus(numbered, sample=10, sample_seed=1)))
    assert list(read_lines(Corpus(numbered, first=5))) == NUMBERED[:5]
    with pytest.raises(RecoveryError, match="200 usable lines, too few"):
        list(read_lines(Corpus(numbered, sample=201)))


def test_a_folder_is_read_in_order_of_name(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b/deep.csv").write_text("text\nthe second line\n")
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"the first line"))
    (tmp_path / "README.md").write_text("not part of it")
    (tmp_path / ".DS_Store").write_bytes(b"\0\1")
    assert list(read_lines(tmp_path)) == ["the first line", "the second line"]


def test_the_grammar_is_a_corpus():
    assert list(read_lines(Corpus("grammar", first=20, min_words=0))) == sentences(20, 0)


@pytest.mark.parametrize("source", ["missing.txt", "missing", "data/missing.txt", "/no/such/folder"])
def test_a_mistyped_path_is_not_taken_for_a_hub_id(source):
    with pytest.raises(RecoveryError, match="There is no file or folder"):
        list(read_lines(source))


@pytest.mark.parametrize(
    ("corpus", "name"),
    [
        (Corpus("/home/me/10k_gutenberg.train.gz"), "10k_gutenberg"),
        (Corpus("https://example.org/my%20text.csv?token=1"), "my_text"),
        (Corpus("owner/glue", config="sst2"), "glue_sst2"),
        (Corpus("a.txt", label="novels"), "novels"),
    ],
)
def test_names_hold_no_path(corpus, name):
    assert corpus.name == name
