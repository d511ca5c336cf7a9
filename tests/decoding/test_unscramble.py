import json
import math
import os
import subprocess
import sys
from itertools import permutations

import pytest
import torch
from other_models import SIZE, network, save_llama
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

from recovery_hf import RecoveryError, best_orders, load_metric, load_reorderer, unscramble
from recovery_hf.cli import main
from recovery_hf.core.loading import CAUSAL, load


@pytest.fixture(scope="module", params=["bytes", "pieces", "recurrent"])
def lm(request, tmp_path_factory):
    folder = save_llama(tmp_path_factory.mktemp("lm"), byte_level=request.param != "pieces")
    if request.param == "recurrent":
        network("mamba", len(AutoTokenizer.from_pretrained(folder))).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return save_llama(tmp_path_factory.mktemp("lm"), byte_level=True)


@torch.inference_mode()
def by_brute_force(lm, words):
    """The probability of each order of words that have no capital or full stop, read as a sentence."""
    model, tokenizer = AutoModelForCausalLM.from_pretrained(lm), AutoTokenizer.from_pretrained(lm)
    endings = [tokenizer.encode(f"a{mark}")[-1] for mark in "\n.?!"]
    orders, scores = sorted({" ".join(order) for order in permutations(words.split())}), []
    for order in orders:
        ids = tokenizer.encode(order[0].upper() + order[1:])
        logs = model(torch.tensor([ids])).logits[0].log_softmax(-1)
        scores.append(logs[range(len(ids) - 1), ids[1:]].sum() + logs[-1, endings].logsumexp(0))
    return dict(zip(orders, torch.stack(scores).double().softmax(0).tolist(), strict=True))


def test_orders_and_their_information_agree_with_brute_force(lm):
    sentence = "the goat climbs the"
    truth = by_brute_force(lm, sentence)
    [orders] = best_orders([sentence], 20, model=lm, lang="en")
    assert {order.text: order.probability for order in orders} == pytest.approx(truth, rel=1e-3)
    assert unscramble([sentence, " "], model=lm, lang="en") == [max(truth, key=truth.get), ""]
    scores = load_metric("word_order_pmi").compute(
        predictions=["goat the the climbs"], references=[sentence], reordering_model=lm, beams=1
    )
    assert scores["order_information"] == pytest.approx(-math.log2(truth[sentence]), abs=1e-3)
    assert scores["redundancy"] == pytest.approx(1 - scores["order_information"] / math.log2(12))
    assert scores["lower_bounds"] == 0


def test_a_reranker_with_its_own_tokenizer_ranks_the_best_orders_of_the_search(llama, tmp_path):
    reranker, sentence = save_llama(tmp_path, byte_level=False), "goat climbs a tree"
    [proposed] = best_orders([sentence], 16, model=llama, lang="en")
    truth = by_brute_force(reranker, sentence)
    expected = sorted((order.text for order in proposed), key=truth.get, reverse=True)[:3]
    total = sum(truth[order.text] for order in proposed)
    blank, orders = best_orders(["", sentence], 3, model=llama, reranker=reranker, lang="en")
    assert [order.text for order in orders] == expected != [order.text for order in proposed[:3]]
    assert [order.probability for order in orders] == pytest.approx(
        [truth[text] / total for text in expected], rel=1e-3
    )
    assert blank[0].text == ""


def test_with_too_many_orders_the_information_is_a_lower_bound_and_is_counted(llama):
    lines = ["the goat sees the old dog", "a dog sees a small cat"]
    given = {"predictions": lines, "references": lines, "reordering_model": llama, "per_line": True}
    bound, whole = (load_metric("word_order_pmi").compute(**given, beams=beams) for beams in (2, 360))
    assert (bound["lower_bounds"], whole["lower_bounds"]) == (2, 0)
    for low, exact in zip(*(one["per_line"]["order_information"] for one in (bound, whole)), strict=True):
        assert 0 < low < exact


def test_a_plain_lm_is_a_reorderer_and_counts_a_line_that_is_too_long(llama):
    found = load_reorderer(llama).reorder("the goat climbs")
    assert {row.reconstruction for row in found.scramblings} == {
        *unscramble(["goat the climbs"], model=llama)
    }
    lines = ["the goat climbs", "the goat " * 51]
    scores = load_metric("word_order_pmi").compute(
        predictions=lines, references=lines, reordering_model=llama
    )
    assert (scores["too_long"], scores["pmi"]) == (1, pytest.approx(found.pmi))


