"""What decides each claim. A claim holds if its estimate is surely above its threshold, and fails if it is
surely below. Each function measures one, or says what it would need."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import pairwise, product
from operator import add

import numpy as np
import pandas as pd

from recovery_hf.experiments.recovery.claims.evidence import (
    CEILING,
    FEWEST_LANGUAGES,
    STILL_RISING,
    Evidence,
    Group,
)
from recovery_hf.experiments.recovery.claims.jackknife import Estimate, smallest
from recovery_hf.experiments.recovery.results import with_values
from recovery_hf.report.claims import Claim, Measurement
from recovery_hf.report.page import Unsupported
from recovery_hf.report.wording import counted, in_words
from recovery_hf.scoring.catalogue import title

_REVERSE, _LOCAL, _FULL = "partial-reverse", "local-shuffle-w3", "full-shuffle"
_BY_DAMAGE = (_REVERSE, _LOCAL, _FULL)
# They move tokens as far as full-shuffle does, by a simple rule.
_FAR_BUT_SIMPLE = ("full-reverse", "even-odd-shuffle")
_TIMES_LONGER, _LONG_WORDS = 2, 30
# A model that gains more than this over `copy` is not unfaithful.
_FAITHFUL = 0.5


def difficulty_follows_damage(evidence: Evidence) -> Measurement:
    for group in evidence.testable:
        if set(_BY_DAMAGE) <= set(group.languages):
            return _falling(group, _BY_DAMAGE)
    raise Unsupported(f"Needs {in_words(_BY_DAMAGE)}, with one decoder.")


def longer_lines_help(evidence: Evidence) -> Measurement:
    short, long, languages = _short_and_long(evidence, (_REVERSE, _LOCAL))
    languages = _below_ceiling(short, languages)
    margins = [long.score(language) - short.score(language) for language in languages]
    doubt = _unlearned([short, long], languages, needed=1) or _unsettled([short, long], languages)
    return _measurement(margins, [short, long], languages, _changes(short, long, languages), doubt)


def distance_causes_collapse(evidence: Evidence) -> Measurement:
    short, long, languages = _short_and_long(evidence, (_FULL, *_FAR_BUT_SIMPLE), needed=_FULL)
    lost = [1 - long.score(language) / short.score(language) for language in languages]
    gap = ""
    if len(languages) == 1:
        gap = f"Only {' or '.join(_FAR_BUT_SIMPLE)} can show distance to be the cause."
    doubt = _unlearned([short], languages, needed=len(languages)) or _unsettled([short, long], languages)
    return _measurement(lost, [short, long], languages, _changes(short, long, languages), doubt, gap)


def structure_before_strings(evidence: Evidence) -> Measurement:
    group = evidence.testable[0]
    metrics = [group.metric, "exact_match"]
    if not group.has_arcs or with_values(evidence.earlier, metrics) != metrics:
        raise Unsupported("Needs exact_match, and f1 or arcs_restored, for each line at earlier checkpoints.")
    languages = group.among(_BY_DAMAGE) or list(group.languages)
    gains = [pair for name in languages for pair in _early_gains(group, name, metrics)]
    if not gains:
        raise Unsupported(f"Needs a checkpoint before the last, with exact match under {CEILING}.")
    structure, strings = (reduce(add, each) / len(gains) for each in zip(*gains, strict=True))
    found = {title(group.metric): structure, "exact match": strings}
    figures = _listed("The gain over copy before the last checkpoint", found)
    return _measurement([structure - strings], [group], languages, figures, _unlearned([group], languages, 1))


def fluent_is_not_faithful(evidence: Evidence) -> Measurement:
    groups = _with_output(evidence, _FULL, "perplexity")
    group = max((one for one in groups if one.setup == groups[0].setup), key=lambda one: one.words)
    faithfulness = group.gain(_FULL).clipped()
    if faithfulness.value > _FAITHFUL:
        won = f"{faithfulness.value:.0%} of the lost {title(group.metric)}"
        raise Unsupported(f"Needs a model that is unfaithful, and this one wins back {won}.")
    scrambled, written, natural = (
        group.mean(_FULL, rows, np.log(rows.perplexity))
        for rows in (group.rows(_FULL, setup) for setup in ("copy", group.setup, "original"))
    )
    fluency = ((scrambled - written) / (scrambled - natural)).clipped(low=-np.inf)
    figures = _listed("The share won back", {"fluency": fluency, title(group.metric): faithfulness})
    means = in_words(f"{np.exp(one.value):,.0f}" for one in (scrambled, written, natural))
    figures += f" For copy, the model and the originals, perplexity has a geometric mean of {means}."
    return _measurement([fluency - faithfulness], [group], [_FULL], figures, _unsettled([group], [_FULL]))


def output_adl_undershoots(evidence: Evidence) -> Measurement:
    group = _with_output(evidence, _LOCAL, "adl")[0]
    _below_ceiling(group, [_LOCAL])
    rows = group.beside_originals(_LOCAL, "adl")
    figures = (
        f"The originals have an ADL of {rows.original.mean():.2f}, and the outputs {rows.adl.mean():.2f}."
    )
    shortfall = group.mean(_LOCAL, rows, rows.original - rows.adl)
    doubt = _unlearned([group], [_LOCAL], 1) or _unsettled([group], [_LOCAL])
    return _measurement([shortfall], [group], [_LOCAL], figures, doubt)


def surviving_arcs_predict_best(evidence: Evidence) -> Measurement:
    metrics = [f"{evidence.convention}_surviving_arcs", f"{evidence.convention}_input_adl"]
    group = max(evidence.testable, key=lambda one: len(one.measured(*metrics)))
    languages = group.measured(*metrics)
    if len(languages) < FEWEST_LANGUAGES:
        raise Unsupported(f"Needs {FEWEST_LANGUAGES} languages that score under {CEILING}, and their arcs.")
    if group.measured(*metrics, "local_entropy_m3") == languages:
        metrics.append("local_entropy_m3")
    found = {title(metric): group.agreement(metric, languages) for metric in metrics}
    arcs, length, *_ = found.values()
    doubt = _unlearned([group], languages, needed=len(languages) / 2) or _unsettled([group], languages)
    return _measurement([arcs - length], [group], languages, _listed("Rank correlation", found), doubt)


def worse_damage_needs_more_data(evidence: Evidence) -> Measurement:
    for large, small in product(evidence.testable, sorted(evidence.testable, key=lambda one: one.size)):
        languages = small.among(large.among(_BY_DAMAGE))
        same_system = (small.corpus, small.setup) == (large.corpus, large.setup)
        if same_system and small.size < large.size and len(languages) > 1:
            break
    else:
        raise Unsupported(f"Needs two training sizes, and two of {in_words(_BY_DAMAGE)}.")
    languages = [languages[0], languages[-1]]
    _below_ceiling(small, languages)
    mildest, worst = (1 - small.score(language) / large.score(language) for language in languages)
    doubt = _unlearned([large], languages, needed=2) or _unsettled([small, large], languages)
    return _measurement(
        [worst - mildest], [small, large], languages, _changes(small, large, languages), doubt
    )


def wider_window_is_harder(evidence: Evidence) -> Measurement:
    families = product(evidence.testable, ("local-shuffle", "deterministic-local-shuffle"))
    group, family = max(families, key=lambda one: len(_by_window(*one)))
    languages = _by_window(group, family)
    if len(languages) < 2:
        raise Unsupported("Needs one kind of local shuffle at two or more window sizes.")
    return _falling(group, languages)


def _measurement(
    margins: Sequence[Estimate],
    groups: Sequence[Group],
    languages: Sequence[str],
    figures: str,
    doubt: str = "",
    gap: str = "",
) -> Measurement:
    """The estimate is the smallest of the `margins`, which were measured on these groups and languages."""
    rows = [group.rows(language) for group in groups for language in languages]
    seeds, lines = min(one.seed.nunique() for one in rows), min(one.line.nunique() for one in rows)
    corpus, size = _each(group.text for group in groups), _each(group.size for group in groups)
    system, is_papers = groups[0].setup, groups[0].evidence.convention == "paper"
    where = {"corpus": corpus, "train_size": size, "system": system, "languages": _each(languages)}
    return Measurement(
        smallest(margins),
        figures,
        doubt,
        gap,
        remark="The measures follow the paper's conventions." if is_papers else "",
        score=title(groups[0].metric),
        scope=f"Corpus: {corpus}. Training lines: {size}. System: {system}. "
        f"{counted(seeds, 'seed')} and {counted(lines, 'test line')}.",
        columns=where | {"seeds": seeds, "lines": lines},
    )


def _each(values: Iterable[object]) -> str:
    return ", ".join(map(str, dict.fromkeys(values)))


def _falling(group: Group, languages: Sequence[str]) -> Measurement:
    scores = {language: group.score(language) for language in languages}
    for neighbours in pairwise(languages):
        _below_ceiling(group, neighbours)
    drops = [easier - harder for easier, harder in pairwise(scores.values())]
    floors = ", ".join(f"{group.score(language, setup='copy').value:.2f}" for language in languages)
    figures = _listed(f"In {title(group.metric)}", scores) + f" For copy: {floors}."
    doubt = _unlearned([group], languages, needed=1) or _unsettled([group], languages)
    return _measurement(drops, [group], languages, figures, doubt)


def _with_output(evidence: Evidence, language: str, metric: str) -> list[Group]:
    """The groups whose freely decoded lines have this metric."""
    groups = [group for group in evidence.testable if group.is_free and language in group.languages]
    found = [group for group in groups if with_values(group.rows(language), [metric])]
    if not found:
        raise Unsupported(f"Needs {language} with free decoding, and {metric} among the metrics.")
    return found


def _by_window(group: Group, family: str) -> list[str]:
    names = [name for name in group.languages if re.fullmatch(rf"{family}-w\d+", name)]
    return sorted(names, key=lambda name: int(name.rpartition("w")[2]))


def _short_and_long(
    evidence: Evidence, wanted: Sequence[str], needed: str | None = None
) -> tuple[Group, Group, list[str]]:
    """Two corpora if there are such; else the shortest and the longest lines of one."""
    corpora = [
        (short, long)
        for short, long in product(evidence.testable, sorted(evidence.testable, key=lambda one: -one.words))
        if short.size == long.size and short.compares_with(long)
    ]
    for short, long in [*corpora, *(group.thirds() for group in evidence.testable)]:
        languages = long.among(short.among(wanted))
        differ = long.words >= max(_LONG_WORDS, _TIMES_LONGER * short.words)
        if differ and languages and needed in (None, *languages):
            return short, long, languages
    raise Unsupported(
        f"Needs {needed or ' or '.join(wanted)} on long lines, of {_LONG_WORDS} words or more on average, "
        "and on lines half as long or less."
    )


def _early_gains(group: Group, language: str, metrics: Sequence[str]) -> Iterator[list[Estimate]]:
    """In each metric, at each checkpoint but the last and those at the ceiling. Worse than `copy` is 0."""
    rows = group.evidence.earlier
    rows = rows[(rows.corpus == group.corpus) & (rows.language == language) & (rows.train_size == group.size)]
    own, last = rows[rows.setup == group.setup], group.rows(language).step.max()
    split = "test" if "test" in set(own.split) else "validation"
    copy = group.rows(language, "copy") if split == "test" else rows[rows.setup == "copy"]

    def scores(lines: pd.DataFrame) -> list[Estimate]:
        return [group.mean(language, lines, lines[metric], split) for metric in metrics]

    for _, lines in own[(own.split == split) & (own.step < last)].groupby("step"):
        if max(lines.exact_match.mean(), copy.exact_match.mean()) < CEILING:
            pairs = zip(scores(lines), scores(copy), strict=True)
            yield [((score - floor) / (1 - floor)).clipped() for score, floor in pairs]


def _unlearned(groups: Sequence[Group], languages: Sequence[str], needed: float) -> str:
    """Models that have learned nothing say nothing of what is hard to learn."""
    behind = [name for name in languages if not any(group.beats_copy(name) for group in groups)]
    if len(languages) - len(behind) >= needed:
        return ""
    return f"The models do not surely beat copy for {in_words(behind)}, so they are too weak to judge by."


def _unsettled(groups: Sequence[Group], languages: Sequence[str]) -> str:
    """A model that is still improving may be slow, and not unable."""
    rises = [(name, group.late_rise(name)) for group in groups for name in languages]
    rising = dict.fromkeys(name for name, rise in rises if rise > STILL_RISING)
    if rising:
        return f"The models were still improving when training ended, for {in_words(rising)}."
    if any(np.isnan(rise) for _, rise in rises):
        return "No earlier checkpoint shows whether the models had stopped improving."
    return ""


def _below_ceiling(group: Group, languages: Sequence[str]) -> list[str]:
    """Those that leave room for a difference. Without one, there is no test."""
    below = [language for language in languages if not group.at_ceiling(language)]
    if not below:
        score = f"{title(group.metric)} is {CEILING} or more for {in_words(languages)}"
        raise Unsupported(f"A ceiling effect would hide the answer: in {group.text}, {score}.")
    return below


def _changes(first: Group, second: Group, languages: Sequence[str]) -> str:
    ends = [
        f"{one.size:,} training lines" if first.size != second.size else f"lines of {one.words:.0f} words"
        for one in (first, second)
    ]
    scores = (f"{name} {first.score(name).value:.2f} → {second.score(name).value:.2f}" for name in languages)
    return f"In {title(first.metric)}, from {ends[0]} to {ends[1]}: {', '.join(scores)}."


def _listed(heading: str, values: Mapping[str, Estimate]) -> str:
    return f"{heading}: {', '.join(f'{name} {one.value:.2f}' for name, one in values.items())}."


CLAIMS = (
    Claim(
        "Difficulty follows damage",
        "partial-reverse is the easiest to undo, then local-shuffle-w3, then full-shuffle.",
        "The smaller of the two drops in {score}, from each language to the next.",
        0.01,
        difficulty_follows_damage,
    ),
    Claim(
        "Longer lines help where damage is bounded",
        "Under partial-reverse and local-shuffle-w3, long lines come back better than short ones.",
        "The smaller rise in {score}, from short lines to long.",
        0.01,
        longer_lines_help,
    ),
    Claim(
        "Full shuffling collapses on long lines, because of distance",
        "If distance is the cause, simple rules that move tokens as far collapse too.",
        "The smallest share of its {score} that any of these languages loses, from short lines to long.",
        0.5,
        distance_causes_collapse,
    ),
    Claim(
        "Structure comes back before strings",
        "Early in training, a model gets the grammar's links right before it gets whole lines right.",
        "The gain over copy in {score} less that in exact match, before the last checkpoint.",
        0.02,
        structure_before_strings,
    ),
    Claim(
        "Fluent is not faithful",
        "From full-shuffle, a model writes lines that read naturally but are not the original.",
        "The share of the lost fluency (log perplexity) won back, less the share of {score} won back.",
        0.25,
        fluent_is_not_faithful,
    ),
    Claim(
        "Output ADL falls below the natural value",
        "From local-shuffle-w3, a model puts related words closer together than the original has them.",
        "The original's ADL less the output's, in words.",
        0.05,
        output_adl_undershoots,
    ),
    Claim(
        "Surviving arcs predicts recovery better than ADL",
        "How many links a language leaves intact says more than how far it stretches them.",
        "The rank correlation of surviving arcs with the gain over copy in {score}, less that of input ADL.",
        0.0,
        surviving_arcs_predict_best,
    ),
    Claim(
        "Worse damage needs more data",
        "With fewer training lines, the worst-damaged language suffers more than the mildest.",
        "The share of its {score} that the worst language loses with less data, less the mildest one's.",
        0.05,
        worse_damage_needs_more_data,
    ),
    Claim(
        "A wider window is harder",
        "A local shuffle is harder to undo when it mixes more tokens at a time.",
        "The smallest drop in {score}, from each window to the next wider one.",
        0.01,
        wider_window_is_harder,
    ),
)
