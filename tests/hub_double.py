"""A stand-in for the Hub on loopback, for the real clients. It checks tokens, and fails on demand.

    python tests/hub_double.py --port 8765

prints the variables that point the clients at it. It holds everything in memory, and runs no Space.
"""

import argparse
import base64
import hashlib
import json
import os
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import yaml

USER, TOKEN, READ_TOKEN = "me", "hf_writeTokenOfTheDouble", "hf_readTokenOfTheDouble"
_LFS = (".parquet", ".safetensors", ".bin", ".model")
# A part of the Hub's list, so that the double is no laxer than the Hub.
_LICENSES = {
    "mit",
    "apache-2.0",
    "cc0-1.0",
    "cc-by-4.0",
    "cc-by-sa-4.0",
    "cc-by-nc-4.0",
    "openrail++",
    "other",
    "unknown",
}
_ID = r"(?P<id>[^/]+/[^/]+)"
_API = rf"/api/(?P<kind>model|dataset|space)s/{_ID}"
_SITE = rf"(?:/(?P<kind>dataset|space)s)?/{_ID}"
_ROUTES = [
    ("GET", r"/api/whoami-v2", "whoami"),
    ("POST", r"/api/repos/create", "create"),
    ("POST", r"/api/validate-yaml", "validate"),
    ("PUT", r"/lfs/(?P<oid>\w+)", "put"),
    ("GET", rf"{_API}/refs", "refs"),
    ("GET", rf"{_API}(?:/revision/(?P<revision>[^/]+))?", "info"),
    ("GET", rf"{_API}/tree/(?P<revision>[^/]+)/?(?P<folder>.*)", "tree"),
    ("POST", rf"{_API}/paths-info/(?P<revision>[^/]+)", "paths"),
    ("POST", rf"{_API}/branch/(?P<name>[^/]+)", "branch"),
    ("POST", rf"{_API}/preupload/(?P<revision>[^/]+)", "preupload"),
    ("POST", rf"{_API}/commit/(?P<revision>[^/]+)", "commit"),
    ("POST", rf"{_SITE}\.git/info/lfs/objects/batch", "batch"),
    ("GET", rf"{_SITE}/resolve/(?P<revision>[^/]+)/(?P<name>.+)", "resolve"),
]
_WRITES = ("branch", "preupload", "commit", "batch")


class Refusal(Exception):
    def __init__(self, status, message, code="", headers=None):
        self.status, self.headers = (
            status,
            {"X-Error-Message": message, "X-Error-Code": code, **(headers or {})},
        )


@dataclass
class Repository:
    private: bool
    settings: dict = field(default_factory=dict)
    commits: dict = field(default_factory=dict)
    branches: dict = field(default_factory=dict)

    def commit(self, branch, files):
        self.branches[branch] = sha = hashlib.sha1(os.urandom(8)).hexdigest()
        self.commits[sha] = files
        return sha

    def sha(self, revision):
        sha = self.branches.get(revision or "main", revision)
        if sha not in self.commits:
            raise Refusal(404, "No such revision", "RevisionNotFound")
        return sha

    def files(self, revision="main"):
        return self.commits[self.sha(revision)]


