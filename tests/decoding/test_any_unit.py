"""Words and characters, and tokens of another tokenizer, through every system and every kind of input."""

import csv
import json

import pytest
from tiny import PRETRAIN, TRAIN, kallini_stand_in

from recovery_hf import Corpus, PretrainConfig, TrainConfig, build_dataset, pretrain_model, train_model
from recovery_hf.cli import main
from recovery_hf.pairs.pair import perturbed_units


@pytest.fixture(scope="module")
def observer(tmp_path_factory):
    return kallini_stand_in(tmp_path_factory.mktemp("observer"))


@pytest.mark.parametrize(("unit", "tokenizer"), [("word", "bpe-300"), ("character", "bpe-300")])
def test_text_and_tables_give_what_the_dataset_gives(unit, tokenizer, observer, tmp_path, capsys):
    data, base, model = (str(tmp_path / name) for name in ("pairs", "base", "model"))
    corpus = Corpus("grammar", first=40, max_words=6)
    pairs = build_dataset("partial-reverse", corpus, data, unit=unit, tokenizer=tokenizer).pairs("test")
    pretrain_model(PretrainConfig(dataset=data, out=base, **PRETRAIN | {"steps": 0}))
    train_model(TrainConfig(dataset=data, base_model=base, out=model, **TRAIN | {"steps": 1}))
    (tmp_path / "lines.txt").write_text("".join(f"{pair.perturbed}\n" for pair in pairs), encoding="utf-8")
    with (tmp_path / "table.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("perturbed", "text"), *((pair.perturbed, pair.text) for pair in pairs)])

    def recovered(source, system):
        assert main(["recover", model, str(source), "--decoder", system, f"--observer-model={observer}"]) == 0
        lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
        assert [line["units"] for line in lines] == [list(map(len, perturbed_units(pair))) for pair in pairs]
        return [line["prediction"] for line in lines]

    for system in ("free", "bag", "copy", "inverse", "observer"):
        found = recovered(data, system)
        assert found == recovered(tmp_path / "lines.txt", system) == recovered(tmp_path / "table.csv", system)
        if system in ("inverse", "observer"):
            assert found == [pair.answer for pair in pairs]
        elif system != "free":
            split = str.split if unit == "word" else list
            assert [sorted(split(line)) for line in found] == [sorted(split(pair.answer)) for pair in pairs]
