"""Words, characters and other tokenizers, from pairs through training to every decoder."""

import json
import shutil
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import PRETRAIN, kallini_stand_in

from recovery_hf import (
    Corpus,
    Language,
    Observer,
    ParserOptions,
    Perturbed,
    PretrainConfig,
    RecoveryError,
    Search,
    Splits,
    TrainConfig,
    build_dataset,
    get_language,
    load_model,
    load_pairs,
    perturb_lines,
    pretrain_model,
    recover,
    reference,
    train_model,
)
from recovery_hf.core import tokens
from recovery_hf.core.tokens import GPT2
from recovery_hf.core.units import is_visible
from recovery_hf.pairs import tokenizing
from recovery_hf.pairs.options import Units
from recovery_hf.pairs.pair import fits, perturbed_units, source_units
from recovery_hf.pairs.perturb import drawn_anew, line_rng
from recovery_hf.pairs.tokenizing import choose_units
from recovery_hf.training.loss import line_bits

RUSSIAN = [
    f"{who} {verb} {what}{end}"
    for who in ("Мама", "Наш сосед", "Ёжик", "Учитель")
    for verb in ("видит", "моет", "ищет")
    for what in ("окно", "старую лодку", "чашку")
    for end in (".", ", кажется!")
]
T5 = "google-t5/t5-small"
ORDERING = ["local-shuffle-w3", "full-shuffle", "even-odd-shuffle", "partial-reverse", "no-shuffle"]


@pytest.mark.parametrize(
    ("unit", "text", "expected"),
    [
        ("word", "Don't go, Zoë!", "! Zoë , go Don't"),
        ("word", "私は学生です。", "。 です 学生 は 私"),
        ("character", "ne\u0301 👩‍👩‍👧ж", "ж👩‍👩‍👧 e\u0301n"),
    ],
)
def test_units_move_whole(unit, text, expected):
    [pair] = perturb_lines("full-reverse", [text], unit=unit)
    assert reference("copy", "full-reverse", [pair])[0].prediction == expected
    assert pair.perturbed.replace("🅁", "").split() == expected.split()


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.text(max_size=25), st.sampled_from(ORDERING), st.sampled_from(["subword", "word", "character"]))
def test_any_text_keeps_its_units_and_their_pieces(noise, name, unit):
    language = get_language(name)
    [pair] = perturb_lines(language, [f"да 🅁 да {noise}"], unit=unit, lang="ru")
    kept = [at for at in pair.order if at >= 0]
    assert sorted(kept) == list(range(len(pair.ids))) and sum(pair.units) == len(pair.perturbed_ids)
    assert [pair.ids[at] for at in kept] == pair.tokenizer.without_markers(pair.perturbed_ids)
    assert Counter(perturbed_units(pair)) - Counter([(50257,)]) == Counter(source_units(pair))
    assert list(filter(is_visible, pair.answer)) == list(filter(is_visible, pair.text))
    assert pair.perturbed.count("\ufffd") == pair.text.count("\ufffd")
    assert drawn_anew(language, pair, line_rng(name, 0, pair.text)) == pair.perturbed_ids
    if language.invertible:
        assert reference("inverse", language, [pair])[0].prediction == pair.answer


class DropEveryThird(Language):
    name = "drop-every-third"
    permutes_ids = False

    def perturb(self, line, rng):
        order = [index for index in range(len(line.ids)) if index % 3 != 2]
        return Perturbed([line.ids[index] for index in order], order)


class SwapShortTokens(Language):
    """Its own inverse, and it looks at the text of the ids."""

    name = "swap-short-tokens"
    invertible = True

    def _order(self, ids, tokenizer):
        short = [index for index, token in enumerate(ids) if len(tokenizer.decode([token])) < 3]
        swapped = dict(zip(short, reversed(short), strict=True))
        return [swapped.get(index, index) for index in range(len(ids))]

    def perturb(self, line, rng):
        order = self._order(line.ids, line.tokenizer)
        return Perturbed([line.ids[index] for index in order], order)

    def invert(self, perturbed_ids):
        return [perturbed_ids[index] for index in self._order(perturbed_ids, self._ids_of)]


