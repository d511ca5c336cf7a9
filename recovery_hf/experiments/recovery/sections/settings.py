"""What made these results: settings, data counts, signatures and versions."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd

from recovery_hf.experiments.recovery.results import Results
from recovery_hf.experiments.recovery.sections.naming import readable_table
from recovery_hf.report.page import Section, Table
from recovery_hf.report.wording import counted


def settings(results: Results) -> Section:
    values = pd.DataFrame(_flat(asdict(results.config)), columns=["setting", "value"])
    data = pd.DataFrame(
        results.labels(cell) | _counts(dataset["counts"]) for cell, dataset in results.datasets.items()
    )
    signatures = results.table[["metric", "signature"]].drop_duplicates()
    manifests = [*results.datasets.values(), *results.models.values()]
    used = dict.fromkeys(entry for manifest in manifests for entry in manifest["versions"].items())
    return Section(
        "Everything needed to run this study again.",
        [
            Table("settings", "Settings.", values, folded=True),
            readable_table("data", "Lines in each split, and lines left out.", data, folded=True),
            Table("signatures", "The signature of each score.", signatures, folded=True),
            Table(
                "versions",
                "Library versions.",
                pd.DataFrame(list(used), columns=["library", "version"]),
                folded=True,
            ),
        ],
        f"The study has {counted(len(results.runs), 'run')}, over "
        f"{counted(len(results.config.languages), 'language')} and "
        f"{counted(len(results.config.seeds), 'seed')}.",
    )


def _counts(counts: Mapping[str, Any]) -> dict[str, Any]:
    def reasons(dropped: Mapping[str, int]) -> str:
        return "; ".join(f"{reason}: {count:,}" for reason, count in dropped.items()) or "none"

    return {name: reasons(value) if isinstance(value, Mapping) else value for name, value in counts.items()}


def _flat(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _flat(inner, f"{name}.{key}" if name else str(key))
    elif isinstance(value, tuple) and value and isinstance(value[0], Mapping):
        yield from _flat(dict(enumerate(value)), name)
    elif value not in (None, ()):
        text = ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
        # A report is made to be shared, so a local path shows as its last part.
        yield name, re.sub(r"^(?:[/~.]|\w:\\).*[/\\]", "", text)
