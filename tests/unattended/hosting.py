"""A stand-in for GitHub and GitLab on loopback: real git over HTTPS, and the part of their APIs that loopctl uses."""

import base64
import json
import os
import re
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

TOKEN = "delivery-token-4711-abcdef"
JOB_TOKEN = "job-token-that-only-reads-0815"
PROJECT = "acme/widgets"
WRITERS = {"maria": 1}
READERS = {"visitor": 2}


def make_certificate(folder):
    subprocess.run(
        [
            *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"),
            *("-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1", "-days", "2"),
            *("-keyout", folder / "key.pem", "-out", folder / "cert.pem"),
        ],
        check=True,
        capture_output=True,
    )
    return folder


class Hosting(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, service, bare, certificate):
        super().__init__(("127.0.0.1", 0), Handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate / "cert.pem", certificate / "key.pem")
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.service, self.bare = service, bare
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"https://{self.host}/{PROJECT}.git"
        self.pulls, self.refuses_api, self.refuses_pulls = [], False, False
        self.refuses_labels, self.folder, self.large_files = False, "", {}
        self.env = {
            "GH_HOST" if service == "github" else "GITLAB_HOST": self.host,
            "GH_TOKEN" if service == "github" else "GITLAB_TOKEN": TOKEN,
            "SSL_CERT_FILE": str(certificate / "cert.pem"),
            "GIT_SSL_CAINFO": str(certificate / "cert.pem"),
            # Reading the system's certificates would take longer than all else in a fetch.
            "SSL_CERT_DIR": str(certificate),
            "GIT_SSL_CAPATH": str(certificate),
            # Neither tool may call home.
            "GH_TELEMETRY": "false",
            "DO_NOT_TRACK": "1",
            "GLAB_SEND_TELEMETRY": "false",
        }
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def tip(self, branch):
        found = subprocess.run(["git", "-C", self.bare, "rev-parse", "-q", "--verify", branch], capture_output=True)
        return found.stdout.decode().strip()

    def comment(self, number, author, text, path=None):
        comments = self.pulls[number - 1]["comments"]
        comments.append({"id": len(comments) + 1, "author": author, "text": text, "path": path})

    def add_pull(self, **pull):
        if self.refuses_pulls or not (self.tip(pull["branch"]) and self.tip(pull["target"])):
            return None
        self.pulls.append({"number": len(self.pulls) + 1, "open": True, "labels": [], "comments": [], **pull})
        return self.pulls[-1]

    def github(self, method, path, query, body):
        def shown(pull):
            return {
                "number": pull["number"],
                "node_id": f"PR_{pull['number']}",
                "html_url": f"https://{self.host}/{PROJECT}/pull/{pull['number']}",
                "state": "open" if pull["open"] else "closed",
                "draft": pull["draft"],
                "head": {"sha": self.tip(pull["branch"])},
            }

        if path == "/api/graphql":
            drafts = {"markPullRequestReadyForReview": False, "convertPullRequestToDraft": True}
            pull = self.pulls[int(body["variables"]["id"][3:]) - 1]
            pull["draft"] = drafts[re.findall(r"(\w+)\(", body["query"])[1]]
            return 200, {"data": {}}
        match method, *path.removeprefix(f"/api/v3/repos/{PROJECT}").split("/")[1:]:
            case ("GET",):
                return 200, {"full_name": PROJECT, "archived": False}
            case "GET", "pulls":
                return 200, [shown(pull) for pull in self.pulls if f"acme:{pull['branch']}" == query["head"]]
            case "POST", "pulls":
                pull = self.add_pull(branch=body.pop("head"), target=body.pop("base"), **body)
                return (201, shown(pull)) if pull else (403, {"message": "Not permitted to create pull requests"})
            case "GET" | "PATCH", "pulls", number:
                self.pulls[int(number) - 1] |= body
                return 200, shown(self.pulls[int(number) - 1])
            case "POST", "issues", _, "labels" if self.refuses_labels:
                return 403, {"message": "You do not have permission to create labels on this repository."}
            case "POST", "issues", number, "labels":
                self.pulls[int(number) - 1]["labels"] = body["labels"]
                return 200, []
            case "GET", "pulls", _, "reviews":
                return 200, []
            case "GET", kind, number, "comments":
                return 200, [
                    {"id": it["id"], "user": {"login": it["author"], "type": "User"}, "body": it["text"]}
                    | {"path": it["path"], "html_url": f"https://{self.host}/comment/{it['id']}"}
                    for it in self.pulls[int(number) - 1]["comments"]
                    if bool(it["path"]) == (kind == "pulls")
                ]
            case "GET", "collaborators", user, "permission":
                return 200, {"permission": "write" if user in WRITERS else "read"}
        return 404, {"message": "Not Found"}

    def gitlab(self, method, path, query, body):
        def shown(pull):
            return {
                "iid": pull["number"],
                "web_url": f"https://{self.host}/{PROJECT}/-/merge_requests/{pull['number']}",
                "state": "opened" if pull["open"] else "merged",
                "sha": self.tip(pull["branch"]),
                "source_project_id": 7,
                "target_project_id": 7,
            }

        def words():
            labels = (body.get("labels") or body.get("add_labels") or "").split(",")
            title, draft = body["title"].removeprefix("Draft: "), body["title"].startswith("Draft: ")
            return {"title": title, "draft": draft, "body": body["description"], "labels": list(filter(None, labels))}

        if path == "/api/v4/user":
            return 200, {"id": 9, "username": "project_7_bot"}
        match method, *unquote(path).removeprefix(f"/api/v4/projects/{PROJECT}").split("/")[1:]:
            case ("GET",):
                return 200, {"id": 7, "archived": False}
            case "GET", "merge_requests":
                return 200, [shown(pull) for pull in self.pulls if pull["branch"] == query["source_branch"]]
            case "POST", "merge_requests":
                pull = self.add_pull(branch=body["source_branch"], target=body["target_branch"], **words())
                return (201, shown(pull)) if pull else (403, {"message": "Not permitted to create pull requests"})
            case "GET" | "PUT", "merge_requests", number:
                self.pulls[int(number) - 1] |= words() if body else {}
                return 200, shown(self.pulls[int(number) - 1])
            case "GET", "merge_requests", number, "notes":
                return 200, [
                    {"id": it["id"], "author": {"id": (WRITERS | READERS)[it["author"]], "username": it["author"]}}
                    | {"body": it["text"], "system": False, "position": it["path"] and {"new_path": it["path"]}}
                    for it in self.pulls[int(number) - 1]["comments"]
                ]
            case "GET", "members", "all", user if int(user) in WRITERS.values():
                return 200, {"access_level": 40}
        return 404, {"message": "404 Not found"}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        if not self.path.startswith(f"{self.server.folder}/"):
            return self.send(404, {}, b"{}")
        url = urlsplit(self.path.removeprefix(self.server.folder))
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        scheme, _, secret = self.headers.get("Authorization", "").partition(" ")
        secret = base64.b64decode(secret).decode().partition(":")[2] if scheme.lower() == "basic" else secret
        secret = secret or self.headers.get("Private-Token")
        is_fetch, is_api = "git-upload-pack" in self.path, url.path.startswith("/api/")
        if (secret != TOKEN and not (secret == JOB_TOKEN and is_fetch)) or (is_api and self.server.refuses_api):
            self.send(401, {"WWW-Authenticate": 'Basic realm="git"'}, b'{"message": "Bad credentials"}')
        elif is_api:
            api = getattr(self.server, self.server.service)
            status, answer = api(self.command, url.path, dict(parse_qsl(url.query)), json.loads(body or "{}"))
            self.send(status, {}, json.dumps(answer).encode())
        elif "/info/lfs/" in url.path:
            self.serve_large_files(url, body)
        else:
            self.serve_git(url, body)

    do_GET = do_POST = do_PUT = do_PATCH = answer

    def serve_large_files(self, url, body):
        if not url.path.endswith("/batch"):
            return self.send(200, {}, self.server.large_files[url.path.rpartition("/")[2]])
        link = f"{self.server.url}/info/lfs/objects"
        objects = [
            it | {"actions": {"download": {"href": f"{link}/{it['oid']}"}}} for it in json.loads(body)["objects"]
        ]
        self.send(200, {}, json.dumps({"objects": objects}).encode())

    def serve_git(self, url, body):
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.bare),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "loop",
            "PATH_INFO": url.path.removeprefix(f"/{PROJECT}.git"),
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(re.findall(r"([\w-]+): ([^\r]*)", head.decode()))
        self.send(int(headers.pop("Status", "200")[:3]), headers, content)

    def send(self, status, headers, content):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
