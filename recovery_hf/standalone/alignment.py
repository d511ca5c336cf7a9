"""Where each word of the original's parse stands in the perturbed line, by either convention."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Sequence
from numbers import Integral

from .errors import RecoveryError
from .sentences import Sentence
from .tokens import Tokenizer

# The study's code takes these words for its markers, though it writes the markers as 🅁, 🅂 and 🄿.
_NEVER_MATCHED = ("R", "S", "P")


def paper_positions(words: Sentence, perturbed: str) -> list[int | None]:
    """Each word takes the first unused whitespace word with exactly its text; None where there is none."""
    unused: defaultdict[str, deque[int]] = defaultdict(deque)
    for position, word in enumerate(perturbed.split()):
        if word not in _NEVER_MATCHED:
            unused[word].append(position)
    return [unused[word.text].popleft() if unused[word.text] else None for word in words]


def exact_ranks(text: str, words: Sentence, order: Sequence[int], tokenizer: Tokenizer) -> list[int]:
    """Each word's rank among the words, by the new position of its first token."""
    ends = [end for _, end in tokenizer.spans(text)]
    if not all(isinstance(source, Integral) and -1 <= int(source) < len(ends) for source in order):
        raise RecoveryError(
            f"An order does not fit its line, {text!r:.60}, which has {len(ends)} tokens: "
            f"it may hold only whole numbers from -1 to {len(ends) - 1}."
        )
    first_position = {source: position for position, source in reversed(list(enumerate(order)))}
    # A language that rewrites a word points only to its first token. The others go where that one went.
    positions: list[int] = []
    for token in range(len(ends)):
        positions.append(first_position.get(token, positions[-1] if positions else -1))
    anchors = [positions[bisect_right(ends, word.span[0])] for word in words]
    ranks = [0] * len(anchors)
    for rank, word in enumerate(sorted(range(len(anchors)), key=anchors.__getitem__)):
        ranks[word] = rank
    return ranks
