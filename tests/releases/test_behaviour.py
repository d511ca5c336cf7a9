"""The inputs, plugins and folders of each release give what they gave. The records never change."""

import json
from pathlib import Path

import pytest
import yaml
from releases import behaviour
from samples import make

from recovery_hf.cli import main

RELEASES = sorted(record.parent for record in behaviour.HERE.glob("*/behaviour.json"))

# 0.1.0's values were wrong. The keys stay.
CORRECTED = {f"local_entropy_m{m}" for m in range(2, 6)}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    with behaviour.workspace(tmp_path, request.param):
        yield request.param


def differences(recorded, found, where=""):
    """A mapping may gain keys, and a float may differ by rounding."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        for key, value in recorded.items():
            if not (key in CORRECTED and key in found):
                yield from differences(value, found.get(key, "nothing"), f"{where}/{key}")
    elif isinstance(recorded, list) and isinstance(found, list) and len(recorded) == len(found):
        for index, (value, other) in enumerate(zip(recorded, found, strict=True)):
            yield from differences(value, other, f"{where}/{index}")
    elif found != (pytest.approx(recorded, rel=1e-4, abs=1e-6) if isinstance(recorded, float) else recorded):
        yield f"{where} was {recorded!r}, and is {found!r}"


def written(folder, *patterns):
    return {path: path.stat().st_mtime_ns for pattern in patterns for path in Path(folder).rglob(pattern)}


def test_only_a_new_key_or_rounding_is_no_difference():
    recorded = {"a": [1, 0.5], "b": None}
    assert not list(differences(recorded, {"a": [1, 0.500001], "b": None, "c": 0}))
    for found in ({"a": [1, 0.5]}, *({"a": a, "b": None} for a in ([1], [0.5, 1], [1, 0.501], None))):
        assert list(differences(recorded, found))


@pytest.mark.parametrize("part", behaviour.PARTS)
def test_the_results_are_the_releases(release, part):
    recorded = json.loads((release / "behaviour.json").read_text(encoding="utf-8"))[part]
    changed = list(differences(recorded, json.loads(json.dumps(behaviour.PARTS[part]()))))
    assert not changed, "\n".join(changed)


@pytest.mark.parametrize("out", behaviour.DATASETS)
def test_a_dataset_is_reused(release, out):
    before = written(out, "*.parquet")
    assert main([*behaviour.DATASETS[out].split(), "--out", out]) == 0
    assert written(out, "*.parquet") == before != {}


@pytest.mark.parametrize("out", behaviour.TRAININGS)
def test_a_half_trained_model_goes_on_from_its_checkpoint(release, out, capsys):
    assert main([*behaviour.TRAININGS[out].split(), "--out", out]) == 0
    assert "Resuming from step 2" in capsys.readouterr().err


@pytest.mark.parametrize(("command", "settings"), [("study", make.STUDY), ("redundancy", make.REDUNDANCY)])
def test_a_sample_study_resumes_with_nothing_done_again(release, command, settings):
    Path("settings.yaml").write_text(yaml.safe_dump(settings))
    results = ("*.safetensors", "*.parquet", "*.jsonl")
    before = written(command, *results)
    assert main([command, "settings.yaml", "--out", command]) == 0
    assert written(command, *results) == before != {}
    assert "plug-in" not in Path(command, "report.html").read_text(encoding="utf-8")
