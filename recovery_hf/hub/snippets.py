"""The code on a model's card. It needs `transformers` alone, and gives what our greedy decoders give."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from recovery_hf.core.loading import from_folder
from recovery_hf.core.tokens import LINE_TOKENIZER, Tokenizer, tokenizer_of
from recovery_hf.decoding.config import EXTRA_TOKENS
from recovery_hf.decoding.predictions import predictions_path, stored_predictions
from recovery_hf.languages.examples import example_ids
from recovery_hf.languages.registry import get_language
from recovery_hf.models.manifest import KIND as RECOVERY_MODEL
from recovery_hf.models.prompt import positions_of
from recovery_hf.scoring.files import read_predictions

_literal = partial(json.dumps, ensure_ascii=False)
_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    trim_blocks=True,
    keep_trailing_newline=True,
    undefined=StrictUndefined,
)
_TEMPLATES.filters["literal"] = _literal
_EXAMPLE_WORDS = 10


def snippet(model: Path, manifest: Mapping[str, Any], repo_id: str, revision: str | None = None) -> str:
    """For the model in the folder `model`, or for the checkpoint of it that `manifest` describes."""
    source = _literal(repo_id) + (f", revision={_literal(revision)}" if revision else "")
    values = {**manifest, "source": source, "extra_tokens": EXTRA_TOKENS}
    if manifest["kind"] == RECOVERY_MODEL:
        tokenizer, markers = tokenizer_of(manifest, model), manifest["language"]["markers"]
        ids, config = _example(model, manifest), from_folder("AutoConfig", model)
        text = tokenizer.decode(ids, markers)
        # The example is in ASCII, so each of its characters has one id.
        units = (
            text.split() if tokenizer.unit == "word" else [tokenizer.decode([id_], markers) for id_ in ids]
        )
        values |= {
            "respelled": not _shares_ids(model, tokenizer, markers),
            "positions": positions_of(config),
            **{"example_ids": ids, "example_text": text, "example_units": units},
            **{
                "line_tokenizer": tokenizer.name,
                "line_file": LINE_TOKENIZER if tokenizer.files else None,
                "first_marker": tokenizer.first_marker,
                "unit": tokenizer.unit,
            },
            **manifest["prompt"],
        }
    return _TEMPLATES.get_template(f"{manifest['kind'].removesuffix(' model')}.py.jinja").render(values)


def _shares_ids(model: Path, source: Tokenizer, markers: Sequence[str]) -> bool:
    """Whether the pairs' ids are the model's own. If not, the model spells them in its pieces."""
    wanted = source.backend.get_vocab() | {text: id_ for id_, text in enumerate(markers, source.first_marker)}
    return wanted.items() <= from_folder("AutoTokenizer", model).get_vocab().items()


def _example(model: Path, manifest: Mapping[str, Any]) -> list[int]:
    """A test line, chosen by its length alone, if the text is synthetic. A real corpus is never quoted."""
    stored = [entry for entry in stored_predictions(model) if entry[1] == "test"]
    if manifest["origin"]["synthetic"] and stored:
        pairs = [prediction.pair for prediction in read_predictions(predictions_path(model, *stored[-1]))]
        return min(pairs, key=lambda pair: abs(len(pair.text.split()) - _EXAMPLE_WORDS)).perturbed_ids
    return example_ids(get_language(manifest["language"]["name"]), tokenizer_of(manifest))
