"""What decides each claim. A claim holds if its estimate is surely above its threshold, and fails if it is
surely below. Each function measures one, or says what it would need."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise, product

import numpy as np

from recovery_hf.experiments.recovery.claims.evidence import FEWEST_LANGUAGES, Evidence, Group
from recovery_hf.experiments.recovery.claims.jackknife import Estimate, smallest
from recovery_hf.experiments.recovery.results import with_values
from recovery_hf.report.claims import Claim, Measurement
from recovery_hf.report.page import Unsupported
from recovery_hf.report.wording import counted
from recovery_hf.scoring.catalogue import title

_REVERSE, _LOCAL, _FULL = "partial-reverse", "local-shuffle-w3", "full-shuffle"
_BY_DAMAGE = (_REVERSE, _LOCAL, _FULL)
# They move tokens as far as full-shuffle does, by a simple rule.
_FAR_BUT_SIMPLE = ("full-reverse", "even-odd-shuffle")
_TIMES_LONGER = 2


def difficulty_follows_damage(evidence: Evidence) -> Measurement:
    return _falling(evidence.with_languages(*_BY_DAMAGE)[0], _BY_DAMAGE)


def longer_lines_help(evidence: Evidence) -> Measurement:
    short, long, languages = _short_and_long(evidence, (_REVERSE, _LOCAL))
    margins = [long.score(language) - short.score(language) for language in languages]
    doubt = _unlearned([short, long], languages, needed=1)
    return _measurement(margins, [short, long], languages, _changes(short, long, languages), doubt)


def distance_causes_collapse(evidence: Evidence) -> Measurement:
    short, long, languages = _short_and_long(evidence, (_FULL, *_FAR_BUT_SIMPLE), needed=_FULL)
    lost = [1 - long.score(language) / short.score(language) for language in languages]
    gap = ""
    if len(languages) == 1:
        gap = f"Only {' or '.join(_FAR_BUT_SIMPLE)} can show distance to be the cause."
    doubt = _unlearned([short], languages, needed=len(languages))
    return _measurement(lost, [short, long], languages, _changes(short, long, languages), doubt, gap)


def structure_before_strings(evidence: Evidence) -> Measurement:
    group = evidence.groups[0]
    metrics = [group.metric, "exact_match"]
    if not group.has_arcs or with_values(evidence.earlier, metrics) != metrics:
        raise Unsupported("Needs exact_match, and f1 or arcs_restored, for each line at earlier checkpoints.")
    languages = group.among(_BY_DAMAGE) or list(group.languages)
    gains = [[gain for name in languages for gain in _early_gains(group, name, metric)] for metric in metrics]
    if not gains[0]:
        raise Unsupported("Needs held-out lines that are decoded at two or more checkpoints.")
    structure, strings = (sum(each) / len(each) for each in gains)
    found = {title(group.metric): structure, "exact match": strings}
    figures = _listed("Gain over copy before the last checkpoint", found)
    return _measurement([structure - strings], [group], languages, figures, _unlearned([group], languages, 1))


def fluent_is_not_faithful(evidence: Evidence) -> Measurement:
    groups = _with_output(evidence, _FULL, "perplexity")
    group = max((one for one in groups if one.setup == groups[0].setup), key=lambda one: one.words)
    scrambled, written, natural = (
        group.mean(_FULL, rows, np.log(rows.perplexity))
        for rows in (group.rows(_FULL, setup) for setup in ("copy", group.setup, "original"))
    )
    fluency = np.minimum((scrambled - written) / (scrambled - natural), 1)
    faithfulness = np.maximum(group.gain(_FULL), 0)
    figures = _listed("Share won back", {"fluency": fluency, title(group.metric): faithfulness})
    typical = ", ".join(f"{np.exp(one.value):,.0f}" for one in (scrambled, written, natural))
    figures += f" Typical perplexity of the input, the output and the original: {typical}."
    return _measurement([fluency - faithfulness], [group], [_FULL], figures)


def output_adl_undershoots(evidence: Evidence) -> Measurement:
    group = _with_output(evidence, _LOCAL, "adl")[0]
    rows = group.rows(_LOCAL)
    natural = rows.line.map(group.rows(_LOCAL, "original").set_index("line").adl)
    shortfall = natural - rows.adl
    figures = f"ADL: the originals {natural.mean():.2f}, the outputs {rows.adl.mean():.2f}."
    same = shortfall[rows.words == rows.predicted_words].dropna()
    if len(same):
        figures += f" Among outputs with as many words as the original, the difference is {same.mean():.2f}."
    margin = group.mean(_LOCAL, rows, shortfall)
    return _measurement([margin], [group], [_LOCAL], figures, _unlearned([group], [_LOCAL], 1))


def surviving_arcs_predict_best(evidence: Evidence) -> Measurement:
    metrics = [f"{evidence.convention}_surviving_arcs", f"{evidence.convention}_input_adl"]
    group = max(evidence.groups, key=lambda one: len(one.measured(*metrics)))
    languages = group.measured(*metrics)
    if len(languages) < FEWEST_LANGUAGES:
        raise Unsupported(f"Needs {FEWEST_LANGUAGES} or more languages with one decoder, and their arcs.")
    if group.measured(*metrics, "local_entropy_m3") == languages:
        metrics.append("local_entropy_m3")
    found = {title(metric): group.agreement(metric, languages) for metric in metrics}
    arcs, length, *_ = found.values()
    doubt = _unlearned([group], languages, needed=len(languages) / 2)
    return _measurement([arcs - length], [group], languages, _listed("Rank correlation", found), doubt)


def worse_damage_needs_more_data(evidence: Evidence) -> Measurement:
    for large, small in product(evidence.groups, sorted(evidence.groups, key=lambda one: one.size)):
        languages = small.among(large.among(_BY_DAMAGE))
        same_system = (small.corpus, small.setup) == (large.corpus, large.setup)
        if same_system and small.size < large.size and len(languages) > 1:
            break
    else:
        raise Unsupported(f"Needs two training sizes, and two of {', '.join(_BY_DAMAGE)}.")
    languages = [languages[0], languages[-1]]
    mildest, worst = (1 - small.score(language) / large.score(language) for language in languages)
    figures, doubt = _changes(small, large, languages), _unlearned([large], languages, needed=2)
    return _measurement([worst - mildest], [small, large], languages, figures, doubt)


def wider_window_is_harder(evidence: Evidence) -> Measurement:
    families = product(evidence.groups, ("local-shuffle", "deterministic-local-shuffle"))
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
    system, remarks = groups[0].setup, []
    if seeds == 1:
        remarks.append("With one seed, the interval is over lines alone.")
    if groups[0].evidence.convention == "paper":
        remarks.append("The measures follow the paper's conventions.")
    where = {"corpus": corpus, "train_size": size, "system": system, "languages": _each(languages)}
    return Measurement(
        smallest(margins),
        figures,
        doubt,
        gap,
        remark=" ".join(remarks),
        score=title(groups[0].metric),
        scope=f"Corpus: {corpus}. Training lines: {size}. System: {system}. "
        f"{counted(seeds, 'seed')} and {counted(lines, 'test line')}.",
        columns=where | {"seeds": seeds, "lines": lines},
    )


def _each(values: Iterable[object]) -> str:
    return ", ".join(map(str, dict.fromkeys(values)))


def _falling(group: Group, languages: Sequence[str]) -> Measurement:
    scores = {language: group.score(language) for language in languages}
    drops = [easier - harder for easier, harder in pairwise(scores.values())]
    floors = ", ".join(f"{group.score(language, setup='copy').value:.2f}" for language in languages)
    figures = _listed(f"In {title(group.metric)}", scores) + f" For copy: {floors}."
    return _measurement(drops, [group], languages, figures, _unlearned([group], languages, needed=1))


def _with_output(evidence: Evidence, language: str, metric: str) -> list[Group]:
    """The groups whose freely decoded lines have this metric."""
    groups = [group for group in evidence.groups if group.is_free and language in group.languages]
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
        for short, long in product(evidence.groups, sorted(evidence.groups, key=lambda one: -one.words))
        if short.size == long.size and short.compares_with(long)
    ]
    for short, long in [*corpora, *(group.thirds() for group in evidence.groups)]:
        languages = long.among(short.among(wanted))
        if long.words >= _TIMES_LONGER * short.words and languages and needed in (None, *languages):
            return short, long, languages
    raise Unsupported(f"Needs {needed or ' or '.join(wanted)}, on short lines and on lines twice as long.")


def _early_gains(group: Group, language: str, metric: str) -> list[Estimate]:
    """At each checkpoint but the last. A model that is worse than `copy` has got nothing back: 0."""
    rows = group.evidence.earlier
    rows = rows[(rows.corpus == group.corpus) & (rows.language == language) & (rows.train_size == group.size)]
    own, last = rows[rows.setup == group.setup], group.rows(language).step.max()
    split = "test" if "test" in set(own.split) else "validation"
    copy = group.rows(language, "copy") if split == "test" else rows[rows.setup == "copy"]
    if copy.empty:
        return []
    floor = group.mean(language, copy, copy[metric], split)
    if floor.value == 1:
        return []
    steps = own[(own.split == split) & (own.step < last)].groupby("step")
    scores = [group.mean(language, lines, lines[metric], split) for _, lines in steps]
    return [np.maximum((score - floor) / (1 - floor), 0) for score in scores]


def _unlearned(groups: Sequence[Group], languages: Sequence[str], needed: float) -> str:
    """Models that have learned nothing say nothing of what is hard to learn."""
    behind = [name for name in languages if not any(group.beats_copy(name) for group in groups)]
    if len(languages) - len(behind) >= needed:
        return ""
    return f"The models do not surely beat copy for {', '.join(behind)}, so they are too weak to judge by."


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
