"""Finding and loading a spaCy pipeline that has a dependency parser."""

import hashlib
import logging
import shutil
from functools import cache
from pathlib import Path
from typing import TypeAlias
from weakref import WeakKeyDictionary

import spacy
from spacy.language import Language

from .errors import RecoveryError, first_line
from .fetching import fetched_pipeline
from .files import files_digest

log = logging.getLogger(__name__)

DEFAULT_PARSER = "en_core_web_trf"
Parser: TypeAlias = str | Path | Language

_digests: WeakKeyDictionary[Language, str] = WeakKeyDictionary()


def load_parser(parser: Parser) -> Language:
    """A pipeline by package name or folder, loaded once a process. A missing published one is fetched."""
    if not isinstance(parser, str | Path | Language):
        raise RecoveryError(f"parser must be a spaCy pipeline, its name or its folder, not {parser!r}.")
    nlp = parser if isinstance(parser, Language) else _load(_locate(str(parser)))
    if not any("token.dep" in nlp.get_pipe_meta(name).assigns for name in nlp.pipe_names):
        raise RecoveryError(
            f"The spaCy pipeline {_name(nlp) if nlp is parser else parser} has no dependency parser (its "
            f"components: {', '.join(nlp.pipe_names) or 'none'}). Choose one such as en_core_web_sm."
        )
    return nlp


def parser_version(nlp: Language) -> str:
    """Name, version and a digest of the weights: all home-trained pipelines are called `pipeline-0.0.0`."""
    # A pipeline that the caller loaded may be in training, so its digest is never remembered.
    digest = _digests.get(nlp) or hashlib.sha256(nlp.to_bytes(exclude=["vocab"])).hexdigest()[:12]
    return f"{_name(nlp)}@{digest}"


def _name(nlp: Language) -> str:
    return f"{nlp.lang}_{nlp.meta['name']}-{nlp.meta['version']}"


def _locate(parser: str) -> str | Path:
    folder = Path(parser).expanduser()
    if (folder / "config.cfg").is_file():
        return folder.resolve()
    if parser.isidentifier() and spacy.util.is_package(parser):
        return parser
    if parser and folder.exists():
        raise RecoveryError(f"{parser} is not the folder of a spaCy pipeline: it has no config.cfg.")
    return fetched_pipeline(parser)


@cache
def _load(source: str | Path) -> Language:
    if not spacy.prefer_gpu() and shutil.which("nvidia-smi"):
        log.warning("Parsing on the CPU. To parse on a GPU, spaCy needs the CuPy build for your CUDA.")
    try:
        nlp = spacy.load(source)
    except Exception as error:  # Each component fails in its own way on a damaged file.
        raise RecoveryError(
            f"The spaCy pipeline {source} cannot be loaded ({first_line(error)}). "
            "Install what it needs, or if it is damaged, remove it and fetch it again."
        ) from error
    if "ner" in nlp.pipe_names and "merge_entities" not in nlp.pipe_names:
        nlp.disable_pipe("ner")  # A third of a small pipeline's time, and no metric reads it.
    _digests[nlp] = files_digest(nlp.path, nlp.path.rglob("*"))
    return nlp
