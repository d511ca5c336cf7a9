"""`ngram` and `observer`, which know the rule."""

import json
from itertools import chain, permutations, product

import numpy as np
import pytest
from other_models import save_llama

from recovery_hf import Observer, RecoveryError, load_pairs, perturb_lines, reference
from recovery_hf.cli import main
from recovery_hf.corpora.grammar import sentences
from recovery_hf.decoding import ngram
from recovery_hf.models.kneser_ney import KneserNey, Numbering

TEXT = list(sentences(330))


def exact(lines):
    return np.mean([line.prediction == line.pair.answer for line in lines])


@pytest.mark.parametrize("window", [2, 3, 4])
def test_ngram_finds_the_likeliest_source_of_a_local_shuffle(window):
    language, rng = f"local-shuffle-w{window}", np.random.default_rng(0)
    lines = [" ".join(rng.choice(list("abcdefg"), rng.integers(1, 9))) for _ in range(60)]
    pairs = perturb_lines(language, lines, unit="word", lang="en")
    numbering = Numbering()
    model = KneserNey(numbering.learn(map(str.split, lines[:50]), 3), numbering)

    def score(words):
        return np.log(model.probabilities(numbering.learn([words], 3))).sum()

    for line in reference("ngram", language, pairs[50:], training=pairs[:50]):
        words = line.pair.perturbed.split()
        windows = [permutations(words[start : start + window]) for start in range(0, len(words), window)]
        sources = [list(chain(*blocks)) for blocks in product(*windows)]
        assert line.prediction.split() in sources
        assert score(line.prediction.split()) == pytest.approx(max(map(score, sources)))


@pytest.mark.parametrize("language", ["nondeterministic-shuffle", "word-shuffle", "mallows-p50"])
def test_ngram_beats_copy_where_the_whole_line_is_shuffled(language):
    pairs = perturb_lines(language, TEXT)
    found = reference("ngram", language, pairs[300:], training=pairs[:300])
    assert exact(found) > exact(reference("copy", language, pairs[300:])) + 0.1


def test_ngram_drops_no_state_in_a_window_of_ten(monkeypatch):
    # The estimates of future costs are wanted only where some orders must be dropped.
    monkeypatch.setattr(ngram._Scorer, "neighbours", lambda *_: pytest.fail("It pruned."))
    pairs = perturb_lines("local-shuffle-w10", ["a b c d e f g h i j"] * 3, unit="word", lang="en")
    assert exact(reference("ngram", "local-shuffle-w10", pairs[:1], training=pairs)) == 1


def test_ngram_flags_a_line_past_its_limit():
    pairs = perturb_lines("nondeterministic-shuffle", ["the dog", "the dog " * 513], unit="word", lang="en")
    found = reference("ngram", "nondeterministic-shuffle", pairs, training=pairs)
    assert [(line.prediction, line.overlong) for line in found] == [("the dog", False), ("", True)]


def test_an_invisible_mark_between_spaces_is_no_word():
    pairs = perturb_lines("word-shuffle", ["the \u200b dog barks"] * 3)
    assert reference("ngram", "word-shuffle", pairs, training=pairs)[0].prediction == "the dog barks"


def test_ngram_places_an_unseen_word_by_its_shape():
    training = perturb_lines("nondeterministic-shuffle", ["Ann is 31", "Bob is 4", "Cy is 56"], unit="word")
    pairs = perturb_lines("nondeterministic-shuffle", ["Zed is 27", "Al is 900"], unit="word", lang="en")
    assert exact(reference("ngram", "nondeterministic-shuffle", pairs, training=training)) == 1


def test_a_rule_that_seldom_moves_anything_is_believed():
    pairs = perturb_lines("mallows-p1", TEXT[:40])
    as_mallows, as_uniform = (
        exact(reference("ngram", language, pairs[5:], training=pairs[:5]))
        for language in ("mallows-p1", "nondeterministic-shuffle")
    )
    assert as_mallows > as_uniform + 0.3


def test_ngram_learns_from_a_dataset_and_from_nothing_else(tiny_dataset, tmp_path, capsys):
    name = load_pairs(tiny_dataset).language.name
    assert main(["recover", name, str(tiny_dataset), "--decoder", "ngram"]) == 0
    assert {json.loads(row)["system"] for row in capsys.readouterr().out.splitlines()} == {"ngram"}
    pairs = perturb_lines("local-shuffle-w3", TEXT[:2])
    words = perturb_lines("local-shuffle-w3", TEXT[:2], unit="word")
    for training, message in [(None, "Give a dataset"), ([], "there are none"), (words, "are in words")]:
        with pytest.raises(RecoveryError, match=message):
            reference("ngram", "local-shuffle-w3", pairs, training=training)


@pytest.mark.parametrize("name", ["lines.txt", "pairs.json"])
def test_the_observer_takes_whole_words_from_text(name, tmp_path, capsys):
    model, shuffled = save_llama(tmp_path / "lm", byte_level=True), "antelope The unhurriedly. grazes"
    (tmp_path / "lines.txt").write_text(shuffled)
    (tmp_path / "pairs.json").write_text(json.dumps([[shuffled, "The antelope grazes unhurriedly."]]))
    command = ["recover", "local-shuffle-w2", str(tmp_path / name), "--decoder", "observer"]
    assert main([*command, "--observer-model", model, "--lang", "en"]) == 0
    words = json.loads(capsys.readouterr().out)["prediction"].split()
    assert (set(words[:2]), set(words[2:])) == ({"The", "antelope"}, {"grazes", "unhurriedly."})


def test_the_observer_reads_words_with_the_better_model():
    assert "SmolLM2" in Observer().model_for("word", "en") and "gpt2" in Observer().model_for("subword", "en")
