"""Each way in which the Hub or the user can say no."""

import runpy
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from hub_double import READ_TOKEN, TOKEN
from huggingface_hub import constants
from tiny import kallini_stand_in

METRIC = "metrics", "me", "probe_accuracy"
QUICK = "--parser", "small", "--metrics", "f1", "--resamples", "100"


@pytest.mark.parametrize(
    ("token", "owner", "advice"),
    [
        ("", "me", "needs a Hub token"),
        ("hf_expired", "me", "401"),
        (READ_TOKEN, "me", "write access"),
        (TOKEN, "someone-else", "write access"),
    ],
)
def test_tokens(hub, publish, monkeypatch, token, owner, advice):
    monkeypatch.setenv("HF_TOKEN", token)
    status, printed = publish("metrics", owner)
    assert status == 2 and advice in printed and printed.count("\n") == 1
    assert len(hub.repos) == 1 and not hub.waits


@pytest.mark.parametrize(
    ("route", "status"),
    [("whoami", 429), ("info", 500), ("create", 0), ("validate", 502), ("commit", 502), ("commit", 0)],
)
def test_a_passing_fault_is_retried(hub, publish, route, status):
    hub.fail(route, status, times=2)
    assert publish(*METRIC)[0] == 0
    assert hub.waits == [1, 2]
    assert "probe_accuracy.py" in hub.repos["space", "me/probe_accuracy"].files()


@pytest.mark.parametrize(
    ("status", "headers", "waits", "advice"),
    [
        (503, {}, [1, 2, 4, 8, 16], "Run the same command later"),
        (429, {"Retry_After": 7}, [7, 7, 7, 8, 16], "rate limit"),
        (429, {"RateLimit": '"api";r=0;t=54'}, [55] * 5, "rate limit"),
        (429, {"Retry_After": 86400}, [], "rate limit"),
        (402, {}, [], "plan"),
        (401, {}, [], "hf auth login"),
    ],
)
def test_a_lasting_fault_says_what_to_do(hub, publish, status, headers, waits, advice):
    hub.fail("commit", status, times=99, message=f"No, {TOKEN}", **headers)
    code, printed = publish(*METRIC)
    assert code == 2 and advice in printed.splitlines()[-1] and TOKEN not in printed
    assert hub.waits == waits


def test_a_refused_weight_file_is_explained(tiny_base, hub, publish):
    hub.fail("put", 403)
    status, printed = publish("model", tiny_base, "me/base")
    assert status == 2 and "403" in printed
    assert publish("model", tiny_base, "me/base")[0] == 0


def test_a_free_account_gets_two_demos(publish):
    assert [publish("demo", f"me/{name}")[0] for name in "aba"] == [0, 0, 0]
    status, printed = publish("demo", "me/c")
    assert status == 2 and "402" in printed and "two ZeroGPU Spaces" in printed


def test_a_refused_demo_may_be_the_account_and_not_the_token(hub, publish):
    hub.fail("create", 403, times=2)
    assert "may not host a ZeroGPU Space" in publish("demo", "me/demo")[1]
    assert "The token may not write there" in publish(*METRIC)[1]


