"""Choosing, fetching and loading a spaCy pipeline that has a dependency parser."""

import hashlib
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import TypeAlias
from weakref import WeakKeyDictionary

import requests
import spacy
from filelock import FileLock
from spacy.language import Language

from .errors import RecoveryError, first_line
from .files import DEVICE, cache_folder, files_digest
from .lang import AUTO, SMALL, NoParser

log = logging.getLogger(__name__)

Parser: TypeAlias = str | Path | Language

_ENGLISH = {AUTO: "en_core_web_trf", SMALL: "en_core_web_sm"}
# The natural languages that spaCy publishes parsers for, besides English.
_PUBLISHED = "ca da de el es fi fr hr it ja ko lt mk nb nl pl pt ro ru sl sv uk zh".split()  # noqa: SIM905
SPACY_CODES = {"no": "nb"}
_PUBLISHED_NAME = re.compile(r"[a-z]{2,3}_(core|dep|ent|sent)_[a-z]+_(sm|md|lg|trf)")
_SPACY_SERIES = spacy.util.get_minor_version(spacy.about.__version__)
_CONDA_CLIENTS = ("micromamba", "mamba", "conda")
_CONNECT_SECONDS = 5

_digests: WeakKeyDictionary[Language, str] = WeakKeyDictionary()
# Why each folder could not be filled. A process tries only once.
_failures: dict[Path, str] = {}


class NotFetched(RecoveryError):
    """No source had the pipeline."""


def choose_parser(parser: Parser, lang: str) -> Parser:
    """A pipeline that loads and is for the natural language `lang`. Settles `AUTO` and `SMALL` as a name."""
    code = SPACY_CODES.get(lang, lang)
    if parser in (AUTO, SMALL):
        if lang != "en":
            return _published_parser(code)
        parser = _ENGLISH[str(parser)]
    nlp = load_parser(parser)
    if nlp.lang not in (code, "xx"):  # xx is spaCy's code for a multilingual pipeline.
        raise RecoveryError(
            f"The parser {_name(nlp)} is for the natural language `{nlp.lang}`, and the text is in `{lang}`. "
            f"Choose a parser for `{lang}`, or give --lang {nlp.lang} if the text was misjudged."
        )
    return parser


def _published_parser(code: str) -> str:
    """The smallest pipeline that is on this machine, or else the smallest that can be fetched."""
    if code not in _PUBLISHED:
        raise NoParser(
            f"spaCy publishes no parser for the natural language `{code}`. Give a pipeline's folder with "
            "--parser, a CoNLL-U corpus, or --lang if the text was misjudged."
        )
    genre = "web" if code == "zh" else "news"
    names = [f"{code}_core_{genre}_{size}" for size in ("sm", "md", "lg")]
    at_hand = [name for name in names if spacy.util.is_package(name) or pipeline_folder(name).is_dir()]
    for name in at_hand or names:
        try:
            load_parser(name)
        except NotFetched:
            continue
        except RecoveryError as error:
            raise NoParser(str(error)) from error
        return name
    raise NoParser(
        f"No parser for the natural language `{code}` is installed, and none could be fetched. With a "
        f"network connection, run `python -m spacy download {names[0]}`."
    )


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
    return fetched_pipeline(parser).resolve()


@cache
def _load(source: str | Path) -> Language:
    if os.environ.get(DEVICE) == "cpu":
        spacy.require_cpu()
    elif not spacy.prefer_gpu() and shutil.which("nvidia-smi"):
        log.info("Parsing on the CPU. To parse on a GPU, spaCy needs the CuPy build for your CUDA.")
    try:
        nlp = spacy.load(source)
    except Exception as error:  # Each component fails in its own way on a damaged file.
        raise RecoveryError(_why_not_loaded(source, error)) from error
    if "ner" in nlp.pipe_names and "merge_entities" not in nlp.pipe_names:
        nlp.disable_pipe("ner")  # A third of a small pipeline's time, and no metric reads it.
    _digests[nlp] = files_digest(nlp.path, nlp.path.rglob("*"))
    return nlp


