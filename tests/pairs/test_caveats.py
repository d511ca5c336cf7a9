"""Whatever makes a result meaningless is said where the result is printed."""

import json
import sys

import pytest

from recovery_hf import (
    Corpus,
    RecoveryError,
    TrainConfig,
    build_dataset,
    get_language,
    import_pairs,
    perturb_lines,
    reference,
    train_model,
)
from recovery_hf.cli import main
from recovery_hf.corpora.grammar import sentences
from recovery_hf.languages import registry

RUSSIAN = [f"Вчера мы долго гуляли по старому парку номер {n}." for n in range(12)]
GERMAN = [f"Der alte Hund schläft seit {n} Stunden ruhig unter dem großen Baum." for n in range(12)]
SMALL = ("--parser", "en_core_web_sm")


def perturb(capsys, tmp_path, language, text, *flags, name="lines.txt"):
    (tmp_path / name).write_text(text if isinstance(text, str) else "\n".join(text), encoding="utf-8")
    status = main(["perturb", language, str(tmp_path / name), *map(str, flags)])
    out, err = capsys.readouterr()
    return status, [json.loads(line)["perturbed"] for line in out.splitlines()], err


def treebank(*words):
    rows = [
        [str(n), form, lemma, pos, "_", features, "0", "dep", "_", "_"]
        for n, (form, lemma, pos, features) in enumerate(map(str.split, words), 1)
    ]
    return "".join("\t".join(row) + "\n" for row in rows) + "\n"


def test_a_treebank_without_features_gets_them_from_the_parser_and_says_so(capsys, tmp_path):
    text = treebank("My my PRON _", "aunt aunt NOUN _", "grows grow VERB _", "beans bean NOUN _")
    _, lines, err = perturb(capsys, tmp_path, "no-hop", text, *SMALL, name="bare.conllu")
    assert lines == ["My aunt grow 🅂 beans"] and "come from the parser en_core_web_sm" in err
    text += treebank("Some some DET _", "fine fine ADJ _", "beans bean NOUN _")
    perturb(capsys, tmp_path, "no-hop", text, *SMALL, "--out", tmp_path / "pairs", name="bare.conllu")
    card = (tmp_path / "pairs/README.md").read_text(encoding="utf-8")
    assert "en_core_web_sm" in card and "| gold |" not in card


def test_a_hop_that_marks_nothing_says_why(capsys, tmp_path):
    text = treebank("Er er PRON _", "geht gehen VERB Number=Sing|Person=3|Tense=Pres", "heim heim ADV _")
    _, lines, err = perturb(capsys, tmp_path, "word-hop", text, "--parser", "unused", name="de.conllu")
    assert lines == ["Er geht heim"] and "1 of 1 lines unchanged" in err and "VerbForm=Fin" in err


def test_broken_characters_are_counted_on_the_card_and_at_every_use(capsys, tmp_path):
    for _ in range(2):
        err = perturb(capsys, tmp_path, "full-shuffle", RUSSIAN, "--out", tmp_path / "pairs")[2]
        assert "breaks characters in 12 of 12 lines" in err
    assert "breaks characters in 12 of 12" in (tmp_path / "pairs/README.md").read_text(encoding="utf-8")
    main(
        [
            "train",
            "--dataset",
            str(tmp_path / "pairs"),
            "--out",
            str(tmp_path / "m"),
            "--base-model",
            "./none",
        ]
    )
    assert "breaks characters" in capsys.readouterr().err
    assert "already hold broken" in perturb(capsys, tmp_path, "no-shuffle", ["one caf\ufffd au lait"])[2]


def test_a_parser_for_another_natural_language_is_named(capsys, tmp_path):
    err = perturb(capsys, tmp_path, "phrase-shuffle", GERMAN, *SMALL, "--phrases", "dependency")[2]
    assert "for the natural language `en`, and the text looks like `de`" in err


@pytest.mark.parametrize("language", ["no-shuffle", "no-reverse", "word-hop", "local-shuffle-w2"])
def test_ordinary_english_draws_no_caveat(capsys, tmp_path, language):
    # The first use of a parser says that it is being fetched.
    perturb(capsys, tmp_path, language, sentences(1), *SMALL)
    assert perturb(capsys, tmp_path, language, sentences(30), *SMALL)[2] == ""


PLUGIN = """
import random
from recovery_hf import Language, register_language

STEP = {step}

@register_language
class Rotate(Language):
    name = "rotate"

    def order(self, n, rng):
        step = eval(STEP)
        return [(index + step) % n for index in range(n)]
"""


@pytest.mark.parametrize(
    ("first", "then", "status", "message"),
    [
        ("1", "1", 0, "holds"),
        ("1", "2 if n > 16 else 1", 2, "rotate has changed"),
        ("random.randrange(n)", "random.randrange(n)", 0, "cannot be noticed"),
    ],
)
def test_a_change_outside_a_plugins_class_is_noticed(
    capsys, tmp_path, monkeypatch, first, then, status, message
):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for step in (first, then):
        monkeypatch.setenv("RECOVERY_HF_PLUGINS", str(tmp_path / "mine.py"))
        monkeypatch.setattr(registry, "_REGISTERED", {})
        (tmp_path / "mine.py").write_text(PLUGIN.format(step=repr(step)))
        found = perturb(capsys, tmp_path, "rotate", sentences(60), "--out", tmp_path / "pairs")
        for name in [name for name in sys.modules if name.startswith("recovery_hf_plugin_")]:
            del sys.modules[name]
    assert found[0] == status and message in found[2]


def test_imported_pairs_are_not_drawn_anew(tmp_path):
    (tmp_path / "theirs.json").write_text(json.dumps([[line[::-1], line] for line in sentences(20)]))
    import_pairs("local-shuffle-w3", tmp_path / "theirs.json", tmp_path / "pairs")
    for source in ({"dataset": str(tmp_path / "pairs")}, {"dataset": str(tmp_path / "theirs.json")}):
        config = TrainConfig(
            **source, language="local-shuffle-w3", out=str(tmp_path / "m"), fresh_perturbations=True
        )
        with pytest.raises(RecoveryError, match="were imported"):
            train_model(config)


def test_a_name_serves_for_a_language(tmp_path):
    pairs = perturb_lines("full-shuffle", ["The dog sleeps."])
    assert pairs == perturb_lines(get_language("full-shuffle"), ["The dog sleeps."])
    dataset = build_dataset("full-shuffle", Corpus("grammar", first=9), tmp_path)
    assert reference("inverse", dataset.language, pairs)[0].prediction == "The dog sleeps."
