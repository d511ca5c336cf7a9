"""The lines that open a model's card, which need only `transformers`, and what they print."""

import io
from collections.abc import Mapping
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any

from transformers import TextGenerationPipeline

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import CAUSAL, SEQ2SEQ, from_folder, whole_network
from recovery_hf.core.pipelines import SPACY_CODES
from recovery_hf.core.tokens import tokenizer_of
from recovery_hf.core.units import units_of
from recovery_hf.corpora.passage import Passage
from recovery_hf.decoding.predictions import predictions_path, stored_predictions
from recovery_hf.hub.repo import render
from recovery_hf.languages.grammars import TableGrammar
from recovery_hf.languages.registry import get_language
from recovery_hf.models.manifest import BASE_MODEL, KIND, REORDERING_MODEL
from recovery_hf.models.pipeline import RecoveryPipeline, ReorderingPipeline
from recovery_hf.pairs.examples import EXAMPLE, example_pair
from recovery_hf.pairs.perturb import pairs_of
from recovery_hf.scoring.files import read_predictions

_WORDS, _SEED = 8, 5
# The languages whose rule the template writes out, by their class.
_RULES = (
    *("NoReverse", "PartialReverse", "FullReverse", "WordShuffle", "EvenOddShuffle", "LocalShuffle"),
    *("DeterministicLocalShuffle", "DeterministicShuffle", "FullShuffle", "NondeterministicShuffle"),
)


def example_code(folder: Path, manifest: Mapping[str, Any], lang: str, source: str) -> str:
    """`source` names the model, as arguments of `pipeline`."""
    values = {"kind": manifest["kind"], "source": source, "seed": _SEED, "rule": None, "note": None}
    if manifest["kind"] == BASE_MODEL:
        return render("example.py", values)
    known = _sentences(folder, manifest, lang)
    sentence = min(known, key=lambda line: abs(len(units_of(line, "word")) - _WORDS))
    if manifest["kind"] == REORDERING_MODEL:
        return render("example.py", values, rule="WordShuffle", sentence=sentence)
    language, tokenizer = get_language(manifest["language"]["name"]), tokenizer_of(manifest, folder)
    if language.built_in and type(language).__name__ in _RULES:
        values["rule"] = type(language).__name__
    elif known[sentence]:
        values["perturbed"] = known[sentence]
    elif sentence == EXAMPLE and not isinstance(language, TableGrammar):  # Its example has another table.
        values["perturbed"] = example_pair(language, tokenizer).perturbed
    else:
        try:
            [pair] = pairs_of(language.for_lang(lang), [Passage(sentence)], 0, 0, tokenizer, lang)
            values["perturbed"] = pair.perturbed
        except RecoveryError:
            values["rule"] = "NondeterministicShuffle"
            values["note"] = "The language needs a parse or a table, so a random order stands in for it here."
    if values["rule"] and tokenizer.unit == "word":
        sentence = " ".join(word for word, _ in units_of(sentence, "word"))
    return render("example.py", values, language=language, sentence=sentence)


def _sentences(folder: Path, manifest: Mapping[str, Any], lang: str) -> dict[str, str | None]:
    """Synthetic test lines with their perturbed forms, or stock sentences: a real corpus is never quoted."""
    tested = [entry for entry in stored_predictions(folder) if entry[1] == "test"]
    if tested and manifest["origin"]["synthetic"]:
        pairs = [line.pair for line in read_predictions(predictions_path(folder, *tested[-1]))]
        changed = [pair for pair in pairs if pair.perturbed_ids != pair.ids]
        return {pair.text: pair.perturbed for pair in changed or pairs}
    if lang == "en":
        return {EXAMPLE: None}
    try:
        return dict.fromkeys(import_module(f"spacy.lang.{SPACY_CODES.get(lang, lang)}.examples").sentences)
    except ImportError:
        return {"1 2 3 4 5 6 7 8": None}


def example_output(code: str, folder: Path, manifest: Mapping[str, Any], entries: Mapping[str, Any]) -> str:
    """What `code` prints with the model in `folder`, whose config is to get the `entries`."""
    network = whole_network(SEQ2SEQ if manifest["kind"] == REORDERING_MODEL else CAUSAL, folder)
    network.config.update(entries)
    parts = {"model": network, "tokenizer": from_folder("AutoTokenizer", folder), "device": "cpu"}
    if manifest["kind"] == KIND:
        loaded = RecoveryPipeline(**parts, line_tokenizer=tokenizer_of(manifest, folder).backend)
    else:
        loaded = (TextGenerationPipeline if manifest["kind"] == BASE_MODEL else ReorderingPipeline)(**parts)
    # The code is our template's, in which any other text is a literal.
    with redirect_stdout(io.StringIO()) as printed:
        try:
            exec(code.replace("from transformers import pipeline", ""), {"pipeline": lambda *_, **__: loaded})
        except ValueError as error:  # A tiny model may have no room for the sentence.
            print(f"ValueError: {error}")
    return printed.getvalue()
