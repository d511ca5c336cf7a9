import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import evaluate
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from recovery_hf import RecoveryError, ScoreConfig, load_metric, read_predictions, score
from recovery_hf.cli import main
from recovery_hf.core import line_cache
from recovery_hf.decoding.predictions import Prediction, copy_text, write_predictions
from recovery_hf.languages.registry import get_language
from recovery_hf.pairs.perturb import perturb_lines
from recovery_hf.scoring.config import _MODULE_OF

LINES = [
    "The dog chased a cat.",
    "She reads old books at night.",
    "We left the party early.",
    "Birds sing all day.",
]
STUDY_ROWS = [
    {"input": "The dog 🅁 . cat a chased", "prediction": LINES[0], "actual": LINES[0]},
    {"input": " Birds sing all day. 🅁", "prediction": 'Birds, "sing"', "actual": LINES[3]},
]


@pytest.fixture
def predictions():
    pairs = perturb_lines(get_language("full-reverse"), LINES)
    return [Prediction(p, p.text, "free") for p in pairs[:3]] + [
        Prediction(pairs[3], "", "free", overlong=True)
    ]


def run(capsys, *arguments):
    status = main(["score", *map(str, arguments)])
    return status, *capsys.readouterr()


def test_copy_drops_markers_and_keeps_a_literal_one():
    lines = ["A real 🅁 is text.", "Żółć is split into bytes."]
    for seed in range(8):
        assert list(map(copy_text, perturb_lines(get_language("no-reverse"), lines, seed))) == lines


def test_every_key_is_scored_line_by_line_or_over_the_corpus(predictions, parser, tiny_lm):
    config = ScoreConfig(tuple(_MODULE_OF), parser, tiny_lm)
    scores = {s.metric: s for s in score(predictions, config)}
    assert list(scores) == list(_MODULE_OF)
    assert scores["f1"].per_line == scores["exact_match"].per_line == [1, 1, 1, 0]
    assert [key for key, s in scores.items() if s.per_line is None] == [
        "corpus_bleu",
        "chrf",
        "median_perplexity",
        "corpus_perplexity",
    ]
    of_the_output = {key: s for key, s in scores.items() if key == "adl" or "perplexity" in key}
    assert {key: s.n for key, s in scores.items()} == {key: 4 - (key in of_the_output) for key in scores}
    decoded = {s.metric: s.value for s in score(predictions[:3], config)}
    assert all((s.value, s.counts) == (decoded[key], {"overlong": 1}) for key, s in of_the_output.items())
    assert scores["adl"].per_line[3] is None


def test_a_later_checkpoint_costs_only_its_new_lines(predictions, parser, tiny_lm, monkeypatch):
    config, stored = ScoreConfig(parser=parser, perplexity_model=tiny_lm), []
    score(predictions, config)
    write = line_cache._Store.write
    monkeypatch.setattr(line_cache._Store, "write", lambda *args: stored.append(len(args[1])) or write(*args))
    score([*predictions[:3], replace(predictions[3], prediction="Birds hum.", overlong=False)], config)
    assert stored == [1, 1]  # One parse and one perplexity.


def test_only_the_models_of_the_metrics_asked_for_are_loaded(predictions):
    config = ScoreConfig(("bleu", "probe_accuracy", "accuracy"), parser="absent", perplexity_model="./absent")
    assert [s.metric for s in score(predictions, config)] == ["bleu", "accuracy"]
    with pytest.raises(RecoveryError, match="'absent' is not a folder"):
        score(predictions, replace(config, metrics=("f1",)))


def test_our_predictions_read_back_as_written(predictions, tmp_path):
    predictions[0] = replace(predictions[0], prediction="a\u2028b\r\n", english_control=True, cut=True)
    write_predictions(tmp_path / "p.jsonl", predictions)
    assert read_predictions(tmp_path / "p.jsonl") == predictions


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(STUDY_ROWS, indent=2).encode(),
        json.dumps(STUDY_ROWS, ensure_ascii=False).encode("utf-16"),
        "\r\n\r\n".join(map(json.dumps, STUDY_ROWS)).encode("utf-8-sig"),
        f"id;Input;Prediction;Actual\r\n0;The dog 🅁 . cat a chased;{LINES[0]};{LINES[0]}\r\n;;;\r\n  \r\n"
        f'1; Birds sing all day. 🅁;"Birds, ""sing""";{LINES[3]}'.encode(),
    ],
)
def test_the_studys_predictions_are_read(content, tmp_path):
    (tmp_path / "p").write_bytes(content)
    found = read_predictions(tmp_path / "p")
    assert [
        {"input": p.pair.perturbed, "prediction": p.prediction, "actual": p.pair.text} for p in found
    ] == STUDY_ROWS
    assert [copy_text(p.pair) for p in found] == ["The dog . cat a chased", " Birds sing all day."]


