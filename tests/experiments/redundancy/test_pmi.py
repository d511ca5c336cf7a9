import math
import re
import shutil
from collections import Counter
from functools import partial
from itertools import permutations

import evaluate
import pytest
import torch
import transformers

from recovery_hf import (
    Estimation,
    RecoveryError,
    Splits,
    build_dataset,
    get_language,
    load_metric,
    load_reorderer,
)
from recovery_hf.core.order_information import load_reordering_model
from recovery_hf.core.reordering import Prior, load_prior
from recovery_hf.experiments.redundancy.config import ReorderingConfig
from recovery_hf.experiments.redundancy.reorderer import best_orders
from recovery_hf.experiments.redundancy.training import train_reordering_model
from recovery_hf.scoring.modules import stage_metric

# "cats" is the pieces of "cat" and one more, and "the" comes twice.
LINE = "the cat cats the Zed"


def orders(line):
    return sorted({" ".join(order) for order in permutations(line.split())})


def test_q_and_p_are_what_transformers_computes(t5, gpt2, tokenizer):
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(t5)

    def bits(source, target):
        labels = tokenizer(target, return_tensors="pt").input_ids
        return (
            -model(**tokenizer(source, return_tensors="pt"), labels=labels).loss.item()
            * labels.numel()
            / math.log(2)
        )

    texts, scrambled = ["the dog chased a Zebra.", "a cat"], ["Zebra. a the chased dog", "cat a"]
    result = load_metric("word_order_pmi").compute(
        predictions=scrambled, references=texts, reordering_model=t5, prior=t5, per_line=True
    )
    wanted = [bits(line, text) - bits("", text) for line, text in zip(scrambled, texts, strict=True)]
    assert result["per_line"]["pmi"] == pytest.approx(wanted, abs=1e-3)
    assert result["per_line"]["pmi_per_word"] == pytest.approx([wanted[0] / 5, wanted[1] / 2], abs=1e-3)
    ids = torch.tensor([[tokenizer.eos_token_id, *tokenizer("a cat").input_ids]])
    loss = transformers.AutoModelForCausalLM.from_pretrained(gpt2)(ids, labels=ids).loss.item()
    assert load_prior(gpt2).log2_p(texts)[1] == pytest.approx(-loss * 3 / math.log(2), abs=1e-3)


def test_renormalised_q_sums_to_one_over_the_orders(t5):
    every = orders(LINE)
    assert sum(
        2**bits for bits in load_reordering_model(t5, 1).log2_q([LINE] * len(every), every, True)
    ) == pytest.approx(1)


def test_a_wide_beam_ranks_every_order_as_q_does_in_any_batch(t5):
    model, lines = load_reordering_model(t5, 1), [LINE, "dog", "bird a saw", "ñ é dog"]
    found = best_orders(model, 64, lines)
    for line, candidates in zip(lines[:3], found, strict=False):
        every = orders(line)
        wanted = dict(zip(every, model.log2_q([line] * len(every), every, True), strict=True))
        assert dict(candidates) == pytest.approx(wanted, abs=1e-3)
        assert candidates[0][0] == max(wanted, key=wanted.get)
    assert all(Counter(order.split()) == Counter(lines[3].split()) for order, _ in found[3])


def test_a_reranker_adds_its_own_preference(t5, gpt2):
    every = orders("bird a saw dog")
    settings = Estimation(prior=t5, beams=24, reranker=gpt2, reranker_weight=1000)
    best = max(zip(load_prior(gpt2).log2_p(every), every, strict=True))[1]
    assert load_reorderer(t5, settings).reconstruct(every[:1]) == [best]
    assert load_reorderer(t5, Estimation(prior=t5, beams=24)).reconstruct(every[:1]) != [best]


def test_the_estimate_approaches_a_toy_languages_mutual_information_from_below(t5, tmp_path, monkeypatch):
    language = {
        "dog chased cat": 3 / 8,
        "cat chased dog": 1 / 8,
        "bird saw dog": 1 / 4,
        "film was good": 1 / 4,
    }
    joint = {(s, t): p / 6 for s, p in language.items() for t in orders(s)}
    p_t = {t: sum(p for (_, other), p in joint.items() if other == t) for _, t in joint}
    truth = sum(p * math.log2(p / p_t[t] / language[s]) for (s, t), p in joint.items())
    assert truth == pytest.approx(1.5)

    (tmp_path / "toy.txt").write_text("".join(f"{s}\n" * int(8 * p) for s, p in language.items()))
    splits = Splits(test_size=0, validation_share=0)
    build_dataset(get_language("word-shuffle"), tmp_path / "toy.txt", tmp_path / "pairs", splits, draws=120)
    recipe = {"steps": 120, "batch_size": 32, "learning_rate": 5e-3, "warmup_steps": 5, "dropout": 0}
    model = train_reordering_model(
        ReorderingConfig(
            dataset=str(tmp_path / "pairs"), out=str(tmp_path / "model"), base_model=t5, **recipe
        )
    )
    monkeypatch.setattr(Prior, "log2_p", lambda self, texts: [math.log2(language[text]) for text in texts])
    texts, scrambled = zip(*(pair for pair, p in joint.items() for _ in range(round(48 * p))), strict=True)

    def estimate(q, **options):
        metric = load_metric("word_order_pmi")
        return metric.compute(
            predictions=scrambled, references=texts, reordering_model=q, prior=t5, **options
        )["pmi"]

    assert estimate(t5) < 0 < truth - 0.3 < estimate(model) < estimate(model, renormalise=True) <= truth
    trained = load_metric("word_order_pmi").compute(
        predictions=scrambled, references=texts, reordering_model=model, prior=t5
    )
    assert trained["redundancy"] > 0.6 and not trained["no_better_than_chance"]
    free = load_reorderer(model, Estimation(prior=t5, decoder="free", beams=1))
    assert [line.replace("▁", " ").split() for line in free.reconstruct(["good film was"])] == [
        ["film", "was", "good"]
    ]


