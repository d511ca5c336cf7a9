"""What the tabs share: the parser for a visitor's text, the rule that it goes through, and the words used."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from unicodedata import normalize

import gradio as gr
from markupsafe import Markup
from spacy.glossary import GLOSSARY

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.lang import AUTO, SMALL, NoParser, checked_lang, find_lang
from recovery_hf.core.pipelines import choose_parser, load_parser
from recovery_hf.experiments import recovery, redundancy
from recovery_hf.languages.base import Language
from recovery_hf.languages.grammars import TableGrammar
from recovery_hf.languages.options import ParserOptions
from recovery_hf.languages.phrase import PhraseShuffle, WithinPhraseShuffle
from recovery_hf.languages.registry import get_language, language_names
from recovery_hf.report import pieces
from recovery_hf.report.wording import known_terms, terms_in

log = logging.getLogger(__name__)

RECOVERY_TERMS = known_terms(Path(recovery.__file__).with_name("glossary.yaml"))
REDUNDANCY_TERMS = known_terms(Path(redundancy.__file__).with_name("glossary.yaml"))
_TERMS = Markup('<details class="terms"><summary>Words used here</summary>{}</details>')
_TERM = Markup("<p><strong>{}:</strong> {}</p>")


def load_parsers(named: Sequence[str], langs: Iterable[str]) -> list[str]:
    """All the pipelines that the demo will ever use, so that no visitor can make it fetch or load another."""
    parsers = [str(choose_parser(name, "en")) if name in (AUTO, SMALL) else name for name in named]
    for name in parsers:
        load_parser(name)
    for lang in dict.fromkeys(["en", *langs]):
        try:
            if parser_for(lang, parsers) is None:
                parsers.append(str(choose_parser(SMALL, lang)))
        except NoParser as error:
            log.info("The demo shows no arcs for `%s`. %s", lang, error)
    return parsers


def parser_for(lang: str, parsers: Sequence[str]) -> str | None:
    for parser in parsers:
        with suppress(RecoveryError):
            return str(choose_parser(parser, lang))
    return None


def offered_languages() -> list[str]:
    return [name for name in language_names() if name != TableGrammar.name]  # It needs a file of weights.


def sentence_box(opening: str) -> gr.Textbox:
    return gr.Textbox(opening, label="Your sentence", scale=6, min_width=280, max_lines=6)


def menu(label: str, names: Sequence[str], opening: str) -> gr.Dropdown:
    shown = len(names) > 1
    return gr.Dropdown(
        names, value=opening, label=label, scale=3, min_width=260, filterable=False, visible=shown
    )


def seed_box(visible: bool) -> gr.Number:
    return gr.Number(0, label="Random seed", scale=1, min_width=130, visible=visible)


def lang_box() -> gr.Textbox:
    return gr.Textbox("", label="Natural language", placeholder="Optional: en, de, …", scale=2, min_width=170)


def given_lang(code: object) -> str | None:
    return checked_lang(str(code).strip()) if str(code or "").strip() else None


def check_suits_model(sentence: str, model_lang: str | None) -> None:
    found = find_lang([sentence])
    if model_lang not in (None, found):
        raise RecoveryError(
            f"This model knows only “{model_lang}”, and the sentence reads as “{found}”. "
            "If it was misjudged, give a longer one."
        )


def lang_note(lang: str | None, parser: str | None, more: str = "") -> Markup:
    lack = "" if parser else " This demo has no parser for it, so what needs a parse is left out."
    return pieces.note(f"Natural language: {lang}.{lack} {more}")


def demo_language(name: str, lang: str, parsers: Sequence[str]) -> Language:
    """benepar is too slow to wait for, so phrases come from the dependency parse."""
    parser = parser_for(lang, parsers)
    language = get_language(name, ParserOptions(parser=parser or "", phrases="dependency")).for_lang(lang)
    if isinstance(language, PhraseShuffle | WithinPhraseShuffle) and lang != "en":
        raise RecoveryError(f"{name} knows only English phrases, and this text reads as “{lang}”.")
    if parser is None and language.parses(has_trees=False):
        raise RecoveryError(f"{name} needs a parse, and this demo has no parser for text in “{lang}”.")
    return language


def introduce(language: Language) -> Markup:
    text = language.info.description
    if isinstance(language, PhraseShuffle | WithinPhraseShuffle):
        text += " Here the phrases are read off a dependency parse."
    if language.invertible:
        text += " The rule can be undone exactly, so nothing is lost."
    else:
        text += " The rule cannot be undone exactly, so getting the sentence back takes a guess."
    return Markup("<p><strong>{}.</strong> {}</p>").format(language.name, text)


def plain_markers(text: str, language: Language) -> str:
    """[R] for 🅁, which many fonts lack."""
    for marker in language.markers:
        text = text.replace(marker, f"[{normalize('NFKC', marker)}]")
    return text


def explained(text: str, known: dict[str, str] = RECOVERY_TERMS, relations: Iterable[str] = ()) -> Markup:
    """The terms in `text`, and the parser's names of `relations`, such as nsubj."""
    terms = terms_in(text, known)
    spelled = [f"{name} is {GLOSSARY[name]}" for name in sorted(set(relations)) if name in GLOSSARY]
    if spelled:
        terms["in these pictures"] = "; ".join(spelled) + "."
    entries = Markup().join(_TERM.format(*entry) for entry in terms.items())
    return _TERMS.format(entries) if terms else Markup()
