from scoring_fixtures import *  # noqa: F403
