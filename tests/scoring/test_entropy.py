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
from recovery_hf.scoring.entropy import _held_out, entropy_caveats, local_entropies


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


def test_the_estimate_is_the_textbooks_whatever_the_order_of_the_lines():
    texts = sentences(60, 0) * 2
    lines, held = [text.split() for text in texts], _held_out(texts)
    train, test = ([line for line, out in zip(lines, held, strict=True) if out == side] for side in (0, 1))
    assert len(test) == 12 and not any(line in train for line in test)
    found = local_entropies(lines, texts)
    assert [s.value for s in found] == pytest.approx([plain_kneser_ney(train, test, m) for m in range(2, 6)])
    assert found[0].n == sum(len(line) + 1 for line in test) and found[0].ci_low < found[0].value
    assert found == local_entropies(lines[::-1], texts[::-1])
    assert "too small" in entropy_caveats(s.signature for s in found)[0]


def test_one_line_has_no_entropy():
    assert {(s.value, s.n) for s in local_entropies([[1, 2]] * 2, ["a b"] * 2)} == {(None, 0)}


def test_shuffled_text_is_less_predictable_at_every_m():
    lines = sentences(1500, 0)
    ids = GPT2.encode_all(lines)
    found = [
        entropies(name, lines, ids) for name in ("no-shuffle", "mallows-p20", "nondeterministic-shuffle")
    ]
    for natural, mild, shuffled in zip(*found, strict=True):
        assert natural.ci_high < mild.ci_low and mild.ci_high < shuffled.ci_low
    assert not entropy_caveats(s.signature for s in found[0])


def test_the_order_of_the_languages_on_wikipedia(shared):
    with gzip.open(shared / "data/wikipedia/sentences.txt.gz", "rt", encoding="utf-8") as file:
        lines = [line.strip() for line in islice(file, 20_000)]
    ids = GPT2.encode_all(lines)
    wanted = {"no-shuffle": 8.12, "partial-reverse": 8.88, "deterministic-local-shuffle-w3": 10.04}
    wanted |= {"nondeterministic-shuffle": 11.16}
    # Another tenth is held out here, hence the tolerance.
    assert {name: entropies(name, lines, ids)[2].value for name in wanted} == pytest.approx(wanted, abs=0.08)
