"""A mistake gets one clear error: in Python, and from a command before torch is imported."""

import json
import subprocess
import sys

import pytest

import recovery_hf as api

FILES = {
    "good.txt": "a b c",
    "bad.json": "[[",
    "bad.jsonl": '{"text": "One two three."}\n{"text": ',
    "pairs.json": '[["b", "a"]]',
    "unknown.json": '[["b", ""]]',
    "task.yaml": "{preset: quickstart, tasks: [{name: mine, source: bad.jsonl}]}",
    "corpus.yaml": "{corpus: {source: gone.txt, sentences: true}, stages: [pairs]}",
}
QUICK = "study --set scoring.metrics=[bleu]"
COMMANDS = {
    "perturb word-hop absent.txt --sentences": "no file or folder",
    "perturb word-hop bad.json --out pairs": "not valid JSON",
    "perturb word-hop good.txt --out good.txt": "is a file",
    "perturb word-hop good.txt --out .": "did not write",
    "perturb wrod-hop good.txt": "Unknown language",
    "import-pairs word-hop bad.json --out pairs": "not valid JSON",
    "import-pairs word-hop pairs.json --out good.txt/pairs": "not a folder",
    "damage full-shuffle absent.txt": "no file or folder",
    "pretrain --dataset DATASET --out .": "did not write",
    "pretrain --dataset DATASET --out MODEL": "not a base model",
    "pretrain --dataset ./gone --out new": "no pair dataset",
    "pretrain --dataset DATASET --out new --width 96000": "over the limit",
    "train --dataset DATASET --out .": "did not write",
    "train --dataset DATASET --out good.txt/new": "not a folder",
    "train --dataset DATASET --out new --base-model ./gone": "no model folder",
    "train --dataset DATASET --out new --steps 10000000000": "over the limit",
    "train-reorderer --dataset DATASET --out .": "did not write",
    "train-reorderer --dataset DATASET --out new": "not word-shuffle",
    "train-classifier --task sst2 --out .": "did not write",
    "train-classifier --task sts2 --out new": "Did you mean 'sst2'?",
    "recover ./absent good.txt": "no model folder",
    "recover full-shuffle good.txt": "is a language, not a model",
    "recover MODEL absent.txt": "cannot be read",
    "recover MODEL bad.json": "not valid JSON",
    "recover MODEL good.txt --out .": "is a folder",
    "recover MODEL good.txt --beams 5000": "over the limit",
    "recover MODEL DATASET --split dev": "Unknown split",
    "score bad.json": "not valid JSON",
    "score pairs.json --arcs .": "is a folder",
    "score pairs.json --arcs pairs.json": "would overwrite",
    "score pairs.json --against unknown.json": "same originals",
    "score unknown.json": "no originals",
    "study --set overrides.full-shufle.steps=3": "Did you mean 'full-shuffle'?",
    "study --languages word-hops": "Did you mean 'word-hop'?",
    "study --shard 9/2": "I/N",
    "study --out .": "did not write",
    "study --out STUDY": "other settings",
    "study --set pretrain=null --set train.base_model=./gone": "no model folder",
    f"{QUICK} --corpus gone.txt": "gone.txt",
    f"{QUICK} --corpus bad.jsonl --dry-run": "bad.jsonl",
    f"{QUICK} --corpus bad.jsonl --languages no-hop --set train.decoders=[free]": "bad.jsonl",
    "redundancy task.yaml": "bad.jsonl",
    "redundancy corpus.yaml": "gone.txt",
    "redundancy --out .": "did not write",
    "report .": "not a study",
    "publish model MODEL no-owner": "not a Hub id",
    "publish model DATASET me/model --dry-run dry": "holds a pair dataset",
    "publish model MODEL me/model --dry-run .": "not empty",
    "publish dataset MODEL me/pairs --dry-run dry": "holds a recovery model",
    "publish dataset DATASET me/pairs --dry-run dry --license CC/BY": "licen",
    "publish study MODEL me/study --dry-run dry": "not a study",
    "publish metrics me naturalnes --dry-run dry": "Did you mean 'naturalness'?",
    "publish demo me/demo MODEL --dry-run dry": "cannot read the folder",
    "unscramble": "Give either words",
    "unscramble Der Hund jagt die Katze": "knows only English",
    "unscramble dog the --model ./gone": "no model folder",
    "demo ./gone": "no model folder",
    "demo DATASET": "holds a pair dataset",
    "demo MODEL --prior ./gone": "goes with a reordering model",
    "demo --port 70000": "65535",
}
WATCHED = """
import contextlib, io, json, sys
from recovery_hf.cli import main
for command, message in json.load(sys.stdin):
    with contextlib.redirect_stderr(io.StringIO()) as said:
        status = main(command)
    assert status == 2 and message in said.getvalue(), (command, said.getvalue())
    assert "torch" not in sys.modules, command
"""


