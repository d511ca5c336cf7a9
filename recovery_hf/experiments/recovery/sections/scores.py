"""The main table: every system's last test scores, beside the floor and the ceiling."""

import pandas as pd

from recovery_hf.core.intervals import paired_test
from recovery_hf.decoding.config import DECODERS
from recovery_hf.decoding.systems import objection
from recovery_hf.experiments.recovery.results import CELL, Results
from recovery_hf.experiments.recovery.sections.naming import readable
from recovery_hf.experiments.recovery.sections.wording import names_of
from recovery_hf.report.page import Section, Table
from recovery_hf.report.tables import as_text, number, with_interval
from recovery_hf.report.wording import in_words

_KEYS = [*CELL, "setup"]


def main_table(results: Results) -> Table:
    systems = ["copy", *DECODERS, *(system.name for system in results.config.prompted), "observer", "inverse"]
    rows = results.table[results.table.final & results.table.system.isin(systems)]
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
    text = [
        f"{number(row.mean)} ± {number(row.sd)}"
        if row.seeds > 1
        else with_interval(row.mean, row.ci_low, row.ci_high)
        if row.seeds
        else number(row.mean)
        for row in frame.itertuples()
    ]
    shown = (
        pd.Series(text, frame.index)
        .unstack(sort=False)
        .reindex(columns=results.config.scoring.keys)
        .reset_index()
    )
    caption = (
        "Test scores at the last step. For one seed, the 95% interval over lines; for several, their mean "
        "± standard deviation. The references' intervals are in the CSV file."
    )
    return Table("recovery", caption, frame.reset_index(), readable(shown))


def main_text(results: Results) -> str:
    means = main_table(results).frame.set_index([*_KEYS, "metric"])["mean"].unstack(sort=False)
    return as_text(readable(means.reset_index())).to_string(index=False)


def recovery(results: Results) -> Section:
    blocks: list[Table | str] = [main_table(results)]
    answer = (
        "The table has each system's scores. With exact_match among them, each would be tested against copy."
    )
    if "exact_match" in results.final:
        tests = _against_copy(results)
        answer = _answer(tests)
        caption = "Exact match less that of copy, paired by line and averaged over seeds."
        blocks.append(Table("against-copy", caption, tests, readable(tests), folded=True))
    return Section(
        "How much of the original lines each system gets back. The floor is copy, which returns its input; "
        "the ceiling is inverse, where the language has one.",
        [*blocks, *_caveats(results)],
        answer,
    )


def _answer(tests: pd.DataFrame) -> str:
    ahead, behind = tests[tests.ci_low > 0], tests[tests.ci_high < 0]
    level = tests.drop([*ahead.index, *behind.index])
    if ahead.empty:
        answer = "No model surely gets more lines exactly right than copy, which does nothing."
    else:
        cases = f"{len(ahead)} of {len(tests)} cases" if len(ahead) < len(tests) else "every case"
        points = dict.fromkeys(f"{100 * lead:.0f}" for lead in ahead.difference.agg(["min", "max"]))
        answer = (
            f"In {cases}, the models get more lines exactly right than copy, which does nothing: "
            f"{' to '.join(points)} more in every 100."
        )
    if len(behind):
        answer += f" They do worse than copy for {in_words(names_of(behind, tests))}."
    if len(level) and len(ahead):
        answer += f" It is too close to call for {in_words(names_of(level, tests))}."
    return answer


def _against_copy(results: Results) -> pd.DataFrame:
    per_line = results.lines.groupby([*_KEYS, "line"], sort=False).exact_match.mean()
    lists = per_line.groupby(_KEYS, sort=False).agg(list)
    rows = []
    for *cell, setup in results.final[_KEYS].itertuples(index=False):
        test = paired_test(
            lists[*cell, setup], lists[*cell, "copy"], resamples=results.config.scoring.resamples
        )
        rows.append(dict(zip(_KEYS, [*cell, setup], strict=True)) | vars(test))
    return pd.DataFrame(rows)


def _caveats(results: Results) -> list[str]:
    languages = results.languages.values()
    caveats = []
    if "bleu" in results.final and (results.lines.words < 4).any():
        caveats.append("BLEU-4 scores a line of under four words below 1 even where it is exactly right.")
    kinds = {system: system for system in results.config.reference_systems}
    for system, kind in (kinds | {system.name: system.decoder for system in results.config.prompted}).items():
        if names := dict.fromkeys(language.name for language in languages if objection(kind, language)):
            caveats.append(f"The system {system} does not apply to {', '.join(names)}.")
    flagged = [
        scored.record["flagged"] for scored in results.sets if scored.final and "flagged" in scored.record
    ]
    overlong, cut = (max(counts[flag] for counts in flagged) for flag in ("overlong", "cut"))
    if overlong:
        caveats.append(
            f"Up to {overlong} test lines did not fit a model. They count as empty predictions, and are left "
            "out of output ADL and perplexity."
        )
    if cut:
        caveats.append(
            f"Up to {cut} of a model's predictions reached the length limit, and are scored as cut."
        )
    if skipped := max(model["overlong_training_lines"] for model in results.models.values()):
        caveats.append(f"Up to {skipped} training lines did not fit a model, and were skipped.")
    return caveats
