"""`recovery-hf redundancy`."""

import argparse
import codecs
import json
import re
from pathlib import Path
from typing import Any

from recovery_hf.cli.flags import (
    add_config,
    add_reading_flags,
    add_set_flag,
    given,
    given_reading,
    with_assignments,
)
from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.lang import ORDERING_MODEL
from recovery_hf.corpora.corpus import COMPRESSED, without_secrets
from recovery_hf.experiments.redundancy.config import RedundancyConfig, filled_in, load_redundancy
from recovery_hf.experiments.redundancy.tasks import TASKS
from recovery_hf.runs.config import overlay, own_settings, preset_names

_TABLE_ITEMS = 300
_TABLES = (".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".xls")
_TASK_FLAGS = ("second_column", "label", "labels", "classifier_labels", "prompt")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config(parser, RedundancyConfig, "redundancy", "a table of labelled texts")
    add_set_flag(parser, "estimation.beams=1")
    parser.add_argument(
        "--tasks", type=lambda text: text.split(","), metavar="A,B", help="Use only these tasks."
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--dry-run", action="store_true", help="Check every input, and print the plan.")
    mode.add_argument("--check", action="store_true", help="Only read the tasks, and print what they hold.")
    table = parser.add_argument_group(
        "for a table in place of a config",
        f"It samples {_TABLE_ITEMS} items and writes to redundancy-NAME; --items and --out change that.",
        argument_default=argparse.SUPPRESS,
    )
    add_reading_flags(table, "the text (default: text)")
    table.add_argument("--second-column", help="For pairs of texts, the column that holds the second.")
    table.add_argument("--label", help="The column that holds the label. Default: label.")
    table.add_argument("--labels", type=_pairs, help="What each label means: 0=negative,1=positive.")
    table.add_argument(
        "--classifier-labels",
        type=_pairs,
        help="The label for each of the classifier's outputs, unless their names match: LABEL_0=negative,...",
    )
    table.add_argument("--prompt", help="For a language model as the classifier: '{text} Good or bad?'")


def _pairs(text: str) -> dict[str, str]:
    entries = [entry.rpartition("=") for entry in text.split(",")]
    pairs = {key.strip(): name.strip() for key, _, name in entries}
    if len(pairs) < len(entries) or not all([*pairs, *pairs.values()]):
        raise argparse.ArgumentTypeError(f"give each once, as in 0=negative,1=positive, not {text!r}")
    return pairs


def run(arguments: argparse.Namespace) -> None:
    source, task = arguments.config or "quickstart", given_reading(arguments, *_TASK_FLAGS)
    flags = with_assignments(given(arguments, RedundancyConfig), arguments.set)
    is_table = task or _is_table(source)
    own = _table_settings(source, task) if is_table else own_settings(source, "redundancy")
    config, only = load_redundancy(overlay(own, flags)), arguments.tasks or ()
    from recovery_hf.experiments.redundancy.items import read_task
    from recovery_hf.experiments.redundancy.plan import plan

    if arguments.check:
        for one in filled_in(config, only).tasks:
            print(json.dumps(read_task(one).describe(), ensure_ascii=False))
    elif arguments.dry_run:
        print(*plan(config, only).describe(), sep="\n")
    else:
        planned = plan(config, only)
        from recovery_hf.experiments.redundancy.run import run as run_plan

        print(run_plan(planned))


def _is_table(source: str) -> bool:
    """A JSON file may be a config too, but a config is never a list."""
    path = Path(source).expanduser()
    if path.suffix.lower() == ".json" and path.is_file():
        with path.open("rb") as file:
            return file.read(1000).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
    return _file_name(source).suffix.lower() in _TABLES


def _table_settings(source: str, task: dict[str, Any]) -> dict[str, Any]:
    """One task, named for its file. No reordering model is trained: a plain LM serves."""
    if source in preset_names("redundancy") or source.lower().endswith((".yaml", ".yml")):
        raise RecoveryError(
            f"--{min(task).replace('_', '-')} is for a table, such as reviews.csv. In a config, describe a "
            "task under `tasks`."
        )
    if "second_column" in task:
        task["texts"] = [task.pop("column", "text"), task.pop("second_column")]
    name = "-".join(re.findall(r"[A-Za-z0-9]+", _file_name(source).stem)) or "task"
    if name in TASKS:
        name = f"my-{name}"  # Else the built-in task would lend it its columns and labels.
    task |= {"name": name, "source": source}
    samples = {
        "items": _TABLE_ITEMS,
        "grammar_sentences": 100,
        "reconstructions": 1,
        "reconstructed_sentences": 100,
    }
    return {"out": f"redundancy-{name}", "tasks": [task], "reordering_model": ORDERING_MODEL, **samples}


def _file_name(source: str) -> Path:
    return Path(re.sub(COMPRESSED.pattern, "", without_secrets(source), flags=re.IGNORECASE))
