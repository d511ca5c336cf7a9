"""Each claim's verdict, and the rows of `claims.csv`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isnan
from typing import Literal

import pandas as pd

from recovery_hf.report.page import Unsupported
from recovery_hf.scoring.catalogue import title
from recovery_hf.study.claims.criteria import CLAIMS, Claim, Measurement
from recovery_hf.study.claims.draws import smallest
from recovery_hf.study.claims.evidence import Evidence

VERDICTS = ("holds", "fails", "undecided")


@dataclass(frozen=True)
class Finding:
    """A row of `claims.csv`. `note` says why there is no verdict, or what the interval leaves out."""

    claim: str
    verdict: Literal["holds", "fails", "undecided"]
    estimate: float
    ci_low: float
    ci_high: float
    threshold: float
    number: int
    meaning: str
    measure: str
    figures: str
    corpus: str
    train_size: str
    system: str
    languages: str
    seeds: int
    lines: int
    note: str


@dataclass(frozen=True)
class Judgement:
    """`untested` gives, by the claim's number, what the study lacks for it."""

    findings: Sequence[Finding]
    untested: dict[int, str]

    @property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(map(vars, self.findings), columns=list(Finding.__annotations__))


def judge(evidence: Evidence) -> Judgement:
    findings, untested = [], {}
    for number, claim in enumerate(CLAIMS, 1):
        try:
            findings.append(_finding(number, claim, title(evidence.metric), claim.measure(evidence)))
        except Unsupported as needs:
            untested[number] = str(needs)
    return Judgement(findings, untested)


def _finding(number: int, claim: Claim, score: str, found: Measurement) -> Finding:
    margin, groups = smallest(found.margins), found.groups
    verdict: Literal["holds", "fails", "undecided"] = "undecided"
    if found.doubt or isnan(margin.estimate):
        note = found.doubt or "The estimate has no value, since a score that it divides by is zero."
    elif margin.high < claim.threshold:
        verdict, note = "fails", ""
    elif margin.low <= claim.threshold:
        note = "The interval includes the threshold."
    else:
        verdict, note = "undecided" if found.gap else "holds", found.gap
    rows = [group.rows(language) for group in groups for language in found.languages]
    if (seeds := min(one.seed.nunique() for one in rows)) == 1:
        note += " With one seed, the interval is over lines alone."
    return Finding(
        *(claim.statement, verdict, margin.estimate, margin.low, margin.high, claim.threshold),
        *(number, claim.meaning, claim.estimate.format(score=score), found.figures),
        corpus=_each(group.text for group in groups),
        train_size=_each(group.size for group in groups),
        system=groups[0].setup,
        languages=_each(found.languages),
        seeds=seeds,
        lines=min(one.line.nunique() for one in rows),
        note=note.strip(),
    )


def _each(values: Iterable[object]) -> str:
    return ", ".join(map(str, dict.fromkeys(values)))
