from scoring_fixtures import tiny_lm  # noqa: F401