def test_spaces_after_the_delimiter_are_padding_if_the_header_has_them(tmp_path):
    (tmp_path / "p").write_text('input, prediction, actual\nb a, "a, b", a b\n')
    [found] = read_predictions(tmp_path / "p")
    assert (found.prediction, found.pair.text) == ("a, b", "a b")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no predictions"),
        ("plain text", "not JSON, nor a table"),
        ('[{"input": "a", ', "not valid JSON"),
        ('[{"input": "a", "guess": "b", "actual": "c"}]', "Row 1 .* no text under prediction.* --column"),
        ("perturbed,text,mine\nb a,a b,a b", "no text under prediction.* --column"),
        ("input,actual,2000\nb a,a b,a b", "no text under prediction.* --column"),
        ("input,actual,\nb a,a b,a b", "no text under prediction.* --column"),
        ("input,actual,prediction,prediction\nb a,a b,a b,a b", "no text under prediction.* --column"),
        ("source,text,reference\nb a,a b,a b", "no text under prediction.* --column"),
        ('{"input": "b a", "actual": "a b", "mine": {"text": "a b"}}', "no text under prediction.* --column"),
        ("output,hypothesis,reference\na,b,c", "both hypothesis and output.* --column"),
        ("hypothesis,answer\na,b", "no original"),
        ('[{"input": "a", "prediction": null, "actual": "c"}]', "no text under prediction"),
        (
            '[{"input": "a", "prediction": "b", "actual": "c"}, ["a", "c"]]',
            "Row 2 .* no text under prediction",
        ),
        ('{"text": "a", "perturbed": "a", "prediction": "a", "overlong": "no"}', "true or false"),
        ('[{"input": "a", "prediction": "\\ud800", "actual": "c"}]', "half a Unicode character"),
        ("input,prediction,actual\na,b, and more,c", "Line 2 .* 4 cells, not 3"),
    ],
)
def test_a_bad_file_gives_one_clear_error(content, message, tmp_path, capsys):
    (tmp_path / "p").write_text(content)
    status, out, err = run(capsys, tmp_path / "p")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert re.search(message, err)


@pytest.mark.parametrize("mine", [["a b"], pa.array(["a b"]).dictionary_encode(), [["a b"]], [b"a b"]])
def test_a_parquet_column_of_any_type_may_hold_the_predictions(mine, tmp_path):
    pair, file = {"text": ["a b"], "perturbed": ["b a"]}, tmp_path / "p.parquet"
    pq.write_table(pa.table(pair), file)
    assert [line.system for line in read_predictions(file)] == ["copy"]
    pq.write_table(pa.table(pair | {"mine": mine}), file)
    with pytest.raises(RecoveryError, match="--column"):
        read_predictions(file)


KEYS = st.sampled_from(
    [*STUDY_ROWS[0], "text", "perturbed", "ids", "perturbed_ids", "order", "system", "cut"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4), lambda v: st.lists(v, max_size=2)
)


@settings(derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.binary()
    | st.text('a,"\n;').map(lambda text: f"input,prediction,actual\n{text}".encode())
    | st.lists(st.dictionaries(KEYS, VALUES) | VALUES, max_size=2).map(lambda rows: json.dumps(rows).encode())
)
def test_any_bytes_give_predictions_or_our_error(tmp_path, content):
    (tmp_path / "p").write_bytes(content)
    try:
        found = read_predictions(tmp_path / "p")
    except RecoveryError as error:
        assert str(tmp_path) in str(error)
    else:
        assert found and all(isinstance(p.prediction, str) for p in found)


def test_the_table_has_copy_beside_a_labelled_control(predictions, parser, tmp_path, capsys):
    write_predictions(tmp_path / "p", [replace(p, english_control=True) for p in predictions])
    arguments = tmp_path / "p", "--metrics", "exact_match,f1", "--parser", parser
    status, out, _ = run(capsys, *arguments, "--arcs", tmp_path / "arcs.csv")
    assert status == 0
    assert re.search(r"metric +free \(English control\) +copy", out)
    assert re.search(r"exact_match +0.750 \[0.250, 1.000\] +0.000 \[0.000, 0.000\]", out)
    assert "overlong 1, empty_predictions 1" in out and "parser:en_core_web_sm-3.8" in out
    assert "0,dog,nsubj,chased,1,1,False,True,exact" in (tmp_path / "arcs.csv").read_text()
    free, copy = json.loads(run(capsys, *arguments, "--json")[1])
    assert (free["english_control"], copy["english_control"], free["scores"]["f1"]["value"]) == (
        True,
        False,
        0.75,
    )
    assert (copy["tests"]["exact_match"]["difference"], copy["tests"]["exact_match"]["p_value"]) == (
        0.75,
        0.25,
    )


