"""From a dataset's ids to a model's own vocabulary.

In a 3-layer, 96-wide model, GPT-2's 50,257-row output layer costs 14 times as much as all the rest. Small
models therefore keep only the common tokens, and spell the others in pieces.
"""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import chain

from tokenizers import AddedToken
from tokenizers.pre_tokenizers import ByteLevel
from transformers import GPT2Tokenizer, PreTrainedTokenizerBase, PreTrainedTokenizerFast

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.tokens import END, GPT2, Tokenizer
from recovery_hf.languages.hop import WordHop
from recovery_hf.languages.reverse import PartialReverse

KNOWN_MARKERS = (*PartialReverse.markers, *WordHop.markers)
_BYTES = frozenset(ByteLevel.alphabet())


class Vocabulary:
    """A model's `tokenizer`, which has the tokens of `source` or can spell them in smaller pieces.

    Any two byte-level tokenizers fit each other, as those of GPT-2, Pythia, SmolLM2 and Llama 3 do.
    """

    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, markers: Sequence[str] = (), source: Tokenizer = GPT2
    ) -> None:
        self.tokenizer, self.source = tokenizer, source
        self._own = tokenizer.get_vocab()
        self.eos: int = self._own.get(END) if tokenizer.eos_token_id is None else tokenizer.eos_token_id
        if self.eos is None:
            raise RecoveryError(f"The tokenizer of {_name(tokenizer)} has no token that ends a text.")
        self._check_fit()
        self._pieces: dict[int, tuple[int, ...]] = {}
        for token, marker in enumerate(markers, source.first_marker):
            # A model that has no token for a marker reads it as text.
            as_text = tuple(tokenizer.encode(f" {marker}", add_special_tokens=False))
            self._pieces[token] = (self._own[marker],) if marker in self._own else as_text

    def _check_fit(self) -> None:
        # A byte-level tokenizer writes a space as Ġ, and one of SentencePiece's kind as ▁.
        source_has_bytes = {"Ġ"} <= _characters(self.source) <= _BYTES
        byte_level = source_has_bytes and "Ġ" in self._own and "▁" not in self._own
        if not (byte_level or self.source.backend.get_vocab().keys() <= self._own.keys()):
            name = _name(self.tokenizer)
            raise RecoveryError(
                f"The pairs are in the ids of {self.source.name}, which the tokenizer of {name} cannot "
                f"spell. Make them again: `recovery-hf perturb LANGUAGE CORPUS --tokenizer {name} --out DIR`."
            )

    def pieces(self, token: int) -> tuple[int, ...]:
        """The model's ids for one id of the source."""
        if token not in self._pieces:
            self._pieces[token] = self._spelled(token)
        return self._pieces[token]

    def _spelled(self, token: int) -> tuple[int, ...]:
        text = self.source.backend.id_to_token(token) or ""
        if text in self._own:
            return (self._own[text],)
        text = text.replace(" ", "Ġ")
        # Some tokenizers lack a few rare bytes, and would drop them without a word.
        if not self._own.keys() >= set(text):
            raise RecoveryError(
                f"The tokenizer of {_name(self.tokenizer)} cannot spell {self.source.decode([token])!r}. "
                "Remove the lines that hold it, or choose another model."
            )
        return tuple(piece.id for piece in self.tokenizer.backend_tokenizer.model.tokenize(text))

    def units(self, units: Iterable[Sequence[int]]) -> list[tuple[int, ...]]:
        """Each token, word or character in the model's ids."""
        return list(map(self.unit, units))

    def unit(self, unit: Sequence[int]) -> tuple[int, ...]:
        return tuple(self.spell(unit))

    def spell(self, ids: Iterable[int]) -> list[int]:
        return list(chain.from_iterable(map(self.pieces, ids)))

    def text(self, own_ids: Sequence[int]) -> str:
        return self.source.tidy(
            self.tokenizer.backend_tokenizer.decode(list(own_ids), skip_special_tokens=False)
        )


class Respelling(Vocabulary):
    """For a model that never trained on the source's ids: it gets each word as it would spell it itself."""

    def _check_fit(self) -> None:
        if self.source.unit != "word":
            super()._check_fit()

    def units(self, units: Iterable[Sequence[int]]) -> list[tuple[int, ...]]:
        if self.source.unit != "word":
            return super().units(units)
        words = [self.source.decode(unit) for unit in units]
        # Some tokenizers add the space before a text themselves.
        return [self.encode(" " + word if self._keeps_spaces else word) or self.encode("?") for word in words]

    def encode(self, text: str) -> tuple[int, ...]:
        return tuple(self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True))

    @cached_property
    def _keeps_spaces(self) -> bool:
        return self.encode("a a") != self.encode("a") * 2


def _name(tokenizer: PreTrainedTokenizerBase) -> str:
    """As a user would give it: a snapshot in the Hub's cache goes by its id."""
    cached = re.search(r"models--(.+?)--(.+?)[/\\]snapshots", tokenizer.name_or_path)
    return "/".join(cached.groups()) if cached else tokenizer.name_or_path


@cache
def _characters(tokenizer: Tokenizer) -> set[str]:
    """The tokens in which any other can be spelled: GPT-2's 256 bytes."""
    return {text for text in tokenizer.backend.get_vocab() if len(text) == 1}


def markers_of(tokenizer: PreTrainedTokenizerBase, others: Sequence[str] = ()) -> tuple[str, ...]:
    """Which of our markers, and of `others`, were added to it, as plain or as special tokens."""
    added = [token.content for _, token in sorted(tokenizer.added_tokens_decoder.items())]
    return tuple(text for text in added if text in (*KNOWN_MARKERS, *others))


def whole_tokenizer(source: Tokenizer, markers: Sequence[str]) -> PreTrainedTokenizerBase:
    """For a new model: all of `source`, the markers, and a token that ends a line."""
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=source.backend)
    add_markers(tokenizer, markers)
    tokenizer.add_special_tokens({"eos_token": END, "pad_token": END})
    return tokenizer


def add_markers(tokenizer: PreTrainedTokenizerBase, markers: Sequence[str]) -> None:
    tokenizer.add_tokens([AddedToken(marker, lstrip=True, normalized=False) for marker in markers])


@cache
def _gpt2_tables() -> tuple[dict[str, int], list[tuple[str, str]]]:
    """Its ids and its merges."""
    model = json.loads(GPT2.backend.to_str())["model"]
    return model["vocab"], [tuple(merge) for merge in model["merges"]]


def make_tokenizer(wanted: Iterable[int] | None = None, size: int = 0) -> GPT2Tokenizer:
    """GPT-2's tokenizer, or one of at most `size` tokens that takes the `wanted` ids in turn while they fit.

    A token comes with every token that its merges pass through, so text made of kept tokens is split
    just as GPT-2 splits it. The bytes always stay, so any text can be encoded.
    """
    ids, merges = _gpt2_tables()
    if wanted is not None:
        parts = {ids[left + right]: (ids[left], ids[right]) for left, right in merges}
        kept = {ids[text] for text in (*_characters(GPT2), END)}

        def missing(token: int) -> set[int]:
            return set() if token in kept else {token}.union(*map(missing, parts[token]))

        for token in wanted:
            needed = missing(token)
            if len(kept) + len(needed) <= size:
                kept |= needed
        merges = [merge for merge in merges if ids["".join(merge)] in kept]
        texts = sorted((text for text in ids if ids[text] in kept), key=ids.__getitem__)
        ids = {text: index for index, text in enumerate(texts)}
    return GPT2Tokenizer(vocab=ids, merges=merges, pad_token=END)
