"""Arcs restored, chrF, and scripts without spaces."""

import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st

from recovery_hf import RecoveryError, ScoreConfig, load_metric
from recovery_hf.core.restored import word_places
from recovery_hf.report.pieces import marked_words

TREE = {"words": ["The", "dog", "saw", "a", "cat"], "heads": [2, 3, 0, 5, 3]}
LINE = " ".join(TREE["words"])


@pytest.mark.parametrize(
    ("words", "reference", "prediction", "places"),
    [
        ("a|cat|,|a|dog", "a cat, a dog", "a dog, a cat", [0, 4, 2, 3, 1]),
        ("a|cat|sat", "a cat sat", "a cats sat", [0, None, 2]),
        ("a|cat|sat", "a cat sat", "a big cat sat", [0, 2, 3]),
        ("a|cat|sat", "a cat sat", " cata sat", [1, 0, 2]),
        ("a|cat", "a cat", "", [None, None]),
        ("do|n't|go|!", "don't go!", "go, don't!", [2, 3, 0, 4]),
        ("vient|de|le|parc", "vient du parc", "du parc vient", [3, 0, 1, 2]),
        ("vient|de|le|parc", "vient du parc", "de le parc vient", [3, 0, 1, 2]),
        ("des|noix|de|les|bois", "des noix des bois", "oh des noix des bois", [1, 2, 3, 4, 5]),
        ("aby|by|šel|.", "aby šel.", "šel aby.", [1, 2, 0, 3]),
        ("học sinh|học|bài", "học sinh học bài", "bài học sinh học", [1, 2, 0]),
        ("東京|都|と|東京都", "東京都と東京都", "あの東京都と東京都", [1, 2, 3, 4]),
        ("東京|都|と|東京都", "東京都と東京都", "東京都 と 東京 都", [2, 3, 1, 0]),
        ("猫|が|寝|た", "猫が寝た", "子犬が寝た", [None, 1, 2, 3]),
        ("好|，|走", "好，走", "走,好", [2, 1, 0]),
    ],
)
def test_the_references_words_are_found(words, reference, prediction, places):
    assert word_places(words.split("|"), reference, prediction) == places


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(*[st.lists(st.text("ab \u0301猫,\u200d´", max_size=3), max_size=5)] * 3)
def test_any_text_gives_each_word_a_place_of_its_own_or_none(words, reference, prediction):
    places = word_places(words, "".join(reference), "".join(prediction))
    found = [place for place in places if place is not None]
    assert len(places) == len(words) and len(set(found)) == len(found)


def test_arcs_restored_from_gold_trees_needs_no_parser():
    metric = load_metric("arcs_restored", parser="no_such_parser", per_line=True)
    lines = [LINE, "dog The saw a cat", "The dog saw cat", "", LINE]
    metric.add_batch(predictions=lines[:1], references=[LINE], trees=[TREE])
    result = metric.compute(predictions=lines[1:], references=[LINE] * 4, trees=[TREE] * 3 + [None])
    assert result["per_line"]["arcs_restored"] == [1, 0.5, 0.5, 0, None]
    assert result["without_arcs"] == 1 and "|parser:gold|" in result["signature"]


def test_arcs_restored_from_a_parser(parser):
    result = load_metric("arcs_restored").compute(
        predictions=["dog The saw a cat"], references=[LINE.replace(" ", "  ", 1)], parser=parser
    )
    assert result["arcs_restored"] == 0.5 and f"|parser:{parser}" in result["signature"]


@pytest.mark.parametrize(
    ("trees", "message"),
    [
        (TREE, "an item for each line"),
        ([["a"]], "needs `words`"),
        ([TREE | {"heads": [1, 2, 2, 4, 2]}], "counted from 1"),
        ([TREE | {"heads": [2, 0]}], "each of its 5 words"),
    ],
)
def test_bad_trees_are_refused(trees, message):
    with pytest.raises(RecoveryError, match=message):
        load_metric("arcs_restored").compute(predictions=[LINE], references=[LINE], trees=trees)


def test_chrf_is_sacrebleus_and_only_on_request():
    lines = {"predictions": ["the cat sat", "猫が寝た", ""], "references": ["a cat sat", "犬が寝た", "so"]}
    metric, theirs = load_metric("recovery_match"), sacrebleu.CHRF()
    result = metric.compute(**lines, chrf=True)
    assert result["chrf"] == pytest.approx(
        theirs.corpus_score(lines["predictions"], [lines["references"]]).score
    )
    assert f"chrf:({theirs.get_signature()})" in result["signature"]
    assert "chrf" not in metric.compute(**lines) and "chrf" not in ScoreConfig(("recovery_match",)).keys


def test_each_character_of_a_script_without_spaces_is_a_word():
    wanted, metric = "私は「BBC」の記者です。", load_metric("recovery_match")
    right = metric.compute(predictions=[wanted, "私 は 「 BBC 」 の 記者 です 。"], references=[wanted] * 2)
    assert (right["bleu"], round(right["corpus_bleu"]), right["missing_word_rate"]) == (1, 100, 0)
    assert "|unspaced-scripts:characters|" in right["signature"]
    wrong = metric.compute(predictions=["が猫寝る"], references=["猫が寝た"], sources=["が猫寝た"])
    assert (wrong["missing_word_rate"], wrong["extra_word_rate"]) == (0.25, 0.25)
    assert wrong["excess_copying"] == pytest.approx(1 / 3)
    marked = marked_words("犬が 寝た", "猫が寝た")
    assert marked.striptags() == "猫 犬が 寝た" and (marked.count("wrong"), marked.count("right")) == (1, 3)


def test_an_english_line_that_quotes_such_a_script_is_split_at_spaces():
    result = load_metric("recovery_match").compute(
        predictions=["They flew to 京都 today"], references=["They flew to 東京都 today"]
    )
    assert result["missing_word_rate"] == 0.2 and "unspaced" not in result["signature"]


TURKISH = ["Küçük kardeşim her sabah okula yürüyerek gidiyor.", "Dün akşam güzel bir kitap okudum."]


@pytest.mark.parametrize(
    "name",
    ["arc_survival", "arcs_restored", "average_dependency_length", "dependency_triple_f1", "naturalness"],
)
def test_other_text_is_never_taken_for_english(name, parser):
    lines = {"predictions": TURKISH, "references": TURKISH}
    with pytest.raises(RecoveryError, match="`tr`"):
        load_metric(name).compute(**lines)
    with pytest.raises(RecoveryError, match="`tr`"):
        load_metric(name, parser=parser).compute(**lines)
    with pytest.raises(RecoveryError, match="`hi`"):
        load_metric(name, lang="hi").compute(predictions=[LINE], references=[LINE])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("می\u200cروم", "میروم"),
        ("👩\u200d💻", "👩💻"),
        ("x²", "x2"),
        ("a  b", "a b"),
        ("It’s", "It's"),
    ],
)
def test_a_difference_that_shows_still_counts(first, second):
    assert load_metric("recovery_match").compute(predictions=[first], references=[second])["exact_match"] == 0
