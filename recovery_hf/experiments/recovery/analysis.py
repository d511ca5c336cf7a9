"""A study's results, with what is worked out from them: for its report, and as data for its user."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from recovery_hf.core.errors import checked_path
from recovery_hf.experiments.recovery.claims.criteria import CLAIMS
from recovery_hf.experiments.recovery.claims.evidence import Evidence
from recovery_hf.experiments.recovery.learnability import Learnability, learnability_of
from recovery_hf.experiments.recovery.results import CELL, COLUMNS, Results, lines_of
from recovery_hf.report.claims import Judgement, judge
from recovery_hf.scoring.files import read_predictions

_LINE_COLUMNS = [
    *CELL,
    *("seed", "step", "system", "objective", "architecture", "english_control"),
    *("item", "line", "words", "text", "perturbed", "prediction", "predicted_words", "overlong", "cut"),
]


class Analysis(Results):
    """What a report's sections are given. Each part is computed once, however many sections ask for it."""

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence.of(self)

    @cached_property
    def judgement(self) -> Judgement:
        return judge("recovery paper", CLAIMS, self.evidence)

    @cached_property
    def learnability(self) -> Learnability:
        return learnability_of(self)

    def test_lines(self) -> pd.DataFrame:
        """The rows of `lines.parquet`. An `item` is one text of one corpus, under whatever language."""
        sets = [one for one in self.sets if one.final and "words" in one.record]
        predictions = [line for one in sets for line in read_predictions(one.predictions)]
        lines = lines_of(sets).assign(
            text=[line.pair.text for line in predictions],
            perturbed=[line.pair.perturbed for line in predictions],
            prediction=[line.prediction for line in predictions],
            overlong=[line.overlong for line in predictions],
            cut=[line.cut for line in predictions],
        )
        lines["item"] = lines.groupby(["corpus", "text"], sort=False).ngroup()
        metrics = [name for name in self.table.metric.unique() if name in lines]
        counts = dict.fromkeys(["seed", "step", "words", "predicted_words"], "Int64")
        types = counts | {"english_control": "boolean", "objective": "string", "architecture": "string"}
        return lines.reindex(columns=[*_LINE_COLUMNS, *metrics]).astype(types)


@dataclass(frozen=True)
class StudyTables:
    """The rows of `results.csv`, `claims.csv` and `lines.parquet`."""

    scores: pd.DataFrame
    claims: pd.DataFrame
    lines: pd.DataFrame


def load_results(folder: str | Path) -> StudyTables:
    """What the study in `folder` has scored so far, as DataFrames. Nothing is written there."""
    study = Analysis(checked_path("folder", folder))
    for _, _, fault in study.damaged:
        raise fault
    return StudyTables(study.table[COLUMNS], study.judgement.frame, study.test_lines())
