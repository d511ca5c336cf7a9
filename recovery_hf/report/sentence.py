"""One sentence: its damage, in numbers that can be counted by hand, and the text that `show` prints."""

from collections import Counter
from dataclasses import replace

from tabulate import tabulate

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.lang import NoParser, given_or_found
from recovery_hf.core.tokens import Tokenizer, tokenizer_of
from recovery_hf.core.words import visible
from recovery_hf.corpora.passage import Passage
from recovery_hf.corpora.rows import Row
from recovery_hf.decoding.inputs import recover_pairs
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.languages.base import Language
from recovery_hf.models.manifest import find_model, is_ours
from recovery_hf.pairs.options import Units
from recovery_hf.pairs.pair import Pair
from recovery_hf.pairs.perturb import pairs_of, why_unchanged
from recovery_hf.pairs.tokenizing import choose_units, say_chosen, tokenizer_for
from recovery_hf.report.pieces import compared_words
from recovery_hf.scoring.arcs import PairArcs, pair_arcs
from recovery_hf.scoring.scores import reference_of


def counted_damage(parse: PairArcs) -> list[tuple[str, str, str]]:
    """Each measure's name, value and meaning. Nothing for a line with no arcs."""
    before = [arc.head - arc.dependent for arc in parse.arcs]
    after = [parse.ranks[arc.head] - parse.ranks[arc.dependent] for arc in parse.arcs]
    arcs = len(before)
    if not arcs:
        return []
    kept = sum(old * new > 0 for old, new in zip(before, after, strict=True))
    old_total, new_total = sum(map(abs, before)), sum(map(abs, after))
    return [
        ("Surviving arcs", f"{kept} of {arcs}", f"Arcs that keep their direction. Flipped: {arcs - kept}."),
        (
            "Dependency length (ADL)",
            f"{old_total / arcs:.2f} → {new_total / arcs:.2f}",
            f"The mean length of an arc: {old_total} ÷ {arcs} before, and {new_total} ÷ {arcs} after. "
            "Human languages keep it short.",
        ),
    ]


def sentence_arcs(pair: Pair, parser: str) -> tuple[PairArcs | None, str]:
    """From the pair's own tree, or from a parser for its natural language; and a line to show with them."""
    try:
        parse = pair_arcs(pair, parser)
    except NoParser as error:
        return None, f"The arcs are left out. {error}"
    unit = pair.tokenizer.unit
    return parse, "" if unit == "word" else f"Each word goes where its first {unit} went."


def broken_characters(pair: Pair) -> str:
    """Why a perturbed line shows �, or nothing if it does not."""
    if pair.perturbed.count("\ufffd") <= pair.text.count("\ufffd"):
        return ""
    return "The unit `token` is Kallini et al.'s exact rule, which splits characters. The pieces show as �."


def show(
    language: Language,
    sentence: str,
    seed: int,
    units: Units,
    parser: str,
    model: str | None = None,
    decoder: str | None = None,
    lang: str | None = None,
) -> str:
    sentence = Row("the sentence", 1, sentence).checked(sentence).strip()
    if len(sentence.splitlines()) != 1:
        raise RecoveryError("Give one sentence, on one line. `recovery-hf perturb` takes many.")
    if decoder and not model:
        raise RecoveryError("--decoder goes with --model.")
    lang = given_or_found(lang, [sentence])
    language = language.for_lang(lang)
    [pair] = pairs_of(language, [Passage(sentence)], seed, 0, _tokenizer(language, lang, units, model), lang)
    lines = [("original", pair.text), (language.name, pair.perturbed.strip())]
    verdict = ""
    if model:
        [found] = recover_pairs(model, [pair], decoder)
        lines.append((f"model ({found.system})", found.prediction))
        verdict = _verdict(found)
    notes = [verdict, why_unchanged(language, [pair]), _damage(pair, parser), broken_characters(pair)]
    return "\n\n".join([language.info.description, _table(lines), *filter(None, notes)])


def _tokenizer(language: Language, lang: str, units: Units, model: str | None) -> Tokenizer:
    """One of our models reads the units that it was trained on, and the language too."""
    if model and is_ours(model):
        folder, manifest = find_model(model, weights=False)
        trained_on, own = manifest["language"]["name"], tokenizer_of(manifest, folder)
        if trained_on != language.name:
            raise RecoveryError(f"{model} was trained on {trained_on}, not {language.name}. Show that one.")
        if not units.tokenizer:
            return replace(own, unit=units.unit or own.unit)
        units = Units(units.unit or own.unit, units.tokenizer)  # type: ignore[arg-type]
    chosen = choose_units(language, lang, units, own_tokenizer=False)
    say_chosen(lang, units, chosen)
    return tokenizer_for(chosen)


def _verdict(found: Prediction) -> str:
    written, wanted = visible(found.prediction), visible(reference_of(found))
    if written == wanted:
        return "The model got it back exactly."
    words, wanted_words = map(Counter, compared_words(written, wanted))
    changes = {"Left out": wanted_words - words, "New": words - wanted_words}
    details = [f"{name}: {' | '.join(counts.elements())}" for name, counts in changes.items() if counts]
    return "\n".join(["The model did not get it back exactly.", *(details or ["It has the right words."])])


def _damage(pair: Pair, parser: str) -> str:
    parse, note = sentence_arcs(pair, parser)
    if parse is None:
        return note
    if not parse.arcs:
        return "This sentence has no arcs to measure. Try a longer one."
    what = "An arc joins a word to its head, the word that it depends on."
    return f"{_table(counted_damage(parse))}\n{what} {note}".strip()


def _table(rows: list) -> str:
    return tabulate(rows, tablefmt="plain", disable_numparse=True)