def test_unknown_and_overlong_lines_are_counted_and_control_tokens_stay_text(t5, tokenizer):
    lines = ["the ñ dog", "dog " * 513, "the dog", "a cat"]
    result = load_metric("word_order_pmi").compute(
        predictions=[*lines[:3], ""], references=lines, reordering_model=t5, prior=t5, per_line=True
    )
    assert (result["with_unknown"], result["too_long"], result["empty_predictions"], result["n"]) == (
        1,
        1,
        1,
        4,
    )
    assert [value is None for value in result["per_line"]["pmi"]] == [True, True, False, True]
    kept = load_metric("word_order_pmi").compute(
        predictions=lines[:1], references=lines[:1], reordering_model=t5, prior=t5, keep_unknown=True
    )
    assert kept["log2_q"] < 0 and kept["signature"] != result["signature"]
    assert all(
        tokenizer.eos_token_id not in word
        for word in load_reordering_model(t5, 1).encode(["a </s> dog</s>"])[0]
    )


def test_repeating_scramblings_does_not_narrow_the_interval(t5):
    texts, metric = (
        ["the dog", "a very good film", "not really bad", "a Zebra saw"],
        load_metric("word_order_pmi"),
    )
    once, often = (
        metric.compute(
            predictions=texts * n, references=texts * n, reordering_model=t5, prior=t5, renormalise=True
        )
        for n in (1, 6)
    )
    assert once["pmi_ci_low"] < once["pmi"] < once["pmi_ci_high"]
    assert often["pmi_ci_low"] == pytest.approx(once["pmi_ci_low"])


def test_the_staged_module_computes_by_itself(t5, tmp_path, modules_cache):
    arguments = {"predictions": ["dog the"], "references": ["the dog"], "reordering_model": t5, "prior": t5}
    staged = evaluate.load(str(stage_metric("word_order_pmi", tmp_path / "word_order_pmi")))
    assert not type(staged).__module__.startswith("recovery_hf")
    assert staged.compute(**arguments) == load_metric("word_order_pmi").compute(**arguments)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"beams": 0}, "beams"),
        ({"prior": None}, "Give `prior`"),
        ({"predictions": ["a dog"]}, "predictions[0] is not an order"),
        ({"reordering_model": "./no/such/folder"}, "no model folder"),
    ],
)
def test_mistakes_are_named(t5, changes, message):
    arguments = {"predictions": ["dog the"], "references": ["the dog"], "reordering_model": t5, "prior": t5}
    with pytest.raises(RecoveryError, match=re.escape(message)):
        load_metric("word_order_pmi").compute(**arguments | changes)


def test_one_sentence_agrees_with_the_metric(t5):
    reorderer = load_reorderer(t5, Estimation(prior=t5))
    found = reorderer.reorder("  the dog chased\ta cat ")
    scrambled = [row.scrambled for row in found.scramblings]
    assert len(scrambled) == 6 and len(set(scrambled)) > 1
    assert {row.reconstruction for row in found.scramblings} <= set(orders(found.sentence))
    result = load_metric("word_order_pmi").compute(
        predictions=scrambled, references=[found.sentence] * 6, reordering_model=t5, prior=t5
    )
    assert found.pmi == pytest.approx(result["pmi"])
    for sentence in (" ", "dog " * 513, "the ñ dog"):
        with pytest.raises(RecoveryError):
            reorderer.reorder(sentence)


def test_lines_with_one_order_need_no_bits_and_have_no_redundancy(t5):
    lines = ["dog", "cat cat"]
    result = load_metric("word_order_pmi").compute(
        predictions=lines, references=lines, reordering_model=t5, prior=t5
    )
    assert (result["order_information"], result["redundancy"]) == (0, None)
    assert not result["no_better_than_chance"]


def test_a_model_of_english_scores_no_other_text(english_t5):
    text = "Meine Schwester hat gestern einen langen Brief an ihre alte Lehrerin geschrieben"
    arguments = {
        "predictions": [text],
        "references": [text],
        "reordering_model": english_t5,
        "prior": english_t5,
    }
    reorderer = load_reorderer(english_t5, Estimation(prior=english_t5))
    for call in (
        partial(load_metric("word_order_pmi").compute, **arguments),
        partial(reorderer.reorder, text),
    ):
        with pytest.raises(RecoveryError, match="is a model of `en`, and the text is in `de`"):
            call()
        assert call(lang="en")


def test_a_model_without_its_tokenizer_is_refused(t5, tmp_path):
    folder = shutil.copytree(t5, tmp_path / "weights", ignore=shutil.ignore_patterns("tokenizer*"))
    with pytest.raises(RecoveryError, match="no tokenizer files"):
        load_reorderer(folder, Estimation(prior=t5))


def test_order_information_is_renormalised_and_a_random_model_is_flagged(t5):
    every = orders("the cat the dog")
    result = load_metric("word_order_pmi").compute(
        predictions=[every[0]] * len(every) + ["dog"],
        references=[*every, "dog"],
        reordering_model=t5,
        prior=t5,
        per_line=True,
    )
    *bits, one_word = result["per_line"]["order_information"]
    assert sum(2**-value for value in bits) == pytest.approx(1) and one_word == 0
    assert result["redundancy"] == pytest.approx(1 - sum(bits) / (12 * math.log2(12)))
    assert result["per_line"]["redundancy"][-1] is None and result["no_better_than_chance"]
