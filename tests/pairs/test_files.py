import json
from dataclasses import asdict

import pytest

from recovery_hf import (
    Corpus,
    RecoveryError,
    build_dataset,
    get_language,
    import_pairs,
    load_pairs,
    perturb_lines,
    read_lines,
    read_predictions,
    reference,
)
from recovery_hf.cli import main
from recovery_hf.core import tokens
from recovery_hf.core.sentences import Sentence, Word
from recovery_hf.core.tokens import GPT2
from recovery_hf.decoding.predictions import write_predictions
from recovery_hf.pairs.files import pair_from_text, read_pair_file
from recovery_hf.pairs.imported import check_rule
from recovery_hf.training.jobs import fresh_draws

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


def word_rows(**changes):
    [pair] = perturb_lines("full-reverse", ["Мама моет раму."], unit="word")
    tree = Sentence([Word("Мама", span=(0, 4), head=1), Word("моет", span=(5, 9))]).columns()
    return pair.row | {"tree": tree | changes.pop("in_tree", {})} | changes


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"units": [1, 1]}, "add up"),
        ({"units": "many"}, "add up"),
        ({"units": None}, "no `units`"),
        ({"tree": "(S)"}, "damaged `tree`"),
        ({"in_tree": {"heads": [3, 0]}}, "damaged `tree`"),
        ({"in_tree": {"ends": [4, 99]}}, "damaged `tree`"),
        ({"in_tree": {"pos": ["X"]}}, "damaged `tree`"),
        ({"in_tree": {"words": [1, 2]}}, "damaged `tree`"),
    ],
)
def test_damaged_units_and_trees_are_refused(tmp_path, changes, message):
    file = tmp_path / "pairs.jsonl"
    file.write_text(f"{json.dumps(word_rows())}\n{json.dumps(word_rows(**changes))}\n")
    with pytest.raises(RecoveryError, match=f"Row 2 .*{message}"):
        read_pair_file(file)


def test_imported_pairs_keep_their_units_or_get_those_asked_for(tmp_path):
    pairs = perturb_lines("full-reverse", [f"Мама моет {count} рам." for count in range(20)], unit="word")
    ids, text = tmp_path / "ids.jsonl", tmp_path / "text.json"
    ids.write_text("".join(json.dumps(pair.row) + "\n" for pair in pairs))
    text.write_text(json.dumps([[pair.perturbed, pair.text] for pair in pairs]))
    expected = {pair.text: (pair.perturbed_ids, pair.units, pair.tokenizer) for pair in pairs}
    for file, flags in {ids: [], text: ["--tokenizer", "gpt2"]}.items():
        assert (
            main(["import-pairs", "full-reverse", str(file), "--out", str(tmp_path / file.stem), *flags]) == 0
        )
        for pair in load_pairs(tmp_path / file.stem).pairs("train"):
            assert (pair.perturbed_ids, pair.units, pair.tokenizer) == expected[pair.text]
    with pytest.raises(RecoveryError, match="have ids, of words"):
        import_pairs("full-reverse", ids, tmp_path / "other", unit="character")


@pytest.mark.parametrize("units", [{"unit": "word"}, {"tokenizer": "bpe-301"}])
def test_a_datasets_own_file_is_not_taken_for_gpt2s_tokens(tmp_path, units):
    dataset = build_dataset("full-shuffle", Corpus("grammar", first=30), tmp_path, **units)
    with pytest.raises(RecoveryError, match="names no tokenizer"):
        read_pair_file(tmp_path / "test.parquet")
    assert list(read_lines(tmp_path))[:3] == dataset.splits["test"]["text"][:]


def test_predictions_find_their_tokenizer_in_the_folder_above(tmp_path, monkeypatch):
    dataset = build_dataset(
        "full-reverse", Corpus("grammar", first=30), tmp_path / "model", tokenizer="bpe-301"
    )
    file = tmp_path / "model/predictions/test.copy.0.jsonl"
    write_predictions(file, reference("copy", "full-reverse", dataset.pairs("test")))
    monkeypatch.setenv("RECOVERY_HF_CACHE", str(tmp_path / "another machine"))
    tokens._load.cache_clear()
    assert [line.pair.answer for line in read_predictions(file)] == dataset.splits["test"]["text"][:]


@pytest.mark.parametrize("unit", ["subword", "word"])
def test_pairs_that_break_the_rule_are_refused_and_never_drawn_anew(tmp_path, unit):
    lines = [f"The old dog sees {count} cats in a “park”." for count in range(20)]
    file = tmp_path / "pairs.jsonl"
    file.write_text(
        "".join(json.dumps(p.row) + "\n" for p in perturb_lines("full-shuffle", lines, unit=unit))
    )
    import_pairs("full-shuffle", file, tmp_path / "right")
    with pytest.raises(RecoveryError, match=r"Only 0 of 20 pairs .* --no-checks"):
        import_pairs("local-shuffle-w3", file, tmp_path / "out")
    with pytest.raises(RecoveryError, match="do not all follow the rule of local-shuffle-w3"):
        fresh_draws(import_pairs("local-shuffle-w3", file, tmp_path / "out", checks=False))


@pytest.mark.parametrize("language", ["full-shuffle", "local-shuffle-w3", "partial-reverse"])
@pytest.mark.parametrize("unit", ["subword", "token"])
def test_text_that_either_kind_of_token_made_follows_the_rule(language, unit):
    [made] = perturb_lines(language, ["“Zoë isn’t at home today,” we were told by the porter."], unit=unit)
    pair = pair_from_text(made.text, made.perturbed, get_language(language).markers, GPT2)
    assert check_rule(get_language(language), [pair], "text").note.startswith("1 of 1 pairs")
