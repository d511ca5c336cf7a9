"""The order search against brute force, under a model whose scores are a table."""

import math
from itertools import permutations

import numpy as np
import pytest

from recovery_hf.core import order_search
from recovery_hf.core.future_costs import FutureCosts
from recovery_hf.core.order_search import Bag, Scores, search_orders
from recovery_hf.core.spacing import Spacing


class Bigrams:
    """Row -1 is the start of a line, and column -1 its end."""

    sees_far = True

    def __init__(self, size, seed):
        rng = np.random.default_rng(seed)
        # Some units are cheap anywhere, which tempts a beam to use them first.
        self.logs = rng.normal(0, 2, (size + 1, size + 1)) - rng.uniform(2, 14, size + 1)
        self.size = size

    def score(self, order):
        path = [-1, *order, -1] if len(order) == self.size else [-1, *order]
        return self.logs[path[:-1], path[1:]].sum()

    def read(self, requests):
        [(orders, block)] = requests.values()
        last = [order[-1] if len(order) else -1 for order in orders]
        return {0: Scores(np.array([self.score(order) for order in orders]), self.logs[last, block])}

    def neighbours(self, line, block):
        return np.column_stack([self.logs[block, block], self.logs[block, -1]])


def best(found):
    return max(found, key=found.get)


def test_enough_beams_find_every_distinct_order_once():
    bag, model = Bag(["abca", "dd", "ef"]), Bigrams(8, 0)
    [found] = search_orders(model, [bag], 24)
    assert len(found) == bag.orders == len({"".join(bag.units[i] for i in order) for order in found}) == 24
    assert found == pytest.approx({order: model.score(order) for order in found})


def test_each_inversion_has_its_weight():
    model, weight = Bigrams(4, 0), math.log(0.3)
    [found] = search_orders(model, [Bag(["abcd"], weight)], 24)
    for order in permutations(range(4)):
        inversions = sum(first > second for at, first in enumerate(order) for second in order[at:])
        assert found[order] == pytest.approx(model.score(order) + weight * inversions)


def test_future_costs_and_block_moves_each_mend_errors_of_the_beam(monkeypatch):
    models = [Bigrams(7, seed) for seed in range(30)]
    every = np.array([(-1, *order, -1) for order in permutations(range(7))])
    truths = [tuple(every[model.logs[every[:, :-1], every[:, 1:]].sum(1).argmax(), 1:-1]) for model in models]

    def right():
        found = [best(search_orders(model, [Bag([range(7)])], 2)[0]) for model in models]
        return sum(order == truth for order, truth in zip(found, truths, strict=True))

    whole = right()
    monkeypatch.setattr(order_search, "_MOVE_ROUNDS", 0)
    without_moves = right()
    monkeypatch.setattr(FutureCosts, "matched", lambda self, unused, unit: 0)
    assert whole > without_moves > right() + 15


class Underrating(Bigrams):
    """Its estimate of each unit is too low, as for a word whose later pieces are easier in context."""

    def __init__(self, size, seed, most=12):
        super().__init__(size, seed)
        self.errors = np.random.default_rng(seed).uniform(0, most, size)

    def read(self, requests):
        so_far, following = super().read(requests)[0]
        return {0: Scores(so_far, following - self.errors)}

    def neighbours(self, line, block):
        return super().neighbours(line, block) - np.append(self.errors, 0)


def test_the_search_learns_which_units_its_estimates_underrate(monkeypatch):
    monkeypatch.setattr(order_search, "_MOVE_ROUNDS", 0)

    def mean_best():
        searches = (search_orders(Underrating(12, seed), [Bag([range(12)])], 8) for seed in range(30))
        return np.mean([max(found.values()) for [found] in searches])

    learning = mean_best()
    monkeypatch.setattr(FutureCosts, "learn_errors", lambda *_: None)
    assert learning > mean_best() + 1


def test_estimates_that_are_wrong_by_thousands_of_nats_overflow_nothing():
    for seed in range(20):
        model = Underrating(12, seed, most=3000)
        with np.errstate(over="raise", divide="raise", invalid="raise"):
            [found] = search_orders(model, [Bag([range(12)])], 4)
        assert found == pytest.approx({order: model.score(order) for order in found})


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ('" Well , " he said , " it \'s $ 5 ( or 6 % ) ! "', '"Well," he said, "it\'s $5 (or 6%)!"'),
        ("the dogs ' well - known bowl did n't break", "the dogs' well-known bowl didn't break"),
        ("she said ' no ' twice", "she said 'no' twice"),
        ("Er sagte „ nein “ .", "Er sagte „nein“."),
        ("我 喜欢 Python 语言 。", "我喜欢 Python 语言。"),
    ],
)
def test_spacing_is_ordinary(words, text):
    assert Spacing(words.split()).text(range(len(words.split()))) == text
