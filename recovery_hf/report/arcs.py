from recovery_hf.report.pictures import ARC_KEY, arc_diagram  # noqa: F401
