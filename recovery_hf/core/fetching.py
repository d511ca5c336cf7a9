"""Fetching a spaCy pipeline into the cache folder, which leaves the Python environment as it is."""

import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import requests
import spacy
from filelock import FileLock

from .errors import RecoveryError
from .files import cache_folder

log = logging.getLogger(__name__)

_PUBLISHED_NAME = re.compile(r"[a-z]{2,3}_(core|dep|ent|sent)_[a-z]+_(sm|md|lg|trf)")
_CONDA_CLIENTS = ("micromamba", "mamba", "conda")
_CONNECT_SECONDS = 5
_SPACY_SERIES = spacy.util.get_minor_version(spacy.about.__version__)

# Why each folder could not be filled. A process tries only once.
_failures: dict[Path, str] = {}


class NotFetched(RecoveryError):
    """No source had the pipeline."""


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
