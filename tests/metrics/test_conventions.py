"""What every module promises to users of `evaluate`."""

import json
import shutil

import evaluate
import numpy as np
import pytest

from recovery_hf import RecoveryError, load_metric
from recovery_hf.scoring.modules import metric_names

REFERENCES = [
    "The dog chased a cat.",
    "She reads old books at night.",
    "We left early.",
    "Birds sing, and we listen.",
]
PREDICTIONS = ["The dog chased a cat.", "She old reads books night at.", "", "Birds listen , and we sing."]
MAIN_KEY = {
    "arc_survival": "surviving_arcs",
    "average_dependency_length": "adl",
    "dependency_triple_f1": "f1",
    "naturalness": "perplexity",
    "probe_accuracy": "accuracy",
    "recovery_match": "bleu",
}


@pytest.fixture(params=MAIN_KEY)
def metric(request, parser, tiny_lm):
    return load_metric(request.param, parser=parser, model_id=tiny_lm)


def test_scores_depend_on_neither_batches_nor_line_order(metric, session_cache):
    whole = metric.compute(predictions=PREDICTIONS, references=REFERENCES)
    for kind in ("parses", "perplexities"):
        shutil.rmtree(session_cache / kind, ignore_errors=True)
    for line in (3, 1):  # Computed alone, so in other batches than before.
        metric.compute(predictions=[PREDICTIONS[line]], references=[REFERENCES[line]])
    metric.add(prediction=PREDICTIONS[3], reference=REFERENCES[3])
    metric.add_batch(predictions=np.array(PREDICTIONS[2:0:-1]), references=tuple(REFERENCES[2:0:-1]))
    pieces = metric.compute(predictions=PREDICTIONS[:1], references=REFERENCES[:1])
    assert pieces.pop("signature") == whole.pop("signature")
    assert pieces == pytest.approx(whole, rel=1e-5)


def test_every_score_has_an_interval_and_an_empty_prediction_is_counted(metric):
    result = metric.compute(predictions=PREDICTIONS, references=REFERENCES, per_line=True)
    key = MAIN_KEY[metric.name]
    assert result[f"{key}_ci_low"] < result[key] < result[f"{key}_ci_high"]
    scores = [name for name, value in result.items() if isinstance(value, float) and "_ci_" not in name]
    assert all(result[f"{name}_ci_low"] <= result[f"{name}_ci_high"] for name in scores)
    assert result["per_line"][key][2] == (0 if key in ("f1", "accuracy", "bleu") else None)
    assert (result["n"], result["empty_predictions"]) == (4, 1)
    assert result["signature"].startswith(f"{metric.name}:2.0|")
    assert json.loads(json.dumps(result, allow_nan=False)) == result


@pytest.mark.parametrize("name", metric_names())
@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([], "predictions is empty"),
        (None, "must be a list of strings, not None"),
        ("a line", "must be a list of strings, not a str"),
        (["a", None], r"predictions\[1\] must be a string, not None"),
        (["a", float("nan")], r"predictions\[1\] must be a string, not nan"),
        (["a", "\ud800"], "not valid Unicode"),
    ],
)
def test_bad_predictions_are_refused(name, predictions, message):
    with pytest.raises(RecoveryError, match=message):
        load_metric(name).compute(predictions=predictions, references=["a", "b"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"references": ["a"]}, "differ in length: 2 and 1"),
        ({"references": [" ", ""]}, "every reference is empty"),
        ({"references": None}, "references must be a list"),
        ({"references": ["a", ["b", "c"]]}, r"references\[1\] is a list"),
        ({"references": ["a", "b"], "sources": ["a"]}, "predictions and sources differ"),
        ({"references": ["a", "b"], "perline": True}, "Did you mean 'per_line'"),
        ({"references": ["a", "b"], "resamples": 0}, "resamples must be a whole number of at least 2"),
    ],
)
def test_a_refused_call_leaves_no_lines_behind(given, message):
    metric = load_metric("recovery_match", keep_in_memory=False)
    with pytest.raises(RecoveryError, match=message):
        metric.compute(predictions=["a", "b"], **given)
    assert metric.compute(predictions=["a"], references=["a"])["n"] == 1


def test_what_cannot_be_seen_changes_no_score(metric):
    plain = ["Zoë met Dr. Núñez at the café.", "She reads old books at night."]
    hidden = [
        " Zoe\u0308 met Dr.\u00a0Nu\u0301ñez at the cafe\u0301.\n",
        "\u200eShe rea\u00adds \u200b old\u202fbooks at night.\t",
    ]
    wanted = metric.compute(predictions=plain, references=plain)
    assert metric.compute(predictions=hidden, references=plain) == wanted
    assert metric.compute(predictions=plain, references=hidden) == wanted


@pytest.mark.parametrize("name", ["arc_survival", "arcs_restored", "dependency_triple_f1", "recovery_match"])
def test_a_line_with_no_reference_is_left_out_and_counted(name, parser):
    metric = load_metric(name, parser=parser)
    wanted = metric.compute(predictions=PREDICTIONS, references=REFERENCES, per_line=True)
    found = metric.compute(
        predictions=["Stray line.", *PREDICTIONS], references=[" ", *REFERENCES], per_line=True
    )
    assert found.pop("per_line") == {key: [None, *values] for key, values in wanted.pop("per_line").items()}
    assert found == wanted | {"without_reference": 1}


def test_compute_with_nothing_added_is_refused():
    with pytest.raises(RecoveryError, match="predictions must be a list"):
        load_metric("probe_accuracy").compute()


def test_an_unknown_module_is_refused():
    with pytest.raises(RecoveryError, match="Did you mean 'naturalness'"):
        load_metric("naturalnes")


def test_combine_gives_what_each_module_gives(parser, tiny_lm):
    options = {"parser": parser, "model_id": tiny_lm, "multiset": True}
    combined = evaluate.combine([load_metric(name) for name in MAIN_KEY])
    combined.add(PREDICTIONS[0], REFERENCES[0])
    combined.add_batch(PREDICTIONS[1:], REFERENCES[1:])
    result = combined.compute(**options)
    for name, key in MAIN_KEY.items():
        alone = load_metric(name).compute(predictions=PREDICTIONS, references=REFERENCES, **options)
        assert (result[key], result[f"{name}_signature"]) == (alone[key], alone["signature"])


def test_a_module_serves_as_a_trainers_compute_metrics(parser, tiny_lm, tmp_path):
    from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

    from recovery_hf.core.tokens import GPT2

    metric, ids = load_metric("dependency_triple_f1", parser=parser), GPT2.encode(REFERENCES[0])

    def compute_metrics(output):
        labels = [GPT2.decode(row.tolist()) for row in output.label_ids]
        guesses = [GPT2.decode(row.tolist()) for row in output.predictions.argmax(-1)]
        return metric.compute(predictions=[labels[0], guesses[1]], references=labels)

    trainer = Trainer(
        AutoModelForCausalLM.from_pretrained(tiny_lm),
        TrainingArguments(tmp_path, use_cpu=True, report_to=[], disable_tqdm=True),
        compute_metrics=compute_metrics,
    )
    assert trainer.evaluate([{"input_ids": ids, "labels": ids}] * 2)["eval_f1"] == 0.5
    trainer.save_state()
    assert "eval_f1_ci_high" in (tmp_path / "trainer_state.json").read_text()
