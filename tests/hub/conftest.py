import logging
import os

import pytest
from hub_double import TOKEN, Hub
from huggingface_hub import constants, hf_api
from transformers import dynamic_module_utils
from transformers.utils.hub import hf_api as transformers_client

from recovery_hf.core.files import cache_folder
from recovery_hf.core.tokens import GPT2
from recovery_hf.hub import sending


@pytest.fixture(scope="session")
def pipelines_cache(tmp_path_factory):
    """Where transformers keeps the models' code. It imports that folder once."""
    return tmp_path_factory.mktemp("transformers")


@pytest.fixture
def hub(monkeypatch, tmp_path, pipelines_cache):
    """An empty double, which this process's clients reach with a write token. `waits` lists our back-offs."""
    with Hub() as double:
        double.waits = []
        GPT2.encode("")  # From the real cache, before it is swapped for an empty one.
        double.add_gpt2_tokenizer()
        # The clients read HF_ENDPOINT once, and keep it in all these places.
        for client in (hf_api.api, transformers_client()):
            monkeypatch.setattr(client, "endpoint", double.url)
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, double.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", double.url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)  # The clients now know only the double.
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", os.devnull)
        monkeypatch.setattr(dynamic_module_utils, "HF_MODULES_CACHE", str(pipelines_cache))
        monkeypatch.setattr(sending, "sleep", double.waits.append)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        yield double


@pytest.fixture
def stranger(hub, tmp_path):
    """Arguments of `subprocess.run` for a user of the double with empty caches, but for the parser."""
    home = tmp_path / "stranger"
    (home / "cache").mkdir(parents=True)
    (home / "cache/pipelines").symlink_to(cache_folder() / "pipelines")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "PYTHONPATH"))}
    caches = {"HF_HOME": str(home / "hf"), "RECOVERY_HF_CACHE": str(home / "cache")}
    return {"cwd": home, "env": kept | hub.variables() | caches, "text": True}


@pytest.fixture
def publish(hub, capsys):
    """Runs `recovery-hf publish`, and gives its exit status and all that it printed."""
    from recovery_hf.cli import main

    def run(*arguments):
        status = main(["publish", *map(str, arguments)])
        return status, "".join(capsys.readouterr())

    notices = logging.getLogger("recovery_hf")
    before = notices.handlers, notices.propagate
    yield run
    notices.handlers, notices.propagate = before
