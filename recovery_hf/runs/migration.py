"""The one migration: whatever an older format stored, as today's code reads it. No file is changed.

It writes out the settings that an older folder was made with, and renames the scores whose formula changed.
Nothing else in the package knows of older formats. `migration.yaml` has the tables.
"""

import json
import re
from copy import deepcopy
from functools import cache
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.core.lang import find_lang
from recovery_hf.core.words import chance_bits

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT_VERSION = 3
# Stands for a setting whose value an older folder does not show. It agrees with any value.
NOT_RECORDED = "not recorded"

Record = dict[str, Any]

_OLDER = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
# These were the defaults for text in any natural language.
_ENGLISH_SCORER = re.compile(r"\|(parser:en_core_|model:openai-community/gpt2@)")
_PLAIN_TEXT = re.compile(r"\.(txt|train|test)(\.\w+)?$")


def migrated(record: Record, folder: Path) -> Record:
    """A manifest or a stage's record in `folder`. Its `format_version` still says where it came from."""
    if "scoring" in record and "kind" not in record:
        return _score_record(record, folder)
    if record["format_version"] >= FORMAT_VERSION:
        return record
    record = deepcopy(record)
    kind = record.get("kind")
    _fill(record, _OLDER["manifests"].get(kind, {}))
    if kind in ("base model", "recovery model"):
        is_checkpoint = folder.parent.name == "checkpoints"
        record["lang"] = record.get("lang") or _lang_near(folder.parents[1] if is_checkpoint else folder)
    elif kind == "pair dataset":
        _dataset(record["settings"])
        if record["finished"]:
            record["lang"] = _lang_of_pairs(folder.absolute() / "train.parquet")
    elif kind == "study" and "config" in record:
        _study(record, folder)
    elif kind == "redundancy study":
        _redundancy_study(record, folder)
    elif kind == "redundancy stage":
        _redundancy_stage(record)
    return record


def migrated_table(table: "DataFrame", record: Record) -> "DataFrame":
    """The table of the stage that has this migrated `record`."""
    if any(score["metric"] == "f1_as_english" for score in record["facts"].get("scores", ())):
        return table.iloc[:0]  # Its arcs come from that parser too.
    return _with_order_columns(table, record)


def _fill(stored: Record, implied: Record) -> None:
    for key, value in implied.items():
        if key not in stored:
            stored[key] = deepcopy(value)
        elif isinstance(value, dict) and isinstance(stored[key], dict):
            _fill(stored[key], value)


def _dataset(settings: Record) -> None:
    """Two kinds of rule now read an annotation differently. A stored dataset keeps the pairs that it has."""
    rule = settings["language_settings"]
    if settings["language"].startswith("grammar-") and rule.get("annotation") != "gold":
        rule["relations"] = NOT_RECORDED
    if settings["language"].endswith("-hop") and "gold" in rule.values():
        rule["missing_features"] = NOT_RECORDED


def _study(manifest: Record, folder: Path) -> None:
    config = manifest["config"]
    _fill(config, _OLDER["study"])
    if config["pretrain"]:
        _fill(config["pretrain"], _OLDER["pretraining"])
    if "base_seed" not in manifest:
        manifest["base_seed"] = None
        config |= {"shared_base_model": True, "controls": False}
    if config["parsing"]["parser"] == "en_core_web_trf":
        config["parsing"]["parser"] = "auto"  # For English, that is the same pipeline.
    config["scoring"] = _scoring(config["scoring"])
    manifest |= {"inherited": None, "settled": {}}
    for entry in config["corpora"]:
        for corpus in (entry["train"], entry["test"], *entry["extra"], *entry["train_by_size"].values()):
            if corpus and _is_plain_text(corpus):
                corpus["format"] = "text"  # Such a file was taken as it was, with nothing cleaned away.
        units = {
            "unit": entry.get("unit") or config["unit"] or "token",
            "tokenizer": entry.get("tokenizer") or config["tokenizer"] or "openai-community/gpt2",
        }
        datasets = sorted((folder / "runs" / entry["name"]).glob("*/*/dataset"))
        lang = _lang_near(datasets[0]) if datasets else None
        scoring = config["scoring"] | {"lang": lang}
        manifest["settled"][entry["name"]] = {"lang": lang, "units": units, "scoring": scoring}


def _is_plain_text(corpus: Record) -> bool:
    names = corpus.get("members") or [corpus["source"]]
    return corpus["format"] is None and corpus["column"] is None and all(map(_PLAIN_TEXT.search, names))


def _scoring(stored: Record) -> Record:
    keys = [key for name in stored["metrics"] for key in _OLDER["modules"].get(name, [name])]
    metrics = [_OLDER["renamed"].get(key, key) for key in dict.fromkeys(keys)]
    return _OLDER["scoring"] | stored | {"metrics": metrics}


