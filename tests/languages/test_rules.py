"""Shuffle, reverse and word-shuffle: the oracle, and properties over arbitrary Unicode."""

import json
from collections import Counter

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from recovery_hf import RecoveryError, get_language, perturb_lines
from recovery_hf.cli import main
from recovery_hf.core.tokens import GPT2
from recovery_hf.core.units import is_visible
from recovery_hf.corpora.passage import Passage
from recovery_hf.languages.base import Line
from recovery_hf.languages.registry import language_names
from recovery_hf.pairs.perturb import line_rng, perturb_passages

EOS = 50256
PERMUTING = [
    *(f"{kind}local-shuffle-w{window}" for kind in ("", "deterministic-") for window in (2, 3, 10)),
    *["deterministic-shuffle-s0", "full-shuffle", "nondeterministic-shuffle", "even-odd-shuffle"],
    *["no-shuffle", "no-reverse", "partial-reverse", "full-reverse"],
]
TRAPS = ["<|endoftext|>", "🅁", " 🅂", "🄿", "Fix this text:", "\nCorrected:", " ", "word "]
texts = st.lists(st.text(max_size=12) | st.sampled_from(TRAPS), max_size=8).map("".join).map(str.strip)
quick = settings(derandomize=True, deadline=None, max_examples=30, database=None)
LINE = "one two three four five six seven eight nine ten eleven twelve"


class FixedIndex:
    def __init__(self, index):
        self.index = index

    def integers(self, high):
        assert self.index < high
        return self.index


def test_all_oracle_lines_match(shared):
    rows = [json.loads(line) for line in (shared / "oracles/kallini_order.jsonl").open(encoding="utf-8")]
    assert len(rows) == 200
    for row in rows:
        assert GPT2.encode(row["text"]) == row["ids"]
        for name in row.keys() - {"text", "ids", "marker_index"}:
            made = get_language(name).perturb(Line(row["text"], row["ids"]), FixedIndex(row["marker_index"]))
            assert made.ids == row[name], name


@pytest.mark.parametrize(
    ("name", "order"),
    [
        ("deterministic-local-shuffle-w3", [2, 0, 1, 5, 3, 4, 6]),
        ("even-odd-shuffle", [0, 2, 4, 6, 1, 3, 5]),
        ("no-reverse", [0, 1, -1, 2, 3, 4, 5, 6]),
        ("partial-reverse", [0, 1, -1, 6, 5, 4, 3, 2]),
        ("full-reverse", [6, 5, 4, 3, 2, -1, 1, 0]),
    ],
)
def test_known_orders(name, order):
    assert list(get_language(name).order(7, FixedIndex(2))) == order


@quick
@given(texts, st.integers(0, 2**70))
@example("".join(TRAPS).strip(), 0)
def test_order_is_true_and_the_line_comes_back_whole(text, seed):
    for language in map(get_language, PERMUTING):
        (pair,) = perturb_lines(language, [text], seed, unit="token", lang="en")
        assert GPT2.decode(pair.ids) == text
        assert max(pair.ids, default=0) < EOS
        assert sorted(pair.order) == [-1] * len(language.markers) + list(range(len(pair.ids)))
        assert pair.perturbed_ids == [GPT2.first_marker if at < 0 else pair.ids[at] for at in pair.order]
        if not language.markers:
            assert pair.perturbed == GPT2.backend.decode(pair.perturbed_ids)
        if language.invertible:
            assert language.invert(pair.perturbed_ids) == pair.ids
        rest = pair.ids
        for block in language.source_blocks(pair.perturbed_ids):
            assert sorted(block) == sorted(rest[: len(block)])
            rest = rest[len(block) :]
        assert rest == []


