from recovery_hf.pairs.options import SPLITS, Splits  # noqa: F401
