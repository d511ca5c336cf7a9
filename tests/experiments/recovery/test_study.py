import json
import os
import re
import shutil
import signal
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import pandas as pd
import pytest
import yaml
from faults import start
from tiny import STUDY, kallini_stand_in

from recovery_hf import RecoveryError, build_report, load_study, read_predictions, run_study
from recovery_hf.cli import main
from recovery_hf.corpora.grammar import sentences
from recovery_hf.experiments.recovery import training
from recovery_hf.experiments.recovery.plan import plan
from recovery_hf.runs.config import overlay

ONE = overlay(STUDY, {"languages": ["partial-reverse"]})


def config_file(tmp_path, settings):
    (tmp_path / "study.yaml").write_text(yaml.safe_dump({"preset": "quickstart"} | settings))
    return str(tmp_path / "study.yaml")


def stamps(folder):
    kept = [
        path for path in (folder / "runs").rglob("*") if path.suffix in (".safetensors", ".jsonl", ".parquet")
    ]
    return {path: path.stat().st_mtime_ns for path in [*kept, *folder.glob("runs/**/scores/*")]}


@pytest.fixture
def copy(tiny_study, tmp_path):
    return shutil.copytree(tiny_study, tmp_path / "copy")


def test_results_have_a_row_for_each_system_step_and_metric(tiny_study):
    results = pd.read_csv(tiny_study / "results.csv")
    keys = ["corpus", "language", "train_size", "seed", "step", "split", "system", "metric"]
    assert list(results.columns[:15]) == [
        *keys,
        "value",
        "ci_low",
        "ci_high",
        "n",
        "base_model",
        "objective",
        "signature",
    ]
    assert not results.duplicated(keys).any() and results.signature.notna().all()
    matches = results[(results.metric == "exact_match") & (results.split == "test")]
    assert matches.groupby("language").system.agg(sorted).to_dict() == {
        "partial-reverse": ["bag", "bag", "copy", "free", "free", "inverse", "ngram"],
        "local-shuffle-w3": ["bag", "bag", "copy", "free", "free", "ngram"],
    }
    assert set(matches.n) == {12} and set(matches.train_size) == {188}
    assert matches[matches.system == "inverse"].value.tolist() == [1.0]
    page = (tiny_study / "report.html").read_text()
    assert "synthetic" in page and "inverse does not apply to local-shuffle-w3" in re.sub("<.*?>", "", page)
    assert "Needs two training sizes" in page


@pytest.mark.usefixtures("brief_report")
def test_finished_work_is_kept_while_the_grid_grows(copy):
    before = stamps(copy)
    run_study(load_study(settings=overlay(ONE, {"seeds": [0, 1]})), copy)
    assert before.items() <= stamps(copy).items()
    assert set(pd.read_csv(copy / "results.csv").seed.dropna()) == {0, 1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train": {"steps": 30}}, "steps was 20, now 30"),
        ({"overrides": {"local-shuffle-w3": {"beams": 2}}}, "beams was 1, now 2"),
        ({"pretrain": {"layers": 1}}, "layers was 2, now 1"),
        ({"overrides": {"local-shuffle-w3": {"pretrain": {"layers": 1}}}}, "layers was 2, now 1"),
        ({"data_seed": 1}, "seed was 0, now 1"),
        ({"corpora": [{"source": "grammar", "first": 201}]}, "corpus_content"),
    ],
)
def test_changed_settings_are_refused_by_the_plan_and_nothing_is_touched(copy, tmp_path, change, message):
    before = stamps(copy), (copy / "recovery.json").read_text()
    config = load_study(settings=overlay(STUDY, change))
    with pytest.raises(RecoveryError, match=message):
        plan(config, copy, scratch=tmp_path)
    with pytest.raises(RecoveryError, match=message):
        run_study(config, copy)
    assert (stamps(copy), (copy / "recovery.json").read_text()) == before


def test_other_metrics_are_scored_anew_from_the_stored_predictions(copy):
    run_study(
        load_study(settings=overlay(ONE, {"scoring": {"metrics": ["corpus_bleu"]}})), copy, stage="score"
    )
    results = pd.read_csv(copy / "results.csv")
    assert set(results[results.system == "free"].metric) == {"corpus_bleu"}


