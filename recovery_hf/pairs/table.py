"""Pairs as Arrow columns."""

from collections.abc import Sequence

import pyarrow as pa

from recovery_hf.pairs.pair import Pair

_IDS = pa.list_(pa.int32())
SCHEMA = pa.schema(
    {
        "text": pa.string(),
        "perturbed": pa.string(),
        "ids": _IDS,
        "perturbed_ids": _IDS,
        "order": _IDS,
        "incomplete_hop": pa.bool_(),
    }
)


_TEXTS = pa.list_(pa.string())
TREE = {"words": _TEXTS, "lemmas": _TEXTS, "pos": _TEXTS, "features": _TEXTS, "heads": _IDS}
TREE |= {"relations": _TEXTS, "starts": _IDS, "ends": _IDS, "multiwords": _TEXTS}
# A dataset has these columns only if some pair needs them.
OPTIONAL = {"units": _IDS, "tree": pa.struct(TREE)}


def schema_with(*optional: str) -> pa.Schema:
    return pa.schema([*SCHEMA, *(pa.field(name, OPTIONAL[name]) for name in optional)])


def to_table(pairs: Sequence[Pair]) -> pa.Table:
    schema = schema_with(*OPTIONAL)
    return pa.table({name: [getattr(pair, name) for pair in pairs] for name in schema.names}, schema=schema)


def needed_columns(table: pa.Table) -> list[str]:
    return [name for name in OPTIONAL if table[name].null_count < len(table)]
