"""What to score, and with which parser and language model. `settle` chooses those that suit the text."""

import logging
from dataclasses import dataclass, replace
from typing import Literal, cast, get_args

from recovery_hf.core.errors import RecoveryError, checked_list, unknown
from recovery_hf.core.lang import AUTO, PERPLEXITY_MODEL, SMALL, NoParser, checked_lang
from recovery_hf.languages.options import ParserOptions
from recovery_hf.runs.config import MAX_SEED, check_ranges, option
from recovery_hf.scoring.catalogue import CATALOGUE, measuring

log = logging.getLogger(__name__)

Convention = Literal["exact", "paper"]
_MODULE_OF = {key: str(CATALOGUE[key].module) for key in measuring("recovery", "output")}


@dataclass(frozen=True)
class Probing(ParserOptions):
    """How `minimal_pairs` and `surprisal` open a model and apply a language."""

    revision: str | None = option(None, "The model's revision on the Hub, such as checkpoint-1000.")
    unit: Literal["subword", "token", "word", "character"] | None = option(
        None, "What the rule moves. Default: as in the model's pre-training, or else as in `perturb`."
    )
    lang: str | None = option(None, "The text's natural language. Default: a base model's, or else detected.")
    seed: int = option(0, "The seed of the random languages.", least=0, most=MAX_SEED)

    def __post_init__(self) -> None:
        check_ranges(self)


@dataclass(frozen=True)
class PairColumns:
    """The columns of a table of minimal pairs, by name or by number."""

    good_column: str | int | None = option(
        None, "The column of grammatical sentences. Default: sentence_good, or good."
    )
    bad_column: str | int | None = option(
        None, "The column of ungrammatical ones. Default: sentence_bad, or bad."
    )
    group_column: str | int | None = option(
        None, "The column that groups the pairs. Default: UID, group, or else the file's name."
    )


@dataclass(frozen=True)
class ScoreConfig:
    """`metrics` holds keys, such as `f1`, or modules. A parser or a model of None means that none is used."""

    metrics: tuple[str, ...] = option(
        (),
        f"What to compute, from: {', '.join(_MODULE_OF)}. "
        "An `evaluate` module's name selects its main metrics. Default: those that suit the text.",
    )
    parser: str | None = option(
        AUTO, "A spaCy pipeline, by name or folder. auto picks one for the text, and small a fast one."
    )
    perplexity_model: str | None = option(
        AUTO, "A causal LM, by Hub id or folder. auto is GPT-2 for English, and none for other text."
    )
    resamples: int = option(
        1000, "Bootstrap resamples for intervals and paired tests.", least=100, below=10**6
    )
    perplexity_start_token: bool | None = option(
        None, "Begin each line with the perplexity model's start token. Default: as its tokenizer does."
    )
    lang: str | None = option(None, "The text's natural language, such as de. Default: detected.")
    convention: Convention = option(
        "exact", "`paper` follows the recovery paper's code, flaws included, and adds its metrics."
    )

    def __post_init__(self) -> None:
        check_ranges(self)
        known = dict.fromkeys([*_MODULE_OF, *_MODULE_OF.values()])
        for name in checked_list("metrics", self.metrics, str, "Put one name in brackets."):
            if name not in known:
                raise unknown("metric", name, known)
        if self.convention not in get_args(Convention):
            raise unknown("convention", str(self.convention), get_args(Convention))
        if self.lang is not None:
            object.__setattr__(self, "lang", checked_lang(self.lang))

    @property
    def keys(self) -> list[str]:
        """The keys asked for, in order."""
        asked = []
        for name in self.metrics:
            of_module = [key for key, module in _MODULE_OF.items() if module == name]
            asked += [key for key in of_module if not CATALOGUE[key].only_by_name] or [name]
        return list(dict.fromkeys(asked))

    def needing(self, *needs: str) -> list[str]:
        """The keys asked for that have one of these `needs` in the catalogue."""
        return [key for key in self.keys if CATALOGUE[key].needs in needs]


def settle(
    config: ScoreConfig, lang: str, has_trees: bool, *, arcs: bool = True, predictions: bool = True
) -> ScoreConfig:
    """`config` with its metrics, natural language, parser and model filled in. Settling it again is harmless.

    A default metric that cannot be had is left out, and one that was named is refused. With `arcs`, lines
    without trees get a parser for their damage, even if no metric needs one. Without `predictions`, only
    damage is to be measured, so only a perplexity is kept.
    """
    lang, parser, model = config.lang or lang, config.parser, config.perplexity_model
    keys = config.keys or _defaults(has_trees, config.convention)
    if not predictions:
        keys = [key for key in keys if CATALOGUE[key].needs == "model" and model]
    if not config.metrics and (has_trees or parser is None):
        # Here the user expects no large model to be loaded, unless it is named.
        parser = None if parser in (AUTO, SMALL) else parser
        model = None if model == AUTO else model
    wanted = replace(config, metrics=tuple(keys), lang=lang)
    missing: dict[str, list[str]] = {}  # What cannot be had, by its remedy.

    parsed = wanted.needing("parser") if has_trees else wanted.needing("parser", "trees")
    if parser is None:
        missing["To parse, name a spaCy pipeline with --parser (scoring.parser)."] = parsed
    elif parsed or (arcs and not has_trees):
        from recovery_hf.core.pipelines import choose_parser  # spaCy imports torch.

        try:
            parser = cast(str, choose_parser(parser, lang))
        except NoParser as error:
            parser = None
            missing[str(error)] = [*parsed, "the damage to arcs"] if arcs and not has_trees else parsed
    else:
        parser = None

    if model == AUTO:
        model = PERPLEXITY_MODEL if lang == "en" else None
    if model is None or not wanted.needing("model"):
        model = None
        remedy = (
            f"For a perplexity, name a model of `{lang}` with --perplexity-model (scoring.perplexity_model)."
        )
        missing[remedy] = wanted.needing("model")

    left_out = {key: remedy for remedy, lacking in missing.items() for key in lacking}
    for key in config.keys:
        if key in left_out:
            raise RecoveryError(f"The metric {key} cannot be computed. {left_out[key]}")
    if left_out:
        log.info("Left out: %s. %s", ", ".join(left_out), " ".join(dict.fromkeys(left_out.values())))
    metrics = tuple(key for key in keys if key not in left_out)
    return replace(wanted, metrics=metrics, parser=parser, perplexity_model=model)


def _defaults(has_trees: bool, convention: str) -> list[str]:
    """Lines with no trees of their own have a parser's F1 in place of the metrics that need trees."""
    return [
        key
        for key, metric in CATALOGUE.items()
        if metric.default
        and (has_trees or metric.needs != "trees")
        and (convention == "paper" or not metric.paper)
    ]
