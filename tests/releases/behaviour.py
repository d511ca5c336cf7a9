"""What a release computes from `inputs` and the sample folders, and the folders that it leaves.

`python tests/releases/behaviour.py` records the release that is on the path.
"""

import json
import os
import re
import shutil
from contextlib import chdir, contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import recovery_hf as api
from recovery_hf.cli import main
from recovery_hf.languages import registry
from recovery_hf.standalone.line_cache import cache_folder

HERE = Path(__file__).resolve().parent
CELL = "study/runs/grammar/partial-reverse/all"
PARSERS = api.ParserOptions("en_core_web_sm", "dependency")
WHOLE = api.Splits(seed=3, validation_share=0, test_size=0)
HOPS = ("no-hop", "word-hop", "token-hop")
BUILT_IN = (
    *("local-shuffle-w3", "local-shuffle-w5", "deterministic-local-shuffle-w3", "deterministic-shuffle-s21"),
    *("full-shuffle", "nondeterministic-shuffle", "even-odd-shuffle", "no-shuffle", "word-shuffle"),
    *("partial-reverse", "full-reverse", "no-reverse", "phrase-shuffle", "within-phrase-shuffle", *HOPS),
)
PLUGINS = ("marked-turn", "odd-last", "head-shuffle", "verb-turn", "phrase-turn")

# Each command writes to the folder that its key names.
DATASETS = {
    "from-text": "perturb partial-reverse lines.txt --test-size 1 --draws 2",
    "from-parser": "perturb phrase-shuffle lines.txt --parser en_core_web_sm --phrases dependency",
    "from-conllu": "perturb word-hop gold.conllu --test-size 0",
    "from-plugin": "perturb marked-turn lines.txt --plugin plugin.py",
}
_STEPS = "--steps 4 --save-every 2 --batch-size 4 --warmup-steps 1"
TRAININGS = {
    "half-pretrained": f"pretrain small --dataset {CELL}/dataset {_STEPS} --layers 1 --width 8 --heads 1"
    " --positions 32 --block-size 16 --vocabulary 300",
    "half-trained": f"train small --dataset {CELL}/dataset --base-model {CELL}/base {_STEPS}",
    "half-trained-reorderer": f"train-reorderer --dataset redundancy/pairs --base-model t5 {_STEPS}"
    " --dropout 0",
}


@contextmanager
def workspace(folder, release):
    """Work among copies of the inputs and the stored folders, with no cached result to hide a change."""
    for source in (HERE / "inputs", HERE.parent / "samples/format-1", release / "folders"):
        shutil.copytree(source, folder, dirs_exist_ok=True)
    (pipelines := cache_folder() / "pipelines").mkdir(parents=True, exist_ok=True)
    (folder / "cache").mkdir()
    (folder / "cache/pipelines").symlink_to(pipelines.resolve())
    variables = {"RECOVERY_HF_CACHE": str(folder / "cache"), "RECOVERY_HF_PLUGINS": ""}
    with chdir(folder), patch.dict(os.environ, variables), patch.dict(registry._REGISTERED, clear=True):
        yield


def lines():
    return Path("lines.txt").read_text(encoding="utf-8").splitlines()


def texts(predictions):
    return [found.prediction for found in predictions]


def dataset(name, corpus):
    language, out = api.get_language(name, PARSERS), Path(f"{name}-{corpus}")
    pairs = api.build_dataset(language, corpus, out, WHOLE).pairs("train")
    manifest = json.loads((out / "recovery.json").read_text(encoding="utf-8"))
    found = {key: manifest[key] for key in ("fingerprint", "settings")}
    found["pairs"] = [[p.perturbed, p.perturbed_ids, p.order, p.incomplete_hop] for p in pairs]
    if language.invertible:
        found["inverse"] = texts(api.reference("inverse", language, pairs))
    return found


def languages():
    found = {name: dataset(name, "lines.txt") for name in BUILT_IN}
    return found | {f"{name}, gold": dataset(name, "gold.conllu") for name in HOPS}


def plugins():
    os.environ["RECOVERY_HF_PLUGINS"] = str(Path("plugin.py").absolute())
    found = {name: dataset(name, "lines.txt") for name in PLUGINS}
    found |= {f"{name}, gold": dataset(name, "gold.conllu") for name in ("head-shuffle", "verb-turn")}
    language, observer = api.get_language("head-shuffle"), api.Observer(observer_model=f"{CELL}/base")
    observed = api.reference("observer", language, api.perturb_lines(language, lines()), observer)
    return found | {"observer": texts(observed)}


