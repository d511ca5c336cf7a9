"""The main table: every system's last test scores, beside the floor, the ceiling and the paper's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from recovery_hf.core.tokens import tokenizer_of
from recovery_hf.corpora.corpus import without_secrets
from recovery_hf.decoding.systems import DECODERS, REFERENCES, objection
from recovery_hf.experiments.recovery.analysis import Analysis
from recovery_hf.experiments.recovery.claims.jackknife import interval
from recovery_hf.experiments.recovery.grid import Cell, Run, cells_of
from recovery_hf.experiments.recovery.results import CELL, Results, faithfulness, with_values
from recovery_hf.experiments.recovery.sections.parts import MOST_UNFOLDED_ROWS, readable, readable_table
from recovery_hf.report.page import Section, Table, Unsupported
from recovery_hf.report.tables import as_text, interval_columns, number, with_interval
from recovery_hf.report.wording import counted, in_words
from recovery_hf.runs.config import build, read_settings
from recovery_hf.scoring.catalogue import title
from recovery_hf.training.config import Finetuning
from recovery_hf.training.jobs import recipe_settings

_KEYS = [*CELL, "setup"]
_ROLES = {
    "copy": "copy (floor)",
    "ngram": "ngram (told the rule)",
    "observer": "observer (told the rule)",
    "inverse": "inverse (ceiling)",
}
_PUBLISHED = yaml.safe_load(Path(__file__).with_name("published.yaml").read_bytes())
_UNCOMPARED = ("seed", "save_every", "validation_lines", "test_every_checkpoint", "base_model", "decoders")


def main_table(results: Results) -> Table:
    systems = ["copy", *DECODERS, *(system.name for system in results.config.prompted), *REFERENCES]
    systems.sort(key=lambda system: system == "inverse")
    metrics = list(dict.fromkeys(key for scoring in results.scoring.values() for key in scoring.keys))
    rows = results.table[results.table.final & results.table.system.isin(systems)]
    rows = rows[rows.metric.isin(metrics)]
    rows = pd.concat(
        cell.sort_values("system", key=lambda s: s.map(systems.index), kind="stable")
        for _, cell in rows.groupby(CELL, sort=False)
    )
    frame = rows.groupby([*_KEYS, "metric"], sort=False).agg(
        mean=("value", "mean"),
        sd=("value", "std"),
        ci_low=("ci_low", "min"),
        ci_high=("ci_high", "max"),
        seeds=("seed", "count"),
        n=("n", "min"),
    )
    # An interval over lines belongs to one run, not to a mean of several.
    frame.loc[frame.seeds > 1, ["ci_low", "ci_high"]] = None
    shown = pd.Series(list(map(_with_spread, frame.itertuples())), frame.index).unstack(sort=False)
    shown = shown[with_values(shown, metrics)].reset_index()
    shown["setup"] = shown.setup.replace(_ROLES)
    caption = f"Test scores at the last step. The models have {_spread(frame.seeds)}."
    if "perplexity" in shown:
        caption += " Perplexity is that of the predictions, as another language model judges them."
    return Table("recovery", caption, frame.reset_index(), readable(shown), len(shown) > MOST_UNFOLDED_ROWS)


def _spread(seeds: pd.Series) -> str:
    if seeds.max() <= 1:
        return "95% intervals over lines"
    single = ", or a 95% interval over lines where one seed is scored" if (seeds == 1).any() else ""
    return f"the mean ± standard deviation over seeds{single}"


def _with_spread(row: Any) -> str:
    if pd.notna(row.sd):
        return f"{number(row.mean)} ± {number(row.sd)}"
    return with_interval(row.mean, row.ci_low, row.ci_high) if row.seeds else number(row.mean)


def main_text(results: Results) -> str:
    means = main_table(results).frame.set_index([*_KEYS, "metric"])["mean"].unstack(sort=False)
    return as_text(readable(means.reset_index())).to_string(index=False)


def recovery(study: Analysis) -> Section:
    notes, blocks = " ".join(_notes(study)), [main_table(study)]
    if not faithfulness(study.final):
        return Section(notes, blocks)
    groups = study.evidence.shown
    # With few seeds, an interval may reach past what two scores can differ by.
    tests = pd.DataFrame(
        group.labels(language)
        | interval_columns("difference", *np.clip(interval(group.lead(language)), -1, 1))
        for group in groups
        for language in group.languages
    )
    score, behind = title(groups[0].metric), tests[tests.difference_ci_low <= 0]
    answer = f"In {score}, every model beats copy."
    if len(behind) == len(tests):
        answer = f"In {score}, no model clearly beats copy."
    elif len(behind):
        varying = readable(tests[[key for key in _KEYS if tests[key].nunique() > 1]])
        names = varying.loc[behind.index].agg(" / ".join, axis=1)
        answer = f"In {score}, the models clearly beat copy, except for {in_words(names)}."
    caption = f"The models' {score} less that of copy, paired by line, with 95% intervals."
    return Section(notes, [*blocks, readable_table("against-copy", caption, tests, folded=True)], answer)


def _notes(results: Results) -> list[str]:
    notes = []
    kinds = {system: system for system in results.config.reference_systems}
    kinds |= {system.name: system.decoder for system in results.config.prompted}
    for system, kind in kinds.items():
        names = [name for name, language in results.languages.items() if objection(kind, language)]
        if names:
            notes.append(f"The system {system} does not apply to {in_words(names)}.")
    flagged = [one.record["flagged"] for one in results.sets if one.final and "flagged" in one.record]
    overlong, cut = (max(counts[flag] for counts in flagged) for flag in ("overlong", "cut"))
    if overlong:
        notes.append(
            f"Up to {overlong} test lines did not fit a model. They count as empty predictions, and are left "
            "out of output ADL and perplexity."
        )
    if cut:
        notes.append(f"Up to {cut} of a model's predictions reached the length limit, and are scored as cut.")
    skipped = max(model["overlong_training_lines"] for model in results.models.values())
    if skipped:
        notes.append(f"Up to {skipped} training lines did not fit a model, and were skipped.")
    return notes


def published_values(results: Results) -> Section:
    runs = [run for run in results.models if _published(run.cell)]
    frame = pd.DataFrame(_matches(results, runs))
    if frame.empty:
        raise Unsupported(
            "Needs an English corpus named bnc_spoken or gutenberg, at 10,000 or 100,000 lines, in one of "
            "the recovery paper's languages."
        )
    found = [(text, run.cell.language) for run in runs for text in _differences(results, run)]
    listed = pd.DataFrame(found, columns=["difference", "languages"]).drop_duplicates()
    listed = listed.groupby("difference", sort=False, as_index=False).agg(", ".join)
    return Section(
        "Our scores beside the recovery paper's, where corpus, language and size correspond. The set-ups "
        "differ as listed, so a gap between two numbers has more than one possible cause.",
        [
            readable_table("published", "Test scores at the last step.", frame),
            Table("published-differences", "How this study's set-up differs.", listed, folded=True),
        ],
        f"Of the {len(frame)} scores that have a published counterpart, ours is higher for "
        f"{(frame.ours > frame.published).sum()} and lower for {(frame.ours < frame.published).sum()}.",
    )


def _published(cell: Cell) -> dict[str, float]:
    scores = _PUBLISHED["scores"].get(cell.corpus, {}).get(cell.language, {}).get(cell.size)
    if not scores or cell.lang != "en":
        return {}
    return scores | _PUBLISHED["damage"][cell.corpus].get(cell.language, {})


def _matches(results: Results, runs: list[Run]) -> Iterator[dict[str, object]]:
    """Only the paper's own variant of a metric is set against its value, and only where the study has it."""
    floor, inputs = results.reference("copy"), results.reference("input")
    for cell in cells_of(runs):
        key, published = (cell.corpus, cell.language, cell.size), _published(cell)
        by_setup = results.final.groupby(CELL).get_group(key).set_index("setup")
        by_setup = pd.concat([by_setup, inputs.loc[[key]].set_axis(["input"])])
        for metric in with_values(by_setup, published):
            for setup, ours in by_setup[metric].dropna().items():
                values = {"published": published[metric], "ours": ours, "copy": floor.loc[key].get(metric)}
                yield results.labels(cell) | {"setup": setup, "metric": metric} | values


