"""The card of a pair dataset. It names the corpus, never its path."""

from collections.abc import Mapping
from typing import Any

from recovery_hf.core.tokens import tokenizer_of
from recovery_hf.corpora.selection import describe_dropped
from recovery_hf.pairs.splits import SPLITS
from recovery_hf.runs.markdown import plain, table, with_header

TAGS = ("recovery-hf", "impossible-languages")
COLUMNS = """\
| column | meaning |
|---|---|
| `text` | The original line. |
| `perturbed` | The perturbed line, for display: encoding it again may give other ids. |
| `ids`, `perturbed_ids` | Token ids of the two sides. Give these to a model. |
| `order` | For each perturbed token, its index in `ids`, or -1 for a marker. Null in imported pairs. |
| `incomplete_hop` | In the hop languages, whether `word-hop` runs out of words to hop over in this line. |
| `units` | Only where words or characters move: how many of `perturbed_ids` each one has. |
| `tree` | Only where the lines have trees: their words, with heads that count from 1, and relations. |
"""


def dataset_card(settings: Mapping[str, Any], facts: Mapping[str, Any]) -> str:
    title = f"{facts['corpus']} in {facts['language']['name']}"
    files = [{"split": split, "path": f"{split}.parquet"} for split in SPLITS if facts["counts"][split]]
    header = {
        "pretty_name": title,
        "tags": [*TAGS, *["synthetic"] * facts["synthetic"]],
        "configs": [{"config_name": "default", "data_files": files}],
    }
    return with_header(header, f"# {plain(title)}\n\n{describe_dataset(settings, facts)}\n{COLUMNS}")


def describe_dataset(settings: Mapping[str, Any], facts: Mapping[str, Any], **first_rows: str) -> str:
    """The language's definition, and a table of the seed and the counts."""
    language, counts = facts["language"], facts["counts"]
    tokenizer = tokenizer_of(facts)
    numbered = enumerate(language["markers"], tokenizer.first_marker)
    markers = ", ".join(f"{marker} = {token}" for token, marker in numbered)
    rows = {
        **first_rows,
        "pairs": ", ".join(f"{counts[split]:,} {split}" for split in SPLITS),
        "extra training text": ", ".join(settings.get("extra_corpora", ())),
        "seed of the split" if "imported" in facts else "data seed": facts["seed"],
        "imported, not drawn here": facts.get("imported", ""),
        "what moves": tokenizer.unit + "s",
        "tokenizer": tokenizer.name,
        "marker ids": markers,
        "exact inverse": "yes" if language["invertible"] else "no",
        **settings["language_settings"],
        "lines dropped from the corpus": describe_dropped(counts["dropped"]),
        "lines dropped from the test corpus": describe_dropped(counts["dropped_test"]),
        "pairs with an incomplete hop": counts["incomplete_hops"] or "",
    }
    origin = (
        "The text is synthetic: it comes from the built-in grammar of recovery-hf."
        if facts["synthetic"]
        else "The text keeps the licence of its source."
    )
    return (
        f"Lines of text, each with its form in the language {plain(language['name'])}. "
        f"{plain(language['description'])}\n\n{origin}\n\n"
        + "".join(f"**Caution.** {plain(caveat)}\n\n" for caveat in facts.get("caveats", ()))
        + table(("", ""), [row for row in rows.items() if row[1] != ""])
    )
