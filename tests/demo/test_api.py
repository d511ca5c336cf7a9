"""The demo through `gradio_client`."""

import gzip
import json
import logging
import shutil
import socket
import tempfile
import uuid
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from unittest.mock import Mock

import datasets
import evaluate
import gradio as gr
import httpx2
import pytest
import spacy
import transformers
from gradio.utils import get_upload_folder
from gradio_client import handle_file
from gradio_client.exceptions import AppError
from markupsafe import Markup

from recovery_hf import RecoveryError, get_language, load_model, perturb_lines, recover, reference
from recovery_hf.cli import main
from recovery_hf.core import pipelines
from recovery_hf.core.files import cache_folder
from recovery_hf.decoding.config import Observer
from recovery_hf.demo import score_tab
from recovery_hf.demo.app import build_app, serve
from recovery_hf.demo.config import demo_config
from recovery_hf.experiments.recovery.analysis import Analysis
from recovery_hf.experiments.recovery.sections.opening import plain_findings

SENTENCE = "Sam keeps the dirty books."
MODEL = "partial-reverse on grammar"
SHUFFLE = "nondeterministic-shuffle"
UPLOADS = Path(get_upload_folder())


def test_perturb_gives_the_pair_and_its_arcs(client):
    found = client.predict(SENTENCE, "local-shuffle", 4, 9, api_name="/perturb")[1]
    [pair] = perturb_lines(get_language("local-shuffle-w4"), [SENTENCE], 9)
    assert (found["perturbed"], found["order"]) == (pair.perturbed, pair.order)
    # The arcs have lengths 1, 2, 1, 3 and 4, and reversing the line turns each round.
    found = client.predict(SENTENCE, "full-reverse", 3, 0, api_name="/perturb")[1]
    assert (found["adl"], found["input_adl"], found["surviving_arcs"]) == (2.2, 2.2, 0)


def test_every_language_in_the_menu_works(app, demo):
    menu = app.get_api_info()["named_endpoints"]["/perturb"]["parameters"][1]["type"]["enum"]
    assert {"word-hop", "phrase-shuffle", "word-shuffle", "deterministic-local-shuffle"} <= set(menu)
    for name in menu:
        for sentence in ("Zoë’s dog 🅁 doesn’t see the <|endoftext|> 猫 and us.", "Hi"):
            html, found = demo.perturb(sentence, name, 3, 0, "", "default")
            assert found["text"] == sentence and "\ufffd" not in html


def test_observer_recovers_a_sentence_with_no_trained_model(bare, endpoints):
    app = build_app(bare)
    named, demo = app.get_api_info()["named_endpoints"], endpoints(app)
    assert set(named) == {"/recover", "/perturb", "/score", "/score_file", "/redundancy"}
    for seed in (20261229, -1, 10**20):
        found = demo.recover(SENTENCE, "observer", "free", 1, seed, SHUFFLE)[1]
        pairs = perturb_lines(SHUFFLE, [SENTENCE], seed, unit="word")
        assert found["perturbed"] == pairs[0].perturbed
    [expected] = reference("observer", SHUFFLE, pairs, Observer(observer_model=bare.observer_model))
    assert found["prediction"] == expected.prediction and list(found["scores"]) == ["observer", "copy"]
    for language in named["/recover"]["parameters"][-1]["type"]["enum"]:
        found = demo.recover("Zoë sees us.", "observer", "free", 1, 0, language)[1]
        assert sorted(found["prediction"].split()) == [".", "Zoë", "sees", "us"]
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(RecoveryError, match="--port"):
        serve(app, taken.getsockname()[1])


def test_a_plain_lm_measures_redundancy_and_odd_figures_are_explained(bare, endpoints):
    demo = endpoints(build_app(bare))
    html, found = demo.redundancy("Hello", 0)
    assert found["redundancy"] is None and "only one order" in html and "PMI is high even" in html
    orders = [demo.redundancy(" ".join(order), 0) for order in permutations(["dogs", "chase", "cats"])]
    (worst_html, worst), *_, (best_html, best) = sorted(orders, key=lambda one: one[1]["redundancy"])
    assert worst["redundancy"] < 0 and "already scrambled" in worst_html
    assert best["scramblings"][0]["reconstruction"] == best["sentence"] and "notice" not in best_html
    assert "at most" not in best_html and "at most" in demo.redundancy("we saw a dog chase two cats", 0)[0]
    with pytest.raises(gr.Error, match="41 words, and the limit is 40"):
        demo.redundancy("a " * 41, 0)


