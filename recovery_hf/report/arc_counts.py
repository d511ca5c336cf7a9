"""What a rule did to one sentence's arcs, in numbers that can be counted by hand."""

from typing import NamedTuple

from recovery_hf.core.lang import NoParser
from recovery_hf.core.pipelines import choose_parser
from recovery_hf.pairs.pair import Pair, lang_of
from recovery_hf.scoring.arcs import PairArcs, pair_arcs
from recovery_hf.scoring.trees import have_trees


class Count(NamedTuple):
    name: str
    value: str
    meaning: str


def counted_damage(parse: PairArcs) -> list[Count]:
    """Nothing for a line with no arcs."""
    before = [arc.head - arc.dependent for arc in parse.arcs]
    after = [parse.ranks[arc.head] - parse.ranks[arc.dependent] for arc in parse.arcs]
    arcs = len(before)
    if not arcs:
        return []
    kept = sum(old * new > 0 for old, new in zip(before, after, strict=True))
    old_total, new_total = sum(map(abs, before)), sum(map(abs, after))
    return [
        Count(
            "Surviving arcs", f"{kept} of {arcs}", f"Arcs that keep their direction. Flipped: {arcs - kept}."
        ),
        Count(
            "Dependency length (ADL)",
            f"{old_total / arcs:.2f} → {new_total / arcs:.2f}",
            f"The mean length of an arc: {old_total} ÷ {arcs} before, and {new_total} ÷ {arcs} after. "
            "Human languages keep it short.",
        ),
    ]


def sentence_arcs(pair: Pair, parser: str) -> tuple[PairArcs | None, str]:
    """From the pair's own tree, or from a parser for its natural language; and a line to show with them."""
    try:
        parse = pair_arcs(pair, None if have_trees([pair]) else choose_parser(parser, lang_of([pair])))
    except NoParser as error:
        return None, f"The arcs are left out. {error}"
    unit = pair.tokenizer.unit
    return parse, "" if unit == "word" else f"Each word goes where its first {unit} went."


def parser_note(parser: str) -> str:
    return ""


def arcs_note(pair: Pair, parser: str) -> str:
    return sentence_arcs(pair, parser)[1]
