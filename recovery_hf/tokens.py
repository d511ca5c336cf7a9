"""The tokenizer: a value that lines, datasets and models carry. Whatever a line holds is plain text to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import tokenizers
from huggingface_hub import hf_hub_download, try_to_load_from_cache

# Relative, and our only import: this file is also copied beside the `arc_survival` script.
from .errors import RecoveryError, first_line

_FILE = "tokenizer.json"


@dataclass(frozen=True)
class Tokenizer:
    """A fast Hugging Face tokenizer, by Hub id or folder. A language's markers take the ids after its own."""

    name: str

    @property
    def backend(self) -> tokenizers.Tokenizer:
        return _load(self.name)[0]

    @property
    def first_marker(self) -> int:
        return _load(self.name)[1]

    @property
    def entry(self) -> dict[str, str]:
        """What a manifest or a row says of it, for `tokenizer_of` to read."""
        return {} if self == GPT2 else {"tokenizer": self.name}

    def encode(self, text: str) -> list[int]:
        return self.encode_all([text])[0]

    def encode_all(self, texts: Sequence[str]) -> list[list[int]]:
        return [line.ids for line in self.backend.encode_batch_fast(list(texts), add_special_tokens=False)]

    def spans(self, text: str) -> list[tuple[int, int]]:
        """The characters that each token of `text` covers."""
        return self.backend.encode(text, add_special_tokens=False).offsets

    def without_markers(self, ids: Sequence[int]) -> list[int]:
        first_marker = self.first_marker
        return [token for token in ids if token < first_marker]

    def decode(self, ids: Sequence[int], markers: Sequence[str] = ()) -> str:
        """The text of `ids`. A marker is shown with a space before it."""
        text, start, first_marker = "", 0, self.first_marker
        for index, token in enumerate(ids if markers else ()):
            if token >= first_marker:
                space = " " if index else ""
                text += self.backend.decode(ids[start:index]) + space + markers[token - first_marker]
                start = index + 1
        return text + self.backend.decode(ids[start:])


GPT2 = Tokenizer("openai-community/gpt2")


class Tokenized:
    """For a dataclass of ids. Their tokenizer is an argument but no field, so the fields stay plain data."""

    tokenizer = GPT2

    def __post_init__(self, tokenizer: Tokenizer) -> None:
        if tokenizer is not GPT2 and tokenizer != GPT2:
            object.__setattr__(self, "tokenizer", tokenizer)


def tokenizer_of(record: Mapping[str, Any]) -> Tokenizer:
    """A manifest or a row that names no tokenizer means GPT-2's."""
    return Tokenizer(record.get("tokenizer", GPT2.name))


@cache
def _load(name: str) -> tuple[tokenizers.Tokenizer, int]:
    try:
        # A vocabulary never changes, so a cached copy needs no check over the network.
        file = Path(name, _FILE) if Path(name).is_dir() else try_to_load_from_cache(name, _FILE)
        file = file if isinstance(file, str | Path) else hf_hub_download(name, _FILE)
        backend = tokenizers.Tokenizer.from_file(str(file))
    except Exception as error:  # `tokenizers` raises nothing narrower.
        raise RecoveryError(
            f"The tokenizer of {name} is not cached and cannot be downloaded ({first_line(error)}). "
            "Run once with a network connection."
        ) from error
    backend.encode_special_tokens = True
    backend.no_truncation()
    backend.no_padding()
    return backend, backend.get_vocab_size()
