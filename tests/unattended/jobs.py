"""Make a clone look like a job of GitHub Actions or GitLab CI, down to the credentials that its checkout leaves."""

import base64
import json

from tests.unattended.hosting import JOB_TOKEN, PROJECT, READERS, TOKEN, WRITERS

ISSUE_URL = "https://example.com/acme/widgets/issues/7"
HEADER = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()


def github_job(clone, event="schedule", **payload):
    files = {name: clone.tmp / name for name in ("GITHUB_EVENT_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    files["GITHUB_EVENT_PATH"].write_text(json.dumps({"repository": {"full_name": PROJECT}, **payload}))
    clone.env |= {"CI": "true", "GITHUB_ACTIONS": "true", "GITHUB_EVENT_NAME": event, "GITHUB_REF_NAME": "main"}
    clone.env |= {name: str(path) for name, path in files.items()}
    if host := clone.env.get("GH_HOST"):
        clone.git("config", f"http.https://{host}/.extraheader", f"AUTHORIZATION: basic {HEADER}")
    return clone


def gitlab_job(clone, source="schedule"):
    url = clone.git("remote", "get-url", "origin").replace("https://", f"https://gitlab-ci-token:{JOB_TOKEN}@")
    clone.git("remote", "set-url", "origin", url)
    clone.env |= {"CI": "true", "GITLAB_CI": "true", "CI_PIPELINE_SOURCE": source, "CI_COMMIT_BRANCH": "main"}
    clone.env |= {"CI_JOB_TOKEN": JOB_TOKEN, "CI_REPOSITORY_URL": url}
    return clone


def scheduled_job(service, clone):
    return github_job(clone) if service == "github" else gitlab_job(clone)


def issue_job(service, clone, label, by, text):
    if service == "github":
        issue = {"html_url": ISSUE_URL, "title": "It is broken", "body": text}
        return github_job(clone, "issues", action="labeled", label={"name": label}, sender={"login": by}, issue=issue)
    payload = {
        "object_kind": "issue",
        "user": {"id": (WRITERS | READERS)[by]},
        "object_attributes": {"url": ISSUE_URL, "title": "It is broken", "description": text},
        "changes": {"labels": {"previous": [], "current": [{"title": label}]}},
    }
    (clone.tmp / "payload").write_text(json.dumps(payload))
    clone.env["TRIGGER_PAYLOAD"] = str(clone.tmp / "payload")
    return gitlab_job(clone, "trigger")


def outputs(clone):
    return dict(line.split("=", 1) for line in (clone.tmp / "GITHUB_OUTPUT").read_text().splitlines())
