"""The recovery paper's values beside ours, with every difference in set-up."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from recovery_hf.experiments.recovery.grid import Run
from recovery_hf.experiments.recovery.results import CELL, Results
from recovery_hf.experiments.recovery.sections.naming import readable_table
from recovery_hf.report.page import Section, Table, Unsupported
from recovery_hf.runs.config import build, read_settings
from recovery_hf.training.config import Finetuning
from recovery_hf.training.jobs import recipe_settings

_PHRASES = {"exact_match": 0.30, "bleu": 0.75, "f1": 0.80, "adl": 3.158}
_PUBLISHED = {
    ("bnc_spoken", "partial-reverse", 100_000): {"exact_match": 0.29, "f1": 0.67},
    ("bnc_spoken", "local-shuffle-w3", 100_000): {"exact_match": 0.17, "f1": 0.53, "adl": 2.28},
    ("bnc_spoken", "full-shuffle", 100_000): {"exact_match": 0.23, "f1": 0.51},
    ("bnc_spoken", "word-hop", 100_000): {"exact_match": 0.33, "bleu": 0.60},
    ("gutenberg", "partial-reverse", 100_000): {"exact_match": 0.52, "bleu": 0.79, "f1": 0.84},
    ("gutenberg", "local-shuffle-w3", 100_000): {"exact_match": 0.25, "f1": 0.77},
    ("gutenberg", "full-shuffle", 100_000): {"exact_match": 0.01, "f1": 0.14},
    ("gutenberg", "word-hop", 100_000): {"exact_match": 0.38, "bleu": 0.77},
    ("gutenberg", "phrase-shuffle", 100_000): _PHRASES,
    ("gutenberg", "within-phrase-shuffle", 100_000): _PHRASES,
    ("bnc_spoken", "partial-reverse", 10_000): {"exact_match": 0.05},
    ("bnc_spoken", "local-shuffle-w3", 10_000): {"exact_match": 0.04},
    ("bnc_spoken", "word-hop", 10_000): {"exact_match": 0.30},
    ("gutenberg", "partial-reverse", 10_000): {"exact_match": 0.01},
    ("gutenberg", "local-shuffle-w3", 10_000): {"exact_match": 0.00},
    ("gutenberg", "word-hop", 10_000): {"exact_match": 0.25},
}
_PHRASE_NOTE = "The paper moves whole phrases; its released code shuffles the words inside them."
_LANGUAGE_NOTES = {
    "partial-reverse": "The paper's code puts spaces between subwords, and places the marker by line "
    "length alone.",
    "word-hop": "The paper's code also marks first- and second-person verbs, and keeps the spacing, so that "
    "copy alone scores 0.55 on its pairs. Ours respaces punctuation, as Kallini et al. do.",
    "phrase-shuffle": _PHRASE_NOTE,
    "within-phrase-shuffle": _PHRASE_NOTE,
}
_SCALED = ("steps", "warmup_steps")
_UNCOMPARED = ("seed", "save_every", "validation_lines", "test_every_checkpoint", "base_model", "decoders")


def published_values(results: Results) -> Section:
    rows = list(_matches(results))
    if not rows:
        raise Unsupported(
            "Needs a corpus named bnc_spoken or gutenberg, at 10,000 or 100,000 lines, in one of the "
            "recovery paper's languages."
        )
    frame, differences = pd.DataFrame(rows), defaultdict[str, dict[str, None]](dict)
    for run in results.models:
        if (run.cell.corpus, run.cell.language, run.cell.size) in _PUBLISHED:
            for difference in _differences(results, run):
                differences[difference][run.cell.language] = None
    listed = pd.DataFrame(
        [(text, ", ".join(names)) for text, names in differences.items()], columns=["difference", "languages"]
    )
    return Section(
        "Our scores beside the recovery paper's, where corpus, language and size correspond. The set-ups "
        "differ as listed, so a gap between two numbers has more than one possible cause.",
        [
            readable_table("published", "Test scores at the last step.", frame),
            Table("published-differences", "How this study's set-up differs.", listed),
        ],
        f"Of the {len(frame)} scores that have a published counterpart, ours is higher for "
        f"{(frame.ours > frame.published).sum()} and lower for {(frame.ours < frame.published).sum()}.",
    )


def _matches(results: Results) -> Iterator[dict[str, object]]:
    floor = results.reference("copy")
    for _, row in results.final.iterrows():
        corpus, language, size = row[CELL]
        for metric, value in _PUBLISHED.get((corpus, language, size), {}).items():
            if metric in row:
                copy = floor.loc[(corpus, language, size), metric]
                yield {
                    **row[[*CELL, "setup"]],
                    "metric": metric,
                    "published": value,
                    "ours": row[metric],
                    "copy": copy,
                }


def _differences(results: Results, run: Run) -> Iterator[str]:
    config, origin, dataset = results.config, results.models[run]["origin"], results.datasets[run.cell]
    yield "Models read token ids. The paper decoded each perturbed line to text and encoded it again."
    yield "The loss is on the answer alone. The paper's code also scored the padding."
    test = f"{dataset['counts']['test']:,} lines of {dataset['settings']['test_corpus'] or 'the corpus'}"
    yield f"The test set is {test}, with our own random draws."
    if note := _LANGUAGE_NOTES.get(run.cell.language):
        yield note
    if "phrase" in run.cell.language and config.parsing.phrases != "benepar":
        yield "Phrases come from a dependency parse, not from benepar."
    if origin["base_model"] != dataset["language"]["checkpoint"]:
        yield f"The base model is {origin['base_model']}, not Kallini et al.'s 124M-parameter checkpoint."
    if config.scoring.parser != "en_core_web_trf":
        yield f"The parser is {config.scoring.parser or 'none'}, not en_core_web_trf."
    if len(config.seeds) != 5:
        yield f"The mean is over {len(config.seeds)} seeds, not 5."
    paper = recipe_settings(build(Finetuning, read_settings("paper", "train")))
    if run.cell.size == 10_000:
        yield "The paper does not give its steps at 10,000 lines; 500 would be as many epochs as at 100,000."
        paper |= {name: paper[name] // 10 for name in _SCALED}
    ours = recipe_settings(run.cell.recipe)
    if changed := [
        f"{name} {ours[name]} (study: {value})"
        for name, value in paper.items()
        if ours[name] != value and name not in _UNCOMPARED
    ]:
        yield f"Recipe: {'; '.join(changed)}."
