"""Every name, flag, key and endpoint of each release is still there. The records never change."""

import argparse
from pathlib import Path

import pytest
from releases import surface

RECORDS = sorted(Path(__file__).parent.glob("*/surface.txt"))
# This default set total PMI against the paper's PMI per word. Stored runs keep it, and it can be chosen.
CORRECTED = {"redundancy.regression.predictor = 'pmi'"}


@pytest.mark.parametrize("part", surface.PARTS)
def test_nothing_that_was_released_is_lost(part):
    recorded = []
    for record in RECORDS:
        sections = [section.splitlines() for section in record.read_text(encoding="utf-8").split("\n\n")]
        recorded += [fact for heading, *facts in sections if heading == f"[{part}]" for fact in facts]
    present = set(surface.PARTS[part]())
    lost = [fact for fact in recorded if fact not in present and fact not in CORRECTED]
    assert recorded and not lost, "\n".join(["No longer true:", *lost])


@pytest.mark.parametrize(
    ("later", "kept"),
    [
        (lambda a, b=1, new=0, *, other=0, c=2: 0, True),
        (lambda a, *, c=2: 0, False),
        (lambda a, renamed=1, *, c=2: 0, False),
        (lambda a, new=0, b=1, *, c=2: 0, False),
        (lambda a, *, b=1, c=2: 0, False),
        (lambda a, b=1, *, c=3: 0, False),
        (lambda a, b=1, *, c=2, required: 0, False),
    ],
)
def test_a_function_may_only_gain_optional_parameters(later, kept):
    released = set(surface.signature("f", lambda a, b=1, *, c=2: 0))
    assert (released <= set(surface.signature("f", later))) is kept


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({"extra": {"nargs": "?"}, "--new": {}, "--way": {"choices": "xyz", "default": "x"}}, True),
        ({"--way": None, "--path": {"choices": "xy", "default": "x"}}, False),
        ({"--way": {"choices": "x", "default": "x"}}, False),
        ({"--way": {"choices": "xy", "default": "y"}}, False),
        ({"--new": {"required": True}}, False),
        ({"extra": {}}, False),
        ({"file": None}, False),
    ],
)
def test_a_command_may_only_gain_optional_arguments(change, kept):
    def facts(arguments):
        parser = argparse.ArgumentParser()
        for name, options in arguments.items():
            if options is not None:
                parser.add_argument(name, **options)
        return set(surface.arguments("command", parser))

    released = {"file": {}, "--way": {"choices": "xy", "default": "x"}}
    assert (facts(released) <= facts(released | change)) is kept
