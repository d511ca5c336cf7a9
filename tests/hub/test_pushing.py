"""`sft: {push_to_hub: true}`, against the double."""

from dataclasses import replace

import pytest
from tiny import TRAIN
from transformers import pipeline

from recovery_hf import RecoveryError, TrainConfig, load_model, read_predictions, recover, train_model


@pytest.fixture
def pushed(tiny_dataset, tiny_base, tmp_path):
    places = {"dataset": str(tiny_dataset), "base_model": str(tiny_base), "out": str(tmp_path / "run")}
    sft = {"push_to_hub": True, "hub_model_id": "me/pushed"}
    return TrainConfig(
        **places,
        **TRAIN | {"steps": 2, "save_every": 1, "validation_lines": 0, "test_every_checkpoint": False},
        sft=sft,
    )


def test_a_pushed_model_loads_from_the_hub(pushed, hub):
    from huggingface_hub import list_repo_files

    stored = read_predictions(train_model(pushed) / "predictions/test.free.2.jsonl")
    assert recover(load_model("me/pushed"), [line.pair for line in stored]) == stored
    files = list_repo_files("me/pushed")
    assert hub.repos["model", "me/pushed"].private
    assert "README.md" in files and not [
        name for name in files if "/" in name or name.endswith((".pt", ".bin"))
    ]


def test_a_pushed_lora_model_has_its_pipeline_and_no_stale_adapter(pushed, hub):
    stored = read_predictions(train_model(replace(pushed, lora={})) / "predictions/test.free.2.jsonl")[0]
    assert "adapter_config.json" not in hub.repos["model", "me/pushed"].files()
    restore = pipeline("text-generation", "me/pushed", trust_remote_code=True)
    assert restore(stored.pair.row) == [{"generated_text": stored.prediction}]


def test_a_missing_token_shows_before_the_training(pushed, hub, monkeypatch, tmp_path):
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(RecoveryError, match="push_to_hub cannot be used"):
        train_model(pushed)
    assert not list(tmp_path.glob("run/checkpoints/*"))


def test_a_public_repository_takes_a_model_only_if_the_user_says_so(pushed, hub):
    hub.add("model", "me/pushed", {"README.md": b"Mine."})
    for name in ("me/pushed", "pushed"):
        with pytest.raises(RecoveryError, match="me/pushed exists and is public"):
            train_model(replace(pushed, sft=pushed.sft | {"hub_model_id": name, "hub_private_repo": None}))
    assert list(hub.repos["model", "me/pushed"].files()) == ["README.md"]
    train_model(replace(pushed, steps=1, sft=pushed.sft | {"hub_private_repo": False}))
    assert "model.safetensors" in hub.repos["model", "me/pushed"].files()


@pytest.mark.parametrize("key", ["trackio_space_id", "trackio_static_space_id"])
def test_losses_do_not_go_to_a_public_space(pushed, hub, key):
    hub.add("space", "me/losses", {"README.md": b"Mine."})
    with pytest.raises(RecoveryError, match="me/losses exists and is public"):
        train_model(replace(pushed, sft={"report_to": "trackio", key: "me/losses"}))
