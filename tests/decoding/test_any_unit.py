"""Words and characters, and tokens of another tokenizer, through every system and every kind of input."""

import csv
import json
from dataclasses import replace

import pytest
from other_models import save_llama
from tiny import PRETRAIN, TRAIN, random_model

from recovery_hf import (
    Corpus,
    Observer,
    PretrainConfig,
    RecoveryError,
    Search,
    TrainConfig,
    build_dataset,
    perturb_lines,
    pretrain_model,
    recover,
    reference,
    train_model,
)
from recovery_hf.cli import main
from recovery_hf.pairs.pair import perturbed_units


@pytest.fixture(scope="module")
def observer(tmp_path_factory):
    return save_llama(tmp_path_factory.mktemp("observer"), byte_level=True)


@pytest.mark.parametrize(("unit", "tokenizer"), [("word", "bpe-300"), ("character", "bpe-300")])
def test_text_and_tables_give_what_the_dataset_gives(unit, tokenizer, observer, tmp_path, capsys):
    data, base, model = (str(tmp_path / name) for name in ("pairs", "base", "model"))
    corpus = Corpus("grammar", first=20, max_words=4)
    pairs = build_dataset("partial-reverse", corpus, data, unit=unit, tokenizer=tokenizer).pairs("test")
    pretrain_model(PretrainConfig(dataset=data, out=base, **PRETRAIN | {"steps": 0}))
    train_model(
        TrainConfig(dataset=data, base_model=base, out=model, **TRAIN | {"steps": 1, "validation_lines": 0})
    )
    (tmp_path / "lines.txt").write_text("".join(f"{pair.perturbed}\n" for pair in pairs), encoding="utf-8")
    (tmp_path / "pairs.jsonl").write_text("".join(json.dumps(pair.row) + "\n" for pair in pairs))
    with (tmp_path / "table.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("perturbed", "text"), *((pair.perturbed, pair.text) for pair in pairs)])

    def recovered(source, system):
        assert main(["recover", model, str(source), "--decoder", system, f"--observer-model={observer}"]) == 0
        lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
        assert [line["units"] for line in lines] == [list(map(len, perturbed_units(pair))) for pair in pairs]
        return [line["prediction"] for line in lines]

    for system in ("free", "bag", "copy", "inverse", "observer"):
        found = recovered(data if system == "free" else tmp_path / "pairs.jsonl", system)
        if system in ("free", "inverse"):
            assert found == recovered(tmp_path / "lines.txt", system)
        if system in ("bag", "inverse"):
            assert found == recovered(tmp_path / "table.csv", system)
        if system in ("inverse", "observer"):
            assert found == [pair.answer for pair in pairs]
        elif system != "free":
            split = str.split if unit == "word" else list
            assert [sorted(split(line)) for line in found] == [sorted(split(pair.answer)) for pair in pairs]


MIXED = ["She said “no” 🙂 twice", "It’s 5 °C"]


def test_every_system_keeps_the_tokens_of_a_character_together(observer):
    shuffled = perturb_lines("nondeterministic-shuffle", MIXED, lang="en")
    assert all(max(pair.units) > 1 for pair in shuffled)
    model = replace(random_model("nondeterministic-shuffle"), line_tokenizer=shuffled[0].tokenizer)
    observed = reference("observer", "nondeterministic-shuffle", shuffled, Observer(observer_model=observer))
    for found in (observed, recover(model, shuffled, "bag", Search(beams=2))):
        assert [sorted(line.prediction) for line in found] == list(map(sorted, MIXED))
    for name in ("full-shuffle", "partial-reverse"):
        pairs = perturb_lines(name, MIXED, lang="en")
        assert [line.prediction for line in reference("inverse", name, pairs)] == MIXED


def test_lines_of_different_units_are_each_ordered_as_they_are_alone(observer):
    name, settings = "nondeterministic-shuffle", Observer(observer_model=observer, observer_beams=2)
    words, tokens = (
        perturb_lines(name, ["Anna's goats climbed unhurriedly."], unit=u) for u in ("word", "token")
    )
    alone = [*reference("observer", name, words, settings), *reference("observer", name, tokens, settings)]
    assert reference("observer", name, words + tokens, settings) == alone


def test_a_model_of_tokens_takes_subwords_wherever_the_two_agree():
    model, lines = random_model(), ["The dog saw a café"]
    tokens, subwords = (perturb_lines("partial-reverse", lines, unit=unit) for unit in ("token", "subword"))
    assert recover(model, tokens)[0].prediction == recover(model, subwords)[0].prediction != ""
    with pytest.raises(RecoveryError, match=r"line 2 .* --unit token"):
        recover(model, perturb_lines("partial-reverse", [*lines, *MIXED], lang="en"))


def test_the_english_observer_is_refused_for_other_text(observer):
    pairs = perturb_lines("local-shuffle-w3", ["Der Bäcker öffnet seinen Laden sehr früh."])
    with pytest.raises(RecoveryError, match=r"natural language is de. Name .* --observer-model"):
        reference("observer", "local-shuffle-w3", pairs)
    [found] = reference("observer", "local-shuffle-w3", pairs, Observer(observer_model=observer))
    assert sorted(found.prediction.split()) == sorted(pairs[0].answer.split())
