"""Seeded perturbations must never change: datasets and published results are rebuilt from their seeds."""

import json
from pathlib import Path

from recovery_hf.cli import main
from recovery_hf.languages.registry import language_names

GOLDEN = Path(__file__).with_name("golden")


def test_every_language_perturbs_as_it_always_has(capsys):
    found = {}
    for name in language_names():
        if "phrase" in name:  # These depend on a parser's weights.
            continue
        flags = ["--seed", "7", "--weights", str(GOLDEN / "weights.csv")]
        assert main(["perturb", name, str(GOLDEN / "lines.conllu"), *flags]) == 0
        found[name] = [json.loads(line)["perturbed"] for line in capsys.readouterr().out.splitlines()]
    assert found == json.loads((GOLDEN / "perturbed.json").read_text(encoding="utf-8"))
