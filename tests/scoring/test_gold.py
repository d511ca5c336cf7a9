"""Scores and damage in any unit, and from gold trees."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from treebanks import FRENCH, JAPANESE, write_treebank

from recovery_hf import (
    Corpus,
    Prediction,
    ScoreConfig,
    arc_table,
    damage,
    get_language,
    load_metric,
    perturb_lines,
    reference,
    score,
)
from recovery_hf.cli import main
from recovery_hf.corpora.selection import read_passages
from recovery_hf.decoding.predictions import write_predictions
from recovery_hf.pairs.options import Units
from recovery_hf.pairs.perturb import pairs_of
from recovery_hf.pairs.tokenizing import choose_units, tokenizer_for
from recovery_hf.scoring.arcs import pair_arcs

NO_PARSER = "./no-such-parser"
PUD = ["ar", "cs", "de", "en", "es", "fi", "fr", "hi", "id", "ja", "ko", "ru", "tr", "zh"]
# ADL in the real order, at the least, as expected of a random projective order, and with heads last.
GOLD_TABLE = {
    "en": (3.139, 1.863, 4.044, 5.125),
    "de": (3.705, 1.863, 3.995, 5.030),
    "ru": (2.914, 1.732, 3.680, 4.374),
    "ja": (2.879, 1.956, 4.497, 3.279),
}


@pytest.fixture
def treebank(tmp_path):
    return write_treebank(tmp_path / "mixed.conllu", FRENCH + JAPANESE)


def gold_pairs(source, name, unit="word", tokenizer=None):
    language = get_language(name)
    units = choose_units(language, "fr", Units(unit, tokenizer), own_tokenizer=False)
    return pairs_of(language, list(read_passages(Corpus(source))), 0, 0, tokenizer_for(units), "fr")


def surveyed(capsys, *arguments):
    assert main(["damage", *map(str, arguments), "--json", "--resamples", "100"]) == 0
    return {row["language"]: row for row in json.loads(capsys.readouterr().out)}


def test_the_answer_and_the_line_itself_are_both_right(treebank):
    pairs = gold_pairs(treebank, "full-reverse")
    config = ScoreConfig(("exact_match", "bleu", "arcs_restored", "chrf"), NO_PARSER)
    for side in ("answer", "text"):
        found = score([Prediction(pair, getattr(pair, side), "free") for pair in pairs], config)
        assert [s.value for s in found] == [1, 1, 1, 100]
    assert [s.value for s in score(reference("copy", "full-reverse", pairs[:3]), config)][0:3:2] == [0, 0]


@pytest.mark.parametrize("tokenizer", [None, "google-t5/t5-small"])
@pytest.mark.parametrize("gold", [True, False])
@pytest.mark.parametrize("unit", ["subword", "token", "word", "character"])
def test_damage_follows_any_unit_as_the_module_does(tmp_path, parser, unit, gold, tokenizer):
    if (unit, tokenizer) == ("character", "google-t5/t5-small"):
        tokenizer = "distilbert/distilgpt2"
    if gold:
        pairs = gold_pairs(write_treebank(tmp_path / "t.conllu", FRENCH[1:]), "full-reverse", unit, tokenizer)
    else:
        pairs = perturb_lines(
            "full-reverse", ["Zoé reads unputdownable books."], unit=unit, tokenizer=tokenizer
        )
    parser = NO_PARSER if gold else parser
    found = {
        s.metric: s for s in damage(pairs, get_language("full-reverse").info, ScoreConfig(("f1",), parser))
    }
    assert (found["exact_direction_kept"].value, found["exact_length_kept"].value) == (0, 1)
    assert ("|parser:gold|" in found["exact_input_adl"].signature) == gold
    assert f"|unit:{unit}|" in found["local_entropy_m2"].signature
    result = load_metric("arc_survival").compute(
        predictions=[pair.perturbed for pair in pairs],
        references=[pair.text for pair in pairs],
        order=[pair.order for pair in pairs],
        trees=[pair.tree for pair in pairs] if gold else None,
        parser=parser,
        **pairs[0].tokenizer.entry,
    )
    pooled = found["exact_pooled_input_adl"]
    assert (result["pooled_input_adl"], result["signature"]) == (pooled.value, pooled.signature)
    assert (result["direction_kept"], result["length_kept"]) == (0, 1)


def test_the_words_of_one_token_move_apart(treebank):
    assert pair_arcs(gold_pairs(treebank, "even-odd-shuffle")[0], NO_PARSER).ranks == [0, 4, 1, 5, 2, 6, 3]


def test_a_treebanks_words_are_followed_without_its_heads(tmp_path, parser):
    file = write_treebank(tmp_path / "t.conllu", [("I don't know", "I/_/_ do/_/_ n't/_/_ know/_/_")])
    [pair] = gold_pairs(file, "even-odd-shuffle")
    assert pair_arcs(replace(pair, lang="en"), parser).ranks == [0, 2, 1, 3]


def test_with_gold_trees_an_arc_is_recovered_if_it_is_restored(treebank):
    pair = gold_pairs(treebank, "head-final")[0]
    table = arc_table([Prediction(pair, "Il parle du chat vieux.", "free")], NO_PARSER)
    assert list(table.dependent[table.recovered]) == ["Il", "."]
    assert list(table.length_after) == [6, 3, 2, 1, 2, 1]


def test_score_chooses_metrics_that_need_no_model(treebank, tmp_path, capsys):
    write_predictions(
        tmp_path / "p.jsonl", reference("inverse", "full-shuffle", gold_pairs(treebank, "full-shuffle"))
    )
    assert main(["score", str(tmp_path / "p.jsonl"), "--json"]) == 0
    out, err = capsys.readouterr()
    scores = json.loads(out)[0]["scores"]
    assert list(scores) == ["exact_match", "bleu", "arcs_restored", "excess_copying"]
    assert scores["exact_match"]["value"] == 1 and "Left out: f1, adl, perplexity" in err


def test_the_command_prints_a_table_that_explains_itself(treebank, capsys):
    assert main(["damage", "head-final,full-shuffle", treebank, "--parser", NO_PARSER]) == 0
    out = " ".join(capsys.readouterr().out.split())
    assert "original word 4 2.009 ±" in out and "full-shuffle word 4" in out
    for note in (
        "Direction kept: The share",
        "An entropy needs more text",
        "parser:gold",
    ):
        assert note in out


def test_the_commands_seed_tokenizer_and_language_model(treebank, capsys, tiny_lm):
    flags = ["--unit", "word", "--tokenizer", "bpe-300"]
    first = surveyed(capsys, "random-projective", treebank, *flags)["random-projective"]["scores"]
    rows = surveyed(capsys, "random-projective", treebank, *flags, "--seed", 1, "--perplexity-model", tiny_lm)
    second = rows["random-projective"]["scores"]
    assert first["exact_input_adl"]["value"] != second["exact_input_adl"]["value"]
    assert second.keys() - first.keys() == {"input_perplexity"}


def test_on_plain_text_the_command_names_its_parser(capsys, parser):
    rows = surveyed(capsys, "minimal-projective", "grammar", "--first", 8, "--parser", parser)
    natural, least = (
        rows["original"]["scores"]["adl"],
        rows["minimal-projective"]["scores"]["exact_input_adl"],
    )
    assert least["value"] < natural["value"] and least["signature"] == natural["signature"]


def test_all_rows_move_one_unit(capsys, parser):
    for languages, unit in (("full-shuffle,head-final", "word"), ("head-final,word-hop", "subword")):
        rows = surveyed(capsys, languages, "grammar", "--first", 8, "--parser", parser)
        assert {row["unit"] for row in rows.values()} == {unit}


def test_text_with_no_parser_gets_no_arcs(tmp_path, capsys):
    (tmp_path / "tr.txt").write_text("Küçük kardeşim her sabah okula yürüyerek gidiyor.\n")
    rows = surveyed(capsys, "full-shuffle", tmp_path / "tr.txt")
    assert {name.rpartition("_")[0] for row in rows.values() for name in row["scores"]} == {"local_entropy"}


def test_lines_with_no_usable_tree_are_counted(tmp_path, capsys):
    file = write_treebank(tmp_path / "t.conllu", [*FRENCH, ("a b c", "a/2/x b/1/x c/0/root")])
    row = surveyed(capsys, "head-final", file)["head-final"]
    assert row["n"] == 3 and "1 (its heads form a cycle" in row["caveats"][0]
    file = write_treebank(tmp_path / "t.conllu", [*FRENCH, ("a b c", "a/_/_ b/_/_ c/_/_")])
    row = surveyed(capsys, "full-shuffle", file, "--parser", NO_PARSER)["original"]
    assert (
        row["scores"]["adl"]["n"] == row["scores"]["pooled_adl"]["n"] == 3
        and "no gold tree" in row["caveats"][0]
    )


def test_neither_a_treebank_nor_a_mistake_waits_for_torch(treebank):
    mistakes = [["head-finale", treebank], ["head-final", "nowhere.txt"], ["grammar-table", "grammar"]]
    mistakes += [
        ["head-final,word-hop", "grammar", "--unit", "word"],
        ["head-final", "grammar", "--function-heads"],
    ]
    mistakes += [
        ["head-final", treebank, flag, "./x"] for flag in ("--seed", "--tokenizer", "--perplexity-model")
    ]
    script = f"""
