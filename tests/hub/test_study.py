"""A whole study, published by the command and read back by others."""

import json
import shutil
import tomllib
from pathlib import Path

import datasets
import evaluate
import hub_reader
import pandas as pd
import pytest
from hub_double import TOKEN
from huggingface_hub import ModelCard, RepoCard
from packaging.requirements import Requirement

from recovery_hf import load_model, publish_study
from recovery_hf.core.pipelines import fetched_pipeline
from recovery_hf.demo.config import read_config
from recovery_hf.demo.loaded_models import load_runs
from recovery_hf.hub.space_repos import SPACE
from recovery_hf.scoring.catalogue import CATALOGUE
from recovery_hf.scoring.modules import metric_names

MODEL = "me/tiny-grammar_partial-reverse-seed-0"


def ours(hub):
    return {key: repo for key, repo in hub.repos.items() if key[1].startswith("me/")}


@pytest.mark.usefixtures("modules_cache")
def test_a_study_is_read_back_with_the_libraries_of_hugging_face(tiny_study, hub, monkeypatch, tmp_path):
    for config, address in ((datasets.config, "HUB_DATASETS_URL"), (evaluate.config, "HUB_EVALUATE_URL")):
        monkeypatch.setattr(config, address, getattr(config, address).replace(config.HF_ENDPOINT, hub.url))
        monkeypatch.setattr(config, "HF_ENDPOINT", hub.url)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", False)  # It now knows only the double.
    monkeypatch.setattr(evaluate.config, "DOWNLOADED_EVALUATE_PATH", tmp_path / "downloads")
    publish_study(tiny_study, "me/tiny", demo=False)
    found = hub_reader.read("me/tiny", str(fetched_pipeline("en_core_web_sm")), most_configs=1)
    hub_reader.check_reading(found, tiny_study)

    card = ModelCard(hub.repos["model", MODEL].files()["README.md"].decode()).data
    assert card.language == ["en"]
    assert (card.base_model, card.datasets) == ("me/tiny-grammar_partial-reverse-base", ["me/tiny"])
    rows = pd.read_csv(tiny_study / "results.csv").query("language == 'partial-reverse' and split == 'test'")
    rows = rows[(rows.step == 20) & rows.system.isin(["free", "bag"]) | (rows.system == "copy")]
    stated = {(result.metric_config, result.metric_type): result.metric_value for result in card.eval_results}
    assert stated == pytest.approx(rows.set_index(["system", "metric"]).value.dropna().to_dict(), abs=1e-4)


def test_the_dry_run_is_what_is_sent_and_sending_again_changes_nothing(tiny_study, hub, publish, tmp_path):
    out = tmp_path / "dry"
    assert publish("study", tiny_study, "me/tiny", "--dry-run", out)[0] == 0
    assert not ours(hub)
    status, printed = publish("study", tiny_study, "me/tiny")
    assert status == 0 and f"{hub.url}/spaces/me/tiny\n" in printed
    sent = {
        f"{kind}s/{name}{'' if branch == 'main' else '@' + branch}/{file}": content
        for (kind, name), repo in ours(hub).items()
        for branch in repo.branches
        for file, content in repo.files(branch).items()
        if file != ".gitattributes"
    }
    assert sent == {f.relative_to(out).as_posix(): f.read_bytes() for f in out.rglob("*") if f.is_file()}
    assert all(repo.private for repo in ours(hub).values())
    for secret in (TOKEN, str(tiny_study), str(Path.home()) + "/", str(SPACE.parent)):
        assert secret not in printed
        assert not [name for name, content in sent.items() if secret.encode() in content]
    assert not [name for name in sent if name.endswith((".pt", ".bin", ".pth", ".jsonl", ".pyc"))]
    tracked = [f for f in (SPACE.parent / "recovery_hf").rglob("*.*") if f.is_file()]
    tracked = [file for file in tracked if file.suffix not in (".pyc", ".typed")]
    assert {f"spaces/me/tiny/{file.relative_to(SPACE.parent).as_posix()}" for file in tracked} <= set(sent)
    sdks = {name: repo.settings["sdk"] for (kind, name), repo in ours(hub).items() if kind == "space"}
    assert sdks == {"me/tiny": "gradio", **{f"me/{name}": "static" for name in metric_names()}}

    # From a copy elsewhere, so that nothing can hang on a path or a time.
    hub.calls.clear()
    moved, config = shutil.copytree(tiny_study, tmp_path / "moved"), read_config(out / "spaces/me/tiny")
    printed = publish("study", moved, "me/tiny", "--no-demo")[1]
    printed += publish("demo", "me/tiny", *config.models, "--study", moved)[1]
    assert printed.count("unchanged") == len(ours(hub))
    assert not {"commit", "put", "create"} & set(hub.calls)

    assert config.models[0] == MODEL and "<figure>" in config.study
    assert [list(run.checkpoints) for run in load_runs([MODEL]).values()] == [[10, 20]]


def test_an_interrupted_study_is_finished_by_the_same_command(tiny_study, hub, publish):
    hub.fail("commit", 500, after=2, times=6)
    command = "study", tiny_study, "me/tiny", "--no-metrics", "--no-demo", "--public"
    status, printed = publish(*command)
    assert status == 2 and "Run the same command" in printed
    # The half-made revision holds no weights that could pass for its checkpoint's.
    assert set(hub.repos["model", MODEL].files("checkpoint-10")) == {".gitattributes"}
    status, printed = publish(*command)
    assert status == 0 and printed.count("unchanged") == 2
    assert hub.calls.count("put") == len(hub.blobs)
    assert json.loads(hub.repos["model", MODEL].files("checkpoint-10")["recovery.json"])["step"] == 10
    assert len(ours(hub)) == 5 and not any(repo.private for repo in ours(hub).values())


def test_an_older_study_gives_its_scores_under_their_own_names(hub, publish, tmp_path):
    study = shutil.copytree(Path(__file__).parents[1] / "samples/format-1/study", tmp_path / "old")
    status, printed = publish("study", study, "me/old", "--no-metrics", "--no-demo")
    assert status == 0, printed
    model = "me/old-grammar_partial-reverse-seed-0"
    card = ModelCard(hub.repos["model", model].files()["README.md"].decode())
    names = {result.metric_type for result in card.data.eval_results}
    assert "paper_bleu" in names and "bleu" not in names and names <= set(CATALOGUE)
    assert "| surviving arcs |" not in hub.repos["dataset", "me/old"].files()["README.md"].decode()
    assert load_model(model).line_tokenizer.unit == "token" and card.data.language == ["en"]
    assert hub_reader.run_card(card.text)(["dog The 🅁"])


def test_the_space_pins_versions_that_the_package_accepts():
    project = tomllib.loads((SPACE.parent / "pyproject.toml").read_text("utf-8"))["project"]
    lines = (SPACE / "requirements.txt").read_text("utf-8").splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    pins["gradio"] = RepoCard.load(SPACE / "README.md").data["sdk_version"]
    wanted = {need.name: need.specifier for need in map(Requirement, project["dependencies"])}
    assert pins.keys() == wanted.keys() - {"torch"}
    assert "2.11.0" in wanted["torch"], "Colab and ZeroGPU have this one."
    assert not [name for name, version in pins.items() if version not in wanted[name]]