@pytest.mark.usefixtures("brief_report")
def test_a_failed_run_stops_no_other_and_shows_until_it_succeeds(
    copy, tiny_study, tmp_path, monkeypatch, capsys
):
    shutil.rmtree(copy / "runs/grammar/partial-reverse/all/seed-0/scores")
    command, train = ["study", config_file(tmp_path, STUDY), "--out", str(copy)], training.train

    def fail_one(run, launcher):
        if run.cell.language == "partial-reverse":
            raise RuntimeError("out of <b>memory</b>")
        train(run, launcher)

    with monkeypatch.context() as patch:
        patch.setattr(training, "train", fail_one)
        assert main(command) == 1
    assert "out of &lt;b&gt;memory" in (copy / "report.html").read_text()
    assert set(pd.read_csv(copy / "results.csv").dropna(subset="seed").language) == {"local-shuffle-w3"}
    assert main(command) == 0
    assert "Failed" not in (copy / "report.html").read_text() and "inverse" in capsys.readouterr().out
    assert (copy / "results.csv").read_text() == (tiny_study / "results.csv").read_text()


@pytest.mark.usefixtures("brief_report")
def test_two_shards_at_once_one_of_them_killed_end_with_the_same_results(tiny_study, tmp_path):
    out = tmp_path / "out"
    command = ["study", config_file(tmp_path, STUDY), "--out", str(out), "--shard"]
    shards = [start([*command, shard]) for shard in ("1/2", "2/2")]
    try:
        while not list(out.glob("runs/*/partial-reverse/all/seed-0/predictions/*")):
            assert shards[1].is_alive()
            time.sleep(0.01)
        shards[1].kill()
        for shard in shards:
            shard.join()
        assert [shard.exitcode for shard in shards] == [0, -signal.SIGKILL]
    finally:
        for shard in shards:
            shard.kill()
    assert "1 of 2 runs are not scored yet" in (out / "report.html").read_text()
    assert main([*command, "0/2", "--stage", "train"]) == main([*command, "0/2", "--stage", "score"]) == 0
    assert (out / "results.csv").read_text() == (tiny_study / "results.csv").read_text()


@pytest.mark.usefixtures("brief_report")
def test_a_corpus_is_downloaded_once_and_its_key_is_stored_nowhere(tmp_path, capsys):
    (tmp_path / "lines.txt").write_text("\n".join(sentences(80)))
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/lines.txt?token=sesame42"
        command = ["study", config_file(tmp_path, ONE), "--corpus", url, "--out", str(tmp_path / "out")]
        assert main([*command, "--prefetch"]) == 0
        server.shutdown()
    assert not list((tmp_path / "out").rglob("*.safetensors"))
    assert main([*command, "--set", "train={steps: 1, decoders: [bag]}"]) == 0
    assert (tmp_path / "out/runs/lines/partial-reverse/all/seed-0/model.safetensors").exists()
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert [path for path in files if b"sesame42" in path.read_bytes() or "sesame42" in str(path)] == []
    said = capsys.readouterr().err.splitlines()
    assert ["GET" in line for line in said if "sesame42" in line] == [True]  # The server's own log.


