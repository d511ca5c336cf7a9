"""Phrases from benepar (Kitaev and Klein 2018): fetching a model, and the patch that it needs to load."""

import hashlib
import io
import logging
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import requests
from benepar import InputSentence
from benepar.integrations import downloader
from benepar.integrations.spacy_plugin import SentenceWrapper
from benepar.parse_chart import ChartParser
from filelock import FileLock
from spacy.tokens import Token
from transformers import PreTrainedTokenizerFast

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.core.files import cache_folder, files_digest
from recovery_hf.core.loading import best_device
from recovery_hf.languages.base import Rejected

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 10, 60  # To connect, and between two pieces of an answer.
PHRASE_LABELS = {"NP", "VP", "PP", "ADJP", "ADVP", "PRT", "QP", "FRAG"}
_OTHERWISE = "Give a model's folder with --benepar-model, or use --phrases dependency."


def benepar_spans(model: str, words: list[Token]) -> list[tuple[int, int]] | Rejected:
    """The phrases of one sentence, as half-open spans of `words`, or why benepar cannot take it."""
    parser, labels = _load(model)
    space_after = [word.idx + len(word) < after.idx for word, after in pairwise(words)]
    sentence = InputSentence(words=SentenceWrapper(words).words, space_after=[*space_after, False])
    try:
        # One sentence at a time: no padding, and a bad one takes no other with it.
        (tree,) = parser.parse([sentence], return_compressed=True)
    except (ValueError, StopIteration, AssertionError, IndexError) as error:
        cause = first_line(error) if isinstance(error, ValueError) else "its tokenizer erases a word"
        return Rejected(f"benepar rejects it ({cause})")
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
    path = _locate(model)
    try:
        with _special_tokens_restored():
            parser = ChartParser.from_trained(str(path))
    except Exception as error:  # Its config, tokenizer and weights each fail in their own way.
        raise RecoveryError(f"{path} is not a benepar model ({first_line(error)}). {_OTHERWISE}") from error
    vocabulary = parser.config["label_vocab"]
    labels = {index for label, index in vocabulary.items() if PHRASE_LABELS & set(label.split("::"))}
    return (parser.cuda() if best_device().type == "cuda" else parser), labels


def _locate(model: str) -> Path:
    if Path(model).expanduser().is_dir():
        return Path(model).expanduser().resolve()
    if not (model.startswith("benepar_") and model.isidentifier()):
        raise RecoveryError(f"There is no benepar model at {model}. {_OTHERWISE}")
    with suppress(LookupError):  # One that benepar itself has downloaded serves.
        return Path(downloader.locate_model(model))
    folder = cache_folder() / "benepar" / model
    try:
        if not folder.is_dir():
            _fetch(model, folder)
    except (OSError, LookupError, ElementTree.ParseError, zipfile.BadZipFile) as error:
        raise RecoveryError(
            f"The benepar model {model} cannot be fetched ({first_line(error)}). {_OTHERWISE}"
        ) from error
    return folder


def _fetch(model: str, folder: Path) -> None:
    """benepar's own download refuses any proxy, and a folder that a group may write to: both are common."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(".partial", dir=folder.parent) as scratch:
        if folder.is_dir():
            return
        log.info("Fetching the benepar model %s into %s; this happens once.", model, folder.parent)
        index = _download(downloader.BENEPAR_SERVER_INDEX)
        entry = ElementTree.fromstring(index).find(f".//package[@id='{model}']")
        if entry is None:
            raise LookupError("benepar's index does not list it")
        archive = _download(entry.attrib["url"])
        if entry.get("checksum") not in (None, hashlib.md5(archive, usedforsecurity=False).hexdigest()):
            raise OSError("the download does not match the index's checksum")
        zipfile.ZipFile(io.BytesIO(archive)).extractall(scratch)
        Path(scratch, model).rename(folder)


def _download(url: str) -> bytes:
    answer = requests.get(url, timeout=_PATIENCE_SECONDS)
    answer.raise_for_status()
    return answer.content


@contextmanager
def _special_tokens_restored() -> Iterator[None]:
    """Lend tokenizers the method that transformers 5 removed, which benepar calls once as it loads.

    It tells benepar where a sentence's start and stop tokens are, so a wrong answer changes trees silently.
    """

    def build_inputs_with_special_tokens(tokenizer: Any, ids: list[int]) -> list[int]:
        encoded = tokenizer("a", return_special_tokens_mask=True)
        special, framed = encoded["special_tokens_mask"], encoded["input_ids"]
        return framed[: special.index(0)] + ids + framed[len(framed) - special[::-1].index(0) :]

    PreTrainedTokenizerFast.build_inputs_with_special_tokens = build_inputs_with_special_tokens
    try:
        yield
    finally:
        del PreTrainedTokenizerFast.build_inputs_with_special_tokens
