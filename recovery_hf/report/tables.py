"""Tables as text, CSV and LaTeX. Users' text stays text in each."""

from typing import Any

import pandas as pd


def number(value: Any) -> str:
    """A cell's text. Large numbers get fewer decimals, and a missing one is a dash."""
    if pd.isna(value):
        return "–"
    if not isinstance(value, float):
        return str(value)
    size = abs(value)
    return f"{value:,.0f}" if size >= 100 else f"{value:.2f}" if size > 1 else f"{value:z.3f}"


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    return number(value) if pd.isna(low) else f"{number(value)} [{number(low)}, {number(high)}]"


def interval_columns(name: str, *values: Any) -> dict[str, Any]:
    """A value and its interval as the columns `NAME`, `NAME_ci_low` and `NAME_ci_high`."""
    return dict(zip((name, f"{name}_ci_low", f"{name}_ci_high"), values, strict=True))


def with_intervals(frame: pd.DataFrame) -> pd.DataFrame:
    """Each such three columns as one of text."""
    for name in frame.columns:
        if (ends := [f"{name}_ci_low", f"{name}_ci_high"])[0] in frame:
            text = [with_interval(*row) for row in frame[[name, *ends]].to_numpy()]
            frame = frame.drop(columns=ends).assign(**{name: text})
    return frame


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(object).map(number)