class Hub(ThreadingHTTPServer):
    """`repos` is keyed by kind and id. `calls` lists the routes that were asked for."""

    request_queue_size = 64

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.calls, self.faults = {}, {}, [], []
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def variables(self):
        quiet = {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
        return {"HF_ENDPOINT": self.url, "HF_TOKEN": TOKEN, **quiet}

    def add(self, kind, repo_id, files, branch="main"):
        """Serve a dict of contents, or a folder's files, as a public repository of anyone's."""
        if isinstance(files, Path):
            files = {file.name: file.read_bytes() for file in files.iterdir() if file.is_file()}
        self.repos.setdefault((kind, repo_id), Repository(private=False)).commit(branch, files)

    def add_gpt2_tokenizer(self):
        """A client with an empty cache asks for it here."""
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        gpt2, names = "openai-community/gpt2", ("config.json", "tokenizer.json", "tokenizer_config.json")
        paths = [try_to_load_from_cache(gpt2, name) or hf_hub_download(gpt2, name) for name in names]
        self.add("model", gpt2, {Path(path).name: Path(path).read_bytes() for path in paths})

    def fail(self, route, status, times=1, after=0, message="Failed on demand", **headers):
        """Let `after` calls of a route pass, then fail `times` of them. Status 0 drops the connection."""
        self.faults.append(
            {"route": route, "after": after, "times": times, "refusal": (status, message, "", headers)}
        )


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.hub, url = self.server, urlsplit(self.path)
        self.query = parse_qs(url.query)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        try:
            with self.hub.lock:
                answer = self.route(url.path)
        except Refusal as refusal:
            if refusal.status:
                said = refusal.headers["X-Error-Message"]
                # A gateway's error is a web page.
                body = (
                    b"<html>Down</html>"
                    if refusal.status > 500
                    else {"error": said, "errors": [{"message": said}]}
                )
                self.reply(refusal.status, body, refusal.headers)
            return
        self.reply(*answer if isinstance(answer, tuple) else (200, answer))

    do_HEAD = do_POST = do_PUT = do_GET

    def route(self, path):
        asked = self.command.replace("HEAD", "GET")
        tries = ((name, re.fullmatch(pattern, path)) for method, pattern, name in _ROUTES if method == asked)
        name, found = next((entry for entry in tries if entry[1]), (None, None))
        if not found:
            raise Refusal(404, "The double has no such route")
        self.hub.calls.append(name)
        for fault in self.hub.faults:
            if fault["route"] == name:
                fault["after"] -= 1
                if -fault["times"] <= fault["after"] < 0:
                    raise Refusal(*fault["refusal"])
        if self.token not in ("", TOKEN, READ_TOKEN):
            raise Refusal(401, "Invalid credentials in Authorization header")
        parts = {key: value and unquote(value) for key, value in found.groupdict().items()}
        if "id" in parts:
            self.id = parts.pop("id")
            self.repo = self.hub.repos.get((parts.pop("kind") or "model", self.id))
            if self.repo is None or (self.repo.private and not self.token):
                raise Refusal(404 if self.token else 401, "Repository not found", "RepoNotFound")
            if name in _WRITES:
                self.check_writer(self.id)
        return getattr(self, name)(**parts)

    def check_writer(self, repo_id):
        if self.token != TOKEN or not repo_id.startswith(f"{USER}/"):
            raise Refusal(403 if self.token else 401, "You may not write to this namespace")

    def reply(self, status, body, headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def whoami(self):
        if not self.token:
            raise Refusal(401, "Invalid credentials in Authorization header")
        return {"name": USER, "orgs": []}

    def create(self):
        asked = json.loads(self.body)
        kind, repo_id = asked.get("type", "model"), f"{asked['organization']}/{asked['name']}"
        self.check_writer(repo_id)
        url = {"url": f"{self.hub.url}/{'' if kind == 'model' else kind + 's/'}{repo_id}"}
        if (kind, repo_id) in self.hub.repos:
            return 409, url
        if asked.get("sdk") == "gradio":
            hosted = sum(repo.settings.get("sdk") == "gradio" for repo in self.hub.repos.values())
            if asked.get("hardware") != "zero-a10g" or hosted >= 2:
                raise Refusal(402, "A free account hosts static Spaces, and two on ZeroGPU")
        repo = self.hub.repos[kind, repo_id] = Repository(asked.get("visibility") == "private", asked)
        template = ["README.md", "index.html", "style.css"] if asked.get("sdk") == "static" else []
        repo.commit("main", dict.fromkeys([".gitattributes", *template], b"\n"))
        return url

    def validate(self):
        try:
            _check_card(json.loads(self.body)["content"])
        except Refusal as refusal:
            if self.headers.get("Accept") != "text/plain":
                raise
            return 400, refusal.headers["X-Error-Message"].encode()
        return {}

    def refs(self):
        branches = [
            {"name": n, "ref": f"refs/heads/{n}", "targetCommit": s} for n, s in self.repo.branches.items()
        ]
        return {"branches": branches, "converts": [], "tags": []}

    def info(self, revision):
        siblings = [{"rfilename": name} for name in self.repo.files(revision)]
        return {
            "id": self.id,
            "sha": self.repo.sha(revision),
            "private": self.repo.private,
            "siblings": siblings,
        }

    def entries(self, revision):
        files = self.repo.files(revision)
        folders = {str(folder) for name in files for folder in Path(name).parents} - {"."}
        return [{"type": "directory", "path": name, "oid": "0" * 40} for name in sorted(folders)] + [
            {"type": "file", "path": name, "size": len(data), "oid": _oid(name, data)}
            for name, data in files.items()
        ]

    def tree(self, revision, folder):
        deep, prefix = self.query.get("recursive", [""])[0].lower() == "true", folder and f"{folder}/"
        inside = [entry for entry in self.entries(revision) if entry["path"].startswith(prefix)]
        if not inside:
            raise Refusal(404, "No such folder", "EntryNotFound")
        return [entry for entry in inside if deep or "/" not in entry["path"].removeprefix(prefix)]

    def paths(self, revision):
        return [
            entry
            for entry in self.entries(revision)
            if entry["path"] in parse_qs(self.body.decode())["paths"]
        ]

    def resolve(self, revision, name):
        headers = {"X-Repo-Commit": self.repo.sha(revision)}
        if (data := self.repo.files(revision).get(name)) is None:
            raise Refusal(404, "No such file", "EntryNotFound", headers)
        headers["ETag"] = f'"{_oid(name, data)}"'
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            return 206, data[int(span[1]) : int(span[2] or len(data)) + 1], headers
        return 200, data, headers

    def branch(self, name):
        if name in self.repo.branches:
            raise Refusal(409, "The branch exists")
        self.repo.branches[name] = self.repo.sha("main")
        return {}

    def preupload(self, revision):
        present, names = self.repo.files(revision), [file["path"] for file in json.loads(self.body)["files"]]
        return {
            "files": [
                {
                    "path": name,
                    "uploadMode": "lfs" if name.endswith(_LFS) else "regular",
                    "shouldIgnore": False,
                }
                | ({"oid": _oid(name, present[name])} if name in present else {})
                for name in names
            ]
        }

    def batch(self):
        objects = json.loads(self.body)["objects"]
        for wanted in objects:
            if wanted["oid"] not in self.hub.blobs:
                wanted["actions"] = {"upload": {"href": f"{self.hub.url}/lfs/{wanted['oid']}"}}
        return {"objects": objects}

    def put(self, oid):
        if hashlib.sha256(self.body).hexdigest() != oid:
            raise Refusal(400, "The content does not match its digest")
        self.hub.blobs[oid] = self.body
        return {}

    def commit(self, revision):
        header, *changes = map(json.loads, self.body.splitlines())
        if header["value"].get("parentCommit") not in (None, self.repo.sha(revision)):
            raise Refusal(412, "The branch has moved")
        files = dict(self.repo.files(revision))
        for change in changes:
            value = change["value"]
            if change["key"] == "deletedFile":
                del files[value["path"]]
            elif change["key"] == "lfsFile":
                files[value["path"]] = self.hub.blobs[value["oid"]]
            else:
                files[value["path"]] = base64.b64decode(value["content"])
        _check_card(files.get("README.md", b"").decode())
        sha = self.repo.commit(revision, files)
        return {"commitOid": sha, "commitUrl": f"{self.hub.url}/{self.id}/commit/{sha}"}

    def log_message(self, *_):
        pass


def _check_card(text):
    header = (yaml.safe_load(text.split("---\n")[1]) or {}) if text.startswith("---\n") else {}
    if not re.fullmatch(r"[\w.-]+(/[\w.-]+)?", header.get("base_model", "none")):
        raise Refusal(400, "base_model is not a model id")
    if not all(re.fullmatch("[a-z]{2,3}", code) for code in _listed(header.get("language", []))):
        raise Refusal(400, "language must be an ISO 639 code")
    if not set(_listed(header.get("license", []))) <= _LICENSES:
        raise Refusal(400, f"license must be one of {sorted(_LICENSES)}")


def _listed(value):
    return value if isinstance(value, list) else [value]


def _oid(name, data):
    if name.endswith(_LFS):
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=f"A stand-in for the Hub. Publish to it as {USER}/NAME.")
    parser.add_argument("--port", type=int, default=0, help="Default: any free one.")
    parser.add_argument("--fail", nargs=3, action="append", default=[], metavar=("ROUTE", "STATUS", "TIMES"))
    arguments = parser.parse_args()
    hub = Hub(arguments.port)
    hub.add_gpt2_tokenizer()
    for route, status, times in arguments.fail:
        hub.fail(route, int(status), int(times))
    print("export", *(f"{name}={value}" for name, value in hub.variables().items()), flush=True)
    try:
        hub.serve_forever()
    except KeyboardInterrupt:
        hub.server_close()
