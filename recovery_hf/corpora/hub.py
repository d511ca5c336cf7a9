from recovery_hf.corpora.sources import is_hub_id, unreachable  # noqa: F401