def _score_record(stored: Record, folder: Path) -> Record:
    """A set of scores had its settings among its facts, and no format version."""
    facts = deepcopy(stored)
    settings = _scoring(facts.pop("scoring")) | {"lang": NOT_RECORDED, "older_definitions": True}
    overlong = facts.get("flagged", {}).get("overlong")
    for score in facts["scores"]:
        name, signature = score["metric"], score["signature"]
        is_of_the_output = name == "adl" or name in _OLDER["modules"]["naturalness"]
        if _ENGLISH_SCORER.search(signature) and _lang_near(folder.parent) != "en":
            score["metric"] = f"{name}_as_english"
        elif "estimator:plug-in" in signature:
            score["metric"] = name.replace("local_entropy", "plug_in_entropy")
        elif "sample:small" in signature:
            score["metric"] = name.replace("local_entropy", "small_sample_entropy")
        elif overlong and is_of_the_output and "overlong" not in score["counts"]:
            score["metric"] = f"{name}_with_overlong"
        else:
            score["metric"] = _OLDER["renamed"].get(name, name)
    return {"format_version": 2, "kind": "stage", "finished": True, "settings": settings, "facts": facts}


def _lang_near(folder: Path) -> str:
    """That of the lines that a model or a system was tested on, or else of its cell's dataset."""
    datasets = [parent / "dataset" / "test.parquet" for parent in folder.absolute().parents[:2]]
    files = [*sorted(folder.absolute().glob("predictions/test.*.jsonl")), *filter(Path.is_file, datasets)]
    return _lang_of_pairs(files[0]) if files else "en"


@cache
def _lang_of_pairs(file: Path) -> str:
    import pyarrow.parquet as pq  # Every command reads manifests, and few meet an older model.

    if file.suffix == ".parquet":
        try:
            batches = pq.ParquetFile(file).iter_batches(columns=["text"])
            return find_lang(text for batch in batches for text in batch["text"].to_pylist())
        except (OSError, ValueError) as error:
            cause = first_line(error)
            raise RecoveryError(
                f"{file.parent} is damaged ({cause}). Remove it and build it again."
            ) from error
    return find_lang(json.loads(row)["text"] for row in file.read_bytes().splitlines())


def _redundancy_study(record: Record, folder: Path) -> None:
    """Format 2 stored its preset. Format 1 stored only its stages' settings."""
    config = record.pop("preset", None) or {}
    found = {
        file.parent.name: json.loads(file.read_bytes())["settings"]
        for pattern in ("*/recovery.json", "tasks/*/*/recovery.json")
        for file in sorted(folder.glob(pattern))
    }
    training = {key: value for key, value in found.get("model", {}).items() if key != "dataset"}
    config["training"] = config.get("training", {}) | training
    config["estimation"] = config.get("estimation", {}) | {"keep_unknown": True}
    for settings in found.values():
        config |= {key: settings[key] for key in ("scramblings", "seed") if "scramblings" in settings}
    if record["format_version"] == 1:
        reranked = "distilgpt2" in str(found.get("pmi", {}).get("reranker"))
        on_wikipedia = found.get("pairs", {}).get("corpus") == "wikipedia"
        if reranked or (on_wikipedia and training.get("objective") == "bag"):
            config |= deepcopy(_OLDER["first laptop"])
    if record.pop("analysis", 1) == 1:
        config["regression"] = config.get("regression", {}) | deepcopy(_OLDER["first regression"])
    record.update(config=config, inherited=None)


def _redundancy_stage(record: Record) -> None:
    record["kind"] = "stage"
    settings, facts = record["settings"], record.setdefault("facts", {})
    if "classifier" in settings:
        settings.update(lang="en", classifier_precision=settings.get("classifier_precision") or "fp32")
        facts.setdefault("bf16", False)
    if "prior" in settings:
        settings["keep_unknown"] = True
    if "predictor" in settings:
        departures = settings.pop("departures", None) or []
        settings["scale"] = 2 if "scale=2" in departures else 1
        settings["length_slopes"] = "length_slopes=True" in departures
        # That factor's null kept each task's own slope for length.
        facts["log_bayes_factor_mean_length"] = facts.get("log_bayes_factor_length")
        facts["log_bayes_factor_length"] = None


def _with_order_columns(table: "DataFrame", record: Record) -> "DataFrame":
    """Format 1 did not store them. They follow from its `log2_q`, if that was renormalised."""
    if "log2_q" not in table or "redundancy" in table:
        return table
    chance = table.text.map(chance_bits)
    information = 0 - table.log2_q if record["settings"]["renormalise"] else nan
    redundancy = 1 - information / chance.where(chance > 0)
    return table.assign(order_information=information, chance_bits=chance, redundancy=redundancy)
