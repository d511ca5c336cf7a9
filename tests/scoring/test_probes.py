"""Minimal pairs and surprisal, against a plain forward pass."""

import csv
import io
import json
from difflib import SequenceMatcher
from math import log

import pytest
import torch
from tiny import PRETRAIN, hub_tokenizer, kallini_stand_in
from transformers import AutoModelForCausalLM, LlamaConfig, LlamaForCausalLM

import recovery_hf as rh
from recovery_hf import PairColumns, Probing, RecoveryError, minimal_pairs, perturb_lines, surprisal
from recovery_hf.cli import main
from recovery_hf.scoring.probe import Probe
from recovery_hf.training.jobs import read_held_out

PAIRS = [
    ("The dog runs home.", "The dog run home.", "agreement"),
    ("These cats are asleep now.", "These cats is asleep now.", "agreement"),
    ("Who did she see?", "Who did she see him?", "gap"),
    ("He saw her.", "He saw her.", "same"),
    ("She has eaten the cake.", "She has ate the cake.", "form"),
]
LINE = "The old lighthousekeeper doesn’t chase cats."


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return kallini_stand_in(tmp_path_factory.mktemp("model"), initializer_range=0.5, n_positions=32)


@pytest.fixture
def scored(monkeypatch):
    """The ids that the model is asked about."""
    seen, bits = [], Probe.bits
    monkeypatch.setattr(Probe, "bits", lambda probe, lines: seen.extend(lines) or bits(probe, lines))
    return seen