def test_results_open_as_the_report_does_and_quote_no_line(config, tiny_study, tiny_model):
    text = Markup(config.study).striptags()
    findings = plain_findings(Analysis(tiny_study))
    assert findings and all(finding in text for finding in findings)
    assert text.index("The copy baseline shows") < text.index(findings[0])
    lines = (tiny_model / "predictions/test.bag.20.jsonl").read_text().splitlines()
    assert not [line for line in lines if json.loads(line)["text"] in text]


def test_the_stated_score_is_that_of_the_chosen_checkpoint_and_decoder(bare, endpoints, tiny_model, tmp_path):
    run = shutil.copytree(tiny_model, tmp_path / "run")
    right = {(10, "free"): 0, (10, "bag"): 3, (20, "free"): 6, (20, "bag"): 9}
    for (step, decoder), count in right.items():
        rows = list(map(json.loads, (run / "predictions/test.bag.20.jsonl").read_text().splitlines()))
        rows = [row | {"prediction": row["text"] if n < count else "no"} for n, row in enumerate(rows)]
        (run / f"predictions/test.{decoder}.{step}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    demo = endpoints(build_app(replace(bare, models=(str(run),))))
    for (step, decoder), count in right.items():
        html = demo.recover(SENTENCE, MODEL, decoder, step // 10, 0, SHUFFLE)[0]
        assert f"At step {step}, with {decoder}, it got {count / 12:.1%} of 12 test lines" in html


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
    html, found = client.predict("a b c\nd e\nf g\nh", "a b c \n\nf\u00a0g\nh\n\n", api_name="/score")
    assert found["model"]["scores"]["exact_match"]["value"] == 0.75 and "Blank lines" in html
    found = client.predict(handle_file(tiny_model / "predictions/test.bag.20.jsonl"), api_name="/score_file")[
        1
    ]
    stored = json.loads((tiny_model / "scores/test.bag.20.json").read_text())["facts"]["scores"]
    assert all(found["bag"]["scores"][s["metric"]]["value"] == s["value"] for s in stored) and stored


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
        ("recover", ("\u200b", MODEL, "bag", 1, 0), "Type a sentence"),
        ("perturb", ("a" * 501, "no-shuffle", 3, 0), "501 characters, and the limit is 500"),
        ("perturb", ("слово " * 100, "no-shuffle", 3, 0), "100 words, and the limit is 60"),
        ("recover", ("the, " * 21,), "42 words and marks, and the limit is 40"),
        ("perturb", (SENTENCE, "local-shuffle", 3, 0.5), "seed must be a whole number"),
        ("perturb", (SENTENCE, "local-shuffle", 3, None), "seed must be a whole number"),
        # Few words, but the model's small vocabulary spells each in many pieces.
        ("recover", (" JavaScript" * 27, MODEL, "bag", 1, 0), "too long for this model"),
        ("recover", (SENTENCE, MODEL, "bag", 1.5, 0), "checkpoint must be a whole number"),
        ("redundancy", ("a" * 501, 0), "the limit is 500"),
        ("score", ("a\nb", "a", ""), "2 in the references and 1 in the predictions"),
        ("score", ("a\n" * 1001, "a\n" * 1001, ""), "up to 1,000 lines"),
        ("score", ("", "", ""), "Paste references"),
    ],
)
def test_bad_input_gets_a_clear_message(client, endpoint, arguments, message):
    with pytest.raises(AppError, match=message):
        client.predict(*arguments, api_name=f"/{endpoint}")


def test_bad_files_are_refused_with_no_flag_and_no_path(client, tmp_path):
    unknown = b'{"text": "a", "perturbed": "a", "perturbed_ids": [], "Tokenizer": "none/such"}\n'
    for name, content, message in [
        ("a.csv", "input,prediction,actual\nžije,žije,žije\n".encode("cp1250"), "UTF-8"),
        ("a.json", b"just words", "^Your file is not JSON"),
        ("a.jsonl", unknown * 2, "^Your file names a tokenizer"),
        ("a.csv", b"text,perturbed,perturbed_ids,tokenizer\na,a,1,none/such\n", "names a tokenizer"),
        ("a.csv", b"input,prediction,actual\n" + b"a,b,c\n" * 1001, "up to 1,000 lines"),
        ("a.json.gz", gzip.compress(b"[" + b"1" * 6_000_000), "limit of 5,000,000 bytes"),
        ("a.json", b" " * 5_000_001, "maximum file size"),
    ]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises((AppError, ValueError), match=message) as refusal:
            client.predict(handle_file(tmp_path / name), api_name="/score_file")
        assert " --" not in str(refusal.value) and "/upload" not in str(refusal.value)


