"""URLs and Hub datasets, through the real clients and a server on loopback."""

import gzip
import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from recovery_hf import Corpus, RecoveryError, build_dataset, get_language, read_lines

COMMIT = "c" * 40
CARD = """---
configs:
- config_name: talk
  data_files: [{split: train, path: talk/train.jsonl}, {split: test, path: talk/test.jsonl}]
- config_name: books
  data_files: [{split: whole, path: books/all.jsonl}]
---
"""
CLIENT = """
import json, datasets
from recovery_hf import Corpus, RecoveryError, load_pairs, read_lines
datasets.config.USE_PARQUET_EXPORT = False  # It would ask another host.
def attempt(work):
    try:
        return work()
    except RecoveryError as error:
        return str(error)
lines = lambda source="me/data", **options: attempt(lambda: list(read_lines(Corpus(source, **options))))
pairs = lambda *arguments: attempt(lambda: load_pairs("me/data", *arguments).fingerprint)
print(json.dumps({
    "train": lines(config="talk", column="said"),
    "test": lines(config="talk", split="test", column="said", first=1),
    "only split": lines(config="books"),
    "file": lines(file="raw.txt.gz"),
    "no config": lines(), "no column": lines(config="talk"), "no split": lines(config="talk", split="dev"),
    "no dataset": lines("me/absent"),
    "pairs": pairs("b", "main"), "which pairs": pairs(), "no revision": pairs("b", "v9"),
}))
"""


class ReadOnlyHub(BaseHTTPRequestHandler):
    def do_GET(self):
        path, files = unquote(urlsplit(self.path).path), self.server.files
        api = re.fullmatch(
            rf"/api/datasets/me/data(?:/(revision|tree|paths-info)/(?:main|{COMMIT})/?(.*))?", path
        )
        name = re.sub(rf"^/(datasets/me/data/resolve/(main|{COMMIT})/)?", "", path)
        if api and api[1] in ("tree", "paths-info"):
            listing = [
                {"type": "file", "path": file, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                for file, data in files.items()
            ]
            folders = {file.split("/")[0] for file in files if "/" in file}
            listing += [{"type": "directory", "path": folder, "oid": COMMIT} for folder in folders]
            if api[1] == "paths-info":
                asked = unquote(self.rfile.read(int(self.headers["Content-Length"])).decode())
                return self.reply(
                    200, json.dumps([e for e in listing if e["path"] in re.split("[=&]", asked)]).encode()
                )
            deep = "recursive=true" in self.path.lower()
            inside = [
                e
                for e in listing
                if (e["path"].startswith(api[2]) if deep else e["path"].rpartition("/")[0] == api[2])
            ]
            self.reply(200, json.dumps(inside).encode())
        elif api:
            siblings = [{"rfilename": file} for file in files]
            self.reply(200, json.dumps({"id": "me/data", "sha": COMMIT, "siblings": siblings}).encode())
        elif name in files:
            self.reply(200, files[name], missing=9 * (name == "cut.txt"))
        else:
            code = (
                "RepoNotFound"
                if "absent" in path
                else "RevisionNotFound"
                if "v9" in path
                else "EntryNotFound"
            )
            self.reply(404, b"", code)

    do_HEAD = do_POST = do_GET

    def reply(self, status, body, code="", missing=0):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body) + missing))
        self.send_header("Content-Type", "text/html" if body.startswith(b"<html") else "text/plain")
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("X-Error-Code", code)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), ReadOnlyHub) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.files = {"raw.txt.gz": gzip.compress(b"a raw line\n")}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_urls(server):
    server.files |= {"a.csv": b"id;text\n1;a b c\n", "cut.txt": b"a b c\n", "page.txt": b"<html>a b c"}
    assert list(read_lines(f"{server.url}/raw.txt.gz")) == ["a raw line"]
    assert list(read_lines(f"{server.url}/a.csv?download=1")) == ["a b c"]
    for file, message in {"gone.txt": "404", "cut.txt": "to its end", "page.txt": "web page"}.items():
        with pytest.raises(RecoveryError, match=message):
            list(read_lines(f"{server.url}/{file}"))


@pytest.mark.parametrize("file", ["gone.txt", "cut.txt", "page.txt", "empty.txt", "bad.csv", "bad.zip"])
def test_no_message_shows_the_key_of_a_url(server, file):
    server.files |= {"cut.txt": b"a b c\n", "page.txt": b"<html>", "empty.txt": b"", "bad.csv": b"a,b\n1,2"}
    server.files["bad.zip"] = b"PK\x03\x04 and no more"
    url = server.url.replace("//", "//me:SECRET@")
    with pytest.raises(RecoveryError, match=f"{server.url}/{file}") as refusal:
        list(read_lines(f"{url}/{file}?token=SECRET#SECRET"))
    assert "SECRET" not in str(refusal.value)


def test_hub_corpora_and_pair_datasets(server, tmp_path):
    server.files |= {
        "README.md": CARD.encode(),
        "talk/train.jsonl": b'{"who": "A", "said": "a train line"}\n',
        "talk/test.jsonl": b'{"who": "B", "said": "a test line"}\n{"who": "C", "said": "and one more"}\n',
        "books/all.jsonl": b'{"text": "the first paragraph\\n\\nthe second paragraph"}\n',
    }
    for config, language in {"a": "no-shuffle", "b": "full-shuffle"}.items():
        dataset = build_dataset(get_language(language), Corpus("grammar", first=40), tmp_path / config)
        server.files |= {f"{config}/{file.name}": file.read_bytes() for file in (tmp_path / config).iterdir()}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
        "HF_ENDPOINT": server.url,
        "HF_HOME": str(tmp_path / "home"),
        "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        "USE_TORCH": "0",  # Or `datasets` would import it.
        "HF_HUB_DISABLE_XET": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
    run = subprocess.run([sys.executable, "-c", CLIENT], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    got = json.loads(run.stdout)
    assert got["train"] == ["a train line"]
    assert got["test"] == ["a test line"]
    assert got["only split"] == ["the first paragraph", "the second paragraph"]
    assert got["file"] == ["a raw line"]
    assert "--config: talk, books" in got["no config"]
    assert "--column" in got["no column"]
    assert "--split: train, test" in got["no split"]
    assert "cannot be read as a Hub dataset" in got["no dataset"]
    assert got["pairs"] == dataset.fingerprint
    assert "Choose one: a, b" in got["which pairs"]
    assert "cannot be read as a Hub dataset" in got["no revision"]