import sys
from recovery_hf.cli import main
assert [main(["damage", *arguments]) for arguments in {mistakes}] == [2] * {len(mistakes)}
assert main(["damage", "head-final,full-shuffle", {treebank!r}]) == 0
assert not {{"torch", "spacy"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


@pytest.mark.parametrize(
    "code", ["de", *(pytest.param(code, marks=pytest.mark.slow) for code in ("en", "ru", "ja"))]
)
def test_the_gold_tree_table(shared, capsys, code):
    file = shared / f"data/ud/pud/{code}_pud-ud-test.conllu.gz"
    rows = surveyed(capsys, "minimal-projective,random-projective,head-final", file)
    found = [row["scores"]["exact_input_adl"]["value"] for row in rows.values()]
    # One draw of random orders may lie three standard errors from its expectation.
    for value, wanted, tolerance in zip(found, GOLD_TABLE[code], (0.005, 0.005, 0.07, 0.005), strict=True):
        assert value == pytest.approx(wanted, abs=tolerance)
    assert {row["n"] for row in rows.values()} == {1000}


def test_hahns_figures(shared, capsys):
    flags = [
        "--weights",
        shared / "oracles/hahn_vietnamese_grammar.csv",
        "--function-heads",
        "--no-punctuation",
    ]
    rows = surveyed(
        capsys, "grammar-table", shared / "data/ud/vi-ud-train.r2.1.conllu.gz", *flags, "--min-words", 0
    )
    found = [row["scores"]["exact_pooled_input_adl"]["value"] for row in rows.values()]
    assert found == pytest.approx([2.03427, 2.12914], abs=1e-5)


@pytest.mark.parametrize(
    ("code", "lines"), [("zh", 150), *(pytest.param(code, 1000, marks=pytest.mark.slow) for code in PUD)]
)
def test_no_line_of_a_treebank_is_lost_and_no_character_broken(shared, capsys, code, lines):
    corpus = [str(shared / f"data/ud/pud/{code}_pud-ud-test.conllu.gz"), "--first", str(lines)]
    assert main(["perturb", "nondeterministic-shuffle", *corpus, "--unit", "word"]) == 0
    out, err = capsys.readouterr()
    pairs = [json.loads(line) for line in out.splitlines()]
    assert len(pairs) == lines and "dropped" not in err
    for pair in pairs:
        assert sorted(pair["perturbed"].split()) == sorted(" ".join(pair["tree"]["words"]).split())
    for row in surveyed(capsys, "head-initial", *corpus).values():
        assert row["n"] == row["scores"]["exact_input_adl"]["n"] == lines


def test_beside_a_tree_language_every_row_moves_the_parsers_words(tmp_path, capsys):
    (tmp_path / "lines.txt").write_text("".join(f"I don't think it's {n} o'clock.\n" for n in range(40)))
    rows = surveyed(capsys, "head-final,full-shuffle", tmp_path / "lines.txt", "--parser", "small")
    assert len(set(re.findall(r"training-units:\d+", json.dumps(rows)))) == 1
