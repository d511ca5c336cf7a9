from recovery_hf.pairs.imported import BREAKS_RULE, check_rule  # noqa: F401
