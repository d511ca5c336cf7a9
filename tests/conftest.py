import gc
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest
from filelock import FileLock

os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")
# Test workers share the cores; threads within each would only fight.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell's background job ignores Ctrl-C, which some tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)


# Opening a dataset leaves an Arrow copy in this cache, which should not be the user's.
_ARROW_CACHE = tempfile.TemporaryDirectory()
os.environ["HF_DATASETS_CACHE"] = _ARROW_CACHE.name


# The libraries hold millions of objects, and every training asks for a full collection. So whatever outlives
# the imports, or a test, is set aside from the collector.
@pytest.hookimpl(wrapper=True)
def pytest_collection():
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_runtest_logfinish():
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def fetch():
    """The real fetching of pipelines. Tests get only English ones, so that no result rests on the network."""
    from recovery_hf.core import pipelines

    real = pipelines._fetch

    def english_only(name, folder):
        if name.startswith("en_"):
            real(name, folder)
        else:
            pipelines._failures[folder] = "not in tests"

    with patch.object(pipelines, "_fetch", english_only):
        yield real


@pytest.fixture(scope="module", autouse=True)
def undrawn():
    """Figures are built but saved empty, except under `drawn`."""
    from tiny import undrawn_figures

    with undrawn_figures():
        yield


@pytest.fixture
def drawn():
    from tiny import drawn_figures

    with drawn_figures():
        yield


@pytest.fixture
def modules_cache(tmp_path, monkeypatch):
    """An empty folder for `evaluate.load`. Its package is imported once, so it is forgotten afterwards."""
    monkeypatch.setattr("evaluate.config.HF_MODULES_CACHE", tmp_path / "modules")
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path / "modules"
    for name in [name for name in sys.modules if name.startswith("evaluate_modules")]:
        del sys.modules[name]


@pytest.fixture(scope="session")
def shared():
    """The reference data, which is not distributed with the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return folder


@pytest.fixture(scope="session")
def tiny_study(tmp_path_factory):
    """A finished study: partial-reverse and local-shuffle-w3, with `free` and `bag` at steps 10 and 20."""
    from tiny import STUDY, undrawn_figures

    from recovery_hf import load_study, run_study

    # One worker runs it, and each takes a copy.
    own = tmp_path_factory.getbasetemp()
    common = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with FileLock(common / "tiny-study.lock"):
        if not (common / "tiny-study").exists():
            folder = tmp_path_factory.mktemp("running")
            with undrawn_figures():
                assert not run_study(load_study(settings=STUDY), folder).failures
            folder.rename(common / "tiny-study")
    return shutil.copytree(common / "tiny-study", tmp_path_factory.mktemp("study"), dirs_exist_ok=True)


@pytest.fixture(scope="session")
def tiny_dataset(tiny_study):
    return tiny_study / "runs/grammar/partial-reverse/all/dataset"


@pytest.fixture(scope="session")
def tiny_base(tiny_dataset):
    return tiny_dataset.with_name("base")


@pytest.fixture(scope="session")
def tiny_model(tiny_dataset):
    return tiny_dataset.with_name("seed-0")
