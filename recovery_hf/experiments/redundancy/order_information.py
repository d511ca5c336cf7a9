"""Order information and redundancy in a table of scramblings, and whether its model beats chance."""

from dataclasses import replace

import pandas as pd

from recovery_hf.core.intervals import estimate, ratio
from recovery_hf.core.orders import chance_bits, no_better_than_chance
from recovery_hf.runs.stage import Stored


def order_columns(texts: pd.Series, log2_q: pd.Series) -> pd.DataFrame:
    """`log2_q` must be renormalised over the orders of the words."""
    chance, information = texts.map(chance_bits), 0 - log2_q
    redundancy = 1 - information / chance.where(chance > 0)
    return pd.DataFrame({"order_information": information, "chance_bits": chance, "redundancy": redundancy})


def with_order_columns(stage: Stored) -> Stored:
    """Release 0.1.0 did not store them. They follow from its `log2_q`, if that was renormalised."""
    if "redundancy" in stage.table or not stage.settings["renormalise"]:
        return stage
    return replace(stage, table=stage.table.join(order_columns(stage.table.text, stage.table.log2_q)))


def pooled_redundancy(table: pd.DataFrame) -> tuple[float, float, float]:
    """The share of all the chance bits that q saves. Its 95% interval resamples whole sentences."""
    if "redundancy" not in table or table.redundancy.isna().all():
        return (float("nan"),) * 3
    rows = table.dropna(subset="redundancy").assign(saved=table.chance_bits - table.order_information)
    return estimate(rows.groupby("sentence")[["saved", "chance_bits"]].sum().to_numpy().tolist(), ratio)


def reordering_warning(lines: str, stage: Stored) -> str | None:
    redundancy, low, _ = pooled_redundancy(stage.table)
    return no_better_than_chance(stage.settings["reordering_model"], lines, redundancy) if low <= 0 else None
