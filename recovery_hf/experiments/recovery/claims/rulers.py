"""How well a ruler of damage predicts recovery, over the languages of a group."""

import numpy as np
from scipy import stats

from recovery_hf.experiments.recovery.claims.draws import RESAMPLES, Draws, seeded
from recovery_hf.experiments.recovery.claims.evidence import Group
from recovery_hf.scoring.catalogue import CATALOGUE

# Under five languages, not even a perfect order has p below 0.05.
FEWEST_LANGUAGES = 5


def measured(group: Group, *rulers: str) -> list[str]:
    """The languages that have these rulers, and leave `copy` something to gain."""
    damage = group.evidence.damage.reindex(columns=list(rulers))
    return [
        language
        for language in group.languages
        if damage.loc[group.corpus, language, group.size].notna().all()
        and group.score(language, setup="copy")[0] < 1
    ]


def agreement(group: Group, ruler: str, languages: list[str]) -> Draws:
    """The rank correlation of less damage with more gain over `copy`: 1 if the ruler orders them rightly.

    Invertible languages are compared with one another, and so are those that lose information: a partial
    correlation. The languages are resampled too, since a claim about a ruler is one about languages at large.
    """
    evidence, count = group.evidence, len(languages)
    picks = np.vstack([np.arange(count), seeded("languages").integers(count, size=(RESAMPLES, count))])
    sign = 1 if CATALOGUE[ruler].better == "higher" else -1
    mildness = sign * evidence.damage[ruler].loc[[(group.corpus, name, group.size) for name in languages]]
    gains = np.nan_to_num(np.array([group.gain(language) for language in languages]).T)
    invertible = np.array([evidence.invertible[language] for language in languages])[picks]
    x = _centred_ranks(mildness.to_numpy()[picks], invertible)
    y = _centred_ranks(np.take_along_axis(gains, picks, axis=1), invertible)
    scale = np.sqrt((x**2).sum(axis=1) * (y**2).sum(axis=1))
    # A ruler that gives all languages one value predicts nothing.
    return (x * y).sum(axis=1) / np.where(scale > 1e-9, scale, np.inf)


def _centred_ranks(values: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    ranks = stats.rankdata(values, axis=1)
    for kind in (kinds, ~kinds):
        ranks -= kind * ((ranks * kind).sum(axis=1) / kind.sum(axis=1).clip(1))[:, None]
    return ranks
