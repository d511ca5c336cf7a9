import json
import re
from collections import Counter

import datasets
import pandas as pd
import pytest

from recovery_hf import RecoveryError
from recovery_hf.cli import main
from recovery_hf.experiments.redundancy.config import redundancy_config
from recovery_hf.experiments.redundancy.items import read_task
from recovery_hf.experiments.redundancy.tasks import PAPER_TASKS, fill
from recovery_hf.runs.config import preset_names, read_settings

ROWS = [{"text": "Good, very good.", "label": 1}, {"text": "Not {label} good", "label": 0}]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("a.csv", 'text,label\n"Good, very good.",1\nNot {label} good,0\n'),
        (
            "a.csv",
            "\ufeffMine\r\n\r\nID;Label;Text\r\n1;1,0;Good, very  good.\r\n;;\r\n2;0,0;Not {label} good\r\n",
        ),
        ("a.tsv", "label\ttext\nPositive\tGood, very good.\nnegative\tNot {label} good\n"),
        ("a.json", json.dumps(ROWS, indent=1)),
        ("a.jsonl", ROWS),
    ],
)
def test_a_task_reads_alike_from_each_format(own_task, file, text):
    items = read_task(own_task(text, file, labels={0: "negative", 1: "positive"})).items
    assert [(item.cells["text"], item.label) for item in items] == [
        ("Good, very good.", "positive"),
        ("Not {label} good", "negative"),
    ]


def test_parquet_is_read_and_incomplete_rows_are_counted(own_task, tmp_path):
    task = own_task("", "a.parquet")
    pd.DataFrame([*ROWS, {"text": None, "label": 1}, {"text": "x", "label": None}]).to_parquet(
        tmp_path / "a.parquet"
    )
    data = read_task(task)
    assert (len(data.items), data.labels) == (2, ["0", "1"])
    assert data.dropped == {"with an empty text": 1, "with an empty label": 1}


@pytest.mark.parametrize(
    ("rows", "file", "settings", "message"),
    [
        (ROWS, "a.jsonl", {"texts": "txt"}, "no column 'txt'"),
        (
            "text,class\na b,1\nc d,0\n",
            "a.csv",
            {},
            "no column 'label'. Choose one with --label, by name or number: 'text', 'class'",
        ),
        (ROWS, "a.jsonl", {"labels": {1: "a", 2: "b"}}, "has the label '0'"),
        (ROWS, "a.jsonl", {"labels": {1: True}}, "put quotes round yes"),
        (ROWS[:1], "a.jsonl", {}, "needs 2 to 100 labels"),
        ([{"text": ["a"], "label": 1}], "a.jsonl", {}, "where text or a label should be"),
        ("", "a.csv", {}, "no usable row"),
        (ROWS, "a.jsonl", {"blank": "_"}, "has no blank"),
        (ROWS, "a.jsonl", {"name": "../up"}, "names a folder"),
        (ROWS, "a.jsonl", {"lable": "x"}, "Did you mean 'label'?"),
        (ROWS, "a.jsonl", {"source": "missing.csv"}, "no file at missing.csv"),
    ],
)
def test_a_bad_task_is_refused_by_name(own_task, rows, file, settings, message):
    with pytest.raises(RecoveryError, match=re.escape(message)):
        read_task(own_task(rows, file, **settings))


def test_each_sentence_is_scrambled_by_itself_and_the_blank_survives(own_task):
    first, second = "One two three four five.", "Then _ saw six seven eight."
    rows = [{"text": f"{first} {second}", "hint": "left as it is", "label": label} for label in (0, 1)]
    data = read_task(own_task(rows, prompt="{text} {hint}"))
    draws = data.scrambled(data.items, 6, 0)[0]
    assert len({cells["text"] for cells in draws}) == 6
    for cells in draws:
        words = cells["text"].split()
        assert (Counter(words[:5]), Counter(words[5:])) == (Counter(first.split()), Counter(second.split()))
        assert cells["hint"] == "left as it is"
    assert data.scrambled(data.items[1:], 6, 0) == [draws] != data.scrambled(data.items[1:], 6, 1)


def test_items_of_several_files_are_kept_apart_and_an_invisible_mark_is_no_word(own_task, tmp_path):
    own_task("text,label\na b,0\nc d,1\n", "a.csv")
    task = own_task("text,label\ne \u200b f,0\n\u200b,1\n", "b.csv", source=str(tmp_path))
    data = read_task(task)
    assert [(item.row, item.cells["text"]) for item in data.items] == [(2, "a b"), (3, "c d"), (4, "e f")]
    assert data.dropped == {"with an empty text": 1}


def test_braces_in_a_cell_stay_text():
    assert fill("{a} / {b}", {"a": "{b} \\1", "b": "x"}) == "{b} \\1 / x"


def test_tasks_come_from_the_hub_by_default(monkeypatch):
    def load_dataset(*name, **_):
        assert name == ("allenai/winogrande", "winogrande_xl")
        row = {"sentence": "So _ won.", "option1": "A", "option2": "B", "answer": "2"}
        return {"train": None, "validation": datasets.Dataset.from_list([row])}

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    [task] = redundancy_config({"tasks": ["winogrande"]}).tasks
    assert [item.label for item in read_task(task).items] == ["option2"]


@pytest.mark.parametrize("preset", preset_names("redundancy"))
def test_presets_are_valid(preset):
    config = redundancy_config(read_settings(preset, "redundancy"))
    assert config.scramblings == 6
    assert ({task.name for task in config.tasks} == set(PAPER_TASKS)) == (preset != "quickstart")


def test_the_seven_tasks_are_read_whole_from_local_copies(shared, capsys):
    assert main(["redundancy", "laptop", "--data-dir", str(shared / "data"), "--check"]) == 0
    found = {line["task"]: line["items"] for line in map(json.loads, capsys.readouterr().out.splitlines())}
    assert found == {name: task.items for name, task in PAPER_TASKS.items()} | {"qqp": 20215}


def test_a_label_is_the_same_however_its_accents_are_encoded(own_task):
    rows = [{"text": "a b", "label": label} for label in ("n\u00e9gatif", "ne\u0301gatif", "positif")]
    assert read_task(own_task(rows)).labels == ["n\u00e9gatif", "positif"]


@pytest.mark.parametrize("label", ["NA", "#DIV/0!"])
def test_a_missing_or_stray_label_is_never_taken_for_a_class(own_task, label):
    rows = "text,label\n" + "a b,0\nc d,1\n" * 10
    with pytest.raises(RecoveryError, match=r"has the label .* --labels"):
        read_task(own_task(f"{rows}e f,{label}\n", "a.csv"))
    named = read_task(own_task(f"{rows}e f,NaN\n", "a.csv", labels={0: "no", 1: "yes"}))
    assert named.dropped == {"with no label": 1}
