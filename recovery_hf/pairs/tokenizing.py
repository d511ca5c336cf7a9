"""The unit and the tokenizer of some pairs: their defaults, training one, and tokens that move as one."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import regex
import tokenizers
from tokenizers import decoders, models, pre_tokenizers, trainers

from recovery_hf.core.errors import RecoveryError, unknown
from recovery_hf.core.tokens import END, GPT2, TOKEN_UNITS, UNITS, Tokenizer, Unit, kept_tokenizer
from recovery_hf.core.units import Span, units_of
from recovery_hf.corpora.passage import Passage
from recovery_hf.languages.base import Language, Line
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.pairs.options import Units

log = logging.getLogger(__name__)

_IGNORED = regex.compile(r"[\s\p{Quotation_Mark}\p{Default_Ignorable_Code_Point}\u00b4\u02bc\u2032\u2033]")
_TRAINED = re.compile(r"bpe-([0-9]{1,9})")
_TRAINED_SIZES = range(300, 1_000_001)
# Large enough that most words are one token. A small corpus yields fewer.
_OWN_TOKENIZER = "bpe-32000"


def choose_units(language: Language, lang: str, units: Units, *, own_tokenizer: bool = False) -> Units:
    """`units`, with what is left open filled in for the natural language `lang`.

    `own_tokenizer` says that there will be training lines to make a tokenizer from.
    """
    unit, name = units.unit, units.tokenizer
    if unit is None:
        is_by_word = isinstance(language, TreeLanguage) or (lang != "en" and language.permutes_ids)
        unit = "word" if is_by_word else "subword"
    if unit not in UNITS:
        raise unknown("unit", unit, UNITS)
    if unit not in TOKEN_UNITS and not language.permutes_ids:
        raise RecoveryError(
            f"{language.name} rewrites a line, so its unit can only be the token or the subword. "
            "nondeterministic-shuffle and the other rules that only order things take any unit."
        )
    # `token` is Kallini's exact rule, and so keeps their tokenizer.
    if name is None and own_tokenizer and lang != "en" and unit != "token":
        name = _OWN_TOKENIZER
    if name in (None, "gpt2"):
        name = GPT2.name
    return Units(unit, str(name))


def moves_words(language: Language, units: Units, lang: str) -> bool:
    return choose_units(language, lang, units).unit == "word"


def say_chosen(lang: str, asked: Units, chosen: Units) -> None:
    has_own_tokenizer = asked.tokenizer is None and chosen.tokenizer == _OWN_TOKENIZER
    if lang != "en" and (asked.unit is None or has_own_tokenizer):
        message = "The text is in `%s` (--lang), so %ss move (--unit), in the ids of %s (--tokenizer)."
        log.info(message, lang, chosen.unit, chosen.tokenizer)


def tokenizer_for(units: Units, training_lines: Iterable[Passage] | None = None) -> Tokenizer:
    """For what `choose_units` gave: a Hub id, a folder, a tokenizer.json, or a `bpe-N` to train."""
    unit, name = str(units.unit), str(units.tokenizer)
    path, size = Path(name).expanduser(), trained_size(name)
    is_kept = any(file.is_file() for file in Tokenizer(name).files.values())
    if size and training_lines is not None and not is_kept:
        tokenizer = kept_tokenizer(name.partition("@")[0], _train(size, unit, training_lines).to_str())
    elif size and "@" not in name:
        raise RecoveryError(f"{name} is trained on a dataset's training lines. Make a dataset, with --out.")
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


def refuse_unspelled(tokenizer: Tokenizer, lines: Iterable[Line]) -> None:
    """No system could give back a line whose ids have lost some of it. Case and spacing may change."""
    if tokenizer.name == GPT2.name or trained_size(tokenizer.name):
        return
    for line in lines:
        spelled = tokenizer.decode(line.ids)
        if folded(spelled) != folded(line.text):
            raise RecoveryError(
                f"The tokenizer {tokenizer.name} cannot spell {line.text!r:.80}: it gives {spelled!r:.80}. "
                "Leave out --tokenizer, or give a byte-level one, such as bpe-8000."
            )


def folded(text: str) -> bytes:
    """What is left of a line without its spacing, case, quotation marks and Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", _IGNORED.sub("", text))
        # Through the capitals, and without the dot of İ, so that Turkish folds too.
        text = _IGNORED.sub("", text.upper().casefold().replace("i\u0307", "i"))
    return text.encode().lower().translate(None, b" \t\n\r\v\f\"'`")


def trained_size(name: str) -> int | None:
    match = _TRAINED.fullmatch(name.partition("@")[0])
    if not match:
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
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=unit in TOKEN_UNITS)
    backend.decoder = decoders.ByteLevel()
    if unit in TOKEN_UNITS:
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


@dataclass(frozen=True)
class Joined(Tokenizer):
    """The tokenizer that a rule is given for one line, in which every subword has a single id.

    A subword of several tokens borrows an id that the line does not use. So any rule, even one that looks
    at the ids or encodes text anew, keeps characters whole without knowing of them.
    """

    numbers: dict[Unit, int] = field(default_factory=dict, compare=False)
    units: dict[int, Unit] = field(default_factory=dict, compare=False)

    def number(self, units: Sequence[Unit]) -> list[int]:
        """An id for each unit, the same in whatever order they come. Markers keep theirs."""
        free = (number for number in reversed(range(self.first_marker)) if number not in self.units)
        for unit in sorted(set(units) - self.numbers.keys(), key=lambda unit: (len(unit), unit)):
            number = unit[0] if len(unit) == 1 and unit[0] not in self.units else next(free, None)
            if number is None:
                raise RecoveryError(f"{self.name} has too few tokens for so long a line. Give --unit word.")
            self.numbers[unit], self.units[number] = number, unit
        return [self.numbers[unit] for unit in units]

    def unit_of(self, number: int) -> Unit:
        return self.units.get(number, (number,))

    def encode_all(self, texts: Sequence[str]) -> list[list[int]]:
        return [self.number([unit for unit, _ in self.subwords(text)]) for text in texts]

    def spans(self, text: str) -> list[Span]:
        return [span for _, span in self.subwords(text)]

    def decode(self, ids: Sequence[int], markers: Sequence[str] = ()) -> str:
        return super().decode([token for number in ids for token in self.unit_of(number)], markers)