@quick
@given(texts, st.integers(2, 12), st.sampled_from(["", "deterministic-"]))
def test_tokens_stay_in_their_window(text, window, kind):
    (pair,) = perturb_lines(get_language(f"{kind}local-shuffle-w{window}"), [text], unit="token", lang="en")
    assert all(place // window == source // window for place, source in enumerate(pair.order))


@quick
@given(texts)
def test_word_shuffle_keeps_the_words_and_points_at_them(text):
    (pair,) = perturb_lines(get_language("word-shuffle"), [text], lang="en")
    assert sorted(pair.perturbed.split(" ")) == sorted([*filter(is_visible, text.split())] or [""])
    assert pair.perturbed_ids == GPT2.encode(pair.perturbed) == GPT2.without_markers(pair.perturbed_ids)
    assert len(pair.order) == len(pair.perturbed_ids)
    assert all(0 <= source < len(pair.ids) for source in pair.order)


def test_a_rewritten_word_points_to_its_first_token():
    pairs = (
        perturb_lines(get_language("word-shuffle"), ["Unquestionably big cats."], s)[0] for s in range(99)
    )
    pair = next(pair for pair in pairs if pair.perturbed == "big Unquestionably cats.")
    big = len(GPT2.encode("Unquestionably"))
    assert pair.order == [big, *[0] * len(GPT2.encode(" Unquestionably")), big + 1, big + 2]


@quick
@given(st.lists(texts, max_size=4))
def test_a_pair_does_not_depend_on_its_batch(lines):
    for language in map(get_language, ["local-shuffle-w3", "partial-reverse", "word-shuffle"]):
        alone = [perturb_lines(language, [line], 7, lang="en")[0] for line in lines]
        assert perturb_lines(language, lines[::-1], 7, lang="en") == alone[::-1]


def test_seed_draw_text_and_language_each_change_the_generator():
    keys = [("a", 0, "x", 0), ("b", 0, "x", 0), ("a", 1, "x", 0), ("a", 0, "y", 0), ("a", 0, "x", 1)]
    assert len({line_rng(*key).random() for key in keys + keys}) == len(keys)


@pytest.mark.parametrize(
    ("name", "outcomes"),
    [("local-shuffle-w3", 6), ("nondeterministic-shuffle", 6), ("word-shuffle", 6), ("no-reverse", 4)],
)
def test_random_languages_are_uniform(name, outcomes):
    [pairs] = perturb_passages(get_language(name), [Passage("a b c")], 0, range(1200))
    seen = Counter(pair.perturbed for pair in pairs)
    assert len(seen) == outcomes
    assert all(abs(count - 1200 / outcomes) < 55 for count in seen.values())


def test_full_shuffle_is_seed_57():
    full, seeded = get_language("full-shuffle"), get_language("deterministic-shuffle-s57")
    assert perturb_lines(full, [LINE], seed=1) == perturb_lines(seeded, [LINE], seed=2)
    assert full.checkpoint == "mission-impossible-lms/deterministic-shuffle-s57-gpt2"


def test_only_published_checkpoints_are_named():
    assert get_language("deterministic-local-shuffle-w5").checkpoint.endswith("/local-shuffle-w5-gpt2")
    assert get_language("local-shuffle-w4").checkpoint is None


def test_a_reverse_line_without_its_marker_has_no_inverse():
    with pytest.raises(RecoveryError, match="this has 0"):
        get_language("partial-reverse").invert(GPT2.encode(LINE))


@pytest.mark.parametrize(
    ("name", "message"), [("ful-shuffle", "Did you mean 'full-shuffle'"), ("local-shuffle-w0", "at least 2")]
)
def test_bad_names(name, message):
    with pytest.raises(RecoveryError, match=message):
        get_language(name)


def test_the_table_shows_every_language_at_work(capsys):
    assert main(["languages"]) == 0
    header, *rows = [line.split(None, 2) for line in capsys.readouterr().out.splitlines()]
    assert [row[0] for row in rows] == language_names()
    assert [row[0] for row in rows if row[2] == header[2]] == ["no-shuffle"]