def test_words_stay_whole_and_the_given_order_does_not_matter(llama):
    words = ["U.S.", "don't", "well-known,", "<s>", "né", "the", "the"]
    first, second = unscramble([" ".join(words), " ".join(words[::-1])], model=llama, beams=2, lang="en")
    assert first == second and sorted(first.split()) == sorted(words)


def test_a_decomposed_accent_is_read_as_one_letter_and_comes_back_as_it_was(llama):
    whole, apart = best_orders(["the caf\u00e9 opens", "the cafe\u0301 opens"], 6, model=llama, lang="en")
    assert [order.probability for order in apart] == pytest.approx([order.probability for order in whole])
    assert "cafe\u0301" in apart[0].text


@pytest.mark.parametrize("role", ["model", "reranker"])
@pytest.mark.parametrize(("kind", "key"), [("gpt2", "n_positions"), ("mpt", "max_seq_len")])
def test_a_line_past_a_short_context_is_refused(kind, key, role, llama, tmp_path):
    folder = save_llama(tmp_path, byte_level=True)
    config = AutoConfig.for_model(kind, vocab_size=330, **SIZE, **{key: 6})
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    with pytest.raises(RecoveryError, match="Line 2 has more tokens"):
        unscramble(["a the", "the old dog sees a small zebra"], **{"model": llama, role: folder})


def test_a_model_with_no_start_token_is_refused(tmp_path):
    folder = save_llama(tmp_path, byte_level=True)
    backend = AutoTokenizer.from_pretrained(folder).backend_tokenizer
    backend.post_processor = None
    PreTrainedTokenizerFast(tokenizer_object=backend).save_pretrained(folder)
    with pytest.raises(RecoveryError, match="no token that starts or ends a text"):
        unscramble(["dog the"], model=folder)


def test_the_default_model_restores_a_sentence(capsys):
    assert main(["unscramble", "--beams", "8", "the kitchen in is sister , Look my!"]) == 0
    assert capsys.readouterr().out == "Look, my sister is in the kitchen!\n"


def test_the_libraries_stay_quiet(llama):
    command = [sys.executable, "-m", "recovery_hf", "unscramble", "goat", "--model", llama]
    own = {name: value for name, value in os.environ.items() if "PROGRESS" not in name}
    done = subprocess.run(command, capture_output=True, text=True, env=own)
    assert (done.stdout, done.stderr) == ("goat\n", "")


def test_a_file_gives_a_line_for_each_of_its_own(llama, tmp_path, capsys):
    (tmp_path / "lines.txt").write_text("goat The .\r\n\r\nthe , dog.\r\n", encoding="utf-16")
    command = ["unscramble", "--file", str(tmp_path / "lines.txt"), "--model", llama]
    assert main([*command, "--tokenized"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [sorted(line.split()) for line in lines] == [[".", "The", "goat"], [], [",", "dog.", "the"]]
    assert main([*command, "--json", "--best", "9"]) == 0
    row = json.loads(capsys.readouterr().out.splitlines()[0])
    chances = [order["probability"] for order in row["orders"]]
    assert row["prediction"] == row["orders"][0]["text"] and " ." not in row["prediction"]
    assert len(chances) == 6 and chances == sorted(chances, reverse=True) and sum(chances) == pytest.approx(1)


@pytest.mark.parametrize(
    ("lines", "settings", "message"),
    [
        ("a string", {}, r"give \[sentence\]"),
        (["fine", "word " * 101], {}, "Line 2 is over the limit of 100 words"),
        (
            ["Der Hund jagt die Katze durch den Garten"],
            {},
            "knows only English, and the natural language is de",
        ),
        (["Hund der"], {"model": "any", "reranker": "gpt2", "lang": "de"}, "for that as --reranker"),
        (["我喜欢这本书"], {}, "has no spaces"),
        (["caf\udce9 open"], {}, "not valid Unicode"),
        (["a b"], {"beams": 0}, "beams"),
        (["a b"], {"beam": 4}, "Did you mean 'beams'"),
    ],
)
def test_mistakes_are_refused(lines, settings, message):
    with pytest.raises(RecoveryError, match=message):
        unscramble(lines, **settings)


def test_a_causal_lm_is_loaded_once_whether_or_not_its_kind_is_named(llama):
    assert load(llama) is load(llama, CAUSAL)
