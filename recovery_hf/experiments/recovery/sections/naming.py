from recovery_hf.scoring.catalogue import title  # noqa: F401
