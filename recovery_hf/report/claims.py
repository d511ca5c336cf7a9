"""A paper's claims with their verdicts: as rows of `claims.csv`, as a section, and as a list."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan
from typing import Literal

import pandas as pd
from markupsafe import Markup

from recovery_hf.report.page import Block, Section, Table
from recovery_hf.report.tables import with_interval
from recovery_hf.report.wording import in_words

Verdict = Literal["holds", "fails", "undecided"]
_VERBS = {
    "holds": ("holds", "hold"),
    "fails": ("fails", "fail"),
    "undecided": ("is undecided", "are undecided"),
}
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

    @property
    def shown(self) -> str:
        return with_interval(self.estimate, self.ci_low, self.ci_high)

    @property
    def scope(self) -> str:
        """What it was measured on, where that differs from claim to claim."""
        return ""


@dataclass(frozen=True)
class Judgement:
    """`untested` gives, by the claim's number, its statement and what the study lacks for it."""

    paper: str
    findings: Sequence[Finding]
    untested: dict[int, str]

    @property
    def frame(self) -> pd.DataFrame:
        rows = [vars(finding) for finding in self.findings]
        return pd.DataFrame(rows, columns=list(rows[0] if rows else Finding.__annotations__))

    @property
    def tally(self) -> str:
        verdicts = [finding.verdict for finding in self.findings]
        claims = f"the {self.paper}'s {len(verdicts) + len(self.untested)} claims"
        if not verdicts:
            return f"This study can test none of {claims}."
        counts = {verdict: verdicts.count(verdict) for verdict in _VERBS if verdict in verdicts}
        outcome = in_words(f"{count} {_VERBS[verdict][count > 1]}" for verdict, count in counts.items())
        tested = f", this study can test {len(verdicts)}. Of those," if self.untested else ","
        return f"Of {claims}{tested} {outcome}."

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


def decide(
    estimate: float, low: float, high: float, threshold: float, doubt: str = "", gap: str = ""
) -> tuple[Verdict, str]:
    """The verdict and its note. With a `doubt` there is none. With a `gap`, a claim can fail but not hold."""
    if doubt or isnan(estimate):
        return "undecided", doubt or "The estimate has no value, since a score that it divides by is zero."
    if high < threshold:
        return "fails", ""
    if low <= threshold:
        return "undecided", "The interval includes the threshold."
    return "undecided" if gap else "holds", gap
