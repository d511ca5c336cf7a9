import gzip
import math
from collections import Counter
from itertools import islice
from statistics import fmean

import numpy as np
import pytest

from recovery_hf import get_language
from recovery_hf.core.tokens import GPT2
from recovery_hf.corpora.grammar import sentences
from recovery_hf.languages.base import Line
from recovery_hf.scoring import entropy
from recovery_hf.scoring.entropy import _held_out, local_entropies


def plain_kneser_ney(train, test, m):
    def grams(lines):
        padded = (["<s>"] * (m - 1) + line + ["</s>"] for line in lines)
        return [tuple(line[at : at + m]) for line in padded for at in range(len(line) - m + 1)]

    counts = {m: Counter(grams(train))}
    for k in range(m - 1, 0, -1):
        counts[k] = Counter(gram[1:] for gram in counts[k + 1])

    def probability(gram):
        if not gram:
            return 1 / len({"</s>"}.union(*train, *test))
        table, lower = counts[len(gram)], probability(gram[1:])
        after = [count for other, count in table.items() if other[:-1] == gram[:-1]]
        return (max(table[gram] - 0.8, 0) + 0.8 * len(after) * lower) / sum(after) if after else lower

    return fmean(-math.log2(probability(gram)) for gram in grams(test))


def entropies(name, lines, ids):
    language, rng = get_language(name), np.random.default_rng(0)
    perturbed = [language.perturb(Line(*line), rng).ids for line in zip(lines, ids, strict=True)]
    return local_entropies(perturbed, lines, resamples=100)


def test_the_estimate_is_the_textbooks_whatever_the_order_of_the_lines(monkeypatch):
    monkeypatch.setattr(entropy, "_FEWEST_LINES", 1)  # The textbook's way is slow.
    monkeypatch.setattr(entropy, "_MOST_UNSEEN", 1)
    texts = sentences(60, 0) * 2
    lines, held = [text.split() for text in texts], _held_out(texts)
    train, test = ([line for line, out in zip(lines, held, strict=True) if out == side] for side in (0, 1))
    assert len(test) == 12 and not any(line in train for line in test)
    found = local_entropies(lines, texts)
    assert [s.value for s in found] == pytest.approx([plain_kneser_ney(train, test, m) for m in range(2, 6)])
    assert found[0].n == sum(len(line) + 1 for line in test) and found[0].ci_low < found[0].value
    assert found == local_entropies(lines[::-1], texts[::-1])


@pytest.mark.parametrize(
    ("count", "vocabulary", "has_value"), [(1, 5, False), (499, 5, False), (500, 5, True), (500, 500, False)]
)
def test_too_few_lines_or_too_many_unseen_units_give_no_value(count, vocabulary, has_value):
    lines = [["a", number % vocabulary] for number in range(count)]
    found = local_entropies(lines, [str(number) for number in range(count)], resamples=100)
    assert {(score.value is not None, score.n > 0) for score in found} == {(has_value, has_value)}


def test_shuffled_text_is_less_predictable_at_every_m():
    lines = sentences(1500, 0)
    ids = GPT2.encode_all(lines)
    found = [
        entropies(name, lines, ids) for name in ("no-shuffle", "mallows-p20", "nondeterministic-shuffle")
    ]
    for natural, mild, shuffled in zip(*found, strict=True):
        assert natural.ci_high < mild.ci_low and mild.ci_high < shuffled.ci_low


def test_the_estimates_on_wikipedia(shared, monkeypatch):
    monkeypatch.setattr(entropy, "ORDERS", [4])
    with gzip.open(shared / "data/wikipedia/sentences.txt.gz", "rt", encoding="utf-8") as file:
        lines = [line.strip() for line in islice(file, 20_000)]
    ids = GPT2.encode_all(lines)
    wanted = {"no-shuffle": 8.12, "deterministic-local-shuffle-w3": 10.04}
    # Another tenth is held out here, hence the tolerance.
    assert {name: entropies(name, lines, ids)[0].value for name in wanted} == pytest.approx(wanted, abs=0.08)
