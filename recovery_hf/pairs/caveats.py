"""What would make a result on some pairs meaningless, in words to print beside that result."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from recovery_hf.languages.base import LanguageInfo

_BROKEN = "\ufffd"
# UTF-8 that was read as Windows-1252: é, ’ and Cyrillic letters become these.
_GARBLED = re.compile("[a-z]Ã[\x80-\xbf]|â€|Ð[°-¿][ÐÑ]")
_OFTEN_GARBLED = 0.01
_MOSTLY_UNCHANGED = 0.9
_OFTEN_BROKEN = 0.05
_SAMPLE_CHARACTERS = 3000
# Less text than this does not show its natural language.
_TELLING_CHARACTERS = 60


@dataclass
class Tally:
    """Counts over pairs, which may come a batch at a time. `language` is None where it is not known."""

    language: LanguageInfo | None = None
    pairs: int = 0
    unchanged: int = 0
    broken: int = 0
    broken_before: int = 0
    garbled: int = 0
    sample: str = ""

    def add(self, texts: Iterable[str], perturbed: Iterable[str]) -> "Tally":
        markers = self._telling_markers
        for text, line in zip(texts, perturbed, strict=True):
            unmarked = bool(markers) and not any(marker in line for marker in markers)
            self.pairs += 1
            self.unchanged += unmarked or line.replace(" ", "") == text.replace(" ", "")
            self.broken_before += _BROKEN in text
            self.garbled += not text.isascii() and bool(_GARBLED.search(text))
            self.broken += line.count(_BROKEN) > text.count(_BROKEN)
            self.sample = sample_of([text], self.sample)
        return self

    @property
    def _telling_markers(self) -> tuple[str, ...]:
        """A hop respaces every line, so only its markers show that it applied."""
        return self.language.markers if self.language and not self.language.permutes_ids else ()

    def caveats(self, parser: str | None = None) -> list[str]:
        """`parser` is the version of the pipeline that the language or the scores rely on."""
        name, found = self.language.name if self.language else "The language", []
        if self.unchanged > _MOSTLY_UNCHANGED * self.pairs and name != "no-shuffle":
            found.append(
                f"{name} leaves {self.unchanged:,} of {self.pairs:,} lines unchanged, so there is next to "
                f"nothing to recover. {self._why_unchanged()}"
            )
        if self.broken > _OFTEN_BROKEN * self.pairs:
            found.append(
                f"{name} breaks characters in {self.broken:,} of {self.pairs:,} lines (they show as "
                f"{_BROKEN}): the tokenizer cuts them into bytes, which then move apart. "
                "--unit word moves whole words."
            )
        if self.broken_before:
            found.append(
                f"{self.broken_before:,} of {self.pairs:,} original lines already hold broken characters "
                f"({_BROKEN}). The text was once read in the wrong encoding."
            )
        if self.garbled > _OFTEN_GARBLED * self.pairs:
            found.append(
                f"{self.garbled:,} of {self.pairs:,} original lines hold garbled characters, such as "
                "Ã© for é. The text is UTF-8, and is or once was read in another encoding."
            )
        return found + (foreign_parser(self.sample, parser) if parser else [])

    def _why_unchanged(self) -> str:
        if self._telling_markers:
            return (
                "It places no marker in them. A hop needs a verb with the features Person=3, Tense=Pres, "
                "VerbForm=Fin and a Number, which the text or its treebank may lack."
            )
        return "They may be too short for its rule, or lack the structure that it moves."


def sample_of(texts: Iterable[str], sample: str = "") -> str:
    """`sample`, with enough of the texts to show their natural language."""
    for text in texts:
        if len(sample) >= _SAMPLE_CHARACTERS:
            break
        sample += text + "\n"
    return sample


def parser_of(language_settings: Mapping[str, str]) -> str | None:
    """The version of the pipeline that a language used, if it used one."""
    parser = language_settings.get("parser", language_settings.get("annotation"))
    return None if parser == "gold" else parser


def foreign_parser(sample: str, parser: str) -> list[str]:
    """A pipeline's version begins with the code of its natural language, as `en_core_web_sm` does."""
    name, code = parser.partition("@")[0], parser.partition("_")[0]
    return [
        f"The parser {name} is for the natural language `{code}`, and the text looks like `{found}`. "
        "Its trees mean nothing here: give --parser a spaCy pipeline for the text's own language."
        for found in other_natural_language(sample, code)
    ]


@lru_cache(maxsize=16)
def other_natural_language(sample: str, code: str) -> Sequence[str]:
    """The ISO code of the natural language of `sample`, if it is clearly not `code`."""
    import py3langid

    if len(sample) < _TELLING_CHARACTERS:
        return ()
    ranked = [found for found, _ in py3langid.rank(sample)]
    # Close relatives are often mistaken for one another.
    return ranked[:1] if code in ranked[3:] else ()
