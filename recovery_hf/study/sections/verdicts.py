"""The recovery paper's claims, each with its verdict."""

from markupsafe import Markup

from recovery_hf.report.page import Block, Section, Table
from recovery_hf.report.tables import with_interval
from recovery_hf.study.claims.criteria import CLAIMS
from recovery_hf.study.claims.verdicts import Finding, Judgement
from recovery_hf.study.sections.wording import counted, in_words

_CARD = Markup(
    '<div class="claim"><h3><span class="verdict {0.verdict}">{0.verdict}</span> {0.number}. {0.claim}</h3>'
    "<p><em>The claim:</em> {0.meaning}</p><p><em>What came out:</em> {0.figures} {0.note}</p>"
    "<p><small>Estimate: {1}, against a threshold of {0.threshold:g}. {0.measure} Corpus: {0.corpus}. "
    "Training lines: {0.train_size}. System: {0.system}. {2} and {3}.</small></p></div>"
)
_VERBS = {
    "holds": ("holds", "hold"),
    "fails": ("fails", "fail"),
    "undecided": ("is undecided", "are undecided"),
}


def tally(judgement: Judgement) -> str:
    verdicts = [finding.verdict for finding in judgement.findings]
    if not verdicts:
        return "This study can test none of the recovery paper's nine claims."
    counts = {verdict: verdicts.count(verdict) for verdict in _VERBS if verdict in verdicts}
    outcome = in_words(f"{count} {_VERBS[verdict][count > 1]}" for verdict, count in counts.items())
    tested = f", this study can test {len(verdicts)}:" if judgement.untested else ","
    return f"Of the recovery paper's nine claims{tested} {outcome}."


def claims(judgement: Judgement) -> Section:
    blocks: list[Block] = [_card(finding) for finding in judgement.findings]
    blocks += [
        f"Not tested: {number}. {CLAIMS[number - 1].statement}. {needs}"
        for number, needs in judgement.untested.items()
    ]
    if judgement.findings:
        frame = judgement.frame
        shown = frame[["number", "claim", "verdict"]].assign(
            estimate=list(map(_estimate, judgement.findings)), threshold=frame.threshold
        )
        blocks.append(Table("claims", "The verdicts as a table.", frame, shown, folded=True))
    return Section(
        "Each claim has one estimate, and a threshold that was set before any run. The claim holds if the "
        "estimate's interval lies above the threshold, fails if it lies below, and is otherwise undecided. A "
        "verdict speaks of these models on this text.",
        blocks,
        tally(judgement),
    )


def _estimate(finding: Finding) -> str:
    return with_interval(finding.estimate, finding.ci_low, finding.ci_high)


def _card(finding: Finding) -> Markup:
    sizes = counted(finding.seeds, "seed"), counted(finding.lines, "test line")
    return _CARD.format(finding, _estimate(finding), *sizes)
