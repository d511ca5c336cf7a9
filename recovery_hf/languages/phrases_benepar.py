"""Phrases from benepar (Kitaev and Klein 2018), and the one patch that it needs on transformers 5."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from spacy.tokens import Token

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.core.files import files_digest
from recovery_hf.languages.benepar_download import FAILURES, fetched_model

PHRASE_LABELS = {"NP", "VP", "PP", "ADJP", "ADVP", "PRT", "QP", "FRAG"}
_OTHERWISE = "Give a model's folder with --benepar-model, or use --phrases dependency."


class Unparsable(Exception):
    """benepar cannot take this sentence."""


def benepar_spans(model: str, words: list[Token]) -> list[tuple[int, int]]:
    """The phrases of one sentence, as half-open spans of `words`."""
    from benepar import InputSentence
    from benepar.integrations.spacy_plugin import SentenceWrapper

    parser, labels = _load(model)
    sentence = InputSentence(
        words=SentenceWrapper(words).words,
        space_after=[
            word.idx + len(word) < after.idx
            for word, after in zip(words, words[1:] + words[-1:], strict=True)
        ],
    )
    try:
        # One sentence at a time: no padding, and a bad one takes no other with it.
        (tree,) = parser.parse([sentence], return_compressed=True)
    except (ValueError, StopIteration, AssertionError, IndexError) as error:
        cause = first_line(error) if isinstance(error, ValueError) else "its tokenizer erases a word"
        raise Unparsable(f"benepar rejects it ({cause})") from error
    spans = zip(tree.starts.tolist(), tree.ends.tolist(), tree.labels.tolist(), strict=True)
    return [(start, end) for start, end, label in spans if label in labels]


def benepar_version(model: str) -> str:
    """The model's name and a digest of its files. Loads it, so that a bad one is refused before any work."""
    _load(model)
    path = _locate(model)
    return f"{path.name}@{files_digest(path, path.rglob('*'))}"


@cache
def _load(model: str) -> tuple[Any, set[int]]:
    """The parser, and the ids of its labels that hold a phrase: `S::VP` is an S over a VP."""
    import torch
    from benepar.parse_chart import ChartParser

    path = _locate(model)
    try:
        with _special_tokens_restored():
            parser = ChartParser.from_trained(str(path))
    except Exception as error:  # Its config, tokenizer and weights each fail in their own way.
        raise RecoveryError(f"{path} is not a benepar model ({first_line(error)}). {_OTHERWISE}") from error
    vocabulary = parser.config["label_vocab"]
    labels = {index for label, index in vocabulary.items() if PHRASE_LABELS & set(label.split("::"))}
    return (parser.cuda() if torch.cuda.is_available() else parser), labels


def _locate(model: str) -> Path:
    from benepar.integrations import downloader

    if Path(model).expanduser().is_dir():
        return Path(model).expanduser().resolve()
    if not (model.startswith("benepar_") and model.isidentifier()):
        raise RecoveryError(f"There is no benepar model at {model}. {_OTHERWISE}")
    with suppress(LookupError):  # One that benepar itself has downloaded serves.
        return Path(downloader.locate_model(model))
    try:
        return fetched_model(model, downloader.BENEPAR_SERVER_INDEX)
    except FAILURES as error:
        raise RecoveryError(
            f"The benepar model {model} cannot be fetched ({first_line(error)}). {_OTHERWISE}"
        ) from error


@contextmanager
def _special_tokens_restored() -> Iterator[None]:
    """Lend tokenizers the method that transformers 5 removed, which benepar calls once as it loads.

    It tells benepar where a sentence's start and stop tokens are, so a wrong answer changes trees silently.
    """
    from transformers import PreTrainedTokenizerFast

    def build_inputs_with_special_tokens(tokenizer: Any, ids: list[int]) -> list[int]:
        encoded = tokenizer("a", return_special_tokens_mask=True)
        special, framed = encoded["special_tokens_mask"], encoded["input_ids"]
        return framed[: special.index(0)] + ids + framed[len(framed) - special[::-1].index(0) :]

    PreTrainedTokenizerFast.build_inputs_with_special_tokens = build_inputs_with_special_tokens
    try:
        yield
    finally:
        del PreTrainedTokenizerFast.build_inputs_with_special_tokens