CHARACTERS = ["👩\u200d👩\u200d👧", "👍🏽", "🇳🇴", "e\u0301", "ж", "’", "“"]
AWKWARD = "“She likes 👩\u200d👩\u200d👧 and 👍🏽, and the cafe\u0301 sells Joe’s жук in 🇳🇴 on most days."
EVERY_KIND = [
    *ORDERING,
    *[
        "word-shuffle",
        "word-hop",
        "token-hop",
        "phrase-shuffle",
        "within-phrase-shuffle",
        "random-projective",
    ],
    DropEveryThird(),
    SwapShortTokens(),
]


@pytest.mark.parametrize("language", EVERY_KIND, ids=lambda language: getattr(language, "name", language))
def test_no_language_breaks_a_character_and_plain_lines_are_as_with_tokens(language):
    if isinstance(language, str):
        language = get_language(language, ParserOptions("en_core_web_sm", "dependency"))
    for seed in range(4):
        [pair] = perturb_lines(language, [AWKWARD], seed)
        assert pair.lang == "en" and "\ufffd" not in pair.tokenizer.decode(
            pair.perturbed_ids, language.markers
        )
        rest = pair.perturbed
        for character in CHARACTERS:
            assert character in rest or language.name == "drop-every-third"
            rest = rest.replace(character, "")
        assert set(rest) <= {*map(chr, range(128)), *"ук", *language.markers}
        if language.permutes_ids:
            assert [pair.ids[at] for at in pair.order if at >= 0] == GPT2.without_markers(pair.perturbed_ids)
        if language.invertible:
            assert reference("inverse", language, [pair])[0].prediction == AWKWARD
    plain = ["The old dog chases a cat across the lawn.", "The café owner sees a cat — and waves at it."]
    by_token, by_subword = (perturb_lines(language, plain, unit=unit) for unit in ("token", "subword"))
    assert [replace(pair, tokenizer=GPT2) for pair in by_subword] == by_token


def test_the_unit_token_still_moves_bytes_and_fits_subwords_where_they_agree():
    lines = ["It is late now.", "It’s late now."]
    by_token, by_subword = (
        perturb_lines("full-reverse", lines, unit="token"),
        perturb_lines("full-reverse", lines),
    )
    assert "\ufffd" in by_token[1].perturbed and by_token[1].units is None
    assert [fits(pair, GPT2) for pair in by_subword] == [True, False]
    assert [fits(pair, by_subword[0].tokenizer) for pair in by_token] == [True, False]


@pytest.mark.parametrize(
    ("language", "lang", "asked", "unit", "tokenizer"),
    [
        ("full-shuffle", "en", None, "subword", GPT2.name),
        ("head-final", "en", None, "word", GPT2.name),
        ("full-shuffle", "de", None, "word", "bpe-32000"),
        ("word-shuffle", "de", None, "subword", "bpe-32000"),
        ("full-shuffle", "de", "token", "token", GPT2.name),
    ],
)
def test_the_natural_language_decides_the_defaults(language, lang, asked, unit, tokenizer):
    assert choose_units(get_language(language), lang, Units(asked), own_tokenizer=True) == Units(
        unit, tokenizer
    )
    assert choose_units(get_language(language), lang, Units(asked), own_tokenizer=False) == Units(
        unit, GPT2.name
    )


def test_a_word_has_the_same_pieces_wherever_it_stands():
    [pair] = perturb_lines("no-shuffle", ["лодка и лодка"], unit="word")
    first, _, last = source_units(pair)
    assert first == last and len(first) > 1


def test_phrases_move_as_words_too():
    language = get_language("phrase-shuffle", ParserOptions("en_core_web_sm", "dependency"))
    text = "The old dog chased a cat."
    found = {perturb_lines(language, [text], seed, unit="word")[0].perturbed for seed in range(8)}
    assert found == {"The old dog chased a cat .", "a cat chased The old dog ."}


def test_a_tokenizer_that_is_not_byte_level_serves_for_tokens_and_words():
    for unit in ("subword", "token", "word"):
        [pair] = perturb_lines("partial-reverse", ["The café opens late."], unit=unit, tokenizer=T5)
        assert max(pair.perturbed_ids) == 32100
        with pytest.raises(RecoveryError, match=r"cannot spell 'Мама .*<unk>.* --tokenizer"):
            perturb_lines("partial-reverse", RUSSIAN, unit=unit, tokenizer=T5)
        assert reference("inverse", "partial-reverse", [pair])[0].prediction == pair.answer


