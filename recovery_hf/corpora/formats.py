from recovery_hf.corpora.sources import JSON_START, read_file  # noqa: F401
