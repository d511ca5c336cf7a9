"""Pairs that would make a result meaningless are refused, with the cause and a way to go on."""

import json
import sys

import pytest

from recovery_hf import (
    Corpus,
    ParserOptions,
    RecoveryError,
    TrainConfig,
    TreeLanguage,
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
from recovery_hf.pairs.build import survey, try_language
from recovery_hf.pairs.options import Units
from recovery_hf.pairs.splitting import Sources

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


def test_a_hop_that_marks_nothing_is_shown_in_a_stream_and_refused_as_a_dataset(capsys, tmp_path):
    text = treebank("Er er PRON _", "ging gehen VERB Number=Sing|Person=3|Tense=Past", "heim heim ADV _")
    command = capsys, tmp_path, "word-hop", text, "--parser", "unused"
    status, lines, err = perturb(*command, name="de.conllu")
    assert (status, lines) == (0, ["Er ging heim"]) and "1 of 1 lines tried unchanged" in err
    dataset = "--out", tmp_path / "pairs", "--test-size", 0, "--validation-share", 0
    status, _, err = perturb(*command, *dataset, name="de.conllu")
    assert status == 2 and "VerbForm=Fin" in err and not (tmp_path / "pairs").exists()
    assert perturb(*command, *dataset, "--no-checks", name="de.conllu")[0] == 0


class FrontGoals(TreeLanguage):
    name = "front-goals"

    def order_words(self, words, rng):
        return sorted(range(len(words)), key=lambda index: words[index].relation != "goal")


def test_a_tree_rule_that_changes_nothing_names_the_relations_that_it_was_given(tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(f"The farmer sold {count} apples." for count in range(2, 9)))
    language, corpus = FrontGoals(ParserOptions("en_core_web_sm")), Corpus(tmp_path / "a.txt")
    message = "relations that it was given are: det, nsubj, nummod, obj, punct, root"
    with pytest.raises(RecoveryError, match=message):
        build_dataset(language, corpus, tmp_path / "pairs")
    with pytest.raises(RecoveryError, match=message):
        try_language(language, survey(Sources(corpus)), Units())


@pytest.mark.parametrize("line", ["one caf\ufffd au lait", "one café au lait".encode().decode("cp1252")])
def test_garbled_text_is_refused(capsys, tmp_path, line):
    lines = [line, *sentences(9)]
    status, found, err = perturb(capsys, tmp_path, "no-shuffle", lines)
    assert (status, found) == (2, []) and "--encoding" in err
    assert perturb(capsys, tmp_path, "no-shuffle", lines, "--no-checks")[1] == lines


@pytest.mark.parametrize(
    "language", ["no-shuffle", "no-reverse", "word-hop", "local-shuffle-w2", "mallows-p0"]
)
def test_ordinary_english_draws_no_notice(capsys, tmp_path, language):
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
    ("first", "then", "flags", "status", "message"),
    [
        ("1", "1", [], 0, "holds"),
        ("1", "2 if n > 16 else 1", [], 2, "rotate has changed"),
        ("0", "1", ["--no-checks"], 2, "rotate has changed"),
        ("random.randrange(n)", "random.randrange(n)", ["--no-checks"], 0, "holds"),
        ("random.randrange(n)", "random.randrange(n)", [], 2, "from the `rng`"),
    ],
)
def test_a_change_outside_a_plugins_class_is_noticed(
    capsys, tmp_path, monkeypatch, first, then, flags, status, message
):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for step in (first, then):
        monkeypatch.setenv("RECOVERY_HF_PLUGINS", str(tmp_path / "mine.py"))
        monkeypatch.setattr(registry, "_REGISTERED", {})
        (tmp_path / "mine.py").write_text(PLUGIN.format(step=repr(step)))
        found = perturb(capsys, tmp_path, "rotate", sentences(60), "--out", tmp_path / "pairs", *flags)
        for name in [name for name in sys.modules if name.startswith("recovery_hf_plugin_")]:
            del sys.modules[name]
    assert found[0] == status and message in found[2]


@pytest.mark.parametrize("language", ["local-shuffle-w3", "word-hop"])
def test_imported_pairs_that_nothing_perturbed_are_refused(tmp_path, language):
    (tmp_path / "theirs.json").write_text(json.dumps([[line, line] for line in sentences(20)]))
    with pytest.raises(RecoveryError, match=r"unperturbed.* --no-checks"):
        import_pairs(language, tmp_path / "theirs.json", tmp_path / "pairs")


def test_imported_pairs_are_not_drawn_anew(tmp_path):
    pairs = perturb_lines("local-shuffle-w3", sentences(20))
    (tmp_path / "theirs.json").write_text(json.dumps([[pair.perturbed, pair.text] for pair in pairs]))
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
