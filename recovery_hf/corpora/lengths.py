from recovery_hf.corpora.passage import word_count  # noqa: F401
