"""Fetching a benepar model into our cache folder.

benepar's own download goes through nltk, which refuses any proxy, and a data folder that a group may write
to. Both are usual on a cluster. This one reads the same index, and keeps the model in a private folder.
"""

import hashlib
import logging
import tempfile
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import requests
from filelock import FileLock

from recovery_hf.core.files import cache_folder

log = logging.getLogger(__name__)

FAILURES = (OSError, LookupError, ElementTree.ParseError, zipfile.BadZipFile)
_PATIENCE_SECONDS = 10, 60  # To connect, and between two pieces of an answer.


def fetched_model(name: str, index_url: str) -> Path:
    """The model's folder, fetched unless an earlier run did so. Raises one of `FAILURES`."""
    folder = cache_folder() / "benepar" / name
    if not folder.is_dir():
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (
            FileLock(f"{folder}.lock"),
            tempfile.TemporaryDirectory(".partial", dir=folder.parent) as scratch,
        ):
            if not folder.is_dir():
                log.info("Fetching the benepar model %s into %s; this happens once.", name, folder.parent)
                _unpack(_entry(name, index_url), Path(scratch))
                Path(scratch, name).rename(folder)
    return folder


def _entry(name: str, index_url: str) -> dict[str, str]:
    index = requests.get(index_url, timeout=_PATIENCE_SECONDS)
    index.raise_for_status()
    for package in ElementTree.fromstring(index.content).iter("package"):
        if package.get("id") == name:
            return package.attrib
    raise LookupError("benepar's index does not list it")


def _unpack(entry: dict[str, str], scratch: Path) -> None:
    archive, digest = scratch / "model.zip", hashlib.md5(usedforsecurity=False)
    with requests.get(entry["url"], stream=True, timeout=_PATIENCE_SECONDS) as answer:
        answer.raise_for_status()
        with archive.open("wb") as file:
            for piece in answer.iter_content(2**20):
                file.write(piece)
                digest.update(piece)
    if "checksum" in entry and digest.hexdigest() != entry["checksum"]:
        raise OSError("the download does not match the index's checksum")
    with zipfile.ZipFile(archive) as members:
        members.extractall(scratch)
