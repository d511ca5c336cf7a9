"""How a reordering model compares with guessing among the orders of a sentence's words."""

from collections import Counter
from math import lgamma, log


def chance_bits(text: str) -> float:
    """log₂ of the number of distinct orders of its words: what a blind guess costs."""
    counts = Counter(text.split())
    return (lgamma(counts.total() + 1) - sum(lgamma(count + 1) for count in counts.values())) / log(2)


def redundancy_of(order_information: float, chance: float) -> float | None:
    """None for words that have only one order."""
    return 1 - order_information / chance if chance else None


def no_better_than_chance(model: str, lines: str, redundancy: float) -> str:
    return (
        f"The reordering model {model.rpartition('@')[0]} is no better than chance on {lines}: redundancy is "
        f"{redundancy:.2f}, and a blind guess gets 0. Its PMI says nothing about word order there. It may be "
        "untrained, or trained on other text."
    )
