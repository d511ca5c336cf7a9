"""A paper's claims, put to an experiment's results: the verdicts, `claims.csv`, and their part of a report.

An experiment gives only its list of `Claim`s, each with the function that measures it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from math import isnan
from pathlib import Path
from typing import Generic, Literal, TypeVar

import pandas as pd
from markupsafe import Markup

from recovery_hf.report.page import Block, Section, Table, Unsupported
from recovery_hf.report.tables import with_interval
from recovery_hf.report.wording import in_words
from recovery_hf.runs.storage import write_csv

Evidence = TypeVar("Evidence")
Verdict = Literal["holds", "fails", "undecided"]
_SINGULAR = {"holds": "holds", "fails": "fails", "undecided": "is undecided"}
_PLURAL = {"holds": "hold", "fails": "fail", "undecided": "are undecided"}
_CARD = Markup(
    '<div class="claim"><h3><span class="verdict {0.verdict}">{0.verdict}</span> {0.number}. {0.claim}</h3>'
    "<p><em>The claim:</em> {0.meaning}</p><p><em>What came out:</em> {0.figures} {0.note}</p>"
    "<p><small>Estimate: {0.shown}, against a threshold of {0.threshold:g}. {0.measure} {0.scope}</small></p>"
    "</div>"
)
_ITEM = Markup(
    '<li><span class="verdict {0.verdict}">{0.verdict}</span> {0.claim}. <small>{0.meaning}</small></li>'
)


@dataclass(frozen=True)
class Measurement:
    """An estimate with the two ends of its interval, and the `figures` behind it, in words.

    With a `doubt`, there is no verdict. With a `gap`, the claim can fail but cannot hold. A `remark` joins
    the note. `scope` says what was measured, and `columns` gives that as further columns of `claims.csv`.
    """

    interval: tuple[float, float, float]
    figures: str
    doubt: str = ""
    gap: str = ""
    remark: str = ""
    score: str = ""
    scope: str = ""
    columns: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Claim(Generic[Evidence]):
    """`measure` raises `Unsupported` if the evidence cannot test the claim.

    `estimate` says what is measured; in it, {score} stands for the measurement's `score`.
    """

    statement: str
    meaning: str
    estimate: str
    threshold: float
    measure: Callable[[Evidence], Measurement]


@dataclass(frozen=True)
class Finding:
    """A row of `claims.csv`. `note` says why there is no verdict, or what the interval leaves out."""

    claim: str
    verdict: Verdict
    estimate: float
    ci_low: float
    ci_high: float
    threshold: float
    number: int
    meaning: str
    measure: str
    figures: str
    note: str
    scope: str = ""
    columns: Mapping[str, object] = field(default_factory=dict)

    @property
    def shown(self) -> str:
        return with_interval(self.estimate, self.ci_low, self.ci_high)


@dataclass(frozen=True)
class Judgement:
    """`untested` gives, by the claim's number, its statement and what the study lacks for it."""

    paper: str
    findings: Sequence[Finding]
    untested: dict[int, str]

    @property
    def frame(self) -> pd.DataFrame:
        names = [one.name for one in fields(Finding) if one.name not in ("scope", "columns")]
        rows = [{name: getattr(one, name) for name in names} | dict(one.columns) for one in self.findings]
        return pd.DataFrame(rows) if rows else pd.DataFrame(columns=names)

    def write(self, folder: Path) -> None:
        write_csv(folder / "claims.csv", self.frame)

    @property
    def tally(self) -> str:
        verdicts = [finding.verdict for finding in self.findings]
        claims = f"the {self.paper}'s {len(verdicts) + len(self.untested)} claims"
        if not verdicts:
            return f"This study can test none of {claims}."
        counts = {verdict: verdicts.count(verdict) for verdict in _SINGULAR if verdict in verdicts}
        outcome = in_words(
            f"{count} {_SINGULAR[verdict] if count == 1 else _PLURAL[verdict]}"
            for verdict, count in counts.items()
        )
        if self.untested:
            return f"Of {claims}, this study can test {len(verdicts)}. Of those, {outcome}."
        return f"Of {claims}, {outcome}."

    def as_list(self) -> Markup:
        return Markup("{}<ul>{}</ul>").format(self.tally, Markup().join(map(_ITEM.format, self.findings)))

    def as_section(self) -> Section:
        blocks: list[Block] = [_CARD.format(finding) for finding in self.findings]
        blocks += [f"Not tested: {number}. {reason}" for number, reason in self.untested.items()]
        if self.findings:
            frame = self.frame
            shown = frame[["number", "claim", "verdict"]].assign(
                estimate=[finding.shown for finding in self.findings], threshold=frame.threshold
            )
            blocks.append(Table("claims", "The verdicts as a table.", frame, shown, folded=True))
        return Section(
            "Each claim has one estimate, and a fixed threshold. The claim holds if the estimate's interval "
            "lies above the threshold, fails if it lies below, and is otherwise undecided. A verdict speaks "
            "of these models on this text.",
            blocks,
            self.tally,
        )


def judge(paper: str, claims: Sequence[Claim[Evidence]], evidence: Evidence) -> Judgement:
    findings, untested = [], {}
    for number, claim in enumerate(claims, 1):
        try:
            found = claim.measure(evidence)
        except Unsupported as needs:
            untested[number] = f"{claim.statement}. {needs}"
            continue
        estimate, low, high = found.interval
        verdict, note = _decide(estimate, low, high, claim.threshold, found.doubt, found.gap)
        finding = Finding(
            claim=claim.statement,
            verdict=verdict,
            estimate=estimate,
            ci_low=low,
            ci_high=high,
            threshold=claim.threshold,
            number=number,
            meaning=claim.meaning,
            measure=claim.estimate.format(score=found.score),
            figures=found.figures,
            note=f"{note} {found.remark}".strip(),
            scope=found.scope,
            columns=found.columns,
        )
        findings.append(finding)
    return Judgement(paper, findings, untested)


def _decide(
    estimate: float, low: float, high: float, threshold: float, doubt: str, gap: str
) -> tuple[Verdict, str]:
    """The verdict and its note."""
    if doubt or isnan(estimate):
        return "undecided", doubt or "The estimate has no value, since a score that it divides by is zero."
    if high < threshold:
        return "fails", ""
    if low <= threshold:
        return "undecided", "The interval includes the threshold."
    if gap:
        return "undecided", gap
    return "holds", ""
