"""The demo through `gradio_client`."""

import gzip
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest
import transformers
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from recovery_hf import RecoveryError, get_language, load_model, perturb_lines, recover
from recovery_hf.demo.app import build_app, serve
from recovery_hf.demo.exhibit import Exhibit, find_exhibit

SENTENCE = "Sam keeps the dirty books."
MODEL = "partial-reverse on grammar"


def test_perturb_gives_the_pair_and_its_arcs(client):
    found = client.predict(SENTENCE, "local-shuffle", 4, 9, api_name="/perturb")[1]
    [pair] = perturb_lines(get_language("local-shuffle-w4"), [SENTENCE], 9)
    assert (found["perturbed"], found["order"]) == (pair.perturbed, pair.order)
    # The arcs have lengths 1, 2, 1, 3 and 4, and reversing the line turns each round.
    found = client.predict(SENTENCE, "full-reverse", 3, 0, api_name="/perturb")[1]
    assert (found["adl"], found["input_adl"], found["surviving_arcs"]) == (2.2, 2.2, 0)


def test_every_language_in_the_menu_works(client):
    menu = client.view_api(return_format="dict")["named_endpoints"]["/perturb"]["parameters"][1]["type"][
        "enum"
    ]
    assert {"word-hop", "phrase-shuffle", "word-shuffle", "deterministic-local-shuffle"} <= set(menu)
    for name in menu:
        for sentence in ("Zoë’s dog 🅁 sees <|endoftext|> 猫 near us.", "Hi"):
            assert client.predict(sentence, name, 3, 0, api_name="/perturb")[1]["text"] == sentence


def test_recover_uses_the_chosen_checkpoint_and_decoder_and_loads_nothing(client, tiny_model, monkeypatch):
    pairs = perturb_lines(get_language("partial-reverse"), [SENTENCE], 1)
    models = [load_model(tiny_model / "checkpoints/checkpoint-10"), load_model(tiny_model)]
    monkeypatch.delattr(transformers.PreTrainedModel, "from_pretrained")
    for checkpoint, model in enumerate(models, 1):
        for decoder in ("free", "bag"):
            html, found = client.predict(SENTENCE, MODEL, decoder, checkpoint, 1, api_name="/recover")
            assert found["prediction"] == recover(model, pairs, decoder)[0].prediction
            assert found["step"] == 10 * checkpoint and list(found["scores"]) == [decoder, "copy", "inverse"]
    assert found["scores"]["inverse"]["f1"] == 1 > found["scores"]["copy"]["exact_match"]
    assert f"{model.origin.training_lines} lines of the corpus “grammar”" in html


def test_score_takes_pasted_lines_or_a_file(client, tiny_model):
    found = client.predict("a b c\nd e f", "a b c\n\n", "a 🅁 c b\nd e f 🅁\n", api_name="/score")[1]
    assert [system["scores"]["exact_match"]["value"] for system in found.values()] == [0.5, 0.5]
    assert list(client.predict("a b c", "a b c", "", api_name="/score")[1]) == ["model"]
    html, found = client.predict("a b c\nd e\nf g", "a b c \n\nf g", api_name="/score")
    assert list(found) == ["model"] and "only in spacing" in html and "Blank lines" in html
    found = client.predict(handle_file(tiny_model / "predictions/test.bag.20.jsonl"), api_name="/score_file")[
        1
    ]
    stored = json.loads((tiny_model / "scores/test.bag.20.json").read_text())["scores"]
    assert {key: score["value"] for key, score in found["bag"]["scores"].items()} == {
        s["metric"]: s["value"] for s in stored
    }


def test_redundancy(client):
    found = client.predict(SENTENCE, 0, api_name="/redundancy")[1]
    assert len(found["scramblings"]) == 6
    assert all(
        sorted(row["reconstruction"].split()) == sorted(SENTENCE.split()) for row in found["scramblings"]
    )
    assert found["pmi"] == pytest.approx(
        sum(row["log2_q"] for row in found["scramblings"]) / 6 - found["log2_p"]
    )


@pytest.mark.parametrize(
    ("endpoint", "arguments", "message"),
    [
        ("perturb", (" ", "no-shuffle", 3, 0), "Type a sentence"),
        ("perturb", ("a " * 200, "no-shuffle", 3, 0), "400 characters, and the limit is 300"),
        ("perturb", ("a " * 100, "no-shuffle", 3, 0), "100 tokens, and the limit is 60"),
        ("perturb", (SENTENCE, "no-shuffle", 3, -1), "seed must be a whole number"),
        ("perturb", (SENTENCE, "no-shuffle", 3, None), "seed must be a whole number"),
        ("recover", ("猫" * 25 + " qzx" * 5, MODEL, "bag", 1, 0), "tokens, and the limit is 60"),
        # Few GPT-2 tokens, but the model's small vocabulary spells each in many pieces.
        ("recover", (" JavaScript" * 27, MODEL, "bag", 1, 0), "too long for this model"),
        ("recover", (SENTENCE, MODEL, "bag", 1.5, 0), "checkpoint must be a whole number"),
        ("redundancy", ("a" * 301, 0), "the limit is 300"),
        ("score", ("a\nb", "a", ""), "2 in References and 1 in Predictions"),
        ("score", ("a\n" * 1001, "a\n" * 1001, ""), "up to 1,000 lines"),
        ("score", ("", "", ""), "Paste references"),
    ],
)
def test_bad_input_gets_a_clear_message(client, endpoint, arguments, message):
    with pytest.raises(AppError, match=message):
        client.predict(*arguments, api_name=f"/{endpoint}")


