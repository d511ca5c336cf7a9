import json

import pytest

from recovery_hf import Language, Perturbed, RecoveryError, load_pairs, perturb_lines, register_language
from recovery_hf.cli import main
from recovery_hf.languages import registry
from recovery_hf.runs.config import PLUGINS

PLUGIN = '''
from recovery_hf import Language, register_language

@register_language
class Rotate(Language):
    """The first token goes to the end."""
    name = "rotate"
    invertible = True

    def order(self, n, rng):
        return [*range(1, n), 0]
'''


@pytest.fixture(autouse=True)
def no_plugins(monkeypatch):
    monkeypatch.setenv(PLUGINS, "")
    monkeypatch.setattr(registry, "_REGISTERED", {})


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    return str(tmp_path / "mine.py")


def test_a_plugin_reaches_commands_and_workers_but_a_dataset_never_loads_it(
    plugin, tmp_path, capsys, monkeypatch
):
    out = tmp_path / "out"
    command = ["perturb", "rotate", "grammar", "--first", "40", "--workers", "2", "--out", str(out)]
    assert main([*command, "--plugin", plugin]) == 0
    assert main(["languages"]) == 0
    assert "rotate" in capsys.readouterr().out
    monkeypatch.setenv(PLUGINS, "")
    registry._REGISTERED.clear()
    dataset = load_pairs(out)
    assert dataset.language.description == "The first token goes to the end."
    assert all(pair.perturbed_ids == pair.ids[1:] + pair.ids[:1] for pair in dataset.pairs("train"))
    assert not registry._REGISTERED
    assert "code" in json.loads((out / "recovery.json").read_text())["settings"]["language_settings"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (None, "There is no plugin at"),
        ("x = 1\nx / 0", "ZeroDivisionError: division by zero (mine.py, line 2)"),
        ("def", "SyntaxError"),
        (PLUGIN.replace('"rotate"', '"full-shuffle"'), "already a language called full-shuffle"),
        (PLUGIN.replace('"rotate"', '"../up"'), "needs a `name`"),
        (PLUGIN.replace("def order", "def ordre"), "must define `order` or `perturb`"),
    ],
)
def test_a_bad_plugin_gives_one_message(code, message, tmp_path, capsys):
    if code:
        (tmp_path / "mine.py").write_text(code)
    assert main(["languages", "--plugin", str(tmp_path / "mine.py")]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"order": lambda self, n, rng: [0] * n}, "not a permutation"),
        ({"order": lambda self, n, rng: range(1, n + 1)}, "not a permutation"),
        ({"order": lambda self, n, rng: [-2, *range(1, n)]}, "not a permutation"),
        ({"order": lambda self, n, rng: [-1, *range(n)]}, "not among its `markers`"),
        ({"order": lambda self, n, rng: None}, "TypeError"),
        ({"order": lambda self, n, rng: rng.permutation(n), "invertible": True}, "declared invertible"),
        (
            {"perturb": lambda self, line, rng: Perturbed(line.ids[::-1], range(8))},
            "differ from what its order",
        ),
    ],
)
def test_a_language_is_held_to_what_it_declares(body, message):
    language = register_language(type("Mine", (Language,), {"name": "mine", **body}))()
    with pytest.raises(RecoveryError, match=message):
        perturb_lines(language, ["a b c d e f g h"])
