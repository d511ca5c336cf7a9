"""Mallows and the tree languages, against brute force and exact distributions."""

import json
import re
from collections import Counter
from itertools import combinations, permutations, product
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chisquare
from treebanks import FRENCH, write_treebank

from recovery_hf import ParserOptions, RecoveryError, TreeLanguage, get_language, perturb_lines
from recovery_hf.cli import main
from recovery_hf.core.sentences import Sentence, Word
from recovery_hf.languages import registry
from recovery_hf.languages.base import Line
from recovery_hf.languages.trees import with_ud_names

TREE_LANGUAGES = ["random-projective", "minimal-projective", "head-final", "head-initial", "grammar-s3"]
TABLE = "relation,side,distance\nnsubj,1,2\nobl,1,1\ncase,0,1\ndet,0.5,1\namod,0.5,1\npunct,-1,9\n"


def tree(heads, relations=None):
    relations = relations or ["dep"] * len(heads)
    return Sentence(Word("w", head=h, relation=r) for h, r in zip(heads, relations, strict=True))


def ordered(name, words, rng=None):
    return tuple(get_language(name).order_words(words, rng))


def total_length(words, order):
    return sum(abs(order.index(word) - order.index(head)) for word, head in words.arcs())


def projective_orders(words):
    subtrees = [{index} for index in range(len(words))]
    for word, head in reversed(words.arcs()):  # In these trees a head's index is below its dependents'.
        subtrees[head] |= subtrees[word]
    for order in permutations(range(len(words))):
        places = ([order.index(word) for word in subtree] for subtree in subtrees)
        if all(max(some) - min(some) < len(some) for some in places):
            yield order


def perturbed(capsys, *arguments):
    assert main(["perturb", *arguments]) == 0
    out, err = capsys.readouterr()
    return [json.loads(line)["perturbed"] for line in out.splitlines()], err


@pytest.mark.parametrize("percent", [30, 80, 100])
def test_mallows_has_its_exact_distribution(percent):
    language, rng = get_language(f"mallows-p{percent}"), np.random.default_rng(0)
    seen = Counter(tuple(language.order(4, rng)) for _ in range(4000))
    orders = list(permutations(range(4)))
    weights = np.array([(percent / 100) ** sum(a > b for a, b in combinations(order, 2)) for order in orders])
    assert chisquare([seen[order] for order in orders], 4000 * weights / weights.sum()).pvalue > 0.01


def test_the_ends_of_the_mallows_dial():
    assert [get_language("mallows-p0").order(n, np.random.default_rng(0)) for n in (0, 3)] == [[], [0, 1, 2]]
    with pytest.raises(RecoveryError, match="at most 100"):
        get_language("mallows-p101")


def test_minimal_projective_is_the_shortest_by_brute_force():
    every = [heads for n in range(1, 6) for heads in product(*map(range, range(1, n)))]
    for heads in [*every, (0, 0, 0, 1, 1, 1), (0, 1, 1, 1, 2, 2), (0, 0, 1, 1, 2, 3)]:
        words = tree([None, *heads])
        lengths = {order: total_length(words, order) for order in projective_orders(words)}
        assert lengths[ordered("minimal-projective", words)] == min(lengths.values())


def test_random_projective_is_uniform_over_the_projective_orders():
    words, rng = tree([None, 0, 0, 1, 1]), np.random.default_rng(0)
    seen = Counter(ordered("random-projective", words, rng) for _ in range(2000))
    assert set(seen) == set(projective_orders(words)) and chisquare(list(seen.values())).pvalue > 0.01
    # (Σ s(2d + 1) − 1) / 6
    assert np.mean([total_length(words, order) for order in seen]) == pytest.approx((25 + 15 + 3 - 1) / 6)


def test_heads_go_last_or_first_and_crossing_arcs_are_undone():
    words = tree([2, 3, 3, None, 3])
    assert ordered("head-final", words) == (1, 0, 2, 4, 3)
    assert ordered("head-initial", words) == (3, 1, 2, 0, 4)


