from recovery_hf.report.sentence import arcs_note, counted_damage, parser_note, sentence_arcs  # noqa: F401
