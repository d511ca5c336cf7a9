"""Which models the results come from."""

import pandas as pd

from recovery_hf.experiments.redundancy.published import title
from recovery_hf.experiments.redundancy.results import Results, needed
from recovery_hf.report.page import Section, Table

_ROLES = {
    "reordering_model": "reordering model (q)",
    "prior": "prior (p)",
    "reranker": "helps to choose a reconstruction",
}


def models(results: Results) -> Section:
    rows = [
        (f"classifier of {title(name)}", stage.settings["classifier"])
        for name, stage in results.consistency.items()
    ]
    for stage in filter(None, (results.validation, results.grammar, *results.pmi.values())):
        rows += [(role, stage.settings[key]) for key, role in _ROLES.items() if stage.settings.get(key)]
    named = [
        (role, *version.rpartition("@")[::2]) for role, version in dict.fromkeys(needed(rows, "consistency"))
    ]
    summary = "A version is a commit on the Hub, or a digest of a folder's files."
    if any(stage.facts.get("bf16") for stage in results.consistency.values()):
        summary += " Classifiers ran in bf16, a faster and less exact arithmetic."
    if origin := results.model:
        summary += (
            f" The reordering model was trained here, from {origin['base_model']}, on "
            f"{origin['pairs_seen']:,} scrambled sentences of {origin['corpus']}."
        )
    table = pd.DataFrame(named, columns=["role", "model", "version"])
    return Section(summary, [Table("models", "The models behind this report.", table)])
