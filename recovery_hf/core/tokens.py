"""The tokenizer: a value that lines, datasets and models carry. Whatever a line holds is plain text to it."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import huggingface_hub as hub  # It loads each function on first use.
import tokenizers
from icu4py.breakers import CharacterBreaker

from .errors import RecoveryError, first_line
from .files import cache_folder
from .units import Span

UNITS = ("subword", "token", "word", "character")
# These cut a line as the tokenizer does. Words and characters are encoded one by one.
TOKEN_UNITS = ("subword", "token")
END = "<|endoftext|>"
# Where a dataset or a model keeps a tokenizer that is not on the Hub.
LINE_TOKENIZER = "line_tokenizer.json"
_FILE = "tokenizer.json"

# The ids of one token, subword, word or character.
Unit = tuple[int, ...]


@dataclass(frozen=True)
class Tokenizer:
    """A fast Hugging Face tokenizer, and the `unit` that a rule moves. Markers take the ids after its own."""

    name: str
    unit: str = "token"

    def __str__(self) -> str:
        return f"{self.unit}s of {self.name}"

    @property
    def backend(self) -> tokenizers.Tokenizer:
        return _load(self.name)[0]

    @property
    def first_marker(self) -> int:
        return _load(self.name)[1]

    @property
    def moves_tokens(self) -> bool:
        return self.unit in TOKEN_UNITS

    @property
    def entry(self) -> dict[str, str]:
        """What a manifest or a row says of it, for `tokenizer_of` to read."""
        return {"tokenizer": self.name, "unit": self.unit}

    @property
    def files(self) -> dict[str, Path]:
        """What a dataset or a model must hold to open on another machine."""
        return {LINE_TOKENIZER: _kept_file(self.name)} if "@" in self.name else {}

    def encode(self, text: str) -> list[int]:
        return self.encode_all([text])[0]

    def encode_all(self, texts: Sequence[str]) -> list[list[int]]:
        return [line.ids for line in self.backend.encode_batch_fast(list(texts), add_special_tokens=False)]

    def encode_units(self, units: Sequence[str]) -> list[Unit]:
        """Words or characters one by one, so that each has the same pieces wherever it stands."""
        space = " " if self.unit == "word" else ""
        distinct = list(set(units))
        encoded = dict(zip(distinct, self.encode_all([space + unit for unit in distinct]), strict=True))
        # A tokenizer may erase a character, and a unit with no ids could not be moved.
        return [tuple(encoded[unit] or self.encode("?")) for unit in units]

    def subwords(self, text: str) -> list[tuple[Unit, Span]]:
        """The tokens of `text`, with those that share a character joined, and the text that each covers."""
        encoded = self.backend.encode(text, add_special_tokens=False)
        inside = inside_characters(text)
        found: list[tuple[Unit, Span]] = []
        for token, (start, end) in zip(encoded.ids, encoded.offsets, strict=True):
            if found:
                ids, (first, last) = found[-1]
                if start in inside or not text[start:last].isascii():
                    found[-1] = (*ids, token), (first, end)
                    continue
            found.append(((token,), (start, end)))
        return found

    def spans(self, text: str) -> list[Span]:
        """The characters that each token of `text` covers."""
        return self.backend.encode(text, add_special_tokens=False).offsets

    def without_markers(self, ids: Sequence[int]) -> list[int]:
        first_marker = self.first_marker
        return [token for token in ids if token < first_marker]

    def decode(self, ids: Sequence[int], markers: Sequence[str] = ()) -> str:
        """The text of `ids`. A marker is shown with a space before it."""
        text, start, first_marker = "", 0, self.first_marker
        # Other tokenizers have a special token for what they cannot spell, which must show.
        decode = partial(self.backend.decode, skip_special_tokens=self.name == GPT2.name)
        for index, token in enumerate(ids if markers else ()):
            if token >= first_marker:
                space = " " if index else ""
                text += decode(ids[start:index]) + space + markers[token - first_marker]
                start = index + 1
        return self.tidy(text + decode(ids[start:]))

    def tidy(self, text: str) -> str:
        """Decoded text, less the space that was encoded before its first word."""
        return text.removeprefix(" ") if self.unit == "word" else text


GPT2 = Tokenizer("openai-community/gpt2")


def inside_characters(text: str) -> set[int]:
    """The places that part a letter from its accent, or cut an emoji that has several code points."""
    if text.isascii():
        return set()
    return set(range(1, len(text))) - set(accumulate(map(len, CharacterBreaker(text, "und"))))


def tokenizer_of(record: Mapping[str, Any], folder: Path | None = None) -> Tokenizer:
    """That of a manifest or a row: GPT-2's, if it names none. Its `folder` may hold the tokenizer's file."""
    name, unit = record.get("tokenizer", GPT2.name), record.get("unit", "token")
    if isinstance(name, dict):  # As `asdict` gives a pair's.
        unit = name.get("unit")
        name = name.get("name")
    if not isinstance(name, str) or unit not in UNITS:
        raise RecoveryError(f"There is no tokenizer {name!r:.60} with the unit {unit!r:.20}.")
    if folder and (folder / LINE_TOKENIZER).is_file() and not _kept_file(name).is_file():
        kept_tokenizer(name.partition("@")[0], (folder / LINE_TOKENIZER).read_text(encoding="utf-8"))
    return Tokenizer(name, unit)


def kept_tokenizer(label: str, content: str) -> Tokenizer:
    """One that is not on the Hub is named for its content and kept in the cache, so no name holds a path."""
    tokenizer = Tokenizer(f"{label}@{hashlib.sha256(content.encode()).hexdigest()[:12]}")
    file = _kept_file(tokenizer.name)
    file.parent.mkdir(parents=True, exist_ok=True)
    scratch = file.with_suffix(f".{os.getpid()}.partial")
    scratch.write_bytes(content.encode())
    scratch.replace(file)
    return tokenizer


def _kept_file(name: str) -> Path:
    return cache_folder() / "tokenizers" / f"{Path(name.rpartition('@')[2]).name}.json"


@cache
def _load(name: str) -> tuple[tokenizers.Tokenizer, int]:
    if "@" in name and not _kept_file(name).is_file():
        raise RecoveryError(
            f"The tokenizer {name} is not in this machine's cache. It lies in the dataset or the model that "
            "the pairs came from: use either once, in any command."
        )
    try:
        # A vocabulary never changes, so a cached copy needs no check over the network.
        file = _kept_file(name) if "@" in name else hub.try_to_load_from_cache(name, _FILE)
        file = file if isinstance(file, str | Path) else hub.hf_hub_download(name, _FILE)
        backend = tokenizers.Tokenizer.from_file(str(file))
    except Exception as error:  # `tokenizers` raises nothing narrower.
        raise RecoveryError(
            f"The tokenizer of {name} is not cached and cannot be downloaded ({first_line(error)}). "
            "Check its id, and run once with a network connection."
        ) from error
    backend.encode_special_tokens = True
    backend.no_truncation()
    backend.no_padding()
    return backend, backend.get_vocab_size()
