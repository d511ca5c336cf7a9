from recovery_hf.report.pieces import WORD_KEY, marked_words  # noqa: F401
