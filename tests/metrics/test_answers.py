"""Known answers, worked out from the definitions or by the original libraries."""

import math
import shutil
import statistics

import pytest
import sacrebleu
import torch
from other_models import save_llama
from transformers import AutoModelForCausalLM, AutoTokenizer, BertConfig, BertForMaskedLM

from recovery_hf import RecoveryError, ScoreConfig, load_metric, perturb_lines, reference, score
from recovery_hf.core.tokens import GPT2

CHASE = "The dog chased a cat."


def compute(name, predictions, references=None, **options):
    return load_metric(name).compute(predictions=predictions, references=references, per_line=True, **options)


@pytest.mark.parametrize(
    ("prediction", "reference", "options", "precision", "recall"),
    [
        (CHASE.lower(), CHASE, {}, 1, 1),
        ("The dog chased a bird.", CHASE, {}, 3 / 5, 3 / 5),
        ("The dog chased a cat", CHASE, {}, 1, 4 / 5),
        ("The dog chased a cat", CHASE, {"punctuation": False}, 1, 1),
        (f"{CHASE} {CHASE}", CHASE, {}, 1, 1),
        (f"{CHASE} {CHASE}", CHASE, {"multiset": True}, 1 / 2, 1),
        ("Hello", "Hello", {}, 0, 0),
    ],
)
def test_triples(parser, prediction, reference, options, precision, recall):
    result = compute("dependency_triple_f1", [prediction], [reference], parser=parser, **options)
    wanted = statistics.harmonic_mean([precision, recall]), precision, recall
    assert (result["f1"], result["precision"], result["recall"]) == pytest.approx(wanted)


def test_adl_is_a_mean_of_line_means(parser):
    result = compute("average_dependency_length", [CHASE, "Hello", "She sleeps"], parser=parser)
    assert result["per_line"]["adl"] == [1.6, 0, 1]
    assert (result["adl"], result["without_arcs"]) == (pytest.approx(2.6 / 3), 1)


@pytest.mark.parametrize(
    ("perturbed", "adl", "seen", "recall"),
    [
        ("The dog chased a cat .", 1.6, 1, 1),
        (CHASE, 1, 2 / 5, 2 / 5),  # "cat." is neither "cat" nor ".".
        ("The dog 🅁 . cat a chased", (1 + 5 + 1 + 2 + 3) / 5, 1, 2 / 5),  # The marker takes a place.
        ("nothing matches", 0, 0, 0),
    ],
)
def test_paper_convention(parser, perturbed, adl, seen, recall):
    result = compute("arc_survival", [perturbed], [CHASE], parser=parser)
    wanted = adl, seen, 2 * recall / (1 + recall)
    assert (result["input_adl"], result["arcs_seen"], result["surviving_arcs"]) == pytest.approx(wanted)


def test_paper_convention_never_matches_the_word_s(parser):
    assert compute("arc_survival", ["S sleeps"], ["S sleeps"], parser=parser)["arcs_seen"] == 0
    assert compute("arc_survival", ["T sleeps"], ["T sleeps"], parser=parser)["arcs_seen"] == 1


@pytest.mark.parametrize(
    ("order", "wanted"),
    [
        ([0, 1, -1, 2, 3, 4, 5], (1.6, 1, 1, 1)),
        ([5, 4, 3, 2, 1, 0], (1.6, 0, 1, 0)),
        ([1, 0, 2, 3, 4, 5], (1.8, 0.8, 0.8, 0.6)),
        ([4, 4, 0, 1, 2, 3], (2.8, 0.4, 0.6, 0.4)),  # Word-shuffle: "cat." moves as one, and has one source.
    ],
)
def test_exact_convention(parser, order, wanted):
    result = compute("arc_survival", ["unread"], [CHASE], parser=parser, convention="exact", order=[order])
    keys = "input_adl", "direction_kept", "length_kept", "both_kept"
    assert tuple(result[key] for key in keys) == pytest.approx(wanted)
    assert result["arcs_seen"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"convention": "exat"}, "Did you mean 'exact'"),
        ({"convention": "exact"}, "needs order="),
        ({"convention": "exact", "order": [None]}, "Imported pairs have none"),
        ({"convention": "exact", "order": [0, 1]}, "a list of indices for each line"),
        ({"convention": "exact", "order": [[0], [0]]}, "differ in length: 1 and 2"),
        ({"convention": "exact", "order": [[6]]}, "has 6 tokens"),
        ({}, "not defined for hop"),
    ],
)
def test_arc_survival_refuses(parser, options, message):
    with pytest.raises(RecoveryError, match=message):
        compute("arc_survival", ["The dog chase a cat 🅂 ."], [CHASE], parser=parser, **options)


