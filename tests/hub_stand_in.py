"""A loopback server that answers the calls which the real Hub clients make."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

REPO = r"(?P<repo>[^/]+/[^/]+)"
API, PLAIN = rf"/api/(?P<kind>dataset|model)s/{REPO}", rf"/(?:(?P<kind>dataset)s/)?{REPO}"


class Refusal(Exception):
    def __init__(self, status, code="", message="refused"):
        self.status, self.code, self.message = status, code, message


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=dict)
    tags: dict = field(default_factory=dict)

    @property
    def head(self):
        return list(self.commits)[-1]

    def commit(self, files):
        sha = hashlib.sha1(repr((id(self), len(self.commits))).encode()).hexdigest()
        self.commits[sha] = files
        return sha

    def resolve(self, revision):
        sha = self.head if revision in (None, "main") else self.tags.get(revision, revision)
        if sha not in self.commits:
            raise Refusal(404, "RevisionNotFound")
        return sha

    def files(self, revision="main"):
        return self.commits[self.resolve(revision)]


def is_large(path):
    return path.endswith((".parquet", ".safetensors"))


def oid(path, content):
    if is_large(path):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class HubStandIn:
    """`requests` logs (method, path). `refuse`, if set, maps those to a status to fail with, or raises a Refusal."""

    token, read_token = "hf_" + "t" * 20, "hf_" + "r" * 20
    most_siblings = None  # The Hub cuts a large repo's list of files short.

    def __init__(self):
        self.repos, self.blobs, self.requests, self.refuse = {}, {}, [], None
        handler = type("Bound", (Handler,), {"hub": self})
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def paths(self, method, pattern=""):
        return [path for verb, path in self.requests if verb == method and re.search(pattern, path)]


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    routes = (
        ("POST", "/api/repos/create", "create"),
        ("POST", "/api/validate-yaml", "nothing"),
        ("PUT", r"/blobs/(?P<name>\w+)", "store"),
        ("POST", rf"{PLAIN}\.git/info/lfs/objects/batch", "batch"),
        ("GET", "/api/whoami-v2", "whoami"),
        ("GET", rf"{API}/auth-check/write", "may_write"),
        ("GET", rf"{API}/refs", "refs"),
        ("GET", rf"{API}(?:/revision/(?P<revision>.+))?", "info"),
        ("GET", rf"{API}/tree/(?P<revision>[^/]+)(?:/(?P<folder>.*))?", "tree"),
        *(
            ("POST", rf"{API}/{name}/(?P<revision>.+)", name.replace("-", "_"))
            for name in ("preupload", "commit", "tag", "paths-info")
        ),
        ("GET", rf"{PLAIN}/resolve/(?P<revision>[^/]+)/(?P<path>.+)", "download"),
    )

    def log_message(self, *arguments):
        pass

    def serve(self):
        url = urlsplit(self.path)
        path, self.query = unquote(url.path), parse_qs(url.query)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.hub.requests.append((self.command, path))
        self.status, self.reply = 200, {}
        try:
            if self.hub.refuse and (status := self.hub.refuse(self.command, path)):
                raise Refusal(status)
            result = self.dispatch(path)
        except Refusal as refusal:
            self.status, self.reply["X-Error-Code"], result = refusal.status, refusal.code, {"error": refusal.message}
        content = result if isinstance(result, bytes) else json.dumps(result).encode()
        self.send_response(self.status)
        for name, value in (self.reply | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def dispatch(self, path):
        roles = {f"Bearer {self.hub.token}": "write", f"Bearer {self.hub.read_token}": "read"}
        self.role = roles.get(self.headers.get("Authorization"))
        for method, pattern, name in self.routes:
            if method == self.command.replace("HEAD", "GET") and (match := re.fullmatch(pattern, path)):
                values = match.groupdict()
                if "repo" in values:
                    self.name = values.pop("repo")
                    self.repo = self.hub.repos.get((values.pop("kind") or "model", self.name))
                    if self.repo is None or (self.repo.private and not self.role):
                        raise Refusal(404 if self.role else 401, "RepoNotFound")
                return getattr(self, name)(**values)
        raise Refusal(404)

    def nothing(self):
        return {}

    def whoami(self):
        if not self.role:
            raise Refusal(401)
        orgs = [{"name": "lab", "roleInOrg": "write"}, {"name": "library", "roleInOrg": "read"}]
        return {"name": "me", "orgs": orgs, "auth": {"accessToken": {"role": self.role}}}

    def may_write(self):
        if self.role != "write":
            raise Refusal(403 if self.role else 401)
        return {}

    def create(self):
        given = json.loads(self.body)
        key = (given.get("type", "model"), f"{given['organization']}/{given['name']}")
        if key in self.hub.repos:
            raise Refusal(409)
        self.hub.repos[key] = Repo(private=given.get("private") or given.get("visibility") == "private")
        self.hub.repos[key].commit({".gitattributes": b"*.parquet filter=lfs\n"})
        return {"url": f"{self.hub.url}/{'datasets/' if key[0] == 'dataset' else ''}{key[1]}"}

    def store(self, name):
        self.hub.blobs[name] = self.body
        return {}

    def batch(self):
        objects = json.loads(self.body)["objects"]
        for blob in (blob for blob in objects if blob["oid"] not in self.hub.blobs):
            blob["actions"] = {"upload": {"href": f"{self.hub.url}/blobs/{blob['oid']}"}}
        return {"transfer": "basic", "objects": objects}

    def refs(self):
        def listed(kind, names):
            return [{"name": name, "ref": f"refs/{kind}/{name}", "targetCommit": sha} for name, sha in names.items()]

        return {
            "branches": listed("heads", {"main": self.repo.head}),
            "tags": listed("tags", self.repo.tags),
            "converts": [],
        }

    def info(self, revision):
        siblings = [{"rfilename": path} for path in self.repo.files(revision)][: self.hub.most_siblings]
        return {"id": self.name, "sha": self.repo.resolve(revision), "private": self.repo.private, "siblings": siblings}

    def entries(self, revision):
        files = self.repo.files(revision)
        folders = {path.rpartition("/")[0] for path in files} - {""}
        return [{"type": "directory", "path": folder, "oid": "0" * 40} for folder in sorted(folders)] + [
            {"type": "file", "path": path, "size": len(content), "oid": oid("", content)}
            for path, content in files.items()
        ]

    def tree(self, revision, folder):
        prefix, deep = f"{folder}/" if folder else "", self.query.get("recursive", [""])[0].lower() == "true"
        below = [entry for entry in self.entries(revision) if entry["path"].startswith(prefix)]
        if not below:
            raise Refusal(404, "EntryNotFound")
        return [entry for entry in below if deep or "/" not in entry["path"].removeprefix(prefix)]

    def paths_info(self, revision):
        return [entry for entry in self.entries(revision) if entry["path"] in parse_qs(self.body.decode())["paths"]]

    def preupload(self, revision):
        present = self.repo.files(revision)
        return {
            "files": [
                {"path": path, "uploadMode": "lfs" if is_large(path) else "regular", "shouldIgnore": False}
                | ({"oid": oid(path, present[path])} if path in present else {})
                for path in (file["path"] for file in json.loads(self.body)["files"])
            ]
        }

    def commit(self, revision):
        files = dict(self.repo.files(revision))
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "header" and value.get("parentCommit", self.repo.head) != self.repo.head:
                raise Refusal(412)
            if kind == "deletedFile":
                del files[value["path"]]
            elif kind != "header":
                files[value["path"]] = (
                    base64.b64decode(value["content"]) if kind == "file" else self.hub.blobs[value["oid"]]
                )
        sha = self.repo.commit(files)
        return {"commitOid": sha, "commitUrl": f"{self.hub.url}/{self.name}/commit/{sha}"}

    def tag(self, revision):
        name = json.loads(self.body)["tag"]
        if name in self.repo.tags:
            raise Refusal(409)
        self.repo.tags[name] = self.repo.resolve(revision)
        return {}

    def download(self, revision, path):
        self.reply["X-Repo-Commit"] = self.repo.resolve(revision)
        content = self.repo.files(revision).get(path)
        if content is None:
            raise Refusal(404, "EntryNotFound")
        self.reply["ETag"] = f'"{oid(path, content)}"'
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            part = content[int(span[1]) : int(span[2] or len(content)) + 1]
            self.status = 206
            self.reply["Content-Range"] = f"bytes {span[1]}-{int(span[1]) + len(part) - 1}/{len(content)}"
            return part
        return content
