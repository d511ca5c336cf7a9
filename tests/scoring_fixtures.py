"""Fixtures of the tests of parsing, scoring and the metrics."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from recovery_hf.core.files import cache_folder

__all__ = ["cache", "parser", "server", "tiny_lm"]


def empty_cache(tmp_path_factory):
    """But for the pipelines, which are fetched once a machine."""
    pipelines = cache_folder() / "pipelines"
    pipelines.mkdir(parents=True, exist_ok=True)
    folder = tmp_path_factory.mktemp("cache")
    (folder / "pipelines").symlink_to(pipelines.resolve())
    return folder


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """An empty cache for each test."""
    folder = empty_cache(tmp_path_factory)
    monkeypatch.setenv("RECOVERY_HF_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def session_cache(tmp_path_factory):
    return empty_cache(tmp_path_factory)


@pytest.fixture(autouse=True)
def common_cache(session_cache, monkeypatch):
    """One cache for many tests, so that a pipeline in it is loaded once."""
    monkeypatch.setenv("RECOVERY_HF_CACHE", str(session_cache))


@pytest.fixture
def parser():
    return "en_core_web_sm"


@pytest.fixture(scope="session")
def tiny_lm(tmp_path_factory):
    """The folder of a random GPT-2 with 24 positions."""
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

    from recovery_hf.core.tokens import GPT2

    folder = tmp_path_factory.mktemp("tiny_lm")
    torch.manual_seed(0)
    config = GPT2Config(n_layer=1, n_head=2, n_embd=16, n_positions=24, initializer_range=0.3)
    GPT2LMHeadModel(config).save_pretrained(folder)
    PreTrainedTokenizerFast(tokenizer_object=GPT2.backend, eos_token="<|endoftext|>").save_pretrained(folder)
    return str(folder)


@pytest.fixture
def server():
    """A loopback server of `server.files`. Other paths get 404, or the status that they start with."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            httpd.asked.append(self.path)
            first = self.path.split("/")[1]
            self.send_response(200 if self.path in httpd.files else int(first) if first.isdigit() else 404)
            self.send_header("Content-Length", str(len(httpd.files.get(self.path, b""))))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(httpd.files.get(self.path, b""))

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.asked, httpd.url = {}, [], f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()
