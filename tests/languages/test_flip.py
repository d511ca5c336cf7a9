"""`flip-RELATION`, on gold trees and on parses."""

import numpy as np
import pytest

from recovery_hf import ParserOptions, RecoveryError, get_language, perturb_lines
from recovery_hf.core.sentences import Sentence, Word

# Each word is TEXT/HEAD/RELATION, and heads count from 1.
ENGLISH = (
    "She/2/nsubj built/0/root big/5/amod red/5/amod houses/2/obj of/7/case cards/5/nmod on/10/case "
    "the/10/det day/2/obl:tmod of/12/case rest/10/nmod ./2/punct"
)
JAPANESE = "猫/4/nmod の/1/case 古い/4/amod 家/6/obl で/4/case 寝る/0/root"


@pytest.mark.parametrize(
    ("name", "tree", "expected"),
    [
        ("flip-obj", ENGLISH, "She big red houses of cards built on the day of rest ."),
        ("flip-amod", ENGLISH, "She built houses red big of cards on the day of rest ."),
        ("flip-amod+case", ENGLISH, "She built houses red big cards of the day rest of on ."),
        ("flip-obl+obj", ENGLISH, "She on the day of rest big red houses of cards built ."),
        ("flip-nmod+case", ENGLISH, "She built big red cards of houses the rest of day on ."),
        ("flip-case", JAPANESE, "で の 猫 古い 家 寝る"),
    ],
)
def test_known_orders(name, tree, expected):
    rows = [word.split("/") for word in tree.split()]
    words = Sentence(
        Word(text, head=int(head) - 1 if int(head) else None, relation=label) for text, head, label in rows
    )
    assert " ".join(words[at].text for at in get_language(name).order_words(words, None)) == expected


def test_only_the_named_arcs_turn_and_the_rest_keeps_its_order_even_where_arcs_cross():
    rng, language = np.random.default_rng(0), get_language("flip-obj+case")
    for _ in range(200):
        top_down = rng.permutation(9).tolist()
        heads = {word: top_down[rng.integers(at)] if at else None for at, word in enumerate(top_down)}
        labels = rng.choice(["obj", "case", "nmod", "nsubj"], 9)
        words = Sentence(Word("w", head=heads[at], relation=str(labels[at])) for at in range(9))
        order = language.order_words(words, None)
        staying = {top_down[0]}
        for word in top_down[1:]:
            is_flipped, head = labels[word] in ("obj", "case"), heads[word]
            assert ((order.index(word) < order.index(head)) != (word < head)) == is_flipped
            if head in staying and not is_flipped:
                staying.add(word)
        assert [word for word in order if word in staying] == sorted(staying)


def test_a_parse_whose_adpositions_are_heads_gives_postpositions_too():
    language = get_language("flip-obj+case", ParserOptions(parser="small"))
    [pair] = perturb_lines(language, ["In the middle of the night she wrote a letter."])
    assert pair.perturbed == "the middle the night of In she a letter wrote ."


def test_a_mistyped_relation_is_refused():
    with pytest.raises(RecoveryError, match="Did you mean 'amod'"):
        get_language("flip-obj+amdo")
