"""Where each word of the original's parse stands in the perturbed line, by either convention."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Sequence
from numbers import Integral

from .errors import RecoveryError
from .sentences import Sentence
from .tokens import Tokenizer
from .units import Span, units_of

# The units that a rule moved: the characters that each covers, and its number of ids.
Layout = Sequence[tuple[Span, int]]

# The paper's code takes these words for its markers, though it writes the markers as 🅁, 🅂 and 🄿.
_NEVER_MATCHED = ("R", "S", "P")


def paper_positions(words: Sentence, perturbed: str) -> list[int | None]:
    """Each word takes the first unused whitespace word with exactly its text; None where there is none."""
    unused: defaultdict[str, deque[int]] = defaultdict(deque)
    for position, word in enumerate(perturbed.split()):
        if word not in _NEVER_MATCHED:
            unused[word].append(position)
    return [unused[word.text].popleft() if unused[word.text] else None for word in words]


def layout(text: str, tokenizer: Tokenizer, own_words: Sentence | None = None) -> Layout:
    if tokenizer.unit == "token":
        return [(span, 1) for span in tokenizer.spans(text)]
    units = units_of(text, tokenizer.unit, own_words)
    pieces = tokenizer.encode_units([unit for unit, _ in units])
    return [(span, len(ids)) for (_, span), ids in zip(units, pieces, strict=True)]


def exact_ranks(text: str, words: Sentence, order: Sequence[int], units: Layout) -> list[int]:
    """Each word's rank among the words, by the new position of its first unit. `order` indexes ids."""
    unit_of = [unit for unit, (_, ids) in enumerate(units) for _ in range(ids)]
    if not all(isinstance(source, int | Integral) and -1 <= int(source) < len(unit_of) for source in order):
        raise RecoveryError(
            f"An order does not fit its line, {text!r:.60}, which has {len(unit_of)} tokens: "
            f"it may hold only whole numbers from -1 to {len(unit_of) - 1}."
        )
    first_position = {unit_of[source]: at for at, source in reversed(list(enumerate(order))) if source >= 0}
    # A language that rewrites a word points only to its first token. The others go where that one went.
    positions: list[int] = []
    for unit in range(len(units)):
        positions.append(first_position.get(unit, positions[-1] if positions else -1))
    if [span for span, _ in units] == [word.span for word in words]:
        anchors = positions  # The words themselves moved, even those that share a token, as in `du`.
    else:
        # A tokenizer may erase a line's last characters.
        ends, positions = [end for (_, end), _ in units], positions + (positions[-1:] or [0])
        anchors = [positions[bisect_right(ends, word.span[0])] for word in words]
    ranks = [0] * len(anchors)
    for rank, word in enumerate(sorted(range(len(anchors)), key=anchors.__getitem__)):
        ranks[word] = rank
    return ranks
