from scoring_fixtures import common_cache, parser, server, session_cache, tiny_lm  # noqa: F401