def test_a_pair_file_is_scored_as_copy(tmp_path, capsys):
    (tmp_path / "p").write_text(
        json.dumps([["He sleeps 🄿 now", "He sleeps now"], ["He sleep 🅂", "He sleeps"]])
    )
    [copy] = json.loads(run(capsys, tmp_path / "p", "--metrics", "exact_match", "--json")[1])
    assert (copy["system"], copy["scores"]["exact_match"]["value"]) == ("copy", 0.5)


def test_two_systems_are_tested_on_the_same_lines_only(predictions, tiny_lm, tmp_path, capsys):
    arguments = (
        tmp_path / "a",
        "--against",
        tmp_path / "b",
        "--metrics",
        "exact_match,perplexity",
        "--perplexity-model",
        tiny_lm,
    )
    write_predictions(tmp_path / "a", predictions)
    write_predictions(tmp_path / "b", [replace(p, prediction="") for p in predictions])
    out = run(capsys, *arguments)[1]
    assert (
        re.search(r"free - other free.*\n.*\nexact_match +0.750 \[.*\] +0.25 +4\n\n", out)
        and "no value" in out
    )
    for other, message in ((predictions[::-1], "but line 1 is"), (predictions[:2], "have 4 and 2 lines")):
        write_predictions(tmp_path / "b", other)
        assert message in run(capsys, *arguments)[2]
    write_predictions(tmp_path / "a", [*predictions, replace(predictions[0], system="bag")])
    assert "one system at a time" in run(capsys, tmp_path / "a", "--parser", "./never-loaded")[2]


def test_a_mistyped_metric_and_a_missing_file_are_named(tmp_path, capsys):
    assert "Did you mean 'bleu'" in run(capsys, tmp_path / "p", "--metrics", "blue")[2]
    assert f"{tmp_path / 'p'} cannot be read" in run(capsys, tmp_path / "p")[2]


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/metrics.md").read_text()
    examples = re.findall("```python\n(.*?)```", manual, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(evaluate, "load", load_metric)
    assert examples
    for example in examples:
        exec(example, {})


def test_lines_that_differ_only_in_spacing_are_counted(tmp_path, capsys):
    lines = ["It rains .", "It  rains.", "It rains.", "It pours."]
    rows = [{"input": "rains It.", "prediction": line, "actual": "It rains."} for line in lines]
    (tmp_path / "spaced.json").write_text(json.dumps(rows))
    assert main(["score", str(tmp_path / "spaced.json"), "--metrics", "exact_match"]) == 0
    printed = capsys.readouterr().out
    assert "0.250" in printed and "differ_only_in_spacing 2." in printed


@pytest.mark.parametrize(
    ("content", "systems"),
    [
        ("Hypothesis\tReference\nwe ran\twe ran\nran we\twe ran", ["model"]),
        ("source,target,outputs\nran we,we ran,we ran\nran we,we ran,no", ["model", "copy"]),
        ("text,perturbed,predictions\nwe ran,ran we,we ran\nwe ran,ran we,no", ["model", "copy"]),
        ('{"pred": "we ran", "gold": "we ran"}\n{"pred": "no", "gold": "we ran"}', ["model"]),
        ("id,input,target\n1,we ran,we ran\n2,ran we,we ran", ["copy"]),
    ],
)
def test_other_tools_names_for_the_columns_are_understood(content, systems, tmp_path, capsys):
    (tmp_path / "p").write_text(content)
    found = json.loads(run(capsys, tmp_path / "p", "--metrics", "exact_match", "--json")[1])
    assert [system["system"] for system in found] == systems
    assert found[0]["scores"]["exact_match"]["value"] == 0.5


def test_rows_with_no_original_are_left_out_of_every_metric_and_counted(parser, tiny_lm, tmp_path, capsys):
    flags = "--metrics", ",".join(_MODULE_OF), "--parser", parser, "--perplexity-model", tiny_lm
    stray = [{"input": "b a", "prediction": "Not scored at all.", "actual": text} for text in ("", None)]
    found = []
    for rows in (STUDY_ROWS, stray + STUDY_ROWS):
        (tmp_path / "p").write_text(json.dumps(rows))
        found.append(json.loads(run(capsys, tmp_path / "p", *flags, "--resamples", 100, "--json")[1]))
    for without, with_stray in zip(*found, strict=True):
        assert with_stray.pop("caveats") == ["Lines with no original, which are left out: 2."]
        assert {one["counts"].pop("without_reference") for one in with_stray["scores"].values()} == {2}
        assert without == with_stray | {"caveats": []}


def test_litter_does_not_change_a_models_version(predictions, tiny_lm, tmp_path):
    folder = shutil.copytree(tiny_lm, tmp_path / "model")
    config = ScoreConfig(("perplexity",), perplexity_model=str(folder))
    [clean] = score(predictions, config)
    for name in (".DS_Store", "._model.safetensors", "._config.json"):
        (folder / name).write_bytes(b"\0\5")
    assert score(predictions, config) == [clean]
    (folder / "vocabulary.txt").write_text("new")
    assert score(predictions, config)[0].signature != clean.signature
