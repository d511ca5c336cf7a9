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
    scores = measured(name, ScoreConfig(metrics=("f1",), parser=parser))
    assert scores["exact_both_kept"].per_line == [1, 1, 1]
    assert scores["paper_arcs_seen"].value < scores["exact_arcs_seen"].value == 1
    assert "input_perplexity" not in scores
    assert scores["local_entropy_m3"].n == len(GPT2.encode(LINES[2])) + 1 + (name == "no-reverse")


def test_conventions_are_left_out_where_they_are_not_defined(parser, tiny_lm):
    config = ScoreConfig(parser=parser, perplexity_model=tiny_lm)
    info = get_language("full-shuffle").info
    hop = replace(info, markers=("🅂", "🄿"), permutes_ids=False)
    for pair, language, convention in (
        (SWAPPED, hop, "exact"),
        (replace(SWAPPED, order=None), info, "paper"),
    ):
        rulers = {score.metric.split("_")[0] for score in damage([pair], language, config)}
        assert rulers == {convention, "input", "local"}


def test_the_arc_table(parser):
    imported = replace(SWAPPED, order=None, perturbed="dog The chased a cat.")
    table = arc_table(
        [Prediction(SWAPPED, "The dog chased a bird.", "free"), Prediction(imported, "", "free")], parser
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
