"""The recovery paper's figures, measured again with our modules."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from tabulate import tabulate

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.pipelines import Parser
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.corpora.selection import read_lines
from recovery_hf.decoding.copy import copy_text
from recovery_hf.pairs.files import read_pair_file
from recovery_hf.pairs.perturb import perturb_lines
from recovery_hf.scoring.modules import load_metric

log = logging.getLogger(__name__)

CORPORA = ("bnc_spoken", "gutenberg")
_PARSER = "en_core_web_trf"
_SMALL_PARSER = "en_core_web_sm"


@dataclass(frozen=True)
class _Target:
    """`lines` is `natural`, a language or a pair file's name. `expected` and `published` go by corpus."""

    lines: str
    module: str
    key: str
    expected: tuple[float | None, float | None]
    published: tuple[str, str] = ("", "")
    variant: str = ""

    @property
    def tolerance(self) -> float:
        return 0.05 if self.module == "naturalness" or self.variant == "exact" else 0.005

    @property
    def pair_file(self) -> bool:
        return self.lines not in ("natural", "full-shuffle")


# `expected` is what the paper's definitions give on these files; `published` is from its text.
_TARGETS = (
    _Target("natural", "average_dependency_length", "adl", (2.495, 3.159), ("2.49", "3.16")),
    _Target("natural", "naturalness", "perplexity", (260.65, 129.34), ("", "129")),
    _Target("natural", "naturalness", "median_perplexity", (133.94, 63.91)),
    _Target("natural", "naturalness", "corpus_perplexity", (81.19, 50.76)),
    _Target("fullShuffle", "arc_survival", "input_adl", (3.342, 15.264), ("3.34", "15.26"), "paper"),
    _Target("partialReverse", "arc_survival", "input_adl", (3.318, 6.904), ("3.32", "6.90"), "paper"),
    _Target("localShuffle3", "arc_survival", "input_adl", (1.702, 3.544), ("", "3.59 (other draw)"), "paper"),
    _Target("fullShuffle", "arc_survival", "surviving_arcs", (0.185, 0.294), ("0.18", "0.29"), "paper"),
    _Target("partialReverse", "arc_survival", "surviving_arcs", (0.478, 0.617), ("0.48", "0.62"), "paper"),
    _Target("localShuffle3", "arc_survival", "surviving_arcs", (0.358, 0.478),
            ("0.36", "0.49 (other draw)"), "paper"),
    _Target("full-shuffle", "arc_survival", "input_adl", (5.43, 19.31), variant="exact"),
    _Target("full-shuffle", "arc_survival", "direction_kept", (0.60, 0.55), variant="exact"),
    _Target("full-shuffle", "arc_survival", "length_kept", (0.18, 0.08), variant="exact"),
    _Target("wordHop", "recovery_match", "exact_match", (0.4453, 0.478), ("0.33 (model)", "0.38 (model)")),
    _Target("wordHop", "recovery_match", "paper_bleu", (0.6362, 0.8452), ("0.60 (model)", "0.77 (model)")),
    _Target("wordHop", "recovery_match", "exact_match", (0.5573, 0.553), variant="copy"),
    _Target("wordHop", "recovery_match", "paper_bleu", (0.7128, 0.9032), variant="copy"),
    _Target("natural", "average_dependency_length", "adl", (2.318, 3.075), variant=_SMALL_PARSER),
    _Target("localShuffle3", "dependency_triple_f1", "f1", (0.3044, None), variant=_SMALL_PARSER),
    _Target("wordHop", "dependency_triple_f1", "f1", (None, 0.8907), variant=_SMALL_PARSER),
)  # fmt: skip


@dataclass(frozen=True)
class Figure:
    corpus: str
    name: str
    ours: float
    expected: float
    published: str
    tolerance: float

    @property
    def agrees(self) -> bool:
        return abs(self.ours - self.expected) <= self.tolerance


def reproduce(
    data: Path, corpora: Sequence[str] = CORPORA, *, perplexity: bool = True, parser: Parser = _PARSER
) -> list[Figure]:
    """Measure every figure whose file is in `data`. A missing pair file is named, and its rows left out."""
    for corpus in corpora:
        if not _test_set(data, corpus).is_file():
            raise RecoveryError(
                f"There is no {_test_set(data, corpus)}. The paper's test sets are in the datasets folder of "
                "github.com/amirhoseinMhmd/impossible_translation."
            )

    natural = {name: list(read_lines(Corpus(str(_test_set(data, name)), format="text"))) for name in corpora}

    @cache
    def measure(corpus: str, lines: str, module: str, variant: str) -> dict[str, Any]:
        inputs = _inputs(natural[corpus], _pair_file(data, corpus, lines), lines, variant)
        return load_metric(module).compute(
            **inputs,
            parser=variant if variant == _SMALL_PARSER else parser,
            lang="en",
            convention="exact" if variant == "exact" else "paper",
        )

    figures = []
    for corpus in corpora:
        column = CORPORA.index(corpus)
        for target in _TARGETS:
            expected = target.expected[column]
            if expected is None or (target.module == "naturalness" and not perplexity):
                continue
            lines = f"{target.lines} pairs" if target.pair_file else target.lines
            name = ", ".join(filter(None, (lines, target.variant, target.key)))
            path = _pair_file(data, corpus, target.lines)
            if target.pair_file and not path.is_file():
                log.info("Left out, since there is no %s: %s.", path, name)
                continue
            ours = measure(corpus, target.lines, target.module, target.variant)[target.key]
            figures.append(Figure(corpus, name, ours, expected, target.published[column], target.tolerance))
    return figures


def as_text(figures: Sequence[Figure]) -> str:
    rows = [
        (f.corpus, f.name, f"{f.ours:.4f}", f.expected, f.published, "yes" if f.agrees else "NO")
        for f in figures
    ]
    header = ("corpus", "figure", "ours", "expected", "published", "agrees")
    return tabulate(rows, header, tablefmt="github", disable_numparse=True)


def _test_set(data: Path, corpus: str) -> Path:
    return data / f"1k_{corpus}.test"


def _pair_file(data: Path, corpus: str, name: str) -> Path:
    return data / "pairs" / f"{corpus}_{name}.json"


def _inputs(natural: list[str], pair_file: Path, lines: str, variant: str) -> dict[str, Any]:
    if lines == "natural":
        return {"predictions": natural}
    if variant == "exact":
        pairs = perturb_lines(lines, natural, unit="token", lang="en")
    else:
        pairs = read_pair_file(pair_file)
    shown = [copy_text(pair) if variant == "copy" else pair.perturbed for pair in pairs]
    texts, orders = [pair.text for pair in pairs], [pair.order for pair in pairs]
    return {"predictions": shown, "references": texts, "order": orders}
