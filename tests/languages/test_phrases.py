import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import nltk
import pytest
from benepar.integrations import downloader
from hypothesis import given, settings
from hypothesis import strategies as st
from languages import tiny_benepar

from recovery_hf import ParserOptions, RecoveryError, get_language, perturb_lines
from recovery_hf.cli import main
from recovery_hf.corpora.passage import Passage
from recovery_hf.languages import constituents
from recovery_hf.languages.base import Line
from recovery_hf.pairs.perturb import perturb_passages

SMALL = "en_core_web_sm"
DEPENDENCY = ParserOptions(SMALL, "dependency")
DOG = "The old dog saw a cat in the barn."


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(tiny_benepar.build(tmp_path_factory.mktemp("benepar")))


def phrases_of(text, model):
    options = ParserOptions(SMALL, benepar_model=model) if model else DEPENDENCY
    (line,) = get_language("phrase-shuffle", options).annotate([Line(text, [])])
    return [[text[words[0][0] : words[-1][1]] for words in sentence] for sentence in line.phrases]


def outcomes(name, options, text, draws):
    [pairs] = perturb_passages(get_language(name, options), [Passage(text)], 0, range(draws))
    return {pair.perturbed for pair in pairs}


def test_benepar_gives_the_leaves_of_its_trees(model):
    assert phrases_of(f"{DOG} Birds want to fly south.", model) == [
        ["The old dog", "a cat", "the barn"],
        ["Birds", "fly south"],
    ]
    assert phrases_of("She tried singing.", model) == [["She", "singing"]]


def test_the_patch_finds_t5s_start_and_stop_and_is_taken_away(model):
    retokenizer = constituents._load(model)[0].retokenizer
    assert (retokenizer.is_t5, retokenizer.start_token_idx, retokenizer.stop_token_idx) == (True, 0, -1)
    assert not hasattr(retokenizer.tokenizer, "build_inputs_with_special_tokens")


def test_odd_white_space_does_not_reach_benepar(model):
    assert phrases_of("The old dog  saw a cat in \u200b the barn.", model) == phrases_of(DOG, model)


def test_phrases_trade_places_within_their_sentence(model):
    options = ParserOptions(SMALL, benepar_model=model)
    assert outcomes("phrase-shuffle", options, "She tried singing. Birds want to fly south.", 20) == {
        first + second
        for first in ("She tried singing.", " singing triedShe.")
        for second in (" Birds want to fly south.", " fly south want to Birds.")
    }


def test_words_move_only_within_their_phrase(model):
    options = ParserOptions(SMALL, benepar_model=model)
    assert outcomes("within-phrase-shuffle", options, "Birds want to fly south.", 10) == {
        "Birds want to fly south.",
        "Birds want to south fly.",
    }


def test_a_rejected_line_is_counted_and_the_run_goes_on(model, tmp_path, capsys):
    corpus = tmp_path / "lines.txt"
    corpus.write_text(f"{DOG}\nShe saw a {'xq' * 60}.\nShe tried singing.\n")
    flags = ["--parser", SMALL, "--benepar-model", model, "--test-size", "0", "--validation-share", "0"]
    assert main(["perturb", "phrase-shuffle", str(corpus), "--out", str(tmp_path / "out"), *flags]) == 0
    assert "Line 2 is dropped: benepar rejects it" in capsys.readouterr().err
    manifest = json.loads((tmp_path / "out/recovery.json").read_text())
    assert (manifest["counts"]["train"], manifest["counts"]["dropped"]) == (2, {"rejected by the parser": 1})
    assert manifest["settings"]["language_settings"]["phrases"] == "benepar"
    assert model not in (tmp_path / "out/README.md").read_text()


@pytest.fixture
def proxy(model, tmp_path, monkeypatch):
    """A proxy on loopback, which itself answers for benepar's index and archives. Gives what was asked."""
    archive = Path(
        shutil.make_archive(
            tmp_path / "zip", "zip", shutil.copytree(model, tmp_path / "in/benepar_tiny").parent
        )
    )
    asked, checksums = [], {"benepar_tiny": hashlib.md5(archive.read_bytes()).hexdigest(), "benepar_bad": "0"}

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            packages = [f'<package id="{n}" url="{url}/m.zip" checksum="{c}"/>' for n, c in checksums.items()]
            index = f"<nltk_data><packages>{''.join(packages)}</packages></nltk_data>"
            self.send_response(200)
            self.end_headers()
            self.wfile.write(archive.read_bytes() if self.path.endswith(".zip") else index.encode())

    with HTTPServer(("127.0.0.1", 0), Proxy) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(downloader, "BENEPAR_SERVER_INDEX", f"{url}/index.xml")
        monkeypatch.setenv("http_proxy", url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        yield asked
        server.shutdown()


def test_a_named_model_is_fetched_once_through_a_proxy_into_a_groups_folder(proxy, tmp_path, monkeypatch):
    (tmp_path / "group").mkdir()
    (tmp_path / "group").chmod(0o775)
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path / "group")])
    monkeypatch.setenv("RECOVERY_HF_CACHE", str(tmp_path / "group"))
    for _ in range(2):
        assert constituents.benepar_version("benepar_tiny").startswith("benepar_tiny@")
    # Only a proxy is asked for a whole URL.
    assert len(proxy) == 2 and all(path.startswith("http://") for path in proxy)
    for name, cause in (("benepar_absent", "does not list it"), ("benepar_bad", "checksum")):
        with pytest.raises(RecoveryError, match=f"cannot be fetched .*{cause}.* --phrases dependency"):
            constituents.benepar_version(name)
    assert [path.name for path in (tmp_path / "group/benepar").glob("*/")] == ["benepar_tiny"]
    with pytest.raises(RecoveryError, match="is not a benepar model"):
        constituents.benepar_version(str(tmp_path))


def test_phrases_from_dependencies():
    assert phrases_of(DOG, None) == [["The old dog", "a cat", "the barn"]]
    assert phrases_of("My sister's friend is very tall, but he gave up quickly.", None) == [
        ["My sister's", "very tall", "he", "up", "quickly"]
    ]
    assert get_language("phrase-shuffle", DEPENDENCY).settings()["phrases"] == "dependency"


@settings(derandomize=True, deadline=None, max_examples=20, database=None)
@given(st.text(max_size=30), st.sampled_from(["phrase-shuffle", "within-phrase-shuffle"]))
def test_any_text_is_truly_permuted(noise, name):
    (pair,) = perturb_lines(
        get_language(name, DEPENDENCY), [f"The {noise} dog saw a 🅁 cat{noise}"], lang="en"
    )
    assert sorted(pair.order) == list(range(len(pair.ids)))
    assert pair.perturbed_ids == [pair.ids[at] for at in pair.order]
    assert sorted(pair.perturbed) == sorted(pair.text)


@pytest.mark.parametrize(
    ("options", "lang"),
    [(DEPENDENCY, "fr"), (ParserOptions(), "de"), (ParserOptions(benepar_model="benepar_de2"), "en")],
)
def test_a_source_of_phrases_refuses_another_natural_language(options, lang):
    language = get_language("phrase-shuffle", options).for_lang(lang)
    for use in (language.settings, lambda: language.annotate([Line("a b", [])])):
        with pytest.raises(RecoveryError, match=f"the text is in `{lang}`.*--lang"):
            use()
