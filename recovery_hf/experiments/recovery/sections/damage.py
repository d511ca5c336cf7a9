"""The damage table, and each model's bound on the damage in bits."""

import pandas as pd

from recovery_hf.experiments.recovery.results import CELL, Results
from recovery_hf.experiments.recovery.sections.naming import comparable, readable_table
from recovery_hf.report.page import Section, Table
from recovery_hf.scoring.catalogue import measuring
from recovery_hf.scoring.entropy import entropy_caveats, is_plug_in


def entropy_caption(results: Results) -> str:
    rows = results.table[results.table.split == "train"]
    signatures = rows.signature.unique()
    caveats = entropy_caveats(signatures)
    doubtful = [f"{size:,}" for size, part in rows.groupby("train_size") if entropy_caveats(part.signature)]
    if 0 < len(doubtful) < rows.train_size.nunique():
        caveats.insert(0, f"What follows is true only at {' or '.join(doubtful)} training lines.")
    how = (
        "The entropies are in bits a unit: a Kneser–Ney m-gram model is fitted to up to 10,000 training "
        "lines, less a tenth on which it is scored. They compare only within one corpus, size and unit."
    )
    return " ".join([how] * (not all(map(is_plug_in, signatures))) + caveats)


def damage(results: Results) -> Section:
    # Every size of a corpus has the same test set; the largest gives the best entropies.
    def largest(system: str, keys: list[str]) -> pd.DataFrame:
        rows = results.reference(system).reset_index()
        return rows.sort_values("train_size", ascending=False, kind="stable").drop_duplicates(keys)

    inputs = largest("input", ["corpus", "language"])
    natural = largest("original", ["corpus"]).assign(language="(original)")
    natural = natural.rename(columns={"perplexity": "input_perplexity"})
    if "adl" in natural:  # The parser's, which stands in where a corpus has no gold trees.
        natural["exact_input_adl"] = natural.get("exact_input_adl", natural.adl).fillna(natural.adl)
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
    arc_damage: Table | str = "Damage to arcs needs gold trees, or a parser in scoring.parser."
    if len(arcs.columns) > 2:
        caption = (
            "The original's tree, projected onto the perturbed line. The paper convention matches words by "
            "their text, and measures only the arcs that it sees; the exact one follows every unit."
        )
        arc_damage = readable_table("damage-arcs", caption, arcs)
    return Section(
        "What each language does to the test lines. Only the last table involves a trained model.",
        [
            arc_damage,
            readable_table(
                "damage-text",
                f"Rulers that need no parser. {entropy_caption(results)}",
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
        _extremes(inputs),
    )


def _extremes(inputs: pd.DataFrame) -> str:
    rows = next(comparable(inputs)).rows.set_index("language")
    if "exact_both_kept" in rows and len(kept := rows.exact_both_kept.dropna()):
        mildest, worst = kept.idxmax(), kept.idxmin()
        answer = f"{mildest} leaves {kept[mildest]:.0%} of a line's arcs as they were"
        return (
            answer
            + f", the most of any, and {worst} {kept[worst]:.0%}, the fewest" * (worst != mildest)
            + "."
        )
    if "local_entropy_m2" in rows and len(bits := rows.local_entropy_m2.dropna()):
        ends = (
            f"{bits[name]:.1f} bits under {name}" for name in dict.fromkeys([bits.idxmin(), bits.idxmax()])
        )
        return f"To guess a token from the one before it takes {', and up to '.join(ends)}."
    return "These lines have no arcs to follow, and are too few for an entropy."
