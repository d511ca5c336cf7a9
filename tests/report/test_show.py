"""`recovery-hf show`, and `recover`'s list of a study's models."""

import pytest

from recovery_hf import Prediction, get_language, load_model, perturb_lines, recover
from recovery_hf.cli import main

SENTENCE = "Sam keeps the dirty books."
BULGARIAN = "Старото куче спи в градината."


def shown(capsys, *arguments):
    assert main(["show", *map(str, arguments)]) == 0
    return " ".join(capsys.readouterr().out.split())


def test_it_gives_the_perturbation_and_damage_that_can_be_counted(capsys):
    text = shown(capsys, "full-reverse", SENTENCE, "--seed", 4)
    [pair] = perturb_lines(get_language("full-reverse"), [SENTENCE], 4)
    assert f"original {SENTENCE} full-reverse {pair.perturbed.strip()}" in text
    # The arcs have lengths 1, 2, 1, 3 and 4, and reversing the line turns each round.
    assert "Surviving arcs 0 of 5" in text and "2.20 → 2.20" in text and "11 ÷ 5" in text
    assert "5 of 5" in shown(capsys, "no-shuffle", SENTENCE)


@pytest.mark.parametrize(
    "sentence", ["I don’t know 👍🏽.", "Старото куче спи в градината.", "老狗在花园里睡觉。"]
)
def test_no_character_is_broken(capsys, monkeypatch, sentence):
    monkeypatch.setattr("recovery_hf.report.sentence._damage", lambda *_: "")
    text = shown(capsys, "full-reverse", sentence)
    assert "\ufffd" not in text and text.count(sentence[-2]) >= 2


def test_the_broken_characters_of_kallinis_exact_rule_are_explained(capsys):
    assert "exact rule" in shown(capsys, "full-reverse", "I don’t know.", "--unit", "token")


def test_a_sentence_with_no_parser_moves_its_words_and_gets_no_arcs(capsys):
    text = shown(capsys, "full-reverse", BULGARIAN, "--lang", "bg")
    assert "Surviving arcs" not in text and "градината" in text.split("full-reverse")[-1]
    assert "arcs are left out" in text and "--parser" in text


@pytest.mark.parametrize("decoder", ["free", "bag"])
def test_a_model_answers_as_it_does_in_recover(capsys, tiny_model, decoder):
    text = shown(capsys, "partial-reverse", SENTENCE, "--model", tiny_model, "--decoder", decoder)
    pairs = perturb_lines(get_language("partial-reverse"), [SENTENCE])
    [found] = recover(load_model(tiny_model), pairs, decoder)
    assert " ".join(f"model ({decoder}) {found.prediction} The model".split()) in text
    assert ("got it back exactly" in text) == (found.prediction == SENTENCE)


def test_an_answer_that_would_score_as_exact_is_called_so(capsys, monkeypatch, tiny_lm):
    def answer(model, pairs, decoder):
        return [Prediction(pairs[0], f" {SENTENCE}\u200b", "free")]

    monkeypatch.setattr("recovery_hf.report.sentence.recover_pairs", answer)
    assert "got it back exactly" in shown(capsys, "full-reverse", SENTENCE, "--model", tiny_lm)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["full-shuffle", " "], "Give one sentence"),
        (["full-shuffle", "One.\nTwo."], "on one line"),
        (["head-final", BULGARIAN, "--lang", "bg"], "no parser for the natural language `bg`"),
        (
            ["full-shuffle", "Die Katze trinkt morgens gern Milch.", "--parser", "en_core_web_sm"],
            "is in `de`",
        ),
        (["full-shuffle", SENTENCE, "--lang", "english"], "ISO 639"),
        (["full-shufle", SENTENCE], "full-shuffle"),
        (["full-shuffle", SENTENCE, "--decoder", "bag"], "goes with --model"),
        (["full-shuffle", SENTENCE, "--model", "MODEL"], "was trained on partial-reverse"),
    ],
)
def test_mistakes(capsys, tiny_model, arguments, message):
    assert main(["show", *(str(tiny_model) if one == "MODEL" else one for one in arguments)]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out


def test_recover_lists_the_models_of_a_study(capsys, tiny_study, tiny_dataset, tiny_model):
    other = tiny_study / "runs/grammar/local-shuffle-w3/all/seed-0"
    assert main(["recover", str(tiny_study)]) == 0
    assert capsys.readouterr().out.splitlines() == [str(other), str(tiny_model)]
    assert main(["recover", str(tiny_study), str(tiny_dataset)]) == 2
    assert str(tiny_model) in capsys.readouterr().err
    assert main(["recover", str(tiny_model)]) == 2
    assert "Give an input" in capsys.readouterr().err
