"""The natural language and the trees decide what is scored."""

import logging

import pytest

from recovery_hf import RecoveryError, ScoreConfig
from recovery_hf.scoring.config import settle

SMALL, GPT2 = "en_core_web_sm", "openai-community/gpt2"


# spaCy publishes no parser for Turkish.
@pytest.mark.parametrize(
    ("given", "lang", "has_trees", "metrics", "parser", "model", "left_out"),
    [
        ({"parser": "small"}, "en", False, "f1 adl perplexity", SMALL, GPT2, ""),
        ({"parser": "small", "perplexity_model": None}, "en", False, "f1 adl", SMALL, None, "perplexity"),
        ({"parser": None}, "en", False, "", None, None, "f1, adl, perplexity"),
        ({"parser": "small"}, "en", True, "arcs_restored", None, None, "f1, adl, perplexity"),
        ({"parser": SMALL}, "en", True, "arcs_restored f1 adl", SMALL, None, "perplexity"),
        ({}, "tr", False, "", None, None, "f1, adl, the damage to arcs, perplexity"),
        (
            {"lang": "tr", "perplexity_model": "mine"},
            "en",
            True,
            "arcs_restored perplexity",
            None,
            "mine",
            "f1, adl",
        ),
        ({"convention": "paper"}, "tr", True, "paper_bleu arcs_restored", None, None, "f1, adl, perplexity"),
    ],
)
def test_the_defaults_suit_the_text(caplog, given, lang, has_trees, metrics, parser, model, left_out):
    caplog.set_level(logging.INFO, "recovery_hf.scoring")
    config = settle(ScoreConfig(**given), lang, has_trees)
    assert config.metrics == ("exact_match", "bleu", *metrics.split(), "excess_copying")
    assert (config.parser, config.perplexity_model, config.lang) == (parser, model, given.get("lang", lang))
    assert settle(config, lang, has_trees) == config
    notes = [message.partition(".")[0] for message in caplog.messages if "Left out" in message]
    assert notes == ([f"Left out: {left_out}"] if left_out else [])


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (ScoreConfig(("f1",)), "f1 cannot be computed.* no parser"),
        (ScoreConfig(("arcs_restored",), parser=None), "arcs_restored cannot be computed.* --parser"),
        (ScoreConfig(("naturalness",)), "perplexity cannot be computed.* --perplexity-model"),
        (ScoreConfig(parser=SMALL), "the text is in `tr`"),
    ],
)
def test_what_was_named_and_cannot_be_had_is_refused(config, message):
    with pytest.raises(RecoveryError, match=message):
        settle(config, "tr", has_trees=False)
