"""From `--unit` and `--tokenizer` to the tokenizer of some pairs, which may be trained on their lines."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import tokenizers
from tokenizers import decoders, models, pre_tokenizers, trainers

from recovery_hf.core.errors import RecoveryError, unknown
from recovery_hf.core.tokens import END, GPT2, UNITS, Tokenizer, kept_tokenizer
from recovery_hf.core.units import units_of
from recovery_hf.corpora.passage import Passage
from recovery_hf.languages.base import Language
from recovery_hf.languages.trees import TreeLanguage

_TRAINED = re.compile(r"bpe-([0-9]{1,9})")
_TRAINED_SIZES = range(300, 1_000_001)


def choose_tokenizer(
    language: Language, unit: str | None, name: str | None, training_lines: Iterable[Passage] | None = None
) -> Tokenizer:
    """`name` is a Hub id, a folder, a tokenizer.json, or `bpe-N` to train one on the `training_lines`."""
    unit = choose_unit(language, unit)
    name = GPT2.name if name in (None, "gpt2") else str(name)
    path = Path(name).expanduser()
    if size := trained_size(name):
        if training_lines is None:
            raise RecoveryError(
                f"{name} is trained on a dataset's training lines. Make a dataset, with --out."
            )
        tokenizer = kept_tokenizer(name, _train(size, unit, training_lines).to_str())
    elif path.exists():
        tokenizer = _from_disk(path)
    elif name.startswith((".", "/", "~")):
        raise RecoveryError(f"There is no tokenizer at {name}.")
    else:
        tokenizer = Tokenizer(name)
    tokenizer = replace(tokenizer, unit=unit)
    if unit == "character" and tokenizer.decode([*tokenizer.encode("a"), *tokenizer.encode("b")]) != "ab":
        raise RecoveryError(f"{name} puts a space between characters that are encoded apart. Try bpe-1000.")
    return tokenizer


def choose_unit(language: Language, unit: str | None) -> str:
    unit = unit or ("word" if isinstance(language, TreeLanguage) else "token")
    if unit not in UNITS:
        raise unknown("unit", unit, UNITS)
    if unit != "token" and not language.permutes_ids:
        raise RecoveryError(
            f"{language.name} rewrites a line, so its unit can only be the token. "
            "nondeterministic-shuffle and the other rules that only order things take any unit."
        )
    return unit


def trained_size(name: str) -> int | None:
    if not (match := _TRAINED.fullmatch(name.partition("@")[0])):
        return None
    if int(match[1]) not in _TRAINED_SIZES:
        raise RecoveryError(f"The size in {name} must be from {_TRAINED_SIZES[0]} to {_TRAINED_SIZES[-1]:,}.")
    return int(match[1])


def _from_disk(path: Path) -> Tokenizer:
    file = path / "tokenizer.json" if path.is_dir() else path
    try:
        backend = tokenizers.Tokenizer.from_file(str(file))
    except Exception as error:  # `tokenizers` raises nothing narrower.
        raise RecoveryError(f"{file} is not a fast tokenizer's file ({error}).") from error
    return kept_tokenizer(re.sub(r"[^\w.-]", "_", file.resolve().parent.name), backend.to_str())


def _train(size: int, unit: str, lines: Iterable[Passage]) -> tokenizers.Tokenizer:
    """A byte-level BPE, which encodes any text. It learns from whole units, so their pieces stay few."""
    backend = tokenizers.Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=unit == "token")
    backend.decoder = decoders.ByteLevel()
    if unit == "token":
        texts = (line.text for line in lines)
    else:
        space = " " if unit == "word" else ""
        texts = (space + text for line in lines for text, _ in units_of(line.text, unit, line.words))
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    backend.train_from_iterator(
        texts,
        trainers.BpeTrainer(
            vocab_size=size, special_tokens=[END], initial_alphabet=alphabet, show_progress=False
        ),
    )
    return backend
