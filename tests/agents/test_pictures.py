"""The real programs as judges, on a mock model: a picture's bytes arrive, and the running product can be reached."""

import base64
import json
import struct
import zlib

import pytest

from tests.agents.shapes import reporting
from tests.support.real_agents import AGENTS

PASSES = {"say": reporting(verdicts=[{"criterion": 1, "pass": True, "evidence": "I saw it."}])}
SERVICE = {"run": "python -m http.server -b 127.0.0.1 $LOOP_PORT", "ready": "sh ask.sh"}
ASK = """python -c "import urllib.request as u; print(u.urlopen('http://127.0.0.1:$LOOP_PORT/page').read()[::-1])"\n"""


def red_square():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    head, rows = struct.pack(">IIBBBBB", 16, 16, 8, 2, 0, 0, 0), (b"\0" + b"\xff\0\0" * 16) * 16
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", head) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def judged(project, mocked, script, **keys):
    (project.root / "red.png").write_bytes(red_square())
    project.commit({"ask.sh": ASK, "page": "tcudorp-eht"})
    return mocked.run(
        script, "test -e page", {"judge": "It is red.", "evidence": 'cp red.png "$LOOP_ARTIFACTS"'}, **keys
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", AGENTS)
def test_a_judge_sees_the_picture_and_reaches_the_product(name, project, real_agent):
    agent = real_agent(name)

    looks = [{"call": "read_file", "with_found": {"file_path": r"- (/\S+\.png)"}}] if name == "gemini" else []

    ran = judged(project, agent, [*looks, {"run": "sh ask.sh"}, PASSES], workspace={"services": [SERVICE]})

    assert (ran.json["state"], ran.json["agent_calls"]) == ("no_op", 1), ran
    first, second = map(json.dumps, agent.requests[len(looks) :])
    assert base64.b64encode(red_square()).decode() in first and "It is red." in first
    assert "the-product" in second


@pytest.mark.slow
def test_opencode_is_not_asked_with_a_model_that_takes_only_text(project, real_agent):
    agent = real_agent("opencode")

    ran = judged(project, agent, [PASSES], agent={**agent.spec, "model": "mock/unpriced"})

    assert (ran.json["state"], agent.requests) == ("blocked", []) and "modalities" in ran.json["reason"], ran
