"""A causal LM as the judge of orders. It reads each as a text of its own, after its start token."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, permutations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp
from tqdm import tqdm

from .likelihood import Ids, PrefixTree, Reading
from .loading import Loaded, context_limit, start_ids, start_token
from .order_search import MOST_BEAMS, Bag, Found, Request, Scores, search_orders
from .spacing import Place, Spacing, ends_a_sentence, is_closer

# In nats: what an order of one sentence loses if its full stop is not at the end.
_STOP_INSIDE = -10.0
# In nats: the estimate for a mark that makes one token with the one before it, or that may close the line.
_LIKELY = -1.0
# Lines share their passes through the model until their beams add up to this.
_CPU_BEAMS, _GPU_BEAMS, _MOST_LINES = 512, 8192, 64


class Written(NamedTuple):
    """A partial order in the model's ids."""

    ids: Ids
    place: Place


class Spelling:
    """The ids of a bag's units: first in the line, after a space, and joined to the one before.

    Units that are the model's ids stay as they are. Words are read as one sentence with ordinary spacing. It
    must end, and it is given a capital unless it has both a capital and a full stop of its own.
    """

    def __init__(self, tokenizer: Any, bag: Bag) -> None:
        self.bag, self._tokenizer = bag, tokenizer
        units: list[Any] = bag.units
        self._words = [unit if isinstance(unit, str) else "" for unit in units]
        self._spacing, self._sentence = Spacing(self._words), all(self._words)
        self._has_stop = any(map(ends_a_sentence, self._words))
        self._first = self.spaced = self._joined = units
        if self._sentence:
            needs_capital = not (self._has_stop and any(word[0].isupper() for word in units))
            self._first = [self._ids(word[0].upper() + word[1:] if needs_capital else word) for word in units]
            self.spaced = [self._ids(f" {word}", "a") for word in units]
            self._joined = [self._ids(word, "\n") for word in units]
        marks = {word for word in self._words if word and not word[-1].isalnum() and len(word) == 1}
        # Tokenizers have one token for `."`, and a model expects no other spelling.
        self._merged = {
            (self._ids(left, "\n")[-1], self._ids(right, "\n")[0]): self._ids(left + right, "\n")[0]
            for left, right in permutations(marks, 2)
            if (is_closer(left) or is_closer(right)) and len(self._ids(left + right, "\n")) == 1
        }
        self._endings = sorted({self._ids(mark, "a")[0] for mark in ("\n.?!" if self._sentence else "\n")})
        start = start_ids(tokenizer)[:1] or [start_token(tokenizer)]
        self.start = Written(tuple(start), Place())

    def _ids(self, text: str, after: str = "") -> Ids:
        text = unicodedata.normalize("NFC", text)  # Models seldom see an accent apart from its letter.
        before, both = (
            self._tokenizer.encode(part, add_special_tokens=False, split_special_tokens=True, verbose=False)
            for part in (after, after + text)
        )
        # A tokenizer may erase a character, and a unit with no ids would cost nothing.
        return tuple(both[len(before) :] or both[-1:] or self._ids("?"))

    @property
    def word_ids(self) -> set[int]:
        return set(chain(*self._first, *self.spaced, *self._joined))

    @property
    def ids(self) -> set[int]:
        return {*self.start.ids, *self.word_ids, *self._merged.values(), *self._endings}

    @property
    def longest(self) -> int:
        """No order has more tokens than this."""
        forms = zip(self._first, self.spaced, self._joined, strict=True)
        return len(self.start.ids) + sum(max(map(len, unit)) for unit in forms)

    def next_ids(self, written: Written, unit: int) -> Ids:
        if written.ids == self.start.ids and written.place.joins_next:
            return self._first[unit]
        return self._joined[unit] if self._spacing.joins(written.place, unit) else self.spaced[unit]

    def extended(self, written: Written, unit: int) -> Written:
        ids, pieces = written.ids, self.next_ids(written, unit)
        if (ids[-1], pieces[0]) in self._merged:
            ids, pieces = ids[:-1], (self._merged[ids[-1], pieces[0]], *pieces[1:])
        return Written(ids + pieces, self._spacing.after(written.place, unit))

    def first_pieces(self, written: Written, block: slice, next_token: Mapping[int, float]) -> list[float]:
        """The log probability of each unit's first piece, given that of each `next_token`."""
        pieces = (self.next_ids(written, unit)[0] for unit in range(block.start, block.stop))
        return [
            _LIKELY if (written.ids[-1], piece) in self._merged else next_token[piece] for piece in pieces
        ]

    def end(self, order: Sequence[int], next_token: Mapping[int, float]) -> float:
        """The log probability that the line ends here."""
        if self._sentence:
            words = [self._words[unit] for unit in order if not is_closer(self._words[unit])]
            if not words:
                return _LIKELY
            if ends_a_sentence(words[-1]):
                return 0.0
        ending = float(logsumexp([next_token[token] for token in self._endings]))
        return ending + _STOP_INSIDE if self._sentence and self._has_stop else ending


