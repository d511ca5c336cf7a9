"""A study whose launcher trains on two "machines", both of them this one."""

import shlex
import shutil
import socket
import sys

import pytest
from safetensors.torch import load_file
from tiny import STUDY
from torch.testing import assert_close

from recovery_hf import load_study, read_predictions, run_study
from recovery_hf.runs.config import overlay

# What `srun` does on a cluster: one `accelerate launch` for each machine, with its rank.
LAUNCHER = """
import multiprocessing, sys
from accelerate.commands.launch import launch_command, launch_command_parser
port, *job = sys.argv[1:]
flags = ["--num_machines=2", "--num_processes=2", "--multi_gpu"]
flags += ["--main_process_ip=127.0.0.1", f"--main_process_port={port}"]
machines = []
for rank in (0, 1):
    arguments = launch_command_parser().parse_args([*flags, f"--machine_rank={rank}", *job])
    machines.append(multiprocessing.get_context("fork").Process(target=launch_command, args=[arguments]))
    machines[-1].start()
for machine in machines:
    machine.join(600)
    machine.terminate()
sys.exit(any(machine.exitcode != 0 for machine in machines))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_machines_train_the_model_of_one(tiny_study, tiny_model, tmp_path, monkeypatch):
    out = shutil.copytree(tiny_study, tmp_path / "out")
    run = out / tiny_model.relative_to(tiny_study)
    shutil.rmtree(run)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    launcher = shlex.join([sys.executable, "-c", LAUNCHER, str(port)])
    config = load_study(settings=overlay(STUDY, {"languages": ["partial-reverse"]}))
    assert not run_study(config, out, stage="train", launcher=launcher).failures

    ours, alone = (load_file(folder / "model.safetensors") for folder in (run, tiny_model))
    assert_close(ours, alone, atol=2e-3, rtol=0)
    # Two processes add their gradients up in another order than one does.
    assert any(not ours[name].equal(alone[name]) for name in ours)
    lines = [read_predictions(folder / "predictions/test.bag.20.jsonl") for folder in (run, tiny_model)]
    assert [line.pair for line in lines[0]] == [line.pair for line in lines[1]]