def _differences(results: Results, run: Run) -> Iterator[str]:
    config, origin, dataset = results.config, results.models[run]["origin"], results.datasets[run.cell]
    yield "Models read token ids. The paper decoded each perturbed line to text and encoded it again."
    yield "The loss is on the answer alone. The paper's code also scored the padding."
    source = without_secrets(dataset["settings"]["test_corpus"] or "the corpus")
    yield f"The test set is {dataset['counts']['test']:,} lines of {source}, with our own random draws."
    scoring, unit = run.cell.scoring, tokenizer_of(dataset).unit
    if scoring.convention != "paper":
        yield "Scores follow our conventions. The paper's BLEU and arcs need scoring.convention: paper."
    if unit != "token":
        yield f"The rule moves the unit {unit}, not token."
    if run.cell.language in _PUBLISHED["differences"]:
        yield _PUBLISHED["differences"][run.cell.language]
    if "phrase" in run.cell.language and config.parsing.phrases != "benepar":
        yield "Phrases come from a dependency parse, not from benepar."
    if origin["base_model"] != dataset["language"]["checkpoint"]:
        yield f"The base model is {origin['base_model']}, not Kallini et al.'s 124M-parameter checkpoint."
    if scoring.parser != "en_core_web_trf":
        yield f"The parser is {scoring.parser or 'none'}, not en_core_web_trf."
    if len(config.seeds) != 5:
        yield f"The mean is over {counted(len(config.seeds), 'seed')}, not 5."
    paper = recipe_settings(build(Finetuning, read_settings("paper", "train")))
    if run.cell.size == 10_000:
        yield "The paper does not give its steps at 10,000 lines; 500 would be as many epochs as at 100,000."
        paper |= {name: paper[name] // 10 for name in ("steps", "warmup_steps")}
    ours = recipe_settings(run.cell.recipe)
    changed = [
        f"{name} {ours[name]} (paper: {value})"
        for name, value in paper.items()
        if ours[name] != value and name not in _UNCOMPARED
    ]
    if changed:
        yield f"Recipe: {'; '.join(changed)}."
