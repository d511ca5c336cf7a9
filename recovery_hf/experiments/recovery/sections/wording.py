"""Results as sentences."""

import pandas as pd

from recovery_hf.report.wording import sorted_into

_NOTICEABLE = 0.01


def trend(change: pd.Series) -> str:
    """`change` is indexed by name."""
    rises, falls = change >= _NOTICEABLE, change <= -_NOTICEABLE
    kinds = {"rises for": rises, "falls for": falls, "hardly changes for": ~rises & ~falls}
    return sorted_into({phrase: change.index[chosen] for phrase, chosen in kinds.items()})


def names_of(frame: pd.DataFrame, among: pd.DataFrame | None = None) -> list[str]:
    """Each row's language, with whatever else tells it from the other rows."""
    among = frame if among is None else among
    forms = {"corpus": "{}", "train_size": "{:,} lines", "setup": "{}"}
    varying = [key for key in forms if key in among and among[key].nunique() > 1]
    return [
        row["language"] + f" ({', '.join(forms[key].format(row[key]) for key in varying)})" * bool(varying)
        for row in frame.to_dict("records")
    ]