def test_recovery_match():
    references = ["a b c d e", "a b c d e", "a a b c"]
    predictions = ["a b c d e", "a b c e d", "a b x"]
    result = compute("recovery_match", predictions, references, sources=["b a c d e", "a b c e d", "a b c a"])
    assert result["per_line"] == {
        "exact_match": [1, 0, 0],
        "bleu": pytest.approx(
            [1, (2 / 4 * 1 / 3 * 0.1 / 2) ** 0.25, math.exp(1 - 4 / 3) * (2 / 3 * 1 / 2 * 0.1 * 0.1) ** 0.25]
        ),
        "missing_word_rate": [0, 0, 2 / 4],
        "extra_word_rate": [0, 0, 1 / 3],
        "excess_copying": pytest.approx([0, 1 - 2 / 4, 1 / 2 - 2 / 3]),
    }
    assert result["corpus_bleu"] == pytest.approx(sacrebleu.corpus_bleu(predictions, [references]).score)
    assert f"tok:13a|smooth:exp|version:{sacrebleu.__version__}" in result["signature"]


def test_probe_accuracy():
    result = compute("probe_accuracy", ["kitten", "abc", ""], ["sitting", "abc", ""])
    assert result["per_line"]["accuracy"] == pytest.approx([1 - 3 / 7, 1, 0])


@pytest.mark.parametrize("batch_size", [None, 1, 3])
def test_perplexity_equals_transformers_own_loss_at_any_batch_size(tiny_lm, batch_size):
    lines = [CHASE, "Two words", "word " * 40, "a literal <|endoftext|> is text", CHASE + " Again."]
    model = AutoModelForCausalLM.from_pretrained(tiny_lm)
    cut = [torch.tensor([GPT2.encode(line)[:24]]) for line in lines]
    losses, scored = [model(ids, labels=ids).loss.item() for ids in cut], [ids.numel() - 1 for ids in cut]
    each = list(map(math.exp, losses))
    result = compute("naturalness", [*lines, "", "one"], model_id=tiny_lm, batch_size=batch_size)
    assert result["per_line"]["perplexity"] == [*(pytest.approx(one, rel=1e-4) for one in each), None, None]
    assert (result["perplexity"], result["median_perplexity"], result["corpus_perplexity"]) == pytest.approx(
        (statistics.mean(each), statistics.median(each), math.exp(statistics.fmean(losses, scored))), rel=1e-4
    )
    assert (result["too_short"], result["too_long"], result["empty_predictions"]) == (2, 1, 1)


def test_with_no_line_long_enough_perplexity_is_none(tiny_lm):
    result = compute("naturalness", ["", "one"], model_id=tiny_lm)
    assert (result["perplexity"], result["corpus_perplexity_ci_low"], result["too_short"]) == (None, None, 2)


def test_the_perplexity_cache_tells_models_and_cuts_apart(tiny_lm, tmp_path):
    retrained = shutil.copytree(tiny_lm, tmp_path / tiny_lm.rsplit("/")[-1])
    model = AutoModelForCausalLM.from_pretrained(tiny_lm)
    model.transformer.ln_f.weight.data *= 2
    model.save_pretrained(retrained)
    settings = {"model_id": tiny_lm}, {"model_id": retrained}, {"model_id": tiny_lm, "max_length": 3}
    assert len({compute("naturalness", [CHASE], **options)["perplexity"] for options in settings}) == 3


def test_what_is_no_causal_model_is_refused(tiny_lm, tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    BertForMaskedLM(BertConfig(vocab_size=10, **sizes)).save_pretrained(tmp_path / "masked")
    shutil.copytree(tiny_lm, tmp_path / "untokenized", ignore=shutil.ignore_patterns("tokenizer*"))
    for name, message in [
        ("masked", "masked cannot be loaded .*masked language"),
        ("untokenized", "untokenized cannot be loaded .*tokenizer"),
        ("missing", "no model folder at .*missing"),
    ]:
        with pytest.raises(RecoveryError, match=message):
            compute("naturalness", [CHASE], model_id=tmp_path / name)


def test_perplexity_can_keep_the_start_token(tmp_path):
    folder = save_llama(tmp_path, byte_level=True)
    ids = AutoTokenizer.from_pretrained(folder)(CHASE, return_tensors="pt").input_ids
    network = AutoModelForCausalLM.from_pretrained(folder)
    for start, scored in ((False, ids[:, 1:]), (True, ids)):
        config = ScoreConfig(("perplexity",), perplexity_model=folder, perplexity_start_token=start)
        [found] = score(reference("copy", "no-shuffle", perturb_lines("no-shuffle", [CHASE])), config)
        assert found.value == pytest.approx(network(scored, labels=scored).loss.exp().item(), rel=1e-4)
        assert ("start_token" in found.signature) == start
