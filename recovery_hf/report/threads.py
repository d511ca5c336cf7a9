from recovery_hf.report.pictures import broken_characters, moving_units  # noqa: F401
