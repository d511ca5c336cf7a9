"""Configs and flags: nothing is lost without a word, and every size has a limit."""

import dataclasses
import importlib
import typing
from pathlib import Path

import pytest

import recovery_hf
from recovery_hf import Corpus, Publishing, TrainConfig, load_study
from recovery_hf.cli import main
from recovery_hf.experiments.redundancy.config import redundancy_config
from recovery_hf.runs.config import build, read_settings
from recovery_hf.runs.yaml_text import parse_yaml

BOMB = "a: &a [x, x, x, x]\n" + "".join(
    f"{new}: &{new} {{o: *{old}, p: *{old}, q: *{old}, r: *{old}}}\n"
    for old, new in zip("abcdefghijkl", "bcdefghijklm", strict=True)
)
CHAIN = "- &n0 x\n" + "".join(f"- &n{k + 1} [*n{k}]\n" for k in range(50))
BAD_YAML = {
    "seeds: [1]\ntest_size: 5\nseeds: [2]": "line 3: the key 'seeds' is given twice, first on line 1",
    "train: {steps: 1, 'steps': 2}": "'steps' is given twice",
    BOMB: "limit of 100,000 values",
    CHAIN: "limit of 20 deep",
    "a: " + "[" * 600 + "]" * 600: "limit of 20 deep",
    "".join(" " * depth + "a:\n" for depth in range(600)): "limit of 20 deep",
    "a: &me [*me]": "inside the value that it names",
    "name: 2023-02-30": "put quotes round it",
    "name: !!bool perhaps": "no valid bool",
    "steps: " + "9" * 5000: "limit of 100 digits",
    "a: b\n#" + "c" * 300_000: "limit of 250,000 bytes",
}


@pytest.mark.parametrize(("text", "message"), BAD_YAML.items(), ids=range(len(BAD_YAML)))
def test_bad_yaml_is_refused_in_a_file_and_in_a_flag(tmp_path, capsys, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    for command in (["train", str(tmp_path / "bad.yaml")], ["study", f"--set=train={text}"]):
        assert main(command) == 2
        assert message in capsys.readouterr().err


def test_aliases_and_merges_within_the_limits_work():
    text = "a: &short {steps: 5, beams: 2}\nb: {<<: *short, steps: 6}\nc: *short"
    assert list(parse_yaml(text, "text").values())[1:] == [{"steps": 6, "beams": 2}, {"steps": 5, "beams": 2}]


def test_every_numeric_setting_has_a_limit():
    package, checked = Path(recovery_hf.__file__).parent, set()
    for file in package.rglob("*.py"):
        if "= option(" not in file.read_text():
            continue
        module = importlib.import_module(".".join(file.relative_to(package.parent).with_suffix("").parts))
        for config in filter(dataclasses.is_dataclass, vars(module).values()):
            fields, hints = dataclasses.fields(config), typing.get_type_hints(config)
            if not any("help" in field.metadata for field in fields):
                continue
            for field in fields:
                hint = hints[field.name]
                types = {hint, *typing.get_args(hint)}
                # A number that may also be text, such as a column's, is a name and not a size.
                if typing.get_origin(hint) is not dict and {int, float} & types and str not in types:
                    assert field.metadata.get("least") is not None, (config, field.name)
                    assert field.metadata["most"] or field.metadata["below"], (config, field.name)
                    checked.add(field.name)
    assert {"beams", "width", "chains", "first", "seeds", "items", "resamples"} <= checked


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("recover model input --beams 1025", "beams is 1,025, over the limit of 1,024"),
        ("pretrain --width 48000", "limit of 16,384"),
        ("pretrain --width 16384 --heads 16 --layers 100", "number of parameters"),
        ("pretrain --batch-size 500000 --steps 1", "batch_size × block_size"),
        ("train --steps 20000000", "limit of 10,000,000"),
        ("train --steps 9000000 --micro-batch-size 1", "steps × batch_size"),
        ("train --learning-rate inf", "learning_rate is inf"),
        ("perturb no-shuffle grammar --draws 10001", "at most 10,000"),
        ("train-reorderer --epochs 1000000", "epochs"),
        ("study --set train.warmup_steps=1000000000", "warmup_steps"),
        ("study --train-sizes 1000000000 --steps-at-size 1", "steps is"),
        ("study --set " + "a." * 600 + "a=1", "limit of 20"),
        ("study --seeds {0} --train-sizes {0}".format(",".join(map(str, range(1, 300)))), "number of runs"),
    ],
    ids=lambda text: text[:40],
)
def test_a_size_past_its_limit_is_refused(command, message, capsys):
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err


def test_help_states_the_limits(capsys):
    with pytest.raises(SystemExit):
        main(["pretrain", "--help"])
    text = " ".join(capsys.readouterr().out.split())
    assert "At most 16,384. Default: 768." in text and "At most 10^7. Default: 3000." in text


def test_a_tilde_is_the_home_folder_in_every_path(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.yaml").write_text("{out: ~/a, dataset: ~/a, base_model: ~/a}")
    job = build(TrainConfig, read_settings("~/job.yaml", "train"))
    task = {"name": "mine", "source": "~/a", "train_source": "~/a", "prompt": "~/{text}"}
    found = redundancy_config({"out": "~/a", "classifier": "~/a", "tasks": [task]})
    [task], [corpus] = found.tasks, load_study(settings={"corpora": ["~/a"]}).corpora
    paths = {job.out, job.dataset, job.base_model, found.out, task.source, task.train_source, task.classifier}
    paths |= {corpus.train.source, Corpus("~/a").source, Publishing(dry_run="~/a").dry_run}
    assert paths == {str(tmp_path / "a")} and task.prompt == "~/{text}"
    assert main(["perturb", "no-shuffle", "grammar", "--first", "20", "--out=~/pairs"]) == 0
    assert (tmp_path / "pairs/recovery.json").exists() and not (tmp_path / "~").exists()
