"""From a dataset's ids to a model's own vocabulary.

In a 3-layer, 96-wide model, GPT-2's 50,257-row output layer costs 14 times as much as all the rest. Small
models therefore keep only the common tokens, and spell the others in pieces.
"""

import json
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import chain

import numpy as np
from tokenizers import AddedToken
from transformers import GPT2Tokenizer, PreTrainedTokenizerBase, PreTrainedTokenizerFast

from recovery_hf.errors import RecoveryError
from recovery_hf.standalone.tokens import END, GPT2, Tokenizer


class Vocabulary:
    """A model's `tokenizer`, with all the tokens of `source`, or its characters and some of the rest."""

    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, markers: Sequence[str] = (), source: Tokenizer = GPT2
    ) -> None:
        self.tokenizer, self.source = tokenizer, source
        self._own = tokenizer.get_vocab()
        self.eos: int = self._own.get(END, tokenizer.eos_token_id)
        if self.eos is None or not _characters(source) <= self._own.keys():
            raise RecoveryError(f"The tokenizer of {tokenizer.name_or_path} is not that of {source.name}.")
        self._pieces = {
            token: (self._own[marker],) for token, marker in enumerate(markers, source.first_marker)
        }
        self._size = source.first_marker + len(markers)

    def pieces(self, token: int) -> tuple[int, ...]:
        """The model's ids for one id of the source."""
        if token not in self._pieces:
            text = self.source.backend.id_to_token(token)
            if text in self._own:
                self._pieces[token] = (self._own[text],)
            else:
                spelled = self.tokenizer.backend_tokenizer.model.tokenize(text)
                self._pieces[token] = tuple(piece.id for piece in spelled)
        return self._pieces[token]

    def units(self, units: Iterable[Sequence[int]]) -> list[tuple[int, ...]]:
        """Each token, word or character in the model's ids. Markers are left out."""
        first_marker = self.source.first_marker
        return [tuple(self.spell(unit)) for unit in units if unit[0] < first_marker]

    def spell(self, ids: Iterable[int]) -> list[int]:
        return list(chain.from_iterable(map(self.pieces, ids)))

    @cached_property
    def piece_counts(self) -> np.ndarray:
        """How many pieces each id of the source takes."""
        return np.array([len(self.pieces(token)) for token in range(self._size)])

    def text(self, own_ids: Sequence[int]) -> str:
        return self.source.tidy(
            self.tokenizer.backend_tokenizer.decode(list(own_ids), skip_special_tokens=False)
        )


@cache
def _characters(tokenizer: Tokenizer) -> set[str]:
    """The tokens in which any other can be spelled: GPT-2's 256 bytes."""
    return {text for text in tokenizer.backend.get_vocab() if len(text) == 1}


def markers_of(tokenizer: PreTrainedTokenizerBase, source: Tokenizer = GPT2) -> tuple[str, ...]:
    """The tokens that were added to those of `source`."""
    added = [token.content for _, token in sorted(tokenizer.added_tokens_decoder.items())]
    special = tokenizer.all_special_tokens
    return tuple(text for text in added if text not in special and source.backend.token_to_id(text) is None)


def whole_tokenizer(source: Tokenizer, markers: Sequence[str]) -> PreTrainedTokenizerBase:
    """For a new model: all of `source`, the markers, and a token that ends a line."""
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=source.backend)
    add_markers(tokenizer, markers)
    tokenizer.add_special_tokens({"eos_token": END, "pad_token": END})
    return tokenizer


def add_markers(tokenizer: PreTrainedTokenizerBase, markers: Sequence[str]) -> None:
    tokenizer.add_tokens([AddedToken(marker, lstrip=True, normalized=False) for marker in markers])


def make_tokenizer(wanted: Iterable[int] | None = None, size: int = 0) -> GPT2Tokenizer:
    """GPT-2's tokenizer, or one of at most `size` tokens that takes the `wanted` ids in turn while they fit.

    A token comes with every token that its merges pass through, so text made of kept tokens is split
    just as GPT-2 splits it. The bytes always stay, so any text can be encoded.
    """
    model = json.loads(GPT2.backend.to_str())["model"]
    ids = model["vocab"]
    merges = [tuple(merge.split(" ") if isinstance(merge, str) else merge) for merge in model["merges"]]
    if wanted is not None:
        parts = {ids[left + right]: (ids[left], ids[right]) for left, right in merges}
        kept = {ids[text] for text in (*_characters(GPT2), END)}

        def missing(token: int) -> set[int]:
            return set() if token in kept else {token}.union(*map(missing, parts[token]))

        for token in wanted:
            if len(kept) + len(needed := missing(token)) <= size:
                kept |= needed
        merges = [merge for merge in merges if ids["".join(merge)] in kept]
        texts = sorted((text for text in ids if ids[text] in kept), key=ids.get)
        ids = {text: index for index, text in enumerate(texts)}
    return GPT2Tokenizer(vocab=ids, merges=merges, pad_token=END)
