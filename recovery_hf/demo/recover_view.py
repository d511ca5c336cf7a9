"""A model's answer to one sentence, with what a visitor needs to judge it."""

from recovery_hf.decoding.copy import copy_text
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.demo.perturb_tab import introduce
from recovery_hf.demo.score_tab import METRIC_TERMS, METRICS
from recovery_hf.demo.shelf import Shelved
from recovery_hf.demo.terms import explained
from recovery_hf.languages.base import Language
from recovery_hf.report import pieces
from recovery_hf.report.arc_counts import parser_note
from recovery_hf.report.markup import WORD_KEY, marked_words
from recovery_hf.report.tables import number
from recovery_hf.report.threads import broken_characters
from recovery_hf.scoring.catalogue import title


def recovery_html(
    run: Shelved,
    language: Language,
    found: Prediction,
    step: int,
    scores: dict[str, dict[str, float | None]],
    parser: str,
) -> str:
    pair = found.pair
    names = {found.system: "model", "copy": "copy (floor)", "inverse": "inverse (ceiling)"}
    return pieces.page(
        pieces.note(f"{run.upbringing} {run.examples.record}", "notice"),
        introduce(language),
        pieces.labelled(
            ("Original", pair.text),
            ("The model reads", pair.perturbed),
            (f"It writes, at step {step:,}", marked_words(found.prediction, pair.answer)),
            ("Copying gives", marked_words(copy_text(pair), pair.answer)),
        ),
        WORD_KEY,
        *(pieces.note(reason, "notice") for reason in _reasons(run, found) if reason),
        pieces.table(
            ["", *map(names.__getitem__, scores)],
            ([title(key), *(number(column[key]) for column in scores.values())] for key in METRICS),
        ),
        pieces.note(parser_note(parser)),
        explained(f"{language.info.description} {METRIC_TERMS} checkpoint step"),
    )


def _reasons(run: Shelved, found: Prediction) -> list[str]:
    """Why the answer may look as it does."""
    pair, reasons = found.pair, [broken_characters(found.pair)]
    if found.prediction != pair.answer and (strange := run.strange_words(pair.text)):
        reasons.append(
            f"The model met these words seldom or never, and can only spell them out: {', '.join(strange)}."
        )
    if found.system == "free" and 2 * len(found.prediction.strip()) < len(pair.answer):
        remedy = " The bag decoder makes it use every unit." if "bag" in run.decoders else ""
        reasons.append(
            f"It ended its answer early, as models do on text unlike their training lines.{remedy}"
        )
    if found.cut:
        reasons.append("The model reached its length limit before it ended.")
    return reasons
