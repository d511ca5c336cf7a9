"""A paper's claims, put to an experiment's results: the verdicts, `claims.csv`, and their part of a report.

An experiment gives only its list of `Claim`s, each with the function that measures it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from math import isnan, nan
from pathlib import Path
from typing import Generic, Literal, TypeVar

import pandas as pd
from markupsafe import Markup

from recovery_hf.report.page import Block, Section, Table, Unsupported, bullets
from recovery_hf.report.tables import with_interval
from recovery_hf.report.wording import in_words
from recovery_hf.runs.storage import write_csv

Evidence = TypeVar("Evidence")
Verdict = Literal["holds", "fails", "undecided", "not tested"]
FEWEST_SEEDS = 3
# Other random draws would move an interval's ends, but by less than this share of its width.
_SIMULATION_ERROR = 0.1
_VERBS: dict[Verdict, tuple[str, str]] = {
    "holds": ("holds", "hold"),
    "fails": ("fails", "fail"),
    "undecided": ("is undecided", "are undecided"),
    "not tested": ("is not tested", "are not tested"),
}
_CARD = Markup(
    '<div class="claim"><h3><span class="verdict {0.verdict}">{0.verdict}</span> {0.number}. {0.claim}</h3>'
    "<p><em>The claim:</em> {0.meaning}</p><p><em>What came out:</em> {0.figures} {0.note}</p>"
    "<p><small>{0.measure} It is {0.shown}, against a threshold of {0.threshold:g}. {0.scope}</small></p>"
    "</div>"
)


@dataclass(frozen=True)
class Measurement:
    """An estimate with the two ends of its interval, and the `figures` behind it, in words.

    With a `doubt`, there is no verdict. With a `gap`, the claim can fail but cannot hold. A `remark` joins
    the note. `scope` says what was measured, and `columns` gives that as further columns of `claims.csv`.
    A `simulated` interval comes from random draws.
    """

    interval: tuple[float, float, float]
    figures: str
    doubt: str = ""
    gap: str = ""
    remark: str = ""
    score: str = ""
    scope: str = ""
    columns: Mapping[str, object] = field(default_factory=dict)
    simulated: bool = False


@dataclass(frozen=True)
class Claim(Generic[Evidence]):
    """`measure` raises `Unsupported` if the evidence cannot test the claim, or does not meet its premise.

    `estimate` says what is measured; in it, {score} stands for the measurement's `score`.
    """

    statement: str
    meaning: str
    estimate: str
    threshold: float
    measure: Callable[[Evidence], Measurement]


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A row of `claims.csv`. `note` says why the claim neither holds nor fails."""

    claim: str
    verdict: Verdict = "not tested"
    estimate: float = nan
    ci_low: float = nan
    ci_high: float = nan
    threshold: float
    number: int
    meaning: str
    measure: str = ""
    figures: str = ""
    note: str = ""
    scope: str = ""
    columns: Mapping[str, object] = field(default_factory=dict)

    @property
    def shown(self) -> str:
        return with_interval(self.estimate, self.ci_low, self.ci_high)


@dataclass(frozen=True)
class Judgement:
    paper: str
    findings: Sequence[Finding]

    @property
    def frame(self) -> pd.DataFrame:
        names = [one.name for one in fields(Finding) if one.name not in ("scope", "columns")]
        return pd.DataFrame(
            {name: vars(one)[name] for name in names} | {**one.columns} for one in self.findings
        )

    def write(self, folder: Path) -> None:
        write_csv(folder / "claims.csv", self.frame)

    @property
    def tested(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict != "not tested"]

    @property
    def tally(self) -> str:
        verdicts = [finding.verdict for finding in self.findings]
        claims = f"the {self.paper}'s {len(verdicts)} claims"
        if not self.tested:
            reasons = {finding.note for finding in self.findings}
            return f"This study tests none of {claims}. {reasons.pop() if len(reasons) == 1 else ''}".strip()
        counts = ((verdicts.count(verdict), *forms) for verdict, forms in _VERBS.items())
        return f"Of {claims}, {in_words(f'{n} {one if n == 1 else many}' for n, one, many in counts if n)}."

    @property
    def outcome(self) -> str:
        """The tally, and each claim that holds or fails."""
        decided = (f"“{one.claim}” {one.verdict}." for one in self.tested if one.verdict != "undecided")
        return " ".join([self.tally, *decided])

    def as_section(self) -> Section:
        untested = [one for one in self.findings if one.verdict == "not tested"]
        if not self.tested and len({one.note for one in untested}) == 1:
            raise Unsupported(untested[0].note)
        blocks: list[Block] = [_CARD.format(finding) for finding in self.tested]
        if untested:
            reasons = bullets(f"Claim {one.number}: {one.claim}. {one.note}" for one in untested)
            blocks += [Markup("<h3>Not tested</h3>"), reasons]
        shown = self.frame[["number", "claim", "verdict"]].assign(
            estimate=[finding.shown for finding in self.findings], threshold=self.frame.threshold
        )
        return Section(
            "A claim holds if its estimate's interval lies above a fixed threshold, and fails if it lies "
            "below. A verdict speaks of these models on this text.",
            [*blocks, Table("claims", "The verdicts as a table.", self.frame, shown, folded=True)],
            self.tally,
        )


def judge(paper: str, claims: Sequence[Claim[Evidence]], evidence: Evidence) -> Judgement:
    return Judgement(paper, [_finding(number, claim, evidence) for number, claim in enumerate(claims, 1)])


def _finding(number: int, claim: Claim[Evidence], evidence: Evidence) -> Finding:
    untested = Finding(claim=claim.statement, threshold=claim.threshold, number=number, meaning=claim.meaning)
    try:
        found = claim.measure(evidence)
    except Unsupported as reason:
        return replace(untested, note=str(reason))
    estimate, low, high = found.interval
    verdict, note = _decide(found, claim.threshold)
    return replace(
        untested,
        verdict=verdict,
        estimate=estimate,
        ci_low=low,
        ci_high=high,
        measure=claim.estimate.format(score=found.score),
        figures=found.figures,
        note=f"{note} {found.remark}".strip(),
        scope=found.scope,
        columns=found.columns,
    )


def _decide(found: Measurement, threshold: float) -> tuple[Verdict, str]:
    """The verdict and its note."""
    estimate, low, high = found.interval
    if found.doubt or isnan(estimate):
        return "undecided", found.doubt or "The estimate has no value, since it divides by a score of zero."
    if low <= threshold <= high:
        return "undecided", "The interval includes the threshold."
    if found.simulated and max(low - threshold, threshold - high) < _SIMULATION_ERROR * (high - low):
        return (
            "undecided",
            "The interval ends so near the threshold that other random draws could include it.",
        )
    if high < threshold:
        return "fails", ""
    return ("undecided", found.gap) if found.gap else ("holds", "")
