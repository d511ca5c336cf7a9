from recovery_hf.pairs.dataset import KIND, split_file, stored_facts  # noqa: F401
