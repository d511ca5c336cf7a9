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
        ("Hello", CHASE, {}, 0, 0),
        ("Hello", "Hello", {"convention": "paper"}, 0, 0),
    ],
)
def test_triples(parser, prediction, reference, options, precision, recall):
    result = compute("dependency_triple_f1", [prediction], [reference], parser=parser, **options)
    wanted = statistics.harmonic_mean([precision, recall]), precision, recall
    assert (result["f1"], result["precision"], result["recall"]) == pytest.approx(wanted)


def test_a_reference_with_no_triple_has_no_f1_and_is_counted(parser):
    result = compute("dependency_triple_f1", ["Goodbye", CHASE], ["Goodbye", CHASE], parser=parser)
    assert (result["per_line"]["f1"], result["f1"], result["without_arcs"]) == ([None, 1], 1, 1)


@pytest.mark.parametrize(("convention", "no_arc", "mean"), [("exact", None, 2.6 / 2), ("paper", 0, 2.6 / 3)])
def test_adl_is_a_mean_of_line_means(parser, convention, no_arc, mean):
    lines = [CHASE, "Hello", "She sleeps"]
    result = compute("average_dependency_length", lines, parser=parser, convention=convention)
    assert result["per_line"]["adl"] == [1.6, no_arc, 1]
    assert (result["adl"], result["without_arcs"]) == (pytest.approx(mean), 1)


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
    result = compute("arc_survival", [perturbed], [CHASE], parser=parser, convention="paper")
    wanted = adl, seen, 2 * recall / (1 + recall)
    assert (result["input_adl"], result["arcs_seen"], result["surviving_arcs"]) == pytest.approx(wanted)


def test_paper_convention_never_matches_the_word_s(parser):
    lines = ["S sleeps", "T sleeps"]
    result = compute("arc_survival", lines, lines, parser=parser, convention="paper")
    assert result["per_line"]["arcs_seen"] == [0, 1]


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
    result = compute("arc_survival", ["unread"], [CHASE], parser=parser, order=[order])
    keys = "input_adl", "direction_kept", "length_kept", "both_kept"
    assert tuple(result[key] for key in keys) == pytest.approx(wanted)
    assert (result["arcs_seen"], result["surviving_arcs"]) == (1, result["direction_kept"])


@pytest.mark.parametrize(
    ("perturbed", "order"),
    [
        (CHASE, [0, 1, 2, 3, 4, 5]),
        ("The dog 🅁 chased a cat .", [0, 1, -1, 2, 3, 4, 5]),
        (" dogThe chased a cat.", [1, 0, 2, 3, 4, 5]),
        ("cat. a chased dog The", [4, 5, 3, 2, 1, 0]),
    ],
)
def test_whole_distinct_words_need_no_order(parser, perturbed, order):
    by_text = compute("arc_survival", [perturbed], [CHASE], parser=parser)
    assert by_text == compute("arc_survival", [perturbed], [CHASE], parser=parser, order=[order])


@pytest.mark.parametrize(
    "perturbed", ["saw a a cat dog", "a dog saw a", "a dog saw a cat too", "a dog aw a cat s"]
)
def test_an_order_that_the_text_does_not_show_is_never_guessed(parser, perturbed):
    with pytest.raises(RecoveryError, match="needs order="):
        compute("arc_survival", [perturbed], ["a dog saw a cat"], parser=parser)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"convention": "exat"}, "Did you mean 'exact'"),
        ({}, "needs order="),
        ({"convention": "exact", "order": [None]}, "Imported pairs have none"),
        ({"order": [0]}, "a list of indices for each line"),
        ({"convention": "exact", "order": [[0], [0]]}, "differ in length: 1 and 2"),
        ({"convention": "exact", "order": [[6]]}, "has 6 tokens"),
        ({"convention": "paper"}, "not defined for hop"),
    ],
)
def test_arc_survival_refuses(parser, options, message):
    with pytest.raises(RecoveryError, match=message):
        compute("arc_survival", ["The dog chase a cat 🅂 ."], [CHASE], parser=parser, **options)


