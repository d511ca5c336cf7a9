"""A study's results, with what is worked out from them."""

from functools import cached_property

from recovery_hf.experiments.recovery.claims.criteria import CLAIMS
from recovery_hf.experiments.recovery.claims.evidence import Evidence
from recovery_hf.experiments.recovery.learnability import Learnability, learnability_of
from recovery_hf.experiments.recovery.results import Results
from recovery_hf.report.claims import Judgement, judge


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
