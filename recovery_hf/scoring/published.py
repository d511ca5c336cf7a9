"""The recovery paper's figures, measured again with our modules. `published.yaml` lists them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.pipelines import Parser
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.corpora.selection import read_lines
from recovery_hf.decoding.predictions import copy_text
from recovery_hf.pairs.files import read_pair_file
from recovery_hf.pairs.perturb import perturb_lines
from recovery_hf.scoring.modules import load_metric

log = logging.getLogger(__name__)

CORPORA = ("bnc_spoken", "gutenberg")
_PARSER = "en_core_web_trf"


@dataclass(frozen=True)
class _Target:
    lines: str
    module: str
    key: str
    expected: dict[str, float]
    published: dict[str, str] = field(default_factory=dict)
    variant: str = ""
    tolerance: float = 0.005


@dataclass(frozen=True)
class Figure:
    corpus: str
    name: str
    ours: float
    expected: float
    published: str
    agrees: bool


def reproduce(
    data: Path, corpora: Sequence[str] = CORPORA, *, perplexity: bool = True, parser: Parser = _PARSER
) -> list[Figure]:
    """Measure every figure whose file is in `data`. A missing pair file is named, and its rows left out."""
    natural = {corpus: _test_lines(data / f"1k_{corpus}.test") for corpus in corpora}
    targets = [_Target(**entry) for entry in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())]

    @cache
    def measure(corpus: str, lines: str, pair_file: Path, module: str, variant: str) -> dict[str, Any]:
        metric = load_metric(module, lang="en", parser=variant if variant == "en_core_web_sm" else parser)
        if lines == "natural":
            return metric.compute(predictions=natural[corpus], convention="paper")
        if variant == "exact":
            pairs = perturb_lines(lines, natural[corpus], unit="token", lang="en")
        else:
            pairs = read_pair_file(pair_file)
        return metric.compute(
            predictions=[copy_text(pair) if variant == "copy" else pair.perturbed for pair in pairs],
            references=[pair.text for pair in pairs],
            order=[pair.order for pair in pairs],
            convention="exact" if variant == "exact" else "paper",
        )

    figures = []
    for corpus in corpora:
        for target in targets:
            if corpus not in target.expected or (target.module == "naturalness" and not perplexity):
                continue
            from_file = target.lines != "natural" and target.variant != "exact"
            lines = f"{target.lines} pairs" if from_file else target.lines
            name = ", ".join(filter(None, (lines, target.variant, target.key)))
            path = data / "pairs" / f"{corpus}_{target.lines}.json"
            if from_file and not path.is_file():
                log.info("Left out, since there is no %s: %s.", path, name)
                continue
            ours = measure(corpus, target.lines, path, target.module, target.variant)[target.key]
            expected = target.expected[corpus]
            agrees = abs(ours - expected) <= target.tolerance
            figures.append(Figure(corpus, name, ours, expected, target.published.get(corpus, ""), agrees))
    return figures


def _test_lines(path: Path) -> list[str]:
    if not path.is_file():
        raise RecoveryError(
            f"There is no {path}. The paper's test sets are in the datasets folder of "
            "github.com/amirhoseinMhmd/impossible_translation."
        )
    return list(read_lines(Corpus(str(path), format="text", lang="en")))