class OrderModel:
    """The `Scorer` of a search, for a few lines."""

    sees_far = True

    def __init__(self, network: Any, lines: Sequence[Spelling]) -> None:
        self._lines = lines
        self._own_ids = [list(line.ids) for line in lines]
        self._tree = PrefixTree(network, chain(*self._own_ids), max(line.longest for line in lines))
        self._columns = [np.array([self._tree.column[token] for token in own]) for own in self._own_ids]
        self._last_written: list[dict[tuple[int, ...], Written]] = [{} for _ in lines]
        # Each unit is first read alone, as if in the middle of a text. That also prices its later pieces.
        alone = [
            [
                line.extended(Written(line.start.ids, Place(False)), unit)
                for unit in range(len(line.bag.units))
            ]
            for line in lines
        ]
        readings = iter(self._tree.read([written.ids for written in chain(*alone)]))
        self._alone = [[(written, next(readings)) for written in line] for line in alone]
        self._later_pieces = [np.array([read.tokens[1:].sum() for _, read in line]) for line in self._alone]

    def read(self, requests: Mapping[int, Request]) -> dict[int, Scores]:
        written = {line: self._write(line, request.orders) for line, request in requests.items()}
        readings = iter(self._tree.read([one.ids for one in chain(*written.values())]))
        scores = {}
        for line, (orders, block) in requests.items():
            spelling, so_far, following = self._lines[line], [], []
            for order, one in zip(orders, written[line], strict=True):
                reading = next(readings)
                next_token, is_whole = self._next_token(line, reading), len(order) == len(spelling.bag.units)
                end = spelling.end(order, next_token) if is_whole else 0.0
                so_far.append(reading.tokens.sum(dtype=float) + end)
                following.append(np.array(spelling.first_pieces(one, block, next_token)))
            scores[line] = Scores(np.array(so_far), np.array(following) + self._later_pieces[line][block])
        return scores

    def neighbours(self, line: int, block: slice) -> np.ndarray:
        spelling, rows = self._lines[line], []
        for unit, (written, reading) in list(enumerate(self._alone[line]))[block]:
            next_token = self._next_token(line, reading)
            end = spelling.end([unit], next_token) if block == spelling.bag.blocks[-1] else 0.0
            rows.append(
                [*spelling.first_pieces(written, block, next_token) + self._later_pieces[line][block], end]
            )
        return np.array(rows)

    def _write(self, line: int, orders: Sequence[Sequence[int]]) -> list[Written]:
        """Most orders are those of the last request, with one unit more."""
        spelling, known, found = self._lines[line], self._last_written[line], {}
        keys = [tuple(map(int, order)) for order in orders]
        for order in keys:
            written = known.get(order[:-1])
            for unit in order[-1:] if written else order:
                written = spelling.extended(written or spelling.start, unit)
            found[order] = written or spelling.start
        self._last_written[line] = found
        return [found[order] for order in keys]

    def _next_token(self, line: int, reading: Reading) -> dict[int, float]:
        return dict(zip(self._own_ids[line], reading.following[self._columns[line]].tolist(), strict=True))


def has_room(model: Loaded, line: Spelling) -> bool:
    limit = context_limit(model.model.config)
    return not limit or line.longest <= limit


def scored_orders(model: Loaded, line: Spelling, orders: Sequence[tuple[int, ...]]) -> Found:
    totals = OrderModel(model.model, [line]).read({0: Request(orders, line.bag.blocks[0])})[0].so_far
    return dict(zip(orders, map(float, totals), strict=True))  # type: ignore[arg-type]


def likeliest_orders(
    model: Loaded, lines: Sequence[Spelling], beams: int | None, starts: Sequence[tuple[int, ...]] = ()
) -> Iterator[Found]:
    """`search_orders` for any number of lines, for each of which the model `has_room`."""
    together = _CPU_BEAMS if model.model.device.type == "cpu" else _GPU_BEAMS
    size = min(max(together // (beams or MOST_BEAMS), 1), _MOST_LINES)
    with tqdm(total=len(lines), desc="Ordering", unit="line", leave=False, delay=3, disable=None) as progress:
        for first in range(0, len(lines), size):
            group = lines[first : first + size]
            scorer, bags = OrderModel(model.model, group), [line.bag for line in group]
            yield from search_orders(scorer, bags, beams, starts[first : first + size])
            progress.update(len(group))
