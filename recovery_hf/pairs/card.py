from recovery_hf.pairs.dataset import COLUMNS, TAGS, describe_dataset  # noqa: F401