def test_an_upload_gets_the_scores_of_the_command(client, tmp_path, capsys):
    rows = [
        "Source;Hyp;Reference",
        "left She .;She left .;She left .",
        "b a;;a b",
        "x y;x y;",
        "é ça;ça é;ça é",
    ]
    file = tmp_path / "system.csv.gz"
    file.write_bytes(gzip.compress("\r\n".join(rows).encode("utf-16")))
    assert main(["score", str(file), "--parser", "small", "--json", "--metrics", "exact_match,bleu,f1"]) == 0
    found = client.predict(handle_file(file), api_name="/score_file")[1]
    systems = json.loads(capsys.readouterr().out)
    assert [system["system"] for system in systems] == list(found) == ["model", "copy"]
    for system in systems:
        assert system["scores"].items() <= found[system["system"]]["scores"].items()


@pytest.mark.parametrize(
    ("sentence", "lang"),
    [
        ("Старый рыбак чинит сети.", "ru"),
        ("Die Kinder spielen im kleinen Hof.", "de"),
        ("老师今天买了三本书。", "zh"),
    ],
)
def test_other_text_stays_whole_and_is_never_parsed_as_english(demo, monkeypatch, sentence, lang):
    monkeypatch.setattr(pipelines, "_load", Mock(wraps=pipelines._load))
    html, found = demo.perturb(sentence, "full-shuffle", 3, 1, "", "default")
    assert (found["lang"], found["unit"]) == (lang, "word") and "input_adl" not in found
    assert sorted(found["perturbed"].replace(" ", "")) == sorted(sentence.replace(" ", ""))
    assert "no parser for it" in html and "\ufffd" not in html
    with pytest.raises(gr.Error, match="no parser for text in"):
        demo.perturb(sentence, "head-final", 3, 0, "", "default")
    scores = demo.score(sentence, sentence, "", "")[1]["model"]["scores"]
    assert {key: score["value"] for key, score in scores.items()} == {"exact_match": 1, "bleu": 1}
    for endpoint, arguments in [
        *((demo.recover, (system, "bag", 2, 0, SHUFFLE)) for system in (MODEL, "observer")),
        (demo.redundancy, (0,)),
    ]:
        with pytest.raises(gr.Error, match=f"knows only “en”, and the sentence reads as “{lang}”"):
            endpoint(sentence, *arguments)
    assert all("en_core" in str(call.args[0]) for call in pipelines._load.call_args_list)


def untrained_parser(lang, folder):
    nlp = spacy.blank(lang)
    nlp.add_pipe("parser").add_label("sb")
    nlp.initialize()
    nlp.to_disk(folder / lang)
    return str(folder / lang)


def test_a_named_parser_serves_its_own_natural_language(bare, endpoints, tmp_path):
    demo = endpoints(build_app(replace(bare, parsers=(untrained_parser("de", tmp_path),))))
    found = demo.perturb("Er wohnt im Haus.", "full-reverse", 3, 0, "de", "default")[1]
    assert "parser:de_" in found["signature"]
    with pytest.raises(gr.Error) as refusal:
        demo.perturb("Er wohnt im Haus.", "phrase-shuffle", 3, 0, "de", "default")
    assert "English" in refusal.value.message and "--" not in refusal.value.message
    assert "parser:en_" in demo.perturb(SENTENCE, "full-reverse", 3, 0, "", "default")[1]["signature"]
    assert "signature" not in demo.perturb(SENTENCE, "full-reverse", 3, 0, "nl", "default")[1]


def test_nothing_of_a_visitor_stays_on_disk_or_in_the_log(client, url, tmp_path, monkeypatch, caplog, capfd):
    secret = f"My neighbour hides the quokka {uuid.uuid4().int % 10**6} in the shed."
    (tmp_path / "good.csv").write_text(f"input,prediction,actual\n{secret},{secret},{secret}\n")
    (tmp_path / "bad.json").write_text(f'[{{"prediction": "{secret}"')
    # Other tests may be writing to the usual places.
    cache, scratch = tmp_path / "cache", tmp_path / "scratch"
    scratch.mkdir()
    cache.mkdir()
    for kept in cache_folder().glob("pipelines"):
        (cache / kept.name).symlink_to(kept)
    monkeypatch.setenv("RECOVERY_HF_CACHE", str(cache))
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(UPLOADS))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    caplog.set_level("INFO")
    logging.getLogger("recovery_hf").addHandler(caplog.handler)

    for language in ("full-shuffle", "word-hop", "head-final", "phrase-shuffle"):
        client.predict(secret, language, 3, 0, api_name="/perturb")
    client.predict(secret, MODEL, "bag", 2, 0, api_name="/recover")
    client.predict(secret, api_name="/recover")
    client.predict(secret, 0, api_name="/redundancy")
    client.predict(secret, secret, secret, api_name="/score")
    client.predict(handle_file(tmp_path / "good.csv"), api_name="/score_file")
    with pytest.raises(AppError):
        client.predict(handle_file(tmp_path / "bad.json"), api_name="/score_file")
    too_large = {"files": ("large.txt", secret.encode() * 110_000)}
    assert httpx2.post(f"{url}gradio_api/upload", files=too_large).status_code == 413
    monkeypatch.setattr(score_tab, "compare", Mock(side_effect=KeyError(secret)))
    with pytest.raises(AppError, match="failed on this input"):
        client.predict(secret, secret, "", api_name="/score")
    logging.getLogger("recovery_hf").removeHandler(caplog.handler)

    assert [path.name for path in (*cache.iterdir(), *scratch.iterdir())] in ([], ["pipelines"])
    for folder in (UPLOADS, Path(datasets.config.HF_DATASETS_CACHE), Path(evaluate.config.HF_METRICS_CACHE)):
        assert not [f for f in folder.rglob("*") if f.is_file() and secret.encode() in f.read_bytes()]
    assert "KeyError" in caplog.text and "quokka" not in caplog.text + "".join(capfd.readouterr())


