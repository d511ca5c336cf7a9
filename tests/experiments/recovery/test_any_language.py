"""Studies beyond English tokens: parallel corpora, words, gold trees, and models that we did not train."""

import shutil
from itertools import product

import pandas as pd
import pytest
import yaml
from tiny import PRETRAIN, STUDY, kallini_stand_in
from treebanks import write_treebank

from recovery_hf import Corpus, RecoveryError, Splits, build_dataset, load_pairs, load_study, run_study
from recovery_hf.cli import main
from recovery_hf.pairs.options import SPLITS
from recovery_hf.runs.config import overlay

TRAIN = {"preset": "small", "steps": 2, "save_every": 2, "batch_size": 4, "validation_lines": 2}
BARE = {"pretrain": PRETRAIN | {"steps": 0}, "train": TRAIN | {"objective": "bag"}, "test_size": 5}
WORDS = {
    "de": (["Der Mann", "Ein Hund", "Die Frau", "Das Kind"], ["sieht", "sucht", "wäscht"]),
    "ru": (["Мама", "Наш сосед", "Ёжик", "Учитель"], ["видит", "моет", "ищет"]),
}


def verses(code):
    lines = product(*WORDS[code], range(5))
    return {f"v{number}": f"{who} {verb} {count} {code}." for number, (who, verb, count) in enumerate(lines)}


def write(path, lines):
    path.write_text("verse\ttext\n" + "".join(f"{key}\t{text}\n" for key, text in lines.items()))
    return {"source": str(path), "id_column": "verse"}


def texts(folder):
    dataset = load_pairs(folder)
    return {split: {pair.text for pair in dataset.pairs(split)} for split in SPLITS}


@pytest.fixture
def no_parser(monkeypatch):
    def refuse(name):
        raise AssertionError(f"{name} was looked for")

    monkeypatch.setattr("recovery_hf.core.pipelines._locate", refuse)


def test_parallel_corpora_share_their_splits_and_need_no_parser(tmp_path, no_parser):
    lines = {code: verses(code) for code in WORDS}
    lines["de"]["v0"] = "Zu kurz."
    del lines["ru"]["v1"]
    german, russian = (write(tmp_path / f"{code}.tsv", lines[code]) for code in WORDS)
    settings = {"corpora": [german, russian | {"unit": "character"}], "languages": ["local-shuffle-w3"]}
    settings |= {"unit": "word", "tokenizer": "bpe-300", "scoring": {"parser": None}}
    assert not run_study(load_study(None, BARE | settings), tmp_path / "out").failures

    ids = {}
    for code, unit in {"de": "word", "ru": "character"}.items():
        folder = tmp_path / f"out/runs/{code}/local-shuffle-w3/all/dataset"
        id_of, dataset = {text: key for key, text in lines[code].items()}, load_pairs(folder)
        ids[code] = {split: {id_of[text] for text in some} for split, some in texts(folder).items()}
        assert dataset.tokenizer.unit == unit and dataset.counts["dropped"]["not in every corpus"] == 1
    assert ids["de"] == ids["ru"] and sum(map(len, ids["de"].values())) == 58
    results = pd.read_csv(tmp_path / "out/results.csv")
    assert set(results[results.system == "bag"].metric) == {"exact_match", "bleu", "excess_copying"}
    assert "Needs gold trees, or a parser" in (tmp_path / "out/report.html").read_text()


def test_one_text_under_two_ids_never_lies_in_two_splits(tmp_path):
    lines = {f"{key}{copy}": text for key, text in verses("de").items() for copy in "ab"}
    corpus, splits = Corpus(**write(tmp_path / "de.tsv", lines)), Splits(test_size=10, validation_share=0.2)
    counts = build_dataset("no-shuffle", corpus, tmp_path / "out", splits).counts
    found = texts(tmp_path / "out")
    assert sum(map(len, found.values())) == len(set.union(*found.values())) == 60
    assert set(counts["dropped"]) == {"also in the test set", "also in the validation set"}
    assert sum(counts["dropped"].values()) + sum(counts[split] for split in SPLITS) == 120


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("verse\ttext\n\tA b c.\nv\td e f\n", "Row 2 .* has no id"),
        ("n\ttext\n1\tA b c.\n", "no column 'verse'"),
    ],
)
def test_a_missing_id_is_refused(tmp_path, content, message):
    (tmp_path / "a.tsv").write_text(content)
    with pytest.raises(RecoveryError, match=message):
        build_dataset("no-shuffle", Corpus(str(tmp_path / "a.tsv"), id_column="verse"), tmp_path / "out")


