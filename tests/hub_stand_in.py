"""A Hugging Face Hub on 127.0.0.1, enough for the real clients to publish to and load from."""

import base64
import hashlib
import json
import os
import re
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

TOKEN = "hf_standInToken"


class Refusal(Exception):
    """Status, X-Error-Code and message."""


@dataclass
class Repo:
    private: bool = True
    gated: str | bool = False
    commits: dict = field(default_factory=lambda: {"0" * 40: {".gitattributes": b"*.parquet filter=lfs\n"}})
    tags: dict = field(default_factory=dict)

    def resolve(self, revision="main"):
        commit = list(self.commits)[-1] if revision == "main" else self.tags.get(revision, revision)
        if commit not in self.commits:
            raise Refusal(404, "RevisionNotFound", "no such revision")
        return commit

    def files(self, revision="main"):
        return self.commits[self.resolve(revision)]

    def commit(self, files):
        self.commits[commit := hashlib.sha1(repr((list(self.commits), sorted(files))).encode()).hexdigest()] = files
        return commit


def describe(path, data):
    entry = {"type": "file", "path": path, "size": len(data)}
    entry["oid"] = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
    if path.endswith(".parquet"):
        entry["lfs"] = {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 130}
    return entry


class Hub(ThreadingHTTPServer):
    """`events` lists what changed, in order; `served` the files sent, as (path, bytes, whole).

    Tests may set `before`, which is called with each request's method and path and may raise a Refusal.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.events, self.served = {}, {}, [], []
        self.before = lambda method, path: None
        self.lock = threading.Lock()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self):
        address = urlsplit(self.path)
        self.query, self.extra, self.status = parse_qs(address.query), {}, 200
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            with self.server.lock:
                self.server.before(self.command, address.path)
                content = self.route(address.path)
        except Refusal as refusal:
            self.status, self.extra["X-Error-Code"], message = refusal.args
            content = {"error": message, "errors": [{"message": message}]}
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(self.status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **self.extra}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def route(self, path):
        hub, owner = self.server, self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if path == "/api/validate-yaml":
            return {}
        if path.startswith("/blobs/"):
            hub.blobs[hashlib.sha256(self.body).hexdigest()] = self.body
            hub.events.append("upload")
            return {}
        if path == "/api/repos/create":
            if not owner:
                raise Refusal(401, "", "Invalid credentials in Authorization header")
            asked = json.loads(self.body)
            name = f"{asked['organization']}/{asked['name']}"
            hub.repos.setdefault(name, Repo(private=asked.get("visibility") == "private"))
            hub.events.append("create")
            return {"url": f"{hub.url}/datasets/{name}"}
        match = re.fullmatch(r"(?:/api)?/datasets/([^/]+/[^/]+?)(?:\.git)?(?:/([^/]+)(?:/([^/]+)(?:/(.*))?)?)?", path)
        self.name, action, revision, rest = match.groups() if match else [None] * 4
        repo = hub.repos.get(self.name)
        if not repo or (repo.private and not owner):
            raise Refusal(404, "RepoNotFound", "Repository not found")
        if action in ("resolve", "auth-check") and repo.gated and not owner:
            raise Refusal(401, "GatedRepo", "Access is restricted")
        respond = getattr(self, "on_" + (action or "revision").replace("-", "_"))
        return respond(repo, unquote(revision or "main"), unquote(rest or ""))

    def on_revision(self, repo, revision, _):
        siblings = [{"rfilename": path} for path in repo.files(revision)]
        state = {"private": repo.private, "gated": repo.gated}
        return {"id": self.name, "sha": repo.resolve(revision), "siblings": siblings, **state}

    def on_auth_check(self, *_):
        return {}

    def on_refs(self, repo, *_):
        def refs(commits):
            return [{"name": name, "ref": name, "targetCommit": commit} for name, commit in commits.items()]

        return {"branches": refs({"main": repo.resolve()}), "tags": refs(repo.tags), "converts": []}

    def on_commits(self, repo, revision, _):
        commits = list(repo.commits)
        about = {"authors": [], "date": "2027-01-01T00:00:00.000Z", "title": "", "message": ""}
        return [{"id": commit, **about} for commit in commits[commits.index(repo.resolve(revision)) :: -1]]

    def entries(self, repo, revision):
        files = repo.files(revision)
        folders = {path[: slash.start()] for path in files for slash in re.finditer("/", path)}
        return [{"type": "directory", "path": f, "oid": "0"} for f in folders] + [describe(*f) for f in files.items()]

    def on_tree(self, repo, revision, folder):
        below = ".+" if self.query.get("recursive", [""])[0].lower() == "true" else "[^/]+"
        pattern = re.escape(f"{folder}/".lstrip("/")) + below
        if found := [entry for entry in self.entries(repo, revision) if re.fullmatch(pattern, entry["path"])]:
            return found
        raise Refusal(404, "EntryNotFound", "no such folder")

    def on_paths_info(self, repo, revision, _):
        wanted = parse_qs(self.body.decode())["paths"]
        return [entry for entry in self.entries(repo, revision) if entry["path"] in wanted]

    def on_resolve(self, repo, revision, path):
        self.extra["X-Repo-Commit"] = repo.resolve(revision)
        if (data := repo.files(revision).get(path)) is None:
            raise Refusal(404, "EntryNotFound", "no such file")
        self.extra["ETag"] = f'"{hashlib.sha256(data).hexdigest()}"'
        if part := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            self.status, data = 206, data[int(part[1]) : int(part[2] or len(data)) + 1]
        if self.command == "GET":
            self.server.served.append((path, len(data), not part))
        return data

    def on_settings(self, repo, *_):
        asked = json.loads(self.body)
        repo.gated = asked.get("gated", repo.gated)
        repo.private = asked["visibility"] == "private" if "visibility" in asked else repo.private
        self.server.events.append(asked.get("visibility", "gate"))
        return {}

    def on_preupload(self, *_):
        modes = {file["path"]: "lfs" in describe(file["path"], b"") for file in json.loads(self.body)["files"]}
        files = [
            {"path": p, "uploadMode": "lfs" if lfs else "regular", "shouldIgnore": False} for p, lfs in modes.items()
        ]
        return {"files": files}

    def on_info(self, *_):
        """The LFS batch call: only what the Hub lacks is asked for."""
        objects = json.loads(self.body)["objects"]
        for blob in objects:
            if blob["oid"] not in self.server.blobs:
                blob["actions"] = {"upload": {"href": f"{self.server.url}/blobs/{blob['oid']}"}}
        return {"transfer": "basic", "objects": objects}

    def on_commit(self, repo, *_):
        files = dict(repo.files())
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "header" and value.get("parentCommit", repo.resolve()) != repo.resolve():
                raise Refusal(412, "", "A commit has happened since. Please refresh and try again.")
            if kind == "deletedFile":
                del files[value["path"]]
            elif kind == "lfsFile":
                files[value["path"]] = self.server.blobs[value["oid"]]
            elif kind == "file":
                files[value["path"]] = base64.b64decode(value["content"])
        commit = repo.commit(files)
        self.server.events.append("commit")
        return {"commitOid": commit, "commitUrl": f"{self.server.url}/datasets/{self.name}/commit/{commit}"}

    def on_tag(self, repo, revision, _):
        if (name := json.loads(self.body)["tag"]) in repo.tags:
            raise Refusal(409, "", "Tag reference exists already")
        repo.tags[name] = repo.resolve(revision)
        self.server.events.append("tag")
        return {}


@pytest.fixture(name="hub")
def stand_in(monkeypatch, tmp_path):
    """Start a Hub, and point this process's clients and caches at it. No other host can be reached meanwhile."""
    import datasets
    import huggingface_hub
    from huggingface_hub import constants, hf_api

    hub, home, lookup = Hub(), tmp_path / "huggingface", socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        assert host == "127.0.0.1", f"a test tried to reach {host}"
        return lookup(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name, value in {"HF_ENDPOINT": hub.url, "HF_HOME": home, "HF_TOKEN": TOKEN, "HF_HUB_DISABLE_XET": 1}.items():
        monkeypatch.setenv(name, str(value))
    # Both libraries read their environment once, on import.
    settings = {
        constants: {
            "ENDPOINT": hub.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_ASSETS_CACHE": str(home / "assets"),
            "HF_TOKEN_PATH": str(home / "token"),
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_OFFLINE": False,
        },
        hf_api.api: {"endpoint": hub.url},
        datasets.config: {
            "HF_ENDPOINT": hub.url,
            "HF_DATASETS_CACHE": home / "datasets",
            "DOWNLOADED_DATASETS_PATH": home / "datasets/downloads",
            "USE_PARQUET_EXPORT": False,
            "HF_HUB_OFFLINE": False,
        },
    }
    for module, values in settings.items():
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)
    threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
    huggingface_hub.close_session()
    huggingface_hub.HfFileSystem.clear_instance_cache()
    try:
        yield hub
    finally:
        huggingface_hub.close_session()
        hub.shutdown()
        hub.server_close()
