from recovery_hf.report.wording import Glossary, known_terms  # noqa: F401