def test_a_treebank_is_scored_by_its_own_trees_under_any_preset(tmp_path, no_parser):
    sentences = [
        (f"{who} {verb} {count} Äpfel", f"{who}/2/nsubj {verb}/0/root {count}/4/nummod Äpfel/2/obj")
        for who, verb, count in product(["Er", "Sie"], WORDS["de"][1], range(5))
    ]
    corpora = [write_treebank(tmp_path / "de.conllu", sentences)]
    config = load_study(
        "quickstart", BARE | {"corpora": corpora, "languages": ["head-final"]} | {"train": TRAIN}
    )
    assert not run_study(config, tmp_path / "out").failures
    results = pd.read_csv(tmp_path / "out/results.csv")
    assert {"arcs_restored", "exact_input_adl"} <= set(results.metric)
    assert not {"f1", "adl", "perplexity", "input_perplexity"} & set(results.metric)
    assert set(pd.read_csv(tmp_path / "out/tables/arcs-by-relation.csv").relation) == {
        "subject",
        "object",
        "numeral",
    }


@pytest.fixture
def russian(tmp_path):
    """The command for a study of Russian, which gives no setting that speaks of the natural language."""
    (tmp_path / "ru.txt").write_text("\n".join(verses("ru").values()))
    settings = {"preset": "quickstart", "languages": ["full-shuffle"], "test_size": 5}
    settings |= {"pretrain": PRETRAIN | {"steps": 0}, "train": TRAIN}
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(settings))
    return [
        "study",
        str(tmp_path / "s.yaml"),
        "--corpus",
        str(tmp_path / "ru.txt"),
        "--out",
        f"{tmp_path}/out",
    ]


def test_other_text_moves_words_with_its_own_tokenizer_and_no_english_scores(
    russian, tmp_path, monkeypatch, capsys
):
    def unavailable(name):
        raise RecoveryError(f"{name} could not be fetched.")

    monkeypatch.setattr("recovery_hf.core.pipelines._locate", unavailable)
    assert main([*russian, "--dry-run"]) == 0
    assert "ru (ru): " in (planned := capsys.readouterr().out) and "as words of bpe-" in planned
    assert main(russian) == 0
    assert capsys.readouterr().err.count("Left out") == 1
    dataset = load_pairs(tmp_path / "out/runs/ru/full-shuffle/all/dataset")
    assert (dataset.lang, dataset.tokenizer.unit) == ("ru", "word")
    assert all(
        sorted(pair.perturbed.split()) == sorted(pair.answer.split()) for pair in dataset.pairs("test")
    )
    results = pd.read_csv(tmp_path / "out/results.csv")
    assert not results.signature.str.contains("en_core|model:openai").any()
    assert set(results.query("system == 'inverse' and metric in ('exact_match', 'bleu')").value) == {1}


@pytest.mark.parametrize("setting", ["scoring.parser=en_core_web_sm", "references=[observer]"])
def test_an_english_model_is_refused_for_other_text(russian, setting, capsys):
    assert main([*russian, "--set", setting, "--dry-run"]) == 2
    assert "ru" in capsys.readouterr().err.splitlines()[-1].lower()


def test_a_prompted_model_is_a_system_and_a_control(tiny_study, tmp_path):
    out, model = shutil.copytree(tiny_study, tmp_path / "out"), str(kallini_stand_in(tmp_path / "lm"))

    def study(**system):
        prompted = [{"model": model, "shots": 2, "decoder": "bag"} | system]
        return load_study(settings=overlay(STUDY, {"languages": ["partial-reverse"], "prompted": prompted}))

    assert "lm-2-shot-bag (English control)" in run_study(study(), out).summary
    rows = pd.read_csv(out / "results.csv").query("system == 'lm-2-shot-bag'")
    assert rows.metric.tolist() == ["exact_match", "bleu", "f1", "adl"] and set(rows.n) == {12}
    assert rows.english_control.all() and rows.seed.isna().all() and rows.step.isna().all()
    with pytest.raises(RecoveryError, match="beams was 1, now 2"):
        run_study(study(beams=2), out)
    with pytest.raises(RecoveryError, match="900 shots"):
        run_study(study(shots=900), out)
    with pytest.raises(RecoveryError, match="may be none of"):
        study(name="copy")
