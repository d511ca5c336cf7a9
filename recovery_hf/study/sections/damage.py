"""The damage table, and each model's bound on the damage in bits."""

import pandas as pd

from recovery_hf.report.page import Section
from recovery_hf.scoring.catalogue import measuring
from recovery_hf.study.results import CELL, Results
from recovery_hf.study.sections.naming import readable_table


def damage(results: Results) -> Section:
    # Every size of a corpus has the same test set; the largest gives the best entropies.
    def largest(system: str, keys: list[str]) -> pd.DataFrame:
        rows = results.reference(system).reset_index()
        return rows.sort_values("train_size", ascending=False, kind="stable").drop_duplicates(keys)

    inputs = largest("input", ["corpus", "language"])
    natural = largest("original", ["corpus"]).assign(language="(original)")
    natural = natural.rename(columns={"adl": "exact_input_adl", "perplexity": "input_perplexity"})
    if "exact_input_adl" in natural:
        natural["paper_input_adl"] = natural.exact_input_adl
    frame = pd.concat([natural, inputs]).sort_values("corpus", kind="stable")
    rulers = [name for name in measuring("damage") if name in inputs and name != "exact_arcs_seen"]
    arcs = frame[["corpus", "language", *(name for name in rulers if name.startswith(("paper", "exact")))]]
    texts = frame[["corpus", "language", *(name for name in rulers if name not in arcs)]]
    bits = results.table[results.table.metric == "bits"]
    bits = bits.groupby([*CELL, "objective", "english_control"], sort=False).agg(
        bits_per_line=("value", "mean"), sd_over_seeds=("value", "std"), lines=("n", "min")
    )
    bits = bits.reset_index()
    return Section(
        "What each language does to the test lines. Only the last table involves a trained model.",
        [
            readable_table(
                "damage-arcs",
                "The original's parse, projected onto the perturbed line. The paper convention matches "
                "words by their text, and measures only the arcs that it sees; the exact one follows "
                "every token.",
                arcs,
            ),
            readable_table(
                "damage-text",
                "Rulers that need no parser. The entropies are plug-in estimates in bits, from up to 10,000 "
                "training lines, with as many m-grams for each language. Where most contexts occur just once "
                "(as they do for large m), the estimate falls towards zero and says little.",
                texts,
            ),
            readable_table(
                "damage-bits",
                "−log₂ q(original given perturbed) under the last checkpoint: an upper bound on the "
                "information that the language destroyed. For an invertible one, that is 0.",
                bits,
                folded=True,
            ),
        ],
    )
