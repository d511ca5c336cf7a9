"""What a rule did to one sentence's arcs, in numbers that can be counted by hand."""

from typing import NamedTuple

from recovery_hf.core.pipelines import load_parser
from recovery_hf.pairs.pair import Pair
from recovery_hf.scoring.arcs import PairArcs
from recovery_hf.scoring.trees import have_trees


class Count(NamedTuple):
    name: str
    value: str
    meaning: str


def counted_damage(parse: PairArcs) -> list[Count]:
    """Nothing for a line with no arcs."""
    before = [arc.head - arc.dependent for arc in parse.arcs]
    after = [parse.ranks[arc.head] - parse.ranks[arc.dependent] for arc in parse.arcs]
    if not (arcs := len(before)):
        return []
    kept = sum(old * new > 0 for old, new in zip(before, after, strict=True))
    old_total, new_total = sum(map(abs, before)), sum(map(abs, after))
    return [
        Count(
            "Surviving arcs",
            f"{kept} of {arcs}",
            f"The arcs that keep their direction. Flipped: {arcs - kept}.",
        ),
        Count(
            "Dependency length (ADL)",
            f"{old_total / arcs:.2f} → {new_total / arcs:.2f}",
            f"The mean length of an arc: {old_total} ÷ {arcs} before, and {new_total} ÷ {arcs} after. "
            "Human languages keep it short.",
        ),
    ]


def parser_note(parser: str) -> str:
    """One sentence is too short to show its natural language, so the warning is always there."""
    language = load_parser(parser).lang
    return f"The parser is for the language “{language}”, and its arcs mean nothing in another."


def arcs_note(pair: Pair, parser: str) -> str:
    unit = pair.tokenizer.unit
    follows = "" if unit == "word" else f"Each word goes where its first {unit} went. "
    return follows + (
        "The arcs are those stored with the pair." if have_trees([pair]) else parser_note(parser)
    )
