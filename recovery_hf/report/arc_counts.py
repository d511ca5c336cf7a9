from recovery_hf.report.sentence import counted_damage, sentence_arcs  # noqa: F401
