"""A perfect prediction gets the best value of every metric, and `no-shuffle` does no damage."""

import random
import unicodedata

import pytest
import spacy
from spacy.language import Language

from recovery_hf import Prediction, ScoreConfig, damage, load_metric, perturb_lines, score
from recovery_hf.scoring.catalogue import CATALOGUE, measuring
from recovery_hf.scoring.damage import entropies

# A natural language, some of its words, and what stands between them.
SCRIPTS = {
    "en": ("the old ferry doesn't cross “today” , R S 10km 👩\u200d💻 .", " "),
    "vi": (unicodedata.normalize("NFD", "tôi đọc sách ở thư viện mỗi\u00a0ngày ."), " "),
    "ru": ("мы вчера видели старый паром « реку » , .", " "),
    "fa": ("من هر روز کتاب می\u200cخوانم \u200fخانه ،", " "),
    "hi": ("हम रोज़ क्षेत्र में किताबें पढ़ते हैं ।", " "),
    "zh": ("我们 昨天 看见 渡船 了 ， 。", ""),
    "th": ("เรา อ่าน หนังสือ ที่ บ้าน น้ำ", ""),
}
UNITS = ["subword", "token", "word", "character"]
BEST = {"corpus_bleu": 100, "chrf": 100, "missing_word_rate": 0, "extra_word_rate": 0, "excess_copying": 0}


@Language.component("branching_parser", assigns=["token.dep", "token.head"])
def branching_parser(doc):
    """Trees with arcs of several lengths, for any script."""
    for token in doc:
        token.head, token.dep_ = doc[token.i // 2], "dep" if token.i else "ROOT"
    return doc


@pytest.fixture(scope="module")
def any_parser(tmp_path_factory):
    nlp, folder = spacy.blank("xx"), tmp_path_factory.mktemp("any_parser")
    nlp.add_pipe("branching_parser")
    nlp.to_disk(folder)
    return str(folder)


def lines_in(lang, count=7):
    words, space = SCRIPTS[lang]
    rng = random.Random(0)
    lines = [space.join(rng.choices(words.split(" "), k=1 + number % 7)) for number in range(count)]
    return [*lines, " ".join(lines[:4])]  # With spaces, so that every script has some arcs.


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("lang", SCRIPTS)
def test_a_perfect_prediction_gets_the_best_value_of_every_metric(lang, unit, any_parser):
    keys = tuple(key for key in measuring("recovery") if not CATALOGUE[key].paper)
    pairs = perturb_lines("nondeterministic-shuffle", lines_in(lang), unit=unit, lang=lang)
    for written in (lambda pair: pair.answer, lambda pair: f" {unicodedata.normalize('NFC', pair.text)}\n"):
        lines = [Prediction(pair, written(pair), "free") for pair in pairs]
        found = score(lines, ScoreConfig(keys, any_parser, resamples=100))
        assert {one.metric: one.value for one in found} == pytest.approx(
            {key: BEST.get(key, 1) for key in keys}
        )


def test_so_do_lines_that_are_all_too_short_for_a_four_gram():
    lines = ["Go", "We won"]
    result = load_metric("recovery_match").compute(predictions=lines, references=lines)
    assert (result["bleu"], result["corpus_bleu"]) == (1, 100) and "eff:yes" in result["signature"]


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("lang", SCRIPTS)
def test_no_shuffle_does_no_damage(lang, unit, any_parser):
    lines = lines_in(lang)
    pairs = perturb_lines("no-shuffle", lines, unit=unit, lang=lang)
    config = ScoreConfig(parser=any_parser, perplexity_model=None, resamples=100)
    found = {one.metric: one for one in damage(pairs, "no-shuffle", config)}
    shares = [key for key in found if CATALOGUE[key].better == "higher"]
    assert len(shares) == 5 and {found[key].value for key in shares} == {1}
    options = {"parser": any_parser, "per_line": True, "resamples": 2}
    natural = load_metric("average_dependency_length").compute(predictions=lines, **options)
    assert found["exact_input_adl"].per_line == natural["per_line"]["adl"]
    by_text = load_metric("arc_survival").compute(predictions=lines, references=lines, **options)
    assert (by_text["surviving_arcs"], by_text["input_adl"]) == (1, natural["adl"])


@pytest.mark.parametrize(("lang", "unit"), [("en", "subword"), ("ru", "word"), ("hi", "character")])
def test_nor_does_it_change_the_entropy_or_the_perplexity(lang, unit, tiny_lm):
    pairs = perturb_lines("no-shuffle", lines_in(lang, 900), unit=unit, lang=lang)
    config = ScoreConfig(("perplexity",), None, tiny_lm, resamples=100)
    natural = entropies(pairs, config, original=True)
    assert entropies(pairs, config) == natural and natural[0].value > 0
    [original] = score([Prediction(pair, pair.answer, "free") for pair in pairs[:7]], config)
    assert damage(pairs[:7], "no-shuffle", config)[0].per_line == original.per_line