def test_commands_refuse_mistakes_before_torch_is_imported(tmp_path, tiny_study, tiny_model, tiny_dataset):
    for name, content in FILES.items():
        (tmp_path / name).write_text(content)
    folders = {"STUDY": tiny_study, "MODEL": tiny_model, "DATASET": tiny_dataset}
    cases = [
        ([str(folders.get(word, word)) for word in command.split()], message)
        for command, message in COMMANDS.items()
    ]
    done = subprocess.run(
        [sys.executable, "-c", WATCHED], input=json.dumps(cases), cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def pairs():
    return api.perturb_lines("no-shuffle", ["The dog sleeps."])


def copies():
    return api.reference("copy", "no-shuffle", pairs())


CALLS = {
    "arc_table(pairs(), 'en_core_web_sm')": "predictions[0] must be a Prediction",
    "arc_table(copies(), ScoreConfig())": "parser must be",
    "best_orders(['a b'], 0)": "best must be",
    "build_dataset('no-shuffle', 'grammar', 'out', extra_corpora='more.txt')": "must be a list",
    "build_dataset('no-shuffle', 'grammar', 'out', {'seed': 1})": "must be a Splits",
    "build_dataset('no-shuffle', ['The dog sleeps.'], 'out')": "corpus must be a Corpus",
    "build_dataset('no-shuffle', 'grammar', None)": "out must be a path",
    "build_report(load_study())": "folder must be a path",
    "damage(['The dog sleeps.'], 'no-shuffle')": "pairs[0] must be a Pair",
    "damage(pairs(), None)": "language must be a Language",
    "damage(pairs(), 'no-shuffle', {'parser': 'mine'})": "config must be a ScoreConfig",
    "get_language('no-hop', 'en_core_web_sm')": "options must be a ParserOptions",
    "import_pairs('no-shuffle', [['b a', 'a b']], 'out')": "file must be a path",
    "import_pairs('no-shuffle', 'pairs.json', Splits())": "out must be a path",
    "load_metric(['naturalness'])": "name must be a str",
    "load_model(None)": "model must be a path",
    "load_pairs(pairs())": "source must be a path",
    "load_pairs(__file__, language=3)": "language must be",
    "load_reorderer(None)": "model must be a path",
    "load_reorderer('./model', {'beams': 2})": "settings must be an Estimation",
    "load_results(None)": "must be a path",
    "load_study({'seeds': [1]})": "source must be a path",
    "load_study('quickstart', 'seeds=1')": "settings must be a Mapping",
    "minimal_pairs('./model', None)": "must be",
    "paired_test(None, [1.0])": "first must be a list",
    "paired_test([1.0], score(copies(), ScoreConfig(('bleu',))))": "second[0] must be a Real",
    "perturb_lines('no-shuffle', 'one sentence')": "texts must be a list of str",
    "perturb_lines('no-shuffle', ['fine', None])": "texts[1] must be a str",
    "perturb_lines(Language, ['a'])": "language must be a Language",
    "pretrain_model({'dataset': 'pairs'})": "must be a PretrainConfig",
    "prompt_model('./model', 'pairs')": "dataset must be a PairDataset",
    "publish_dataset(None, 'me/pairs')": "folders must be a path",
    "publish_dataset('pairs', 'me/pairs', scoring='bleu')": "scoring must be a ScoreConfig",
    "publish_model('model', 'me/model', True)": "how must be a Publishing",
    "publish_model('model', None)": "not a Hub id",
    "publish_study(load_study(), 'me/study')": "folder must be a path",
    "read_lines(['The dog sleeps.'])": "corpus must be a Corpus",
    "read_predictions(copies())": "path must be a path",
    "recover('my/model', [])": "load_model",
    "reference('copy', 'no-shuffle', ['a line'])": "pairs[0] must be a Pair",
    "reference('copy', 'no-shuffle', pairs()[0])": "list of Pair",
    "register_language('mine')": "subclass",
    "run_study('quickstart', 'out')": "Make one with `load_study`",
    "run_study(load_study(), None)": "out must be a path",
    "run_study(load_study(), 'out', stage='scores')": "Did you mean 'score'?",
    "score('predictions.jsonl')": "predictions must be a list of Prediction",
    "score(pairs())": "come from `recover`",
    "score(copies(), ['bleu'])": "config must be a ScoreConfig",
    "surprisal('./model', 'one line')": "must be a list of str",
    "train_model('small')": "must be a TrainConfig",
    "unscramble('dog the')": "give [sentence]",
    "ScoreConfig(metrics='bleu')": "metrics must be a list of str",
    "TrainConfig(steps='100')": "steps must be a number",
}


@pytest.mark.parametrize(("call", "message"), CALLS.items())
def test_the_wrong_kind_of_argument_is_refused(call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(api.RecoveryError) as refusal:
        eval(call, globals() | {name: getattr(api, name) for name in api.__all__})
    assert message in str(refusal.value) and not list(tmp_path.iterdir())


def test_that_table_has_every_public_function():
    assert {name for name in api.__all__ if name.islower()} <= {call.partition("(")[0] for call in CALLS}
