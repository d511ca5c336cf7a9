"""Each claim's verdict, with the part of the grid that it rests on."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

from recovery_hf.experiments.recovery.claims.criteria import CLAIMS, Claim, Measurement
from recovery_hf.experiments.recovery.claims.draws import smallest
from recovery_hf.experiments.recovery.claims.evidence import Evidence
from recovery_hf.report.claims import Finding, Judgement, decide
from recovery_hf.report.page import Unsupported
from recovery_hf.report.wording import counted
from recovery_hf.scoring.catalogue import title


@dataclass(frozen=True)
class GridFinding(Finding):
    corpus: str
    train_size: str
    system: str
    languages: str
    seeds: int
    lines: int

    @property
    def scope(self) -> str:
        return (
            f"Corpus: {self.corpus}. Training lines: {self.train_size}. System: {self.system}. "
            f"{counted(self.seeds, 'seed')} and {counted(self.lines, 'test line')}."
        )


def judge(evidence: Evidence) -> Judgement:
    findings, untested = [], {}
    for number, claim in enumerate(CLAIMS, 1):
        try:
            findings.append(_finding(number, claim, title(evidence.metric), claim.measure(evidence)))
        except Unsupported as needs:
            untested[number] = f"{claim.statement}. {needs}"
    return Judgement("recovery paper", findings, untested)


def _finding(number: int, claim: Claim, score: str, found: Measurement) -> Finding:
    (estimate, low, high), groups = astuple(smallest(found.margins)), found.groups
    verdict, note = decide(estimate, low, high, claim.threshold, found.doubt, found.gap)
    rows = [group.rows(language) for group in groups for language in found.languages]
    if (seeds := min(one.seed.nunique() for one in rows)) == 1:
        note += " With one seed, the interval is over lines alone."
    return GridFinding(
        *(claim.statement, verdict, estimate, low, high, claim.threshold),
        *(number, claim.meaning, claim.estimate.format(score=score), found.figures, note.strip()),
        corpus=_each(group.text for group in groups),
        train_size=_each(group.size for group in groups),
        system=groups[0].setup,
        languages=_each(found.languages),
        seeds=seeds,
        lines=min(one.line.nunique() for one in rows),
    )


def _each(values: Iterable[object]) -> str:
    return ", ".join(map(str, dict.fromkeys(values)))
