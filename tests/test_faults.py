"""Kills, full disks, damaged files, lost networks and hostile folders."""

import json
import os
import resource
import shutil
import socket
import subprocess
import sys
import zlib
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from faults import FAULTS, run_until
from tiny import STUDY

from recovery_hf import RecoveryError, load_metric, load_model
from recovery_hf.cli import main

CELL = "runs/grammar/partial-reverse/all"
# A study is killed as it stores each of these files. At some, it first meets a gentler fault.
FAULTS_AT = {
    "dataset/validation.parquet": ["full disk", "kill"],
    "base/checkpoints/checkpoint-4/recovery.json": ["kill"],
    "seed-0/predictions/test.free.10.jsonl": ["interrupt", "kill"],
    "seed-0/checkpoints/checkpoint-20/recovery.json": ["kill"],
    "seed-0/scores/test.bag.20.json": ["full disk", "kill"],
    "references/scores/test.input.0.json": ["kill"],
    "results.csv": ["interrupt", "kill"],
    "report.html": ["kill"],
}
# In a new interpreter, as `python -m recovery_hf`, but with no time spent on drawing.
UNDRAWN = """
import sys
from tiny import undrawn_figures
undrawn_figures().start()
from recovery_hf.cli import main
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    """The arguments of the `partial-reverse` half of the tiny study, whose report has few sections."""
    monkeypatch.setattr("recovery_hf.experiments.recovery.report._SECTIONS", {})
    settings = {"preset": "quickstart", **STUDY, "languages": ["partial-reverse"]}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(settings))
    return ["study", str(tmp_path / "study.yaml"), "--out", str(tmp_path / "out")]


def scores(folder):
    return pd.read_csv(folder / "results.csv").query("language == 'partial-reverse'").to_csv(index=False)


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


def test_a_fault_in_every_stage_loses_nothing_and_changes_no_result(study, tiny_study, tmp_path):
    out, finished = tmp_path / "out", {}
    kept = ("*/*.parquet", "base/model.safetensors", "seed-0/model.safetensors", "*/scores/*.json")
    assert main([*study, "--dry-run"]) == 0  # Each fork then has the libraries and the parser.
    for stage, faults in FAULTS_AT.items():
        for fault in faults:
            assert run_until(stage, fault, study) == FAULTS[fault], (stage, fault)
            if stage.startswith("dataset"):
                continue
            for path in [path for pattern in kept for path in (out / CELL).glob(pattern)]:
                assert finished.setdefault(path, path.stat().st_mtime_ns) == path.stat().st_mtime_ns
    assert len(finished) > 10 and main(study) == 0
    assert scores(out) == scores(tiny_study)
    assert not list((out / CELL / "dataset").glob("*.partial"))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_damaged_checkpoint_and_a_disk_that_fills_under_torchs_writer_are_named(
    study, tiny_study, tmp_path, monkeypatch, capsys
):
    out = shutil.copytree(tiny_study, tmp_path / "out")
    shutil.rmtree(out / CELL / "seed-0")
    assert run_until("seed-0/predictions/test.free.20.jsonl", "kill", study) == FAULTS["kill"]
    checkpoint = out / CELL / "seed-0/checkpoints/checkpoint-10"
    for name in ("model.safetensors", "optimizer.pt", "trainer_state.json"):
        whole = (checkpoint / name).read_bytes()
        (checkpoint / name).write_bytes(whole[:100])
        assert main([*study, "--stage", "train"]) == 1
        assert f"Remove {checkpoint}" in capsys.readouterr().err, name
        (checkpoint / name).write_bytes(whole)
    shutil.rmtree(checkpoint)
    save = torch.save
    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", lambda value, path, **options: save(value, "/dev/full"))
        assert main(study) == 2
    assert "disk is full" in capsys.readouterr().err.splitlines()[-1]
    assert main(study) == 0 and scores(out) == scores(tiny_study)


@pytest.fixture
def no_network():
    """An environment whose Hub is a port of ours on which nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "NO_PROXY": "127.0.0.1",
        }


def test_warm_caches_need_no_network_and_a_run_prints_only_our_notices(
    study, tiny_study, tmp_path, no_network
):
    done = python("-c", UNDRAWN, *study, env=no_network, cwd=Path(__file__).parent)
    assert done.returncode == 0, done.stderr
    assert scores(tmp_path / "out") == scores(tiny_study)
    ours = ("Lines dropped", "Run 1 of 1", "Pre-training", "Held-out", "Fine-tuning", "Report:", "Scores:")
    assert [line for line in done.stderr.splitlines() if not line.startswith(ours)] == []


def test_a_cold_cache_names_what_is_missing(tmp_path, no_network):
    # Offline, the client does not wait between five tries.
    cold = no_network | {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    done = python(
        "-m", "recovery_hf", "perturb", "full-shuffle", "-", input="One two three four.\n", env=cold
    )
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "openai-community/gpt2 is not cached" in done.stderr.splitlines()[-1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on a process's memory")
def test_a_line_of_four_gigabytes_is_refused_within_one(tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    # Gzip members may follow one another.
    content, names = zlib.compress(b"word " * 2**22, wbits=31) * 200, ["txt", "csv", "jsonl", "conllu"]
    files = [tmp_path / f"a.{name}.gz" for name in names]
    for file in files:
        file.write_bytes(content)
    each = "import sys, recovery_hf.cli as cli\n"
    each += "for file in sys.argv[1:]: print(cli.main(['perturb', 'full-shuffle', file]))"
    done = python("-c", each, *files, preexec_fn=cap)
    assert done.stdout.split() == ["2"] * 4, done.stderr
    assert ["characters" in line and "ine 1" in line for line in done.stderr.splitlines()] == [True] * 4


class Payload:
    def __init__(self, proof):
        self.proof = proof

    def __reduce__(self):
        return os.mkdir, (str(self.proof),)


@pytest.mark.parametrize("attack", ["pickle", "code"])
def test_a_model_folder_runs_no_code(tiny_model, tmp_path, attack):
    folder, proof = shutil.copytree(tiny_model, tmp_path / "model"), tmp_path / "proof"
    if attack == "pickle":
        (folder / "model.safetensors").unlink()
        torch.save({"weight": Payload(proof)}, folder / "pytorch_model.bin")
    else:
        (folder / "own.py").write_text(f"import os\nos.mkdir({str(proof)!r})\n")
        own = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModelForCausalLM": "own.M"}}
        (folder / "config.json").write_text(json.dumps(own))
    with pytest.raises(RecoveryError):
        load_model(folder)
    with pytest.raises(ValueError, match="model"):
        load_metric("naturalness").compute(predictions=["A dog barks."], model_id=str(folder))
    assert not proof.exists()
