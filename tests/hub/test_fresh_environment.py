"""A published quickstart, used from a new virtual environment that is built as Spaces builds one."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import hub_reader
import pytest
from gradio_client import Client
from huggingface_hub import RepoCard

from recovery_hf import load_study, publish_study, run_study
from recovery_hf.core.pipelines import fetched_pipeline
from recovery_hf.training.checkpoints import kept_checkpoints

pytestmark = pytest.mark.slow
# The newest that ZeroGPU offers.
ZERO_GPU_TORCH = "torch==2.11.0"


@pytest.fixture(scope="module")
def quickstart(tmp_path_factory):
    """RECOVERY_HF_QUICKSTART names a finished one, which saves training it."""
    if folder := os.environ.get("RECOVERY_HF_QUICKSTART"):
        return Path(folder)
    folder = tmp_path_factory.mktemp("quickstart")
    assert not run_study(load_study(), folder).failures
    return folder


def install_as_spaces_does(files, folder):
    """The requirements first, with none of the Space's other files at hand."""
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    (folder / "requirements.txt").write_bytes(files["requirements.txt"])
    gradio = f"gradio[oauth,mcp]=={RepoCard(files['README.md'].decode()).data['sdk_version']}"
    python = folder / "venv/bin/python"
    for wanted in ([ZERO_GPU_TORCH], ["-r", "requirements.txt", gradio, "spaces"]):
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "--no-compile", *wanted], cwd=folder, check=True
        )
    subprocess.run([python, "-m", "pip", "check"], cwd=folder, check=True)
    installed = subprocess.check_output([python, "-m", "pip", "freeze"], text=True)
    assert ZERO_GPU_TORCH in installed, "The requirements replaced the Space's own torch."
    return python


def test_a_clean_environment_uses_the_study_and_runs_its_space(quickstart, hub, stranger, tmp_path):
    publish_study(quickstart, "me/quick")
    files = hub.repos["space", "me/quick"].files()
    python = install_as_spaces_does(files, tmp_path)
    assert subprocess.run([python, "-c", "import recovery_hf"], capture_output=True, **stranger).returncode

    command = [python, hub_reader.__file__, "me/quick", fetched_pipeline("en_core_web_sm")]
    reading = subprocess.run(command, capture_output=True, **stranger)
    assert reading.returncode == 0, reading.stderr
    hub_reader.check_reading(json.loads(reading.stdout), quickstart)

    shutil.rmtree(stranger["env"]["HF_HOME"])
    for name, content in files.items():
        (stranger["cwd"] / name).parent.mkdir(parents=True, exist_ok=True)
        (stranger["cwd"] / name).write_bytes(content)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    stranger["env"]["GRADIO_SERVER_PORT"] = str(port)
    with subprocess.Popen([python, "-u", "app.py"], stdout=subprocess.PIPE, **stranger) as space:
        try:
            assert any("Running on" in line for line in space.stdout)
            client, sentence = Client(f"http://127.0.0.1:{port}", verbose=False), "Sam keeps the dirty books."
            assert client.predict(sentence, "full-reverse", 3, 0, api_name="/perturb")[1]["adl"] > 1
            answer = client.predict(sentence, "partial-reverse on grammar", "bag", 1, 0, api_name="/recover")[
                1
            ]
            kept = kept_checkpoints(quickstart / "runs/grammar/partial-reverse/all/seed-0")
            assert answer["step"] == min(kept)
            assert sorted(answer["prediction"]) == sorted(sentence)
        finally:
            space.terminate()
