"""`verify --signed`, with real keys."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from loopctl.loop.journal.log import chained_line
from loopctl.loop.journal.shared import shared_journal
from loopctl.workspace.repository import Repository
from loopctl.workspace.signatures import signature_fault
from tests.loop.test_tester import DONE, by_script, checks, define
from tests.support.calc import SOUND, run_calc
from tests.support.lamps import say

COVERED = {"text": "It divides", "cases": ["test_div.py::test_it"]}
needs_ssh = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")


def sign_with_ssh(repo):
    key, signers = repo.tmp / "key", repo.tmp / "signers"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers.write_text(f"test@example.com {key.with_suffix('.pub').read_text()}")
    settings = {"gpg.format": "ssh", "user.signingkey": key, "gpg.ssh.allowedSignersFile": signers}
    for name, value in (settings | {"commit.gpgsign": "true"}).items():
        repo.git("config", name, str(value))
    return key, signers


def fault_of(repo, commit="HEAD"):
    return signature_fault(Repository.around(repo.root), commit)


def tampered(repo):
    (repo.tmp / "object").write_text(repo.git("cat-file", "commit", "HEAD") + " and more\n")
    return repo.git("hash-object", "-w", "-t", "commit", str(repo.tmp / "object"))


@needs_ssh
def test_only_an_ssh_key_that_is_allowed_makes_a_good_signature(repo):
    repo.commit()
    assert fault_of(repo) == "is not signed"
    key, signers = sign_with_ssh(repo)
    repo.commit()
    assert fault_of(repo) is None
    assert "bad signature" in fault_of(repo, tampered(repo))
    repo.git("config", "gpg.ssh.revocationFile", f"{key}.pub")
    assert "bad signature" in fault_of(repo)
    repo.git("config", "--unset", "gpg.ssh.revocationFile")
    for listing in (signers.read_text().replace(" ", ' valid-before="20010101" ', 1), ""):
        signers.write_text(listing)
        assert "allowedSignersFile" in fault_of(repo)
    repo.git("config", "--unset", "gpg.ssh.allowedSignersFile")
    assert "allowedSignersFile needs to be configured" in fault_of(repo)


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("gpg") and shutil.which("gpg-agent")), reason="gpg is not installed")
def test_only_a_gpg_key_that_is_trusted_and_valid_makes_a_good_signature(repo, monkeypatch, request):
    home = tempfile.mkdtemp(dir="/tmp")  # a socket's path must be short
    request.addfinalizer(lambda: shutil.rmtree(home, ignore_errors=True))
    request.addfinalizer(lambda: subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"]))
    monkeypatch.setenv("GNUPGHOME", home)
    repo.env["GNUPGHOME"] = home

    def gpg(*arguments, stdin=None):
        return subprocess.run(["gpg", "--batch", *arguments], input=stdin, check=True, capture_output=True).stdout

    def pretend_it_is(moment):
        Path(home, "gpg.conf").write_text(f"faked-system-time {moment}!\n")

    pretend_it_is("20200101T000000")
    gpg("--passphrase", "", "--quick-generate-key", "Test <test@example.com>", "ed25519", "sign", "1y")
    (revocation,) = Path(home, "openpgp-revocs.d").iterdir()
    key = revocation.stem
    repo.git("config", "commit.gpgsign", "true")
    repo.commit()
    assert fault_of(repo) is None
    assert "bad signature" in fault_of(repo, tampered(repo))
    gpg("--import-ownertrust", stdin=f"{key}:2:\n".encode())
    assert "not trusted" in fault_of(repo)
    pretend_it_is("20220101T000000")
    assert "expired" in fault_of(repo)
    pretend_it_is("20200102T000000")
    gpg("--import", stdin=revocation.read_bytes().replace(b":-----BEGIN", b"-----BEGIN"))
    assert "revoked" in fault_of(repo)
    gpg("--yes", "--delete-secret-and-public-key", key)
    assert "lacks" in fault_of(repo)


def forge(journal, edit):
    """As one who can write to .git would, with a whole chain."""
    written, previous = [], ""
    for line in map(json.loads, journal.read_text().splitlines()):
        del line["prev"], line["hash"]
        text, previous = chained_line(edit(line), previous)
        written.append(text)
    journal.write_bytes(b"".join(written))


@needs_ssh
def test_signed_evidence_cannot_be_replaced_and_an_agent_cannot_sign(project):
    project.commit()
    key, signers = sign_with_ssh(project)
    project.git("config", "user.signingkey", f"{key}.pub")
    agent = project.agent(f"cat {key} > a; echo more >> {signers}; git commit -q --allow-empty -m Mine && touch b")
    ran = project.run("test -f b", agent=agent).json
    assert project.loopctl("verify", "--signed").code == 0
    journal = project.run_dir(ran["run"]) / "journal.jsonl"
    if json.loads(journal.read_text().splitlines()[0])["sandbox"] != "none":
        assert project.git("show", f"{ran['head']}:a") == "" and "more" not in signers.read_text()

    def other_evidence(line):
        if line["type"] == "judged":
            line["evidence"]["readings"]["test -f b"]["seconds"] = 99
        return line

    forge(journal, other_evidence)
    assert "names other evidence" in project.loopctl("verify", "--signed").stdout
    signed = project.git("log", "-1", "--format=%(trailers:key=Loop-Evidence,valueonly)", ran["head"])
    forge(journal, lambda line: line | ({"evidence_digest": signed} if line["type"] == "judged" else {}))
    refused = project.loopctl("verify", "--signed")
    assert refused.code == 1 and "does not have the hash that was signed" in refused.stdout


@needs_ssh
@pytest.mark.slow
def test_ticks_merges_and_the_testers_commits_are_signed_and_a_persons_need_not_be(project):
    sign_with_ssh(project)
    ran = run_calc(
        project,
        SOUND,
        define("div", "a / b") + DONE,
        files={"PLAN.md": "- [ ] Divide\n"},
        tasks="PLAN.md",
        verification=by_script(project, checks("div", 4.5) + say(requirements=[COVERED]), when="after"),
        strategy={"tasks_at_once": 2},
    ).json
    project.git("switch", "-q", ran["branch"])
    project.git("commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "A person's")
    project.git("switch", "-q", "main")
    project.write({"theirs": ""})
    project.git("add", "theirs")
    project.git("commit", "-q", "--no-gpg-sign", "-m", "Theirs")
    assert project.loopctl("sync", "--json").json["state"] == "success"
    journal = project.run_dir(ran["run"]) / "journal.jsonl"
    journal.write_bytes(shared_journal(journal))
    verified = project.loopctl("verify", "--signed")
    assert verified.code == 0 and "commits (4) has" in verified.stdout and "a person's" in verified.stdout, verified
