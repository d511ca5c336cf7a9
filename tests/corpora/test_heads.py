"""The options of gold trees, and word counts."""

from collections import Counter

import pytest
from treebanks import FRENCH, write_treebank

from recovery_hf import Corpus, RecoveryError, read_lines
from recovery_hf.corpora.passage import word_count
from recovery_hf.corpora.selection import read_passages


def arcs(words):
    return {(words[word].text, words[word].relation, words[head].text) for word, head in words.arcs()}


def test_function_words_become_heads(tmp_path):
    first, _, last = read_passages(Corpus(write_treebank(tmp_path / "t.conllu", FRENCH), function_heads=True))
    assert {("de", "obl:arg", "parle"), ("chat", "lifted_case", "de"), ("le", "det", "chat")} < arcs(
        first.words
    )
    assert ("là", "lifted_cop", "est") in arcs(last.words) and last.words[2].head is None


def test_punctuation_goes_with_its_subtree_and_from_the_text(tmp_path):
    more = [("«un (x)deux»", "«/6/punct un/6/dep (/6/punct x/3/dep )/6/punct deux/0/root »/6/punct")]
    more += [("? ! ?", "?/0/punct !/1/punct ?/1/punct"), ("a b c", "a/2/x b/1/x c/0/root")]
    corpus, dropped = (
        Corpus(write_treebank(tmp_path / "t.conllu", FRENCH[:2] + more), punctuation=False),
        Counter(),
    )
    found = list(read_passages(corpus, dropped, treebank_words=True))
    assert [line.text for line in found] == [
        "Il parle du vieux chat",
        "Elle paie 10 000 euros dit-on",
        "un deux",
    ]
    assert all(text[slice(*w.span)] == (w.multiword or w.text) for text, _, words, *_ in found for w in words)
    assert arcs(found[2].words) == {("un", "dep", "deux")}
    assert dropped == {"of punctuation alone": 1, "with no heads, or with a cycle of them": 1}


@pytest.mark.parametrize("option", [{"function_heads": True}, {"punctuation": False}])
def test_the_options_need_trees(tmp_path, option):
    headless = write_treebank(tmp_path / "t.conllu", [("a b c", "a/_/_ b/_/_ c/_/_")])
    for source in ("grammar", headless):
        with pytest.raises(RecoveryError, match="changes gold trees"):
            list(read_lines(Corpus(source, first=5, **option)))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("私は学生です。", 4),
        ("我们喜欢音乐。", 3),
        ("แมวกินปลา", 3),
        ("Ah , well-known café", 4),
        ("They flew to 東京都 today", 5),
    ],
)
def test_words_are_counted_in_any_script(text, words):
    assert word_count(text) == words


def test_the_length_filters_count_those_words_or_a_treebanks(tmp_path):
    (tmp_path / "ja.txt").write_text(
        "はい。\n私は学生です。\n私は毎日学校で日本語を勉強します。\n", encoding="utf-8"
    )
    assert list(read_lines(Corpus(tmp_path / "ja.txt", max_words=5))) == ["私は学生です。"]
    corpus = Corpus(
        write_treebank(tmp_path / "t.conllu", [("Viens ici!", "Viens/0/root ici/1/x !/1/punct"), FRENCH[2]])
    )
    assert [len(list(read_passages(corpus, treebank_words=own))) for own in (False, True)] == [1, 2]
