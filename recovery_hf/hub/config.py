from recovery_hf.hub.repo import Publishing  # noqa: F401