def test_offline_mode_is_named(hub, publish, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE" in publish(*METRIC)[1] and not hub.waits


def test_visibility_never_changes_and_a_public_repository_needs_the_flag(
    tiny_base, tiny_dataset, hub, publish
):
    assert publish("model", tiny_base, "me/open", "--public")[0] == 0
    status, printed = publish("model", tiny_base, "me/open")
    assert status == 2 and "exists and is public" in printed
    publish("model", tiny_base, "me/closed")
    assert "stays private" in publish("model", tiny_base, "me/closed", "--public")[1]
    assert hub.repos["model", "me/closed"].private
    hub.add("dataset", "me/open", {})
    hub.add("space", "me/open", {})
    for command in (
        ("dataset", tiny_dataset, "me/open", *QUICK),
        ("demo", "me/open"),
    ):
        assert "exists and is public" in publish(*command)[1]
    assert not hub.repos["dataset", "me/open"].files() and not hub.repos["space", "me/open"].files()


def test_what_is_not_ours_is_not_overwritten(tiny_base, hub, publish, tmp_path):
    hub.add("model", "me/taken", {"model.safetensors": b"theirs"})
    status, printed = publish("model", tiny_base, "me/taken", "--public")
    assert status == 2 and "did not publish" in printed and "commit" not in hub.calls
    (tmp_path / "notes.txt").touch()
    assert "is not empty" in publish(*METRIC, "--dry-run", tmp_path)[1]


def test_mistakes_in_the_command(tiny_study, tiny_dataset, tiny_model, hub, publish):
    for arguments, message in {
        ("study", tiny_study, "no-owner"): "OWNER/NAME",
        ("study", tiny_study, "me/" + "x" * 90): "96 characters",
        ("study", tiny_model, "me/x"): "not a study",
        ("model", tiny_dataset, "me/x"): "holds a pair dataset",
        ("model", tiny_model, "me/x", "--dataset", "../pairs"): "not a Hub id",
        ("dataset", tiny_dataset, tiny_dataset, "me/x"): "Two datasets",
        ("dataset", tiny_dataset, "me/x", "--config", "../a"): "may hold only",
        ("dataset", tiny_dataset, "me/x", "--default", "other"): "Unknown default config",
        ("dataset", tiny_dataset, "me/x", "--license", "mit or other"): "cc-by-4.0",
        ("metrics", "me", "probe_acuracy"): "Did you mean 'probe_accuracy'",
        ("demo", "me/x", tiny_model): "cannot read the folder",
    }.items():
        status, printed = publish(*arguments)
        assert status == 2 and message in printed, arguments
    assert len(hub.repos) == 1


def test_a_licence_is_checked_before_a_repository_is_made(
    tiny_study, tiny_base, tiny_dataset, hub, publish, tmp_path
):
    before = set(hub.repos)
    for what, folder in (("study", tiny_study), ("model", tiny_base), ("dataset", tiny_dataset)):
        quick = ["--no-metrics", "--no-demo"] if what == "study" else QUICK
        status, printed = publish(what, folder, "me/new", "--license", "cc-by-4", *quick)
        assert status == 2 and "license must be one of" in printed and set(hub.repos) == before
    assert publish("model", tiny_base, "me/new", "--license", "mine", "--dry-run", tmp_path / "dry")[0] == 2
    assert publish("model", tiny_base, "me/new", "--license", "openrail++")[0] == 0


def test_every_card_is_checked_before_any_repository_is_made(hub, publish):
    hub.fail("validate", 400, after=1, message="Not this one")
    status, printed = publish("metrics", "me", "probe_accuracy", "naturalness")
    assert (
        status == 2 and "refuses the card of spaces/me/naturalness" in printed and "create" not in hub.calls
    )


def test_a_demo_with_no_trained_model_recovers_a_sentence_as_a_space(hub, publish, tmp_path, monkeypatch):
    assert publish("demo", "me/bare", "--observer-model", "me/lm", "--dry-run", tmp_path / "out")[0] == 0
    kallini_stand_in(tmp_path / "me/lm")
    monkeypatch.chdir(tmp_path)  # Where the id is also a folder.
    decorate = Mock(side_effect=lambda function: function)
    monkeypatch.setitem(sys.modules, "spaces", SimpleNamespace(GPU=lambda duration: decorate))
    app = runpy.run_path(tmp_path / "out/spaces/me/bare/app.py")["demo"]
    [recover] = [event.fn for event in app.fns.values() if event.api_name == "recover"]
    found = recover("Dogs bark", "observer", "free", 1, 0, "nondeterministic-shuffle")[1]
    assert sorted(found["prediction"].split()) == ["Dogs", "bark"] and decorate.called