@pytest.mark.parametrize("name", TREE_LANGUAGES)
def test_roots_keep_their_order_and_depth_is_no_limit(name):
    rng = np.random.default_rng(0)
    order = ordered(name, tree([None, 0, 3, None, 3]), rng)
    assert set(order[:2]) == {0, 1} and len(set(order)) == 5
    assert sorted(ordered(name, tree([None, *range(3000)]), rng)) == list(range(3001))


def test_a_seeded_grammar_depends_on_the_seed_and_the_relations_name_alone():
    relations = ["root", "nsubj", "obj", "obl", "advmod", "aux"]
    words, subtyped = tree([None, *[0] * 5], relations), tree([None, *[0] * 5], [f"{r}:x" for r in relations])
    turned = tree([*[5] * 5, None], relations[::-1])
    assert ordered("grammar-s1", words) == ordered("grammar-s1", subtyped) != ordered("grammar-s2", words)
    assert ordered("grammar-s1", words) == tuple(5 - index for index in ordered("grammar-s1", turned))
    drawn = np.array([get_language(f"grammar-s{seed}").weights("obj") for seed in range(200)])
    assert abs(drawn).max() < 0.5 and abs(drawn.mean()) < 0.05 and drawn.std() > 0.25


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        "\ufeff" + TABLE.replace(",", ";").replace(".", ",").replace("\n", "\r\n").replace("side", "Side"),
    ],
)
def test_a_table_orders_by_side_and_distance_with_ties_kept(tmp_path, capsys, content):
    (tmp_path / "weights.csv").write_bytes(content.encode())
    corpus = write_treebank(tmp_path / "fr.conllu", FRENCH[:1])
    lines, _ = perturbed(capsys, "grammar-table", corpus, "--weights", str(tmp_path / "weights.csv"))
    assert lines == ["Il le vieux chat de parle ."]


def test_a_tables_weights_are_among_its_settings(tmp_path):
    def digest(content):
        (tmp_path / "w.csv").write_text(content)
        return get_language("grammar-table", ParserOptions(weights=str(tmp_path / "w.csv"))).settings(
            gold=True
        )

    assert digest(TABLE) == digest(TABLE.replace(",", ";")) != digest(TABLE.replace("9", "8"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Give --weights FILE"),
        (TABLE, "no row for these relations of the corpus: 'cop', 'nummod', 'obj', 'parataxis'"),
        (TABLE + "det,1,1\n", "'det' a second time"),
        (TABLE + "nmod:poss,1,1\n", "cut at the colon"),
        (TABLE + "obj,left,1\n", "Row 8 of .* side 'left', which is not a number"),
        (TABLE + "obj,1,nan\n", "not a number"),
        ("relation,side\ndet,1\n", "distance"),
    ],
)
def test_a_table_that_cannot_work_is_refused(tmp_path, capsys, content, message):
    (tmp_path / "w.csv").write_text(content or "")
    flags = ["--weights", str(tmp_path / "w.csv")] if content else []
    assert main(["perturb", "grammar-table", write_treebank(tmp_path / "fr.conllu", FRENCH), *flags]) == 2
    assert re.search(message, capsys.readouterr().err)


def test_a_cycle_is_dropped_and_counted(tmp_path, capsys):
    corpus = write_treebank(tmp_path / "fr.conllu", [("a b c", "a/2/x b/1/x c/0/root"), FRENCH[2]])
    lines, notes = perturbed(capsys, "head-initial", corpus)
    assert lines == ["là chat Le est ."] and "Line 1 is dropped: its heads form a cycle" in notes


def test_lines_with_no_heads_go_to_the_parser_with_a_notice(tmp_path, capsys):
    corpus = write_treebank(tmp_path / "en.conllu", [("She reads books", "She/_/_ reads/_/_ books/_/_")])
    lines, notes = perturbed(capsys, "head-final", corpus, "--parser", "en_core_web_sm")
    assert lines == ["She books reads"] and "come from the parser en_core_web_sm" in notes


