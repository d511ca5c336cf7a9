"""Fetching a spaCy pipeline into the cache folder, which leaves the Python environment as it is."""

import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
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


class _Unavailable(Exception):
    """One source did not have the pipeline."""


def fetched_pipeline(name: str) -> Path:
    """The folder of a published pipeline, fetched unless an earlier run did so."""
    if not _PUBLISHED_NAME.fullmatch(name):
        raise RecoveryError(
            f"The parser {name!r} is not a folder, an installed spaCy pipeline or the name of a published "
            "one, such as en_core_web_sm."
        )
    folder = cache_folder() / "pipelines" / f"{name}-{_spacy_series()}"
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                _fetch(name, folder)
    return folder


def _fetch(name: str, folder: Path) -> None:
    log.warning("The spaCy pipeline %s is not installed. Fetching it, once, into %s.", name, folder.parent)
    failures = []
    for source, download in (("spaCy's download", _from_spacy), ("conda-forge", _from_conda)):
        with tempfile.TemporaryDirectory(dir=folder.parent, suffix=".partial") as temporary:
            scratch = Path(temporary)
            try:
                download(name, scratch / "package")
                config = next(scratch.rglob(f"{name}-*/config.cfg"), None)
                if config is None:
                    raise _Unavailable("the package holds no pipeline")
            except _Unavailable as reason:
                failures.append(f"{source}: {reason}")
                continue
            # A conda client may have linked the files into its own cache, which can be cleaned away.
            shutil.copytree(config.parent, scratch / "pipeline").rename(folder)
            log.warning("Fetched %s through %s.", name, source)
            return
    raise RecoveryError(
        f"The spaCy pipeline {name} is not installed and could not be fetched ({'; '.join(failures)}). "
        f"With a network connection, run `python -m spacy download {name}`, or give a pipeline's folder."
    )


def _from_spacy(name: str, target: Path) -> None:
    # spaCy asks for this table with no timeout, so behind a firewall it would hang.
    try:
        requests.head(spacy.about.__compatibility__, timeout=_CONNECT_SECONDS).raise_for_status()
    except requests.RequestException as error:
        raise _Unavailable("its server cannot be reached") from error
    _run([sys.executable, "-m", "spacy", "download", name, "--no-deps", "--target", str(target)], {})


def _from_conda(name: str, target: Path) -> None:
    client = next(filter(None, map(shutil.which, _CONDA_CLIENTS)), None)
    if client is None:
        raise _Unavailable(f"none of {', '.join(_CONDA_CLIENTS)} is on the PATH")
    patience = {"REMOTE_CONNECT_TIMEOUT_SECS": str(_CONNECT_SECONDS), "REMOTE_MAX_RETRIES": "1"}
    options = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"]
    _run(
        [client, "create", *options, "--prefix", str(target), f"spacy-model-{name}={_spacy_series()}"],
        {f"{tool}_{key}": value for tool in ("CONDA", "MAMBA") for key, value in patience.items()},
    )


def _run(command: list[str], defaults: dict[str, str]) -> None:
    done = subprocess.run(command, env=defaults | os.environ, capture_output=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        output = (done.stderr.strip() or done.stdout.strip()).decode(errors="replace")
        raise _Unavailable(output.splitlines()[-1].strip() if output else f"exit status {done.returncode}")


def _spacy_series() -> str:
    return spacy.util.get_minor_version(spacy.about.__version__)
