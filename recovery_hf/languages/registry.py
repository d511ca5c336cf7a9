"""Languages by name: ours, and those that users register."""

import re
from collections.abc import Callable
from typing import TypeVar

from recovery_hf.errors import RecoveryError, check_kind, unknown
from recovery_hf.languages import hop, phrase, reverse, shuffle, words
from recovery_hf.languages.base import Language, LanguageInfo
from recovery_hf.languages.options import ParserOptions
from recovery_hf.languages.plugins import load_plugins
from recovery_hf.languages.trees import TreeLanguage

L = TypeVar("L", bound=type[Language])

# A family's name ends in a number: its maker, the least number, and the number that tables show.
_NUMBERED: dict[str, tuple[Callable[[int], Language], int, int]] = {
    "local-shuffle-w": (shuffle.LocalShuffle, 2, 3),
    "deterministic-local-shuffle-w": (shuffle.DeterministicLocalShuffle, 2, 3),
    "deterministic-shuffle-s": (shuffle.DeterministicShuffle, 0, 21),
}
_PLAIN: dict[str, Callable[[], Language]] = {
    "full-shuffle": shuffle.FullShuffle,
    "nondeterministic-shuffle": shuffle.NondeterministicShuffle,
    "even-odd-shuffle": shuffle.EvenOddShuffle,
    "no-shuffle": shuffle.NoShuffle,
    "partial-reverse": reverse.PartialReverse,
    "full-reverse": reverse.FullReverse,
    "no-reverse": reverse.NoReverse,
    "word-shuffle": words.WordShuffle,
}
_PARSED: dict[str, Callable[[ParserOptions], Language]] = {
    "word-hop": hop.WordHop,
    "token-hop": hop.TokenHop,
    "no-hop": hop.NoHop,
    "phrase-shuffle": phrase.PhraseShuffle,
    "within-phrase-shuffle": phrase.WithinPhraseShuffle,
}
_REGISTERED: dict[str, type[Language]] = {}


def get_language(name: str, options: ParserOptions = ParserOptions()) -> Language:
    """The language called `name`. `options` serve the hop and phrase languages, which load no parser yet."""
    check_kind("name", name, str)
    check_kind("options", options, ParserOptions)
    load_plugins()
    if name in _PLAIN:
        return _PLAIN[name]()
    if name in _PARSED:
        return _PARSED[name](options)
    if match := _numbered(name):
        make, least, _ = _NUMBERED[match[1]]
        if int(match[2]) < least:
            raise RecoveryError(f"The number in {name} must be at least {least}.")
        return make(int(match[2]))
    if name in _REGISTERED:
        own = _REGISTERED[name]
        return own(options) if issubclass(own, TreeLanguage) else own()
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
    """Every language, with one member of each numbered family."""
    load_plugins()
    return [*(f"{stem}{shown}" for stem, (_, _, shown) in _NUMBERED.items()), *_PLAIN, *_PARSED, *_REGISTERED]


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
    if name in _PLAIN or name in _PARSED or _numbered(name) or repr(earlier) != repr(language):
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
