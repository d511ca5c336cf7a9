import re
from itertools import permutations, product

import pytest
import torch
import transformers
import yaml

from recovery_hf import RecoveryError
from recovery_hf.cli import main
from recovery_hf.experiments.redundancy.classifiers import Classifier, answer_scores, find_classifier
from recovery_hf.experiments.redundancy.items import read_task
from recovery_hf.experiments.redundancy.measures import measure_consistency, plain_accuracy

REVIEWS = [
    {"text": f"{subject} was {degree}{verdict}", "label": verdict}
    for subject, degree, verdict in product(
        ("the film", "a dog", "the cat"), ("", "very ", "really very "), ("good", "bad")
    )
]


def predictions(task):
    data = read_task(task)
    return find_classifier(data).predict([item.cells for item in data.items])


def test_outputs_are_mapped_by_name_and_never_by_position(own_task, roberta):
    model = roberta("RobertaForSequenceClassification", num_labels=3)
    with pytest.raises(RecoveryError, match="classifier-labels"):
        predictions(own_task(REVIEWS, classifier=model))
    pipeline = transformers.pipeline("text-classification", model)
    outputs = [int(found["label"][-1]) for found in pipeline([row["text"] for row in REVIEWS])]
    for names in set(permutations(["good", "bad", "bad"])):
        mapping = {"LABEL_0": names[0], 1: names[1], "LABEL_2": names[2]}
        assert predictions(own_task(REVIEWS, classifier=model, classifier_labels=mapping)) == [
            names[i] for i in outputs
        ]


def test_bf16_comes_near_fp32_and_keeps_out_of_its_cache(own_task, t5, monkeypatch):
    data, scores = read_task(own_task(REVIEWS, classifier=t5, prompt="In bf16: {text}")), []

    def recorded(*arguments):
        scores.append(answer_scores(*arguments))
        return scores[-1]

    monkeypatch.setattr("recovery_hf.experiments.redundancy.classifiers.answer_scores", recorded)
    for bf16 in (True, False):
        find_classifier(data, bf16).predict([item.cells for item in data.items])
    rough, exact = (torch.tensor(list(found.values())) for found in scores)
    assert not rough.equal(exact) and rough.allclose(exact, rtol=0.05)


@pytest.mark.parametrize("name", ["t5", "gpt2"])
def test_a_prompted_model_is_scored_by_each_answers_likelihood(name, request, tokenizer):
    loader = transformers.AutoModelForSeq2SeqLM if name == "t5" else transformers.AutoModelForCausalLM
    model = loader.from_pretrained(request.getfixturevalue(name))

    def likelihood(prompt, answer):
        prompt, answer = (tokenizer(text, return_tensors="pt").input_ids for text in (prompt, answer))
        if name == "t5":
            return -model(prompt, labels=answer).loss.item() * answer.numel()
        prompt, answer = prompt.roll(1), answer[:, :-1]
        labels = torch.cat([torch.full_like(prompt, -100), answer], 1)
        return -model(torch.cat([prompt, answer], 1), labels=labels).loss.item() * answer.numel()

    requests = [
        [[prompt, "yes"], [prompt, "not really"]] for prompt in ("the dog", "a very good film", "dog " * 30)
    ]
    with torch.inference_mode():
        scores = answer_scores(model, tokenizer, requests, 20)
    assert scores == {
        index: pytest.approx([likelihood(*pair) for pair in requests[index]], abs=1e-4) for index in (0, 1)
    }


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("RobertaForMaskedLM", {}, "train-classifier"),
        ("RobertaForMultipleChoice", {}, "needs a sequence-classification"),
        ("RobertaForSequenceClassification", {"classifier_labels": {"LABEL_7": "good"}}, "Unknown label"),
        ("t5", {}, "needs --prompt"),
        ("t5", {"prompt": "Good?"}, "never shows {text}"),
        ("t5", {"prompt": "{text}", "answers": {"good": "yes"}}, "one entry for each label"),
    ],
)
def test_a_classifier_that_does_not_fit_is_refused(own_task, roberta, t5, model, settings, message):
    with pytest.raises(RecoveryError, match=re.escape(message)):
        find_classifier(
            read_task(own_task(REVIEWS, classifier=t5 if model == "t5" else roberta(model), **settings))
        )


@pytest.mark.parametrize("kind", ["sequence", "choice", "blank"])
def test_a_fine_tuned_encoder_learns_its_task(own_task, roberta, tmp_path, kind):
    rows, settings = REVIEWS, {}
    if kind != "sequence":
        options = [({"a": "good", "b": "bad"}, 0), ({"a": "bad", "b": "good"}, 1)]
        rows = [
            {"text": row["text"] + " _", **cells, "label": label}
            for row in REVIEWS[::2]
            for cells, label in options
        ]
        settings = {"context": "{text}", "choices": ["a", "b"], "labels": {0: "first", 1: "second"}}
        settings |= {"blank": "_"} if kind == "blank" else {}
    task = own_task(
        [*rows, rows[0] | {"text": "dog " * 40 + "_"}], classifier=str(tmp_path / "model"), **settings
    )
    listed = {"name": "mine", "source": task.source, "train_source": task.source, **settings}
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump({"tasks": [listed]}))
    recipe = "--steps 40 --batch-size 8 --learning-rate 3e-3 --warmup-steps 2 --task mine"
    places = [
        "--tasks-from",
        str(tmp_path / "mine.yaml"),
        "--base-model",
        roberta(),
        "--out",
        task.classifier,
    ]
    assert main(["train-classifier", *recipe.split(), *places]) == 0
    assert predictions(task) == [*(item.label for item in read_task(task).items[:-1]), None]


def test_only_right_answers_count_and_each_scrambling_is_compared(own_task, t5, monkeypatch):
    def by_first_word(self, items):
        return ["good" if cells["text"].startswith("the") else "bad" for cells in items]

    monkeypatch.setattr(Classifier, "predict", by_first_word)
    data = read_task(own_task(REVIEWS, classifier=t5, prompt="{text}"))
    table, facts = measure_consistency(data, find_classifier(data), 6, 0)
    right = [row["text"].startswith("the") == (row["label"] == "good") for row in REVIEWS]
    assert table.scramblings.tolist() == [6 * correct for correct in right]
    kept = [
        correct * by_first_word(None, draws).count(item.label)
        for item, draws, correct in zip(data.items, data.scrambled(data.items, 6, 0), right, strict=True)
    ]
    assert table.consistent.tolist() == kept and 0 < sum(kept) < 6 * sum(right)
    assert (facts["accuracy"], facts["near_chance"]) == (0.5, True)


def test_chance_is_the_commonest_label():
    labels = ["a"] * 80 + ["b"] * 20
    assert [plain_accuracy(labels, correct)["near_chance"] for correct in (82, 90)] == [True, False]