@pytest.mark.parametrize(
    ("language", "options", "message"),
    [
        ("word-hop", {"unit": "word"}, "can only be the token"),
        ("no-shuffle", {"unit": "words"}, "Did you mean 'word'"),
        ("no-shuffle", {"tokenizer": "bpe-500"}, "Make a dataset"),
        ("no-shuffle", {"tokenizer": "bpe-5"}, "must be from 300"),
        ("no-shuffle", {"tokenizer": "./nowhere"}, "no tokenizer at"),
        ("no-shuffle", {"tokenizer": __file__}, "not a fast tokenizer"),
        ("no-shuffle", {"tokenizer": T5, "unit": "character"}, "puts a space"),
    ],
)
def test_what_cannot_work_is_refused(language, options, message):
    with pytest.raises(RecoveryError, match=message):
        perturb_lines(language, ["a b c"], **options)


def test_the_observer_orders_words(tmp_path):
    observer = Observer(observer_model=str(kallini_stand_in(tmp_path)))
    pairs = perturb_lines("local-shuffle-w2", RUSSIAN[:3], unit="word")
    for line in reference("observer", "local-shuffle-w2", pairs, observer):
        words, wanted = line.prediction.split(" "), line.pair.answer.split(" ")
        assert sorted(words) == sorted(wanted) and set(words[:2]) == set(wanted[:2])


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "ru.txt").write_text("\n".join(RUSSIAN), encoding="utf-8")
    return Corpus(tmp_path / "ru.txt")


def test_a_trained_tokenizer_sees_the_training_lines_alone_and_once(corpus, tmp_path, monkeypatch):
    (tmp_path / "test.txt").write_text("щщщщ щщщщ щщщщ\n" * 50, encoding="utf-8")
    options = {"test_corpus": tmp_path / "test.txt", "unit": "word", "tokenizer": "bpe-600", "lang": "ru"}
    dataset = build_dataset("no-shuffle", corpus, tmp_path / "pairs", **options)
    assert {size for pair in dataset.pairs("train") for size in pair.units} == {1}
    assert min(dataset.pairs("test")[0].units) >= 4
    monkeypatch.setattr(tokenizing, "_train", None)
    assert (
        build_dataset("no-shuffle", corpus, tmp_path / "pairs", **options).fingerprint == dataset.fingerprint
    )
    with pytest.raises(RecoveryError, match="unit was 'word'"):
        build_dataset("no-shuffle", corpus, tmp_path / "pairs", **options | {"unit": "character"})


@pytest.mark.parametrize(
    ("unit", "tokenizer", "objective", "steps"),
    [
        ("word", "bpe-600", "standard", 120),
        ("word", "gpt2", "bag", 60),
        ("character", "bpe-300", "bag", 3),
        ("subword", "gpt2", "bag", 3),
    ],
)
def test_a_model_learns_its_units_and_opens_on_another_machine(
    corpus, tmp_path, monkeypatch, unit, tokenizer, objective, steps
):
    places = {name: str(tmp_path / name) for name in ("dataset", "base_model", "out")}
    build_dataset(
        "local-shuffle-w2", corpus, places["dataset"], Splits(test_size=6), unit=unit, tokenizer=tokenizer
    )
    size = PRETRAIN | {"steps": 0, "width": 48}
    pretrain_model(PretrainConfig(dataset=places["dataset"], out=places["base_model"], **size))
    recipe = {
        "steps": steps,
        "batch_size": 12,
        "learning_rate": 6e-3,
        "warmup_steps": 2,
        "label_smoothing": 0,
    }
    train_model(
        TrainConfig(**places, **recipe, optimizer="muon", objective=objective, fresh_perturbations=True)
    )

    monkeypatch.setenv("RECOVERY_HF_CACHE", str(tmp_path / "elsewhere"))
    tokens._load.cache_clear()
    model = load_model(shutil.copytree(places["out"], tmp_path / "copy"))
    pairs = load_pairs(places["dataset"]).pairs("test")
    if steps > 3:
        assert sum(line.prediction == line.pair.answer for line in recover(model, pairs)) >= 4
        assert sorted(line_bits(model, pairs))[2] < 5
    split = str.split if unit == "word" else list
    for line in recover(model, pairs, "bag", Search(beams=2)):
        assert sorted(split(line.prediction)) == sorted(split(line.pair.answer))
    assert str(tmp_path) not in json.dumps(model.facts())
    with pytest.raises(RecoveryError, match=f"reads {unit}s of"):
        recover(model, [replace(pairs[0], tokenizer=GPT2)])