def _why_not_loaded(source: str | Path, error: Exception) -> str:
    if isinstance(error, ImportError) and isinstance(source, Path):
        # A fetched pipeline comes without the packages that its tokenizer or lemmatizer needs.
        meta = spacy.util.load_meta(source / "meta.json")
        packages = " ".join(f'"{requirement}"' for requirement in meta.get("requirements", ()))
        if packages:
            return f"The spaCy pipeline {source.name} needs more: run `pip install {packages}`."
    return (
        f"The spaCy pipeline {source} cannot be loaded ({first_line(error)}). "
        "Install what it needs, or if it is damaged, remove it and fetch it again."
    )


def pipeline_folder(name: str) -> Path:
    return cache_folder() / "pipelines" / f"{name}-{_SPACY_SERIES}"


def fetched_pipeline(name: str) -> Path:
    """The folder of a published pipeline, fetched unless an earlier run did so."""
    if not _PUBLISHED_NAME.fullmatch(name):
        raise RecoveryError(
            f"The parser {name!r} is not a folder, an installed spaCy pipeline or the name of a published "
            "one, such as en_core_web_sm."
        )
    folder = pipeline_folder(name)
    if not folder.is_dir() and folder not in _failures:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                _fetch(name, folder)
    if not folder.is_dir():
        raise NotFetched(
            f"The spaCy pipeline {name} is not installed and could not be fetched ({_failures[folder]}). "
            f"With a network connection, run `python -m spacy download {name}`, or give a pipeline's folder."
        )
    return folder


def _fetch(name: str, folder: Path) -> None:
    if not _failures:
        log.info("Looking for the spaCy pipeline %s, to keep in %s.", name, folder.parent)
    reasons = []
    for source, download in (("spaCy's download", _from_spacy), ("conda-forge", _from_conda)):
        with tempfile.TemporaryDirectory(dir=folder.parent, suffix=".partial") as temporary:
            scratch = Path(temporary)
            try:
                download(name, scratch / "package")
                config = next(scratch.rglob(f"{name}-*/config.cfg"), None)
                if config is None:
                    raise NotFetched("the package holds no pipeline")
            except NotFetched as reason:
                reasons.append(f"{source}: {reason}")
                continue
            # A conda client may have linked the files into its own cache, which can be cleaned away.
            shutil.copytree(config.parent, scratch / "pipeline").rename(folder)
            log.info("Fetched %s through %s.", name, source)
            return
    _failures[folder] = "; ".join(reasons)


def _from_spacy(name: str, target: Path) -> None:
    # spaCy asks for this table with no timeout, so behind a firewall it would hang.
    if not _answers(spacy.about.__compatibility__):
        raise NotFetched("its server cannot be reached")
    _run([sys.executable, "-m", "spacy", "download", name, "--no-deps", "--target", str(target)], {})


@cache
def _answers(url: str) -> bool:
    try:
        return requests.head(url, timeout=_CONNECT_SECONDS).ok
    except requests.RequestException:
        return False


def _from_conda(name: str, target: Path) -> None:
    client = next(filter(None, map(shutil.which, _CONDA_CLIENTS)), None)
    if client is None:
        raise NotFetched(f"none of {', '.join(_CONDA_CLIENTS)} is on the PATH")
    patience = {"REMOTE_CONNECT_TIMEOUT_SECS": str(_CONNECT_SECONDS), "REMOTE_MAX_RETRIES": "1"}
    options = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"]
    _run(
        [client, "create", *options, "--prefix", str(target), f"spacy-model-{name}={_SPACY_SERIES}"],
        {f"{tool}_{key}": value for tool in ("CONDA", "MAMBA") for key, value in patience.items()},
    )


def _run(command: list[str], defaults: dict[str, str]) -> None:
    done = subprocess.run(command, env=defaults | os.environ, capture_output=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        output = (done.stderr.strip() or done.stdout.strip()).decode(errors="replace")
        raise NotFetched(output.splitlines()[-1].strip() if output else f"exit status {done.returncode}")