def values():
    """What a user's code sees of a pair and of an annotated line."""
    reverse, text = api.get_language("full-reverse"), lines()[2]
    [pair] = api.perturb_lines(reverse, [text], seed=1, draw=2)
    line = api.Line(text, pair.ids)
    return {
        "asdict": list(asdict(pair).items()),
        "vars": list(vars(pair).items()),
        "perturb": asdict(reverse.perturb(line, np.random.default_rng(0))),
        "invert": reverse.invert(pair.perturbed_ids),
        "source_blocks": api.get_language("local-shuffle-w3").source_blocks(pair.ids),
        "words": [tuple(word) for word in api.get_language("no-hop", PARSERS).annotate([line])[0].words],
        "phrases": api.get_language("phrase-shuffle", PARSERS).annotate([line])[0].phrases,
    }


def predictions():
    model, pairs = api.load_model(f"{CELL}/seed-0"), api.load_pairs(f"{CELL}/dataset").pairs("test")
    pairs += api.perturb_lines(api.get_language("partial-reverse"), lines()[2::2])
    return {
        f"{decoder}, {beams} beams": texts(api.recover(model, pairs, decoder, api.Search(beams=beams)))
        for decoder in ("free", "bag")
        for beams in (1, 3)
    }


def reconstructions():
    found = {}
    for beams in (1, 4):
        settings = api.Estimation(prior="t5", beams=beams)
        reordered = api.load_reorderer("redundancy/model", settings).reorder(lines()[0], 3, seed=1)
        found[f"{beams} beams"] = asdict(reordered)
    return found


def scores():
    metrics = ("recovery_match", "dependency_triple_f1", "adl", "naturalness")
    config = api.ScoreConfig(metrics, "en_core_web_sm", f"{CELL}/base", resamples=100)
    stored = api.read_predictions(f"{CELL}/seed-0/predictions/test.bag.2.jsonl")
    pairs = api.load_pairs(f"{CELL}/dataset")
    copied = api.reference("copy", api.get_language("partial-reverse"), pairs.pairs("test"))
    systems = {
        "bag": api.score(stored, config),
        "copy": api.score(copied, config),
        "damage": api.damage(pairs.pairs("test"), pairs.language, config),
    }
    return {
        system: {s.metric: [s.value, s.ci_low, s.ci_high, s.n] for s in found}
        for system, found in systems.items()
    }


def resumed():
    """The losses of trainings that the release began, carried on to their end."""
    found = {}
    for out, command in TRAININGS.items():
        assert main([*command.split(), "--out", out]) == 0
        found[out] = [entry["loss"] for entry in json.loads(Path(out, "loss.json").read_text())]
    return found


PARTS = {
    part.__name__: part
    for part in (languages, plugins, values, predictions, reconstructions, scores, resumed)
}


def store_folders(release):
    replace = Path.replace

    def interrupt_last_checkpoint(scratch, target):
        if target.match("checkpoint-4/recovery.json"):
            raise KeyboardInterrupt
        return replace(scratch, target)

    (release / "folders").mkdir()
    with TemporaryDirectory() as scratch, workspace(Path(scratch), release):
        for out, command in (DATASETS | TRAININGS).items():
            with patch.object(Path, "replace", interrupt_last_checkpoint):
                assert main([*command.split(), "--out", out]) == (130 if out in TRAININGS else 0)
            shutil.copytree(
                out, release / "folders" / out, ignore=shutil.ignore_patterns(".*", "checkpoint-4")
            )


def store_results(release):
    found = {}
    for name, part in PARTS.items():
        with TemporaryDirectory() as scratch, workspace(Path(scratch), release):
            found[name] = part()
    text = json.dumps(found, indent=1, ensure_ascii=False)
    # A list of numbers reads best on one line.
    text = re.sub(r"\[\n[-+\de.,\s]+\]", lambda numbers: json.dumps(json.loads(numbers[0])), text)
    (release / "behaviour.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    (HERE / api.__version__).mkdir(exist_ok=True)
    store_folders(HERE / api.__version__)
    store_results(HERE / api.__version__)