def test_recovery_match():
    references = ["a b c d e", "a b c d e", "a a b c"]
    predictions = ["a b c d e", "a b c e d", "a b x"]
    result = compute("recovery_match", predictions, references, sources=["b a c d e", "a b c e d", "a b c a"])
    swapped, brevity = (2 / 4 * 1 / 3 * 0.1 / 2) ** 0.25, math.exp(1 - 4 / 3)
    assert result["per_line"] == {
        "exact_match": [1, 0, 0],
        "bleu": pytest.approx([1, swapped, brevity * (2 / 3 * 1 / 2 * 0.1) ** (1 / 3)]),
        "paper_bleu": pytest.approx([1, swapped, brevity * (2 / 3 * 1 / 2 * 0.1 * 0.1) ** 0.25]),
        "missing_word_rate": [0, 0, 2 / 4],
        "extra_word_rate": [0, 0, 1 / 3],
        "excess_copying": pytest.approx([0, 1 - 2 / 4, 1 / 2 - 2 / 3]),
    }
    assert result["corpus_bleu"] == pytest.approx(sacrebleu.corpus_bleu(predictions, [references]).score)
    assert f"tok:13a|smooth:exp|version:{sacrebleu.__version__}" in result["signature"]


def test_probe_accuracy():
    result = compute("probe_accuracy", ["kitten", "abc", ""], ["sitting", "abc", "d"])
    assert result["per_line"]["accuracy"] == pytest.approx([1 - 3 / 7, 1, 0])


@pytest.mark.parametrize("batch_size", [None, 1, 3])
def test_perplexity_equals_transformers_own_loss_at_any_batch_size(tiny_lm, batch_size):
    lines = [CHASE, "Two words", "word " * 40, "a literal <|endoftext|> is text", CHASE + " Again."]
    model = AutoModelForCausalLM.from_pretrained(tiny_lm)
    cut = [torch.tensor([GPT2.encode(line)[:24]]) for line in lines]
    losses, scored = [model(ids, labels=ids).loss.item() for ids in cut], [ids.numel() - 1 for ids in cut]
    each = list(map(math.exp, losses))
    options = {"model_id": tiny_lm, "batch_size": batch_size, "convention": "paper"}
    result = compute("naturalness", [*lines, "", "one"], **options)
    assert result["per_line"]["perplexity"] == [*(pytest.approx(one, rel=1e-4) for one in each), None, None]
    assert (result["perplexity"], result["median_perplexity"], result["corpus_perplexity"]) == pytest.approx(
        (statistics.mean(each), statistics.median(each), math.exp(statistics.fmean(losses, scored))), rel=1e-4
    )
    assert (result["too_short"], result["too_long"], result["empty_predictions"]) == (2, 1, 1)


@pytest.mark.parametrize("start", [[], [50256]])
def test_every_token_of_a_long_line_is_scored_once(tiny_lm, start):
    line = " ".join(map(str, range(41)))
    ids, network = start + GPT2.encode(line), AutoModelForCausalLM.from_pretrained(tiny_lm)
    nats = []
    for place in range(1, len(ids)):
        end = min(len(ids), max(24, (place // 12 + 1) * 12))  # Windows of 24 end at multiples of 12.
        context = start + ids[end - 24 + len(start) : place]
        nats.append(-network(torch.tensor([context])).logits[0, -1].log_softmax(-1)[ids[place]].item())
    result = compute("naturalness", [line], model_id=tiny_lm, start_token=bool(start))
    assert result["perplexity"] == pytest.approx(math.exp(statistics.mean(nats)), rel=1e-4)
    assert result["too_long"] == 1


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


def test_perplexity_keeps_the_tokenizers_start_token_by_default(tmp_path):
    folder = save_llama(tmp_path, byte_level=True)
    ids = AutoTokenizer.from_pretrained(folder)(CHASE, return_tensors="pt").input_ids
    network = AutoModelForCausalLM.from_pretrained(folder)
    for start, scored in ((False, ids[:, 1:]), (True, ids), (None, ids)):
        config = ScoreConfig(("perplexity",), perplexity_model=folder, perplexity_start_token=start)
        [found] = score(reference("copy", "no-shuffle", perturb_lines("no-shuffle", [CHASE])), config)
        assert found.value == pytest.approx(network(scored, labels=scored).loss.exp().item(), rel=1e-4)
        assert ("start_token" in found.signature) == (start is not False)
