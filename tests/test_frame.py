"""What all commands share: stored folders, configs, and the way they fail."""

import errno
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import recovery_hf
from recovery_hf import RecoveryError, TrainConfig
from recovery_hf.cli import COMMANDS, main
from recovery_hf.cli.console import guarded
from recovery_hf.cli.help import EVERYDAY
from recovery_hf.runs.config import build, read_settings
from recovery_hf.runs.storage import claim, whole_file, write_manifest


def test_no_help_page_imports_a_heavy_library():
    script = f"""
import sys
from recovery_hf.cli import main
for command in {list(COMMANDS)}:
    try:
        main([command, "--help"])
    except SystemExit as stop:
        assert stop.code == 0
    heavy = {{"torch", "transformers", "datasets", "spacy", "pandas", "numpy", "gradio"}} & set(sys.modules)
    assert not heavy, (command, heavy)
"""
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)


def test_every_public_name_resolves_and_is_documented():
    manual = (Path(__file__).parents[1] / "docs/api.md").read_text()
    for name in recovery_hf.__all__:
        # A dataclass with no docstring gets its signature as one.
        assert not getattr(recovery_hf, name).__doc__.startswith(f"{name}(")
        assert f"`{name}`" in manual


def test_a_file_appears_whole_or_not_at_all(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_file(tmp_path / "file") as scratch:
        scratch.write_text("ha")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_folder_has_one_writer_and_remembers_that_it_is_finished(tmp_path):
    with claim(tmp_path, "thing", {"a": 1}) as finished:
        assert not finished
        with pytest.raises(RecoveryError, match="Another command"), claim(tmp_path, "thing", {"a": 1}):
            pass
        write_manifest(tmp_path, "thing", {"a": 1})
    with claim(tmp_path, "thing", {"a": 1}) as finished:
        assert finished
    with pytest.raises(RecoveryError, match="holds a thing, not a study"), claim(tmp_path, "study", {}):
        pass


def test_a_file_lies_over_its_preset_and_yaml_exponents_are_numbers(tmp_path):
    (tmp_path / "job.yaml").write_text("preset: paper\nlearning_rate: 3e-5\n")
    config = build(TrainConfig, read_settings(tmp_path / "job.yaml", "train"))
    assert (config.learning_rate, config.temperature, config.batch_size) == (3e-5, 0.3, 512)


@pytest.mark.parametrize(
    "text", [b"a: [", b"- a list", b"\xff\xfe\x00", b"preset: papr", b"a: !!python/name:os.system"]
)
def test_a_bad_config_file_is_refused(tmp_path, text):
    (tmp_path / "job.yaml").write_bytes(text)
    with pytest.raises(RecoveryError):
        read_settings(tmp_path / "job.yaml", "train")


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), 2, "disk is full"),
        (KeyboardInterrupt(), 130, "same command"),
    ],
)
def test_a_fault_gives_one_line(capsys, error, status, message):
    def command():
        raise error

    assert guarded(command) == status
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_an_ascii_terminal_gets_escapes():
    script = "from recovery_hf.cli.console import guarded; guarded(lambda: print('caf\\xe9'))"
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert subprocess.check_output([sys.executable, "-c", script], env=ascii_only).strip() == rb"caf\xe9"


@pytest.mark.parametrize("command", EVERYDAY)
def test_help_puts_the_everyday_flags_first(command, capsys):
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    usage, _, page = capsys.readouterr().out.partition("\n\n")
    flags, everyday = re.findall(r"^  (-[\w-]+)", page, re.MULTILINE), EVERYDAY[command].split()
    assert flags[: len(everyday)] == everyday and len(flags) == len(set(flags))
    assert len(usage) < 100 and "Default: ." not in page


def test_only_commands_with_no_flags_of_their_own_lack_everyday_ones():
    assert COMMANDS.keys() - {name.split()[0] for name in EVERYDAY} == {"languages", "report", "metrics"}