def test_bad_files(client, tmp_path):
    file = tmp_path / "upload.json"
    for content, message in {
        gzip.compress(b"[]"): "not UTF-8",
        b"just words": "^your text is not JSON",
        b'{"text": "a", "perturbed": "a", "tokenizer": "none/such"}\n' * 2: "^Row 1 of your text names a tok",
        b" " * 5_000_001: "maximum file size",
    }.items():
        file.write_bytes(content)
        with pytest.raises((AppError, ValueError), match=message):
            client.predict(handle_file(file), api_name="/score_file")


def test_a_visitor_chooses_no_model_and_no_file(client, url, tiny_model):
    with pytest.raises(AppError, match="not in the list of choices"):
        client.predict(SENTENCE, str(tiny_model), "free", 1, 0, api_name="/recover")
    predictions = tiny_model / "predictions/test.bag.20.jsonl"
    assert httpx2.get(f"{url}gradio_api/file={predictions}").status_code == 403
    for path, message in {str(predictions): "", f"{url}config": "fetches no URL"}.items():
        file = {"path": path, "meta": {"_type": "gradio.FileData"}}
        call = f"{url}gradio_api/call/score_file"
        answer = httpx2.get(f"{call}/{httpx2.post(call, json={'data': [file]}).json()['event_id']}").text
        assert "event: error" in answer and message in answer
    assert str(tiny_model.parents[4]) not in httpx2.get(f"{url}config").text


def test_twenty_visitors_each_get_their_own_answer(url, tiny_model):
    sentences = [f"Sam keeps {count} books at home." for count in range(20)]
    pairs = [
        perturb_lines(get_language("partial-reverse"), [text], seed)[0] for seed, text in enumerate(sentences)
    ]

    def visit(seed):
        visitor = Client(url, verbose=False)
        first = visitor.submit(sentences[seed], "partial-reverse", 3, seed, api_name="/perturb")
        second = visitor.submit(sentences[seed], MODEL, "bag", 2, seed, api_name="/recover")
        answers = first.result()[1]["perturbed"], second.result()[1]["prediction"]
        visitor.close()
        return answers

    with ThreadPoolExecutor(20) as visitors:
        answers = list(visitors.map(visit, range(20)))
    assert answers == [
        (p.pair.perturbed, p.prediction) for p in recover(load_model(tiny_model), pairs, "bag")
    ]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_models_run_only_where_zero_gpu_has_a_gpu(exhibit, client, zero_gpu, monkeypatch):
    calls = {"recover": (SENTENCE, MODEL, "bag", 2, 0), "redundancy": (SENTENCE, 5)}
    app = build_app(exhibit, zero_gpu)
    zero_gpu.attached = True
    handlers = {function.api_name: function.fn for function in app.fns.values()}
    for name, arguments in calls.items():
        assert handlers[name](*arguments)[1] == client.predict(*arguments, api_name=f"/{name}")[1]
    handlers["perturb"](SENTENCE, "full-shuffle", 3, 0)
    assert zero_gpu.calls == 2


def test_with_no_model_perturb_and_score_are_served_and_a_taken_port_is_named():
    app = build_app(Exhibit())
    assert set(app.get_api_info()["named_endpoints"]) == {"/perturb", "/score", "/score_file"}
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(RecoveryError, match="--port"):
        serve(app, taken.getsockname()[1])


def test_recover_perturbs_in_the_units_of_the_model():
    model = Path(__file__).parents[1] / "samples/format-2/words/runs/gold/head-final/all/seed-0"
    handlers = {function.api_name: function.fn for function in build_app(Exhibit((str(model),))).fns.values()}
    found = handlers["recover"](SENTENCE, "head-final on gold", "bag", 1, 0)[1]
    assert found["perturbed"].endswith(" keeps")
    assert sorted(found["prediction"].split()) == sorted(found["perturbed"].split())


def test_wrong_sources(tiny_dataset, tmp_path):
    for source, message in {tiny_dataset: "holds a pair dataset", tmp_path: "has no recovery.json"}.items():
        with pytest.raises(RecoveryError, match=message):
            find_exhibit([str(source)])