def test_a_visitor_chooses_no_model_and_no_file(client, url, tiny_model):
    with pytest.raises(AppError, match="not in the list of choices"):
        client.predict(SENTENCE, str(tiny_model), "free", 1, 0, api_name="/recover")
    predictions = tiny_model / "predictions/test.bag.20.jsonl"
    assert httpx2.get(f"{url}gradio_api/file={predictions}").status_code == 403
    for path, message in {str(predictions): "", f"{url}config": "fetches no URL"}.items():
        file = {"path": path, "meta": {"_type": "gradio.FileData"}}
        call = f"{url}gradio_api/call/score_file"
        answer = httpx2.get(f"{call}/{httpx2.post(call, json={'data': [file, '']}).json()['event_id']}").text
        assert "event: error" in answer and message in answer
    assert str(tiny_model.parents[4]) not in httpx2.get(f"{url}config").text


def test_requests_that_come_together_each_get_their_own_answer(client, tiny_model):
    sentences = [f"Sam keeps {count} books at home." for count in range(2, 5)]
    perturbing = [client.submit(text, "partial-reverse", 3, 1, api_name="/perturb") for text in sentences]
    recovering = [client.submit(text, MODEL, "bag", 2, 1, api_name="/recover") for text in sentences]
    expected = recover(load_model(tiny_model), perturb_lines("partial-reverse", sentences, 1), "bag")
    assert [job.result()[1]["perturbed"] for job in perturbing] == [p.pair.perturbed for p in expected]
    assert [job.result()[1]["prediction"] for job in recovering] == [p.prediction for p in expected]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_models_run_only_where_zero_gpu_has_a_gpu(config, demo, endpoints, zero_gpu, monkeypatch):
    hosted = endpoints(build_app(replace(config, models=config.models[:1]), zero_gpu))
    zero_gpu.attached = True
    requests = [(SENTENCE, system, "bag", 2, 0, SHUFFLE) for system in (MODEL, "observer")]
    monkeypatch.delattr(transformers.PreTrainedModel, "from_pretrained")  # All loaded at start-up.
    assert [hosted.recover(*one) for one in requests] == [demo.recover(*one) for one in requests]
    assert hosted.redundancy(SENTENCE, 5) == demo.redundancy(SENTENCE, 5)
    hosted.perturb(SENTENCE, "full-shuffle", 3, 0, "", "default")
    assert zero_gpu.calls == 3


def test_older_models_keep_their_units_and_break_no_character(bare, endpoints, tmp_path):
    samples = Path(__file__).parents[1] / "samples"
    words = samples / "format-2/words/runs/gold/head-final/all/seed-0"
    tokens = samples / "format-1/study/runs/grammar/partial-reverse/all/seed-0"
    config = replace(bare, models=(str(words), str(tokens)), parsers=(untrained_parser("ru", tmp_path),))
    demo = endpoints(build_app(config))
    found = demo.recover("Старый рыбак чинит сети", "head-final on gold", "bag", 1, 0, SHUFFLE)[1]
    assert sorted(found["prediction"].split()) == sorted(found["text"].split())
    with pytest.raises(gr.Error, match="knows only “ru”"):
        demo.recover(SENTENCE, "head-final on gold", "bag", 1, 0, SHUFFLE)
    with pytest.raises(gr.Error, match="would break characters"):
        demo.recover("Sam doesn’t keep Zoë’s, we’re told’", MODEL, "bag", 1, 0, SHUFFLE)


def test_wrong_sources(tiny_dataset, tmp_path):
    for source, message in {tiny_dataset: "holds a pair dataset", tmp_path: "has no recovery.json"}.items():
        with pytest.raises(RecoveryError, match=message):
            demo_config([str(source)])
