from recovery_hf.corpora.passage import Spool, batches, spooled  # noqa: F401
