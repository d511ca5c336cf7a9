from dataclasses import replace

import pytest

from recovery_hf import RecoveryError, ScoreConfig, arc_table, damage
from recovery_hf.core.tokens import GPT2
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.languages.registry import get_language
from recovery_hf.pairs.pair import Pair
from recovery_hf.pairs.perturb import perturb_lines
from recovery_hf.scoring.arcs import Arc, pair_arcs

CHASE = "The dog chased a cat."
LINES = [CHASE, "“Żółć  isn't easy,” she says to the unenthusiastic 🐈.", "He reads old books at night."]
SWAPPED = Pair(
    CHASE,
    " dogThe chased a cat.",
    GPT2.encode(CHASE),
    GPT2.encode(" dogThe chased a cat."),
    [1, 0, 2, 3, 4, 5],
)


def measured(name, config):
    language = get_language(name)
    return {s.metric: s for s in damage(perturb_lines(language, LINES), language.info, config)}


@pytest.mark.parametrize("name", ["no-shuffle", "no-reverse"])
def test_a_language_that_moves_nothing_keeps_every_arc(parser, name):
    scores = measured(name, ScoreConfig(metrics=("f1",), parser=parser, convention="paper"))
    assert scores["exact_both_kept"].per_line == [1, 1, 1]
    assert scores["paper_arcs_seen"].value < scores["exact_arcs_seen"].value == 1
    assert "input_perplexity" not in scores


@pytest.mark.parametrize(
    ("perturbed", "order", "is_hop", "convention", "wanted"),
    [
        (SWAPPED.perturbed, SWAPPED.order, False, "exact", {"exact"}),
        (SWAPPED.perturbed, SWAPPED.order, True, "paper", {"exact"}),
        (SWAPPED.perturbed, None, False, "paper", {"exact", "paper"}),
        ("The dog sed a cat cha.", None, False, "paper", {"paper"}),
        ("The dog sed a cat cha.", None, False, "exact", set()),
    ],
)
def test_conventions_are_left_out_where_they_are_not_defined(
    parser, tiny_lm, perturbed, order, is_hop, convention, wanted
):
    config = ScoreConfig(parser=parser, perplexity_model=tiny_lm, convention=convention)
    language = get_language("word-hop" if is_hop else "full-shuffle").info
    scores = damage([replace(SWAPPED, perturbed=perturbed, order=order)], language, config)
    assert {score.metric.split("_")[0] for score in scores} == wanted | {"input", "local"}


def test_an_order_is_followed_through_characters_that_cannot_be_seen(parser):
    plain = "Zoë paid 10 euros for the café."
    hidden = "\u200eZoe\u0308 paid 10\u00a0euros for the cafe\u0301."
    first, second = (
        pair_arcs(pair, parser) for pair in perturb_lines("full-reverse", [plain, hidden], lang="en")
    )
    assert first == second and first.ranks == list(range(8))[::-1]


def test_without_an_order_the_arc_table_has_only_what_the_text_shows(parser):
    pairs = [replace(SWAPPED, order=None), replace(SWAPPED, order=None, perturbed="The dog sed a cat cha.")]
    table = arc_table([Prediction(pair, CHASE, "free") for pair in pairs], parser)
    assert list(table.length_after[table.line == 0]) == [1, 2, 1, 2, 3]
    assert table.length_after[table.line == 1].isna().all() and table.recovered.all()


def test_the_arc_table(parser):
    imported = replace(SWAPPED, order=None, perturbed="dog The chased a cat.")
    table = arc_table(
        [Prediction(SWAPPED, "The dog chased a bird.", "free"), Prediction(imported, "", "free")],
        parser,
        convention="paper",
    )
    assert table.to_csv(index=False).splitlines() == [
        "line,dependent,relation,head,length_before,length_after,direction_kept,recovered,convention",
        "0,The,det,dog,1,1,False,True,exact",
        "0,dog,nsubj,chased,1,2,True,True,exact",
        "0,a,det,cat,1,1,True,False,exact",
        "0,cat,dobj,chased,2,2,True,False,exact",
        "0,.,punct,chased,3,3,True,True,exact",
        "1,The,det,dog,1,1,False,False,paper",
        "1,dog,nsubj,chased,1,2,True,False,paper",
        "1,a,det,cat,1,,,False,paper",
        "1,cat,dobj,chased,2,,,False,paper",
        "1,.,punct,chased,3,,,False,paper",
    ]


def test_one_pairs_arcs_for_drawing(parser):
    drawn = pair_arcs(replace(SWAPPED, order=[1, 2, 0, 3, 4, 5]), parser)
    assert (drawn.words[:3], drawn.ranks, drawn.arcs[0]) == (
        ["The", "dog", "chased"],
        [2, 0, 1, 3, 4, 5],
        Arc(0, 1, "det"),
    )
    with pytest.raises(RecoveryError, match="imported pairs have none"):
        pair_arcs(replace(SWAPPED, order=None), parser)


def test_words_of_several_bytes_and_tokens_are_anchored_at_their_first_token(parser):
    [pair] = perturb_lines(get_language("full-reverse"), ["“Żółć is 🐈” unenthusiastically"])
    drawn = pair_arcs(pair, parser)
    assert drawn.ranks == list(range(len(drawn.words)))[::-1]
