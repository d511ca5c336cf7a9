"""Languages by name: ours, and those that users register."""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from recovery_hf.core.errors import RecoveryError, check_kind, unknown
from recovery_hf.languages import flip, grammars, hop, phrase, projective, reverse, shuffle
from recovery_hf.languages.base import Language, LanguageInfo
from recovery_hf.languages.options import ParserOptions
from recovery_hf.languages.parsing import ParsingLanguage
from recovery_hf.languages.plugins import load_plugins
from recovery_hf.languages.trees import NoReorder, TreeLanguage

L = TypeVar("L", bound=type[Language])


class _Family(NamedTuple):
    """Languages whose name ends in a number. Tables list the member with the number `shown`."""

    make: Callable[[int, ParserOptions], Language]
    shown: int
    least: int = 0
    most: int | None = None


_NUMBERED = {
    "local-shuffle-w": _Family(lambda n, _: shuffle.LocalShuffle(n), shown=3, least=2),
    "deterministic-local-shuffle-w": _Family(
        lambda n, _: shuffle.DeterministicLocalShuffle(n), shown=3, least=2
    ),
    "deterministic-shuffle-s": _Family(lambda n, _: shuffle.DeterministicShuffle(n), shown=21),
    "mallows-p": _Family(lambda n, _: shuffle.Mallows(n), shown=50, most=100),
    "grammar-s": _Family(grammars.SeededGrammar, shown=1),
}
_CLASSES: list[type[Language]] = [
    shuffle.FullShuffle,
    shuffle.NondeterministicShuffle,
    shuffle.EvenOddShuffle,
    shuffle.NoShuffle,
    reverse.PartialReverse,
    reverse.FullReverse,
    reverse.NoReverse,
    shuffle.WordShuffle,
    hop.WordHop,
    hop.TokenHop,
    hop.NoHop,
    phrase.PhraseShuffle,
    phrase.WithinPhraseShuffle,
    projective.RandomProjective,
    projective.MinimalProjective,
    projective.HeadFinal,
    projective.HeadInitial,
    grammars.TableGrammar,
    NoReorder,
]
_BUILT_IN = {language.name: language for language in _CLASSES}
_REGISTERED: dict[str, type[Language]] = {}


def get_language(name: str, options: ParserOptions = ParserOptions()) -> Language:
    """The language called `name`. `options` serve the languages that need a parse. No parser loads yet."""
    check_kind("name", name, str)
    check_kind("options", options, ParserOptions)
    load_plugins()
    language = _BUILT_IN.get(name) or _REGISTERED.get(name)
    if language:
        return language(options) if issubclass(language, ParsingLanguage) else language()
    match = _numbered(name)
    if match:
        family, number = _NUMBERED[match[1]], int(match[2])
        if number < family.least:
            raise RecoveryError(f"The number in {name} must be at least {family.least}.")
        if family.most is not None and number > family.most:
            raise RecoveryError(f"The number in {name} must be at most {family.most}.")
        return family.make(number, options)
    if name.startswith(flip.PREFIX):
        return flip.Flip(name, options)
    raise RecoveryError(
        f"{unknown('language', name, language_names())} For a language of your own, give --plugin FILE.py."
    )


def as_language(language: Language | LanguageInfo | str) -> Language:
    """A name, or what a dataset or a model records of its language, serves for the language."""
    if isinstance(language, str | LanguageInfo):
        return get_language(language if isinstance(language, str) else language.name)
    check_kind("language", language, Language, "Give a language's name, or what `get_language` returns.")
    return language


def language_names() -> list[str]:
    """Every language, with one member of each family."""
    load_plugins()
    numbered = [f"{stem}{family.shown}" for stem, family in _NUMBERED.items()]
    return list(dict.fromkeys([*numbered, *_BUILT_IN, "flip-obj", *_REGISTERED]))


def register_language(language: L) -> L:
    """A class decorator that makes a subclass of `Language` known by its `name`."""
    if not (isinstance(language, type) and issubclass(language, Language)):
        raise RecoveryError("register_language takes a subclass of recovery_hf.Language.")
    name = getattr(language, "name", None)
    # The name becomes a folder, a Hub config and a cell of a table.
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][\w-]*", name, re.ASCII):
        raise RecoveryError(f"{language.__name__} needs a `name` of letters, digits and hyphens.")
    # A notebook cell may define the same class again.
    earlier = _REGISTERED.get(name, language)
    if name in _BUILT_IN or _numbered(name) or repr(earlier) != repr(language):
        raise RecoveryError(f"There is already a language called {name}. Choose another name.")
    if language.order is Language.order and language.perturb is Language.perturb:
        raise RecoveryError(f"The language {name} must define `order` or `perturb`.")
    if issubclass(language, TreeLanguage) and language.order_words is TreeLanguage.order_words:
        raise RecoveryError(f"The language {name} must define `order_words`.")
    _REGISTERED[name] = language
    return language


def _numbered(name: str) -> re.Match[str] | None:
    match = re.fullmatch(r"(\D+)([0-9]{1,9})", name)
    return match if match and match[1] in _NUMBERED else None
