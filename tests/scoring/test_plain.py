"""`score` on plain text files."""

import json
from itertools import product

import pytest
from sacrebleu import corpus_bleu

from recovery_hf.cli import main

REFERENCES = ["the old dog sees a cat", "she reads long books at night", "we left the keys on the table"]
TEXTS = {
    "refs.txt": REFERENCES,
    "good.txt": [*REFERENCES[:2], "we left the table on the keys"],
    "poor.txt": ["the old dog sees cat a", "", "we left the keys on table the"],
    "inputs.txt": [" ".join(line.split()[::-1]) for line in REFERENCES],
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, lines in TEXTS.items():
        (tmp_path / name).write_text("\n".join(lines) + "\n")


def scored(capsys, arguments, metrics="exact_match,corpus_bleu,excess_copying"):
    assert (
        main(["score", *arguments.split(), "--references", "refs.txt", "--metrics", metrics, "--json"]) == 0
    )
    return {system["system"]: system for system in json.loads(capsys.readouterr().out)}


def test_systems_are_named_by_their_files_and_agree_with_sacrebleu(capsys):
    systems = scored(capsys, "good.txt poor.txt")
    assert list(systems) == ["good.txt", "poor.txt"]
    for name, system in systems.items():
        assert list(system["scores"]) == ["exact_match", "corpus_bleu"]
        expected = corpus_bleu(TEXTS[name], [REFERENCES]).score
        assert system["scores"]["corpus_bleu"]["value"] == pytest.approx(expected)


def test_the_paired_test_of_corpus_bleu_counts_every_swap(capsys):
    def gap(swaps):
        rows = zip(TEXTS["good.txt"], TEXTS["inputs.txt"], swaps, strict=True)
        sides = zip(
            *((second, first) if swap else (first, second) for first, second, swap in rows), strict=True
        )
        first, second = (corpus_bleu(side, [REFERENCES]).score for side in sides)
        return first - second

    gaps = list(map(gap, product([False, True], repeat=3)))
    test = scored(capsys, "good.txt inputs.txt")["inputs.txt"]["tests"]["corpus_bleu"]
    assert test["difference"] == pytest.approx(gaps[0])
    assert test["p_value"] == sum(abs(one) >= gaps[0] - 1e-9 for one in gaps) / 8


def test_corpus_bleu_joins_the_default_metrics(capsys):
    assert main(["score", "good.txt", "--references", "refs.txt", "--lang", "tr", "--json"]) == 0
    assert list(json.loads(capsys.readouterr().out)[0]["scores"]) == ["exact_match", "bleu", "corpus_bleu"]


def test_inputs_add_the_copy_baseline(capsys):
    systems = scored(capsys, "good.txt --inputs inputs.txt")
    assert [system["scores"]["exact_match"]["value"] for system in systems.values()] == [2 / 3, 0]
    assert systems["copy"]["scores"]["excess_copying"]["value"] > 0.5


@pytest.mark.parametrize("name", ["poor.txt", "refs.txt", "inputs.txt"])
def test_blank_lines_at_the_end_of_any_file_change_nothing(capsys, tmp_path, name):
    clean = scored(capsys, "poor.txt --inputs inputs.txt")
    (tmp_path / name).write_text("\n".join(TEXTS[name]) + "\n\n \n")
    assert scored(capsys, "poor.txt --inputs inputs.txt") == clean


def test_a_blank_last_prediction_is_a_miss(capsys, tmp_path):
    (tmp_path / "p.txt").write_text("\n".join(REFERENCES[:2]) + "\n\n\n")
    assert scored(capsys, "p.txt")["p.txt"]["scores"]["exact_match"]["value"] == 2 / 3


def test_a_file_saved_on_windows_scores_the_same(capsys, tmp_path):
    clean = scored(capsys, "poor.txt")
    (tmp_path / "poor.txt").write_bytes("\r\n".join(TEXTS["poor.txt"]).encode("utf-8-sig"))
    assert scored(capsys, "poor.txt") == clean


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "long.txt --references refs.txt",
            "3 in the references and 4 in long.txt. Line 2 of long.txt is blank",
        ),
        ("good.txt --inputs inputs.txt", "goes with --references"),
        ("table.csv --references refs.txt", "table of predictions"),
        ("good.txt", "--references"),
        ("good.txt --references refs.txt --metrics excess_copying", "--inputs"),
        ("good.txt --references refs.txt --arcs refs.txt", "would overwrite"),
    ],
)
def test_mistakes(capsys, tmp_path, arguments, message):
    (tmp_path / "long.txt").write_text("a\n\nb\nc\n")
    (tmp_path / "table.csv").write_text("text,hypothesis\n" + "a b,b a\n" * 3)
    assert main(["score", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
