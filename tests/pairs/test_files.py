import json
from dataclasses import asdict

import pytest

from recovery_hf import RecoveryError, get_language, load_pairs, perturb_lines
from recovery_hf.cli import main
from recovery_hf.pairs.files import read_pair_file
from recovery_hf.standalone.tokens import GPT2

HOPPED = [
    [f"Cat {n} sleep on the mat 🅂 and dogs bark 🄿", f"Cat {n} sleeps on the mat and dogs bark"]
    for n in range(40)
]
ROW = {"text": "a", "perturbed": "a", "ids": [64], "perturbed_ids": [64], "order": [0]}


@pytest.fixture
def study_file(tmp_path):
    (tmp_path / "hopped.json").write_text(json.dumps([*HOPPED, ["", " "]], indent=1), encoding="utf-16")
    return tmp_path / "hopped.json"


def test_our_own_lines_come_back_unchanged(tmp_path):
    pairs = perturb_lines(get_language("full-reverse"), ["a 🅁 b\u2028c", "the second line"])
    (tmp_path / "a").write_text(
        "".join(json.dumps(asdict(p), ensure_ascii=False) + "\n" for p in pairs), "utf-8"
    )
    assert read_pair_file(tmp_path / "a") == pairs
    with pytest.raises(RecoveryError, match="markers that this language does not use"):
        read_pair_file(tmp_path / "a", markers=())


def test_the_studys_markers_become_ids(study_file):
    pair = read_pair_file(study_file)[0]
    assert pair.perturbed_ids == [
        *GPT2.encode("Cat 0 sleep on the mat"),
        50257,
        *GPT2.encode(" and dogs bark"),
        50258,
    ]
    assert (pair.ids, pair.order) == (GPT2.encode(HOPPED[0][1]), None)


def test_a_pair_file_is_a_dataset_as_it_is_or_imported(study_file, tmp_path):
    assert main(["import-pairs", "word-hop", str(study_file), "--out", str(tmp_path / "out")]) == 0
    stored, direct = load_pairs(tmp_path / "out"), load_pairs(study_file, language="word-hop")
    assert (stored.fingerprint, stored.pairs("test")) == (direct.fingerprint, direct.pairs("test"))
    assert sum(stored.splits.num_rows.values()) == 40 and stored.counts["dropped"] == {"blank": 1}
    with pytest.raises(RecoveryError, match="does not name its language"):
        load_pairs(study_file)
    with pytest.raises(RecoveryError, match="markers 🅂 🄿"):
        load_pairs(study_file, language="partial-reverse")


def test_text_encoded_anew_promises_no_permutation(shared):
    dataset = load_pairs(shared / "data/study/pairs/bnc_spoken_fullShuffle.json", language="full-shuffle")
    assert not dataset.language.permutes_ids and not dataset.language.invertible


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no pairs"),
        ('[["a", "b"], ["a"]]', "Row 2 .* not a pair"),
        ('[["a", "b"]', "not valid JSON"),
        ("[" * 100_000, "too deep"),
        ("plain text", "not JSON, nor a table"),
        (json.dumps(ROW | {"ids": [60000]}), "out of range"),
        (json.dumps(ROW | {"order": [1]}), "out of range"),
        (json.dumps(ROW | {"perturbed_ids": "a"}), "out of range"),
    ],
    ids=range(8),
)
def test_bad_files(content, message, tmp_path):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(RecoveryError, match=message):
        read_pair_file(tmp_path / "a.json")