def blimp(folder, pairs=PAIRS):
    rows = [dict(zip(("sentence_good", "sentence_bad", "UID"), pair, strict=True)) for pair in pairs]
    (folder / "pairs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder / "pairs.jsonl"


def plain_bits(folder, ids, start=50256):
    with torch.no_grad():
        logits = AutoModelForCausalLM.from_pretrained(folder)(torch.tensor([[start, *ids[:-1]]])).logits[0]
    return (-logits.log_softmax(-1)[range(len(ids)), ids] / log(2)).numpy()


def test_accuracy_is_that_of_a_plain_forward_pass(model, tmp_path, capsys):
    encode = hub_tokenizer("openai-community/gpt2").encode
    right = [
        plain_bits(model, encode(good)).sum() < plain_bits(model, encode(bad)).sum() for good, bad, _ in PAIRS
    ]
    file = blimp(tmp_path, [*PAIRS, ("a " * 40, "b " * 40, "long")])
    assert main(["minimal-pairs", str(model), str(file), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert 0 < sum(right) < 4 and found["accuracy"] == sum(right) / 5
    assert (found["n"], found["ties"], found["why_dropped"]) == (5, 1, {"too long for the model": 1})
    assert found["ci_low"] < found["accuracy"] < found["ci_high"]
    assert [group["accuracy"] for group in found["groups"].values()] == [sum(right[:2]) / 2, *right[2:], None]


@pytest.mark.parametrize(
    "language", ["nondeterministic-shuffle", "partial-reverse", "word-shuffle", "flip-obj"]
)
def test_both_sentences_take_the_same_perturbation(model, tmp_path, scored, language):
    found = minimal_pairs(model, blimp(tmp_path), language, Probing(parser="small", seed=3))
    assert (found.n, found.ties, found.groups["gap"].dropped) == (4, 1, 1)
    edits = [
        SequenceMatcher(None, *pair).get_opcodes() for pair in zip(scored[::2], scored[1::2], strict=True)
    ]
    assert [sum(kind != "equal" for kind, *_ in found) for found in edits] == [1, 1, 0, 1]
    rule = rh.get_language(language, Probing(parser="small"))
    assert scored[-2] == perturb_lines(rule, [PAIRS[-1][0]], seed=3)[0].perturbed_ids


def test_any_table_serves_and_its_mistakes_are_named(model, tmp_path):
    (tmp_path / "mine.tsv").write_text("yes\tno\nHe runs.\tHe run.\n")
    assert list(minimal_pairs(model, [tmp_path / "mine.tsv"], columns=PairColumns("yes", 2)).groups) == [
        "mine"
    ]
    with pytest.raises(RecoveryError, match="--good-column"):
        minimal_pairs(model, tmp_path / "mine.tsv")
    with pytest.raises(RecoveryError, match=r"Row 1 .* no sentence"):
        minimal_pairs(model, blimp(tmp_path, [("He runs.", "", "x")]))


def test_a_kallini_checkpoint_gets_its_own_language(tmp_path, scored):
    folder = kallini_stand_in(tmp_path / "no-hop-gpt2", "🅂🄿")
    (folder / "tokenizer.json").unlink()
    found = minimal_pairs(folder, blimp(tmp_path, PAIRS[1:2]), options=Probing(parser="small"))
    assert "unit:token|language:no-hop" in found.signature
    assert [[token for token in ids if token > 50256] for ids in scored] == [[50258], [50257]]


def test_a_words_bits_are_its_tokens_wherever_they_stand(model):
    [pair] = perturb_lines("full-reverse", [LINE])
    by_order = [surprisal(model, [LINE], "full-reverse", order=order) for order in ("original", "perturbed")]
    assert list(by_order[0].word) == [*LINE.split(), "🅁"]
    assert [word for word in by_order[1].word if word != "🅁"] == LINE.split()[::-1]
    ids = hub_tokenizer("openai-community/gpt2").encode(" 🅁")
    at = pair.order.index(-1)
    bits = plain_bits(model, [*pair.perturbed_ids[:at], *ids, *pair.perturbed_ids[at + 1 :]])
    assert 2 <= at < len(pair.ids)
    for rows in (frame.set_index("word").bits for frame in by_order):
        expected = [bits[:2].sum(), bits[at : at + len(ids)].sum(), bits[-1], bits.sum()]
        assert [rows["cats."], rows["🅁"], rows["The"], rows.sum()] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("unit", ["word", "character"])
def test_every_unit_gives_the_same_words(model, unit):
    rows = surprisal(model, ["", "It isn't red."], "even-odd-shuffle", Probing(unit=unit))
    assert list(rows.word) == ["It", "isn't", "red."]


def test_a_treebank_with_words_and_no_heads_gives_each_word_its_own_bits(model, tmp_path):
    words = [("I", "_"), ("do", "SpaceAfter=No"), ("n't", "_"), ("go", "_"), ("home", "_")]
    rows = ["\t".join([str(at), word, *"_" * 7, misc]) for at, (word, misc) in enumerate(words, 1)]
    (tmp_path / "words.conllu").write_text("\n".join(["# text = I don't go home", *rows, "", ""]))
    found = surprisal(model, rh.Corpus(tmp_path / "words.conllu"), "no-shuffle", Probing(unit="word"))
    bits = plain_bits(model, hub_tokenizer("openai-community/gpt2").encode(" I do n't go home"))
    assert list(found.word) == ["I", "don't", "go", "home"]
    assert list(found.bits) == pytest.approx([bits[0], bits[1:-2].sum(), *bits[-2:]], abs=1e-3)


def test_another_model_reads_its_own_tokens_and_words_stay_text(tmp_path, capsys):
    tokenizer = hub_tokenizer("HuggingFaceTB/SmolLM2-135M")
    size = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.5, **size)).save_pretrained(
        tmp_path / "m"
    )
    tokenizer.save_pretrained(tmp_path / "m")
    (tmp_path / "lines.txt").write_text("Yes\n\n=A1 is 1999.\n")
    assert main(["surprisal", str(tmp_path / "m"), str(tmp_path / "lines.txt")]) == 0
    header, *rows = csv.reader(io.StringIO(capsys.readouterr().out))
    assert header == ["line", "word", "bits"]
    assert [row[:2] for row in rows] == [["1", "Yes"], ["3", "'=A1"], ["3", "is"], ["3", "1999."]]
    expected = plain_bits(tmp_path / "m", tokenizer.encode("=A1 is 1999."), tokenizer.bos_token_id).sum()
    assert sum(float(row[2]) for row in rows[1:]) == pytest.approx(expected, abs=1e-3)


def test_a_line_that_does_not_fit_is_refused(model):
    with pytest.raises(RecoveryError, match="Line 2 is too long"):
        surprisal(model, ["Yes.", "word " * 40])


def test_the_marker_test_agrees_with_the_surprisal_of_a_base_models_own_language(tmp_path):
    lines = [f"The {noun} sees a big red {noun} today" for noun in ("dog", "cat", "man", "boy", "cow", "hen")]
    (tmp_path / "lines.txt").write_text("\n".join([*lines, "She runs home", "It was late"]))
    options, splits = Probing(parser="small"), rh.Splits(validation_share=0.6, test_size=0)
    rh.build_dataset(rh.get_language("word-hop", options), tmp_path / "lines.txt", tmp_path / "pairs", splits)
    paths = {"dataset": str(tmp_path / "pairs"), "out": str(tmp_path / "base")}
    base = rh.pretrain_model(
        rh.PretrainConfig(**PRETRAIN | paths | {"block_size": 2, "steps": 1, "vocabulary": None})
    )
    [record] = read_held_out(base)
    pairs = rh.load_pairs(tmp_path / "pairs").pairs("validation")
    assert [value is not None for value in record.markers] == [pair.text in lines for pair in pairs]
    pair, value = next(both for both in zip(pairs, record.markers, strict=True) if both[1] is not None)
    marker = surprisal(base, [pair.text], options=options).set_index("word").bits["🅂"]
    without = plain_bits(base, [token for token in pair.perturbed_ids if token != 50257])
    assert value == pytest.approx(without[-1] - marker, abs=1e-3)