def test_the_paper_preset_runs_against_stand_ins(tmp_path, monkeypatch, capsys):
    """The checkpoint is found under its own Hub id, in a cache that the test fills."""
    repository = tmp_path / "hub/models--mission-impossible-lms--partial-reverse-gpt2"
    kallini_stand_in(repository / "snapshots" / ("a" * 40), ["🅁"])
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    lines = iter(sentences(200))
    for name in ("10k_{}.train", "100k_{}.train", "1k_{}.test"):
        for corpus in ("bnc_spoken", "gutenberg"):
            (tmp_path / name.format(corpus)).write_text("\n".join(islice(lines, 3 if "test" in name else 10)))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    command = (
        f"study paper --data-dir {tmp_path} --out {tmp_path / 'out'} --seeds 42 --train-sizes 100000".split()
    )
    for setting in (
        "train.steps=2",
        "train.batch_size=4",
        "scoring={parser: en_core_web_sm, metrics: [exact_match]}",
    ):
        command += ["--set", setting]
    assert main([*command, "--dry-run"]) == 2
    assert "mission-impossible-lms/local-shuffle-w3-gpt2" in capsys.readouterr().err
    command += ["--languages", "partial-reverse"]
    assert main([*command, "--dry-run"]) == 0
    assert (
        capsys.readouterr().out.count("as tokens of openai-community/gpt2") == 2
        and not (tmp_path / "out").exists()
    )
    assert main(command) == 0
    trained = pd.read_csv(tmp_path / "out/results.csv").dropna(subset="seed")
    assert (
        set(trained.base_model) == {"mission-impossible-lms/partial-reverse-gpt2"}
        and not trained.english_control.any()
    )
    assert pd.read_csv(tmp_path / "out/tables/published.csv").published.tolist() == [
        *(0.29, 3.32, 0.48),
        *(0.52, 6.9, 0.62),
    ]
    assert "steps 2 (paper: 5000)" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--corpus", "missing.txt"], "missing.txt"),
        (["--corpus", os.devnull], "null"),
        (["--corpus", "-"], "more than once"),
        (["--languages", "partial-revers"], "Did you mean 'partial-reverse'"),
        (["--set", "train.step=3"], "Did you mean 'steps'"),
        (["--set", "overrides.partial-reverse.stepz=3"], "Did you mean 'steps'"),
        (["--set", "steps"], "KEY=VALUE"),
        (["--languages", "word-shuffle"], "`bag` does not apply to word-shuffle"),
        (["--train-sizes", "5000"], "5,000"),
        (["--seeds", "1,1"], "none twice"),
        (["--shard", "3/2"], "I/N"),
        (["--jobs", "0"], "from 1 to 512"),
        (["--jobs", "2", "--launcher", "accelerate launch"], "not both"),
        (["--unit", "word", "--languages", "word-hop"], "its unit can only be the token"),
        (["--set", "scoring.parser=null"], "f1 cannot be computed"),
    ],
)
def test_mistakes_give_one_message_before_any_training(tmp_path, capsys, flags, message):
    for mode in ([], ["--dry-run"]):
        assert main(["study", config_file(tmp_path, ONE), "--out", str(tmp_path / "out"), *flags, *mode]) == 2
        assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_someone_elses_folder_and_a_newer_format_are_refused(copy, tmp_path):
    with pytest.raises(RecoveryError, match="did not write"):
        run_study(load_study(settings=ONE), tmp_path)
    manifest = copy / "recovery.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 7}))
    with pytest.raises(RecoveryError, match="format version 7"):
        build_report(copy)


def test_a_language_of_ones_own_runs_on_a_csv_file_and_in_later_commands(tmp_path, monkeypatch, capsys):
    (tmp_path / "mine.py").write_text(
        "from recovery_hf import Language, register_language\n"
        "@register_language\n"
        "class Rotate(Language):\n"
        "    name, invertible = 'rotate-in-a-study', True\n"
        "    def order(self, n, rng):\n"
        "        return [*range(1, n), 0]\n"
    )
    pd.DataFrame({"id": range(60), "line": sentences(60)}).to_csv(tmp_path / "mine.csv", index=False)
    monkeypatch.setenv("RECOVERY_HF_PLUGINS", "")
    monkeypatch.chdir(tmp_path)
    command = ["study", config_file(tmp_path, ONE), "--corpus", "mine.csv", "--column", "line"]
    command += ["--set", "train={steps: 1, decoders: [bag]}"]
    assert (
        main([*command, "--plugin", "mine.py", "--languages", "rotate-in-a-study", "--stage", "train"]) == 0
    )
    cell = "results/study-mine/runs/mine/rotate-in-a-study/all"
    assert (
        main(["recover", f"{cell}/seed-0", f"{cell}/dataset", "--decoder", "inverse", "--out", "back.jsonl"])
        == 0
    )
    assert all(
        line.prediction == line.pair.text != line.pair.perturbed for line in read_predictions("back.jsonl")
    )