@pytest.mark.parametrize("unit", ["word", "token", "character"])
def test_a_parse_of_two_sentences_serves_in_any_unit(unit):
    language = get_language("head-final", ParserOptions("en_core_web_sm"))
    [pair] = perturb_lines(language, ["She reads  books. He eats bread."], unit=unit)
    assert pair.perturbed.replace(" ", "") == "Shebooks.readsHebread.eats"


def test_the_manuals_own_tree_language(tmp_path, capsys, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/languages.md").read_text(encoding="utf-8")
    [code] = [text for text in re.findall(r"```python\n(.*?)```", page, re.S) if "TreeLanguage" in text]
    assert len([line for line in code.splitlines() if line.strip()]) <= 10
    (tmp_path / "mine.py").write_text(code)
    monkeypatch.setenv("RECOVERY_HF_PLUGINS", "")
    monkeypatch.setattr(registry, "_REGISTERED", {})
    corpus = write_treebank(tmp_path / "fr.conllu", FRENCH[:1])
    lines, _ = perturbed(capsys, "determiners-after", corpus, "--plugin", str(tmp_path / "mine.py"))
    assert lines == ["Il parle de vieux chat le ."]
    assert main(["damage", "determiners-after", corpus, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[1]["scores"]["exact_direction_kept"]["value"] == 5 / 6


class ObjectFirst(TreeLanguage):
    name = "object-first"

    def order_words(self, words, rng):
        return sorted(range(len(words)), key=lambda at: words[at].relation != "obj")


def test_a_rule_sees_uds_names_and_the_pair_keeps_the_parsers():
    [pair] = perturb_lines(ObjectFirst(ParserOptions("small")), ["She reads books"])
    assert pair.perturbed == "books She reads"
    assert pair.tree["relations"] == ["nsubj", "ROOT", "dobj"]


def test_a_table_in_uds_names_orders_a_parse(tmp_path):
    (tmp_path / "w.csv").write_text("relation,side,distance\nnsubj,-1,1\nobj,1,1\nnmod,-1,1\n")
    language = get_language("grammar-table", ParserOptions("small", weights=str(tmp_path / "w.csv")))
    assert perturb_lines(language, ["She reads my books"])[0].perturbed == "books my reads She"


@pytest.mark.parametrize(
    ("given", "seen"),
    [
        ("nk/DET sb/NOUN ROOT/VERB oa/NOUN nk/NOUN cc/NOUN", "det nsubj root obj nk obl"),
        ("nsubjpass/NOUN ROOT/VERB dative/PRON dative/ADP cc/CCONJ", "nsubj:pass root iobj dative cc"),
        ("root/VERB dobj/NOUN", "root dobj"),
    ],
)
def test_labels_are_renamed_only_where_they_correspond(given, seen):
    labels = [label.split("/") for label in given.split()]
    words = Sentence(Word("w", relation=relation, pos=pos) for relation, pos in labels)
    assert [word.relation for word in with_ud_names(words)] == seen.split()


def test_settings_name_the_relations_only_where_the_order_depends_on_them():
    grammar, head_final = (
        get_language(name, ParserOptions("small")) for name in ("grammar-s1", "head-final")
    )
    assert grammar.settings() == head_final.settings() | {"relations": "ud"}
    assert grammar.settings(gold=True) == head_final.settings(gold=True) == {"annotation": "gold"}
    assert "relations" not in head_final.settings()


def test_with_no_parser_only_gold_trees_serve():
    language = get_language("head-final").for_lang("hu")
    gold = Line("w w", [], tree([None, 0]))
    assert language.annotate([gold]) == [gold]
    assert language.parses(has_trees=False) and not language.parses(has_trees=True)
    with pytest.raises(RecoveryError, match="no parser for the natural language `hu`"):
        language.annotate([Line("A macska alszik.", [])])


def test_an_invisible_mark_is_no_word_of_a_parse():
    [pair] = perturb_lines(get_language("head-final", ParserOptions("small")), ["She \u200e reads books"])
    assert sorted(pair.perturbed.split()) == ["She", "books", "reads"]
