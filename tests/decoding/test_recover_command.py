import json
from dataclasses import replace

import pytest
from tiny import random_model

from recovery_hf import RecoveryError, load_pairs, perturb_lines, read_predictions, recover, reference
from recovery_hf.cli import main
from recovery_hf.decoding import predictors
from recovery_hf.decoding.predictors import Output
from recovery_hf.decoding.systems import DECODERS, SYSTEMS, System


def run(capsys, *arguments):
    status = main(["recover", *map(str, arguments)])
    out, err = capsys.readouterr()
    return status, [json.loads(line) for line in out.splitlines()], err


@pytest.mark.parametrize("decoder", ["free", "bag"])
def test_a_dataset_gives_the_predictions_that_training_stored(
    tiny_model, tiny_dataset, tmp_path, capsys, decoder
):
    assert (
        run(capsys, tiny_model, tiny_dataset, "--decoder", decoder, "--out", tmp_path / "out.jsonl")[0] == 0
    )
    assert read_predictions(tmp_path / "out.jsonl") == read_predictions(
        tiny_model / f"predictions/test.{decoder}.20.jsonl"
    )


def test_a_pair_file_is_read_by_its_ids(tiny_model, tiny_dataset, tmp_path, capsys):
    pairs = load_pairs(tiny_dataset).pairs("test")
    (tmp_path / "pairs").write_text("".join(json.dumps(pair.row) + "\n" for pair in pairs))
    for model in (tiny_model, "partial-reverse"):
        status, lines, err = run(capsys, model, tmp_path / "pairs", "--decoder", "inverse")
        assert (status, err) == (0, "")
        assert [line["prediction"] for line in lines] == [pair.text for pair in pairs]


def test_text_is_encoded_anew_with_a_notice_and_keeps_its_line_numbers(tiny_model, tmp_path, capsys):
    (tmp_path / "lines.txt").write_text("[The 🅁] sleeps dog\r\n\r\nA cat 🅁\r\n", encoding="utf-8")
    status, lines, err = run(capsys, tiny_model, tmp_path / "lines.txt", "--decoder", "bag")
    assert status == 0 and "encoded anew" in err
    assert [sorted(line["prediction"]) for line in lines] == [sorted("[The] sleeps dog"), [], sorted("A cat")]


def test_mistakes_are_named(tiny_study, tiny_model, tiny_base, tiny_dataset, tmp_path, capsys):
    shuffled = tiny_study / "runs/grammar/local-shuffle-w3/all/dataset"
    (tmp_path / "empty.txt").touch()
    (tmp_path / "unmarked.txt").write_text("no marker here")
    for arguments, message in [
        ((tiny_base, tiny_dataset), "holds a base model"),
        ((tiny_model, shuffled), "markers do not fit"),
        ((tiny_model, tmp_path / "missing.txt"), "cannot be read"),
        ((tiny_model, tmp_path / "empty.txt"), "holds no lines"),
        (("partial-reverse", tmp_path / "unmarked.txt", "--decoder", "inverse"), "Give the pair file"),
        (("local-shuffle-w3", shuffled, "--decoder", "inverse"), "no exact inverse"),
    ]:
        status, lines, err = run(capsys, *arguments)
        assert (status, lines) == (2, []) and message in err


@pytest.mark.parametrize("system", ["inverse", "observer", "bag"])
def test_a_system_that_needs_the_moved_tokens_refuses_text_that_hides_them(
    tiny_model, tmp_path, capsys, system
):
    draws = (perturb_lines("partial-reverse", ["re the goats"], seed, lang="en")[0] for seed in range(50))
    pair = next(pair for pair in draws if pair.perturbed == "🅁 goats there")
    (tmp_path / "pairs.json").write_text(json.dumps([[pair.perturbed, pair.text]]))
    (tmp_path / "lines.txt").write_text(pair.perturbed, encoding="utf-8")
    observer = f"--observer-model={tiny_model}"
    status, _, err = run(capsys, tiny_model, tmp_path / "pairs.json", "--decoder", system, observer)
    assert status == 2 and "Give the pair file" in err
    # With no original to score against, a model's guess claims nothing.
    status, _, err = run(capsys, tiny_model, tmp_path / "lines.txt", "--decoder", system, observer)
    if system == "bag":
        assert status == 0
    else:
        assert status == 2 and "Give the pair file" in err


def test_the_inverse_of_pairs_without_ids_is_given_where_it_is_right(tmp_path, capsys):
    [pair] = perturb_lines("partial-reverse", ["The goats climb the wall"])
    (tmp_path / "pairs.json").write_text(json.dumps([[pair.perturbed, pair.text]]))
    _, [line], _ = run(capsys, "partial-reverse", tmp_path / "pairs.json", "--decoder", "inverse")
    assert line["prediction"] == pair.text


def test_the_inverse_of_text_alone_is_refused_in_python_too():
    [pair] = perturb_lines("full-shuffle", ["I don't know, she said."])
    with pytest.raises(RecoveryError, match="text does not show"):
        reference("inverse", "full-shuffle", [replace(pair, text="", ids=[], order=None)])


def test_the_inverse_of_another_language_is_refused():
    pairs = perturb_lines("even-odd-shuffle", ["The goats climb the old wall at night."])
    with pytest.raises(RecoveryError, match="It is in another language"):
        reference("inverse", "full-shuffle", pairs)


def test_a_decoder_runs_the_function_of_its_own_row(monkeypatch):
    def shout(model, pairs, search):
        return [Output(pair.perturbed.upper()) for pair in pairs]

    pairs = perturb_lines("partial-reverse", ["The goats climb"])
    with pytest.raises(RecoveryError, match="Unknown decoder 'shout'"):
        recover(random_model(), pairs, "shout")
    monkeypatch.setattr(predictors, "shout", shout, raising=False)
    monkeypatch.setitem(SYSTEMS, "shout", System(needs_model=True))
    monkeypatch.setattr("recovery_hf.decoding.recover.DECODERS", (*DECODERS, "shout"))
    [found] = recover(random_model(), pairs, "shout")
    assert (found.system, found.prediction) == ("shout", pairs[0].perturbed.upper())
