"""Testers and judges use the running product, and judges and the report get its pictures."""

import base64
import shlex
import signal
import socket
import sys
from pathlib import Path

import pytest

from tests.support.project import wait_for
from tests.support.toolchains import require_sandbox

# It answers with the file `n` of its checkout, and writes there too.
SERVER = """
import os, socket
with socket.create_server(("127.0.0.1", int(os.environ["LOOP_PORT"]))) as server:
    while True:
        with server.accept()[0] as client:
            open("visits.log", "a").write("x")
            client.sendall(open("n", "rb").read())
"""
ASK = "import socket, sys; print(socket.create_connection(('127.0.0.1', sys.argv[1])).recv(9).decode().strip())"
FILES = {"server.py": SERVER, "ask.py": ASK, "n": "5\n"}
SERVICES = [{"run": "python -S server.py", "ready": "python -S ask.py $LOOP_PORT"}]
PASSES = """echo '{"verdicts": [{"criterion": 1, "pass": true}]}' > $LOOP_RESULT"""


def shoot(name, text="$(cat n)"):
    return f'printf "GIF89a{text}" > "$LOOP_ARTIFACTS"/{shlex.quote(name)}'


def as_url(text):
    return f"data:image/gif;base64,{base64.b64encode(f'GIF89a{text}'.encode()).decode()}"


def test_a_judge_uses_the_product_and_sees_no_picture_of_a_hidden_check(project):
    project.commit(FILES)
    odd_name = '"><script>.gif'
    svg = """echo '<svg onload="alert(1)"/>' > "$LOOP_ARTIFACTS/chart.png\""""
    visible = {"run": f"{shoot(odd_name)}; {svg}; grep -q 7 n", "name": "page"}
    hidden = {"run": f"{shoot('secret.gif', 'secret')}; test -s n", "name": "held out", "hidden": True, "role": "guard"}
    note = 'echo $(python -S ask.py $LOOP_PORT) $(cat "$LOOP_PICTURES"/*) > "$LOOP_ARTIFACTS/seen"'
    judge = {
        "judge": "Fine.",
        "role": "final",
        "evidence": shoot("own.gif", "own"),
        "by": {"command": f"{note}; {PASSES}"},
    }

    ran = project.run(visible, hidden, judge, agent=project.agent("echo 7 > n"), workspace={"services": SERVICES})

    assert ran.json["state"] == "success" and "wrote to" not in ran.text, ran
    kept = list(map(Path, ran.json["artifacts"]))
    assert {it.read_text() for it in kept if it.name == "seen"} == {"7 GIF89aownGIF89a7\n"}
    assert project.loopctl("show", "--json").json["artifacts"] == ran.json["artifacts"]
    project.loopctl("report", "-o", project.tmp / "report.html")
    page = (project.tmp / "report.html").read_text()
    assert 0 < page.index(as_url(5)) < page.index(as_url(7))
    assert (
        "secret.gif" not in page and as_url("secret") not in page and "<script" not in page and "chart.png<" not in page
    )
    project.loopctl("clean", "--all")
    assert "secret.gif" in {it.name for it in kept} and not any(map(Path.exists, kept))


@pytest.mark.slow
def test_a_comparing_judge_has_the_product_and_the_pictures_of_each_side(project):
    """With the network off, all of them must share one loopback."""
    require_sandbox()
    project.commit(FILES)
    script = """
    a=$(python -S ask.py $LOOP_A_PORT) b=$(python -S ask.py $LOOP_B_PORT) best=B
    cd "$LOOP_PICTURES"; echo $a $(cat A*) $b $(cat B*) $LOOP_A_PORT * > "$LOOP_ARTIFACTS/seen"
    [ $a -gt $b ] && best=A
    printf '{"verdicts": [{"criterion": 1, "better": "%s"}]}' $best > $LOOP_RESULT
    """
    judge = {"judge": "Larger.", "compare": True, "evidence": shoot("n.gif"), "by": {"command": script}}
    workspace = {"services": SERVICES, "sandbox": {"network": False}}

    ran = project.run(judge, agent=project.agent("echo 7 > n"), workspace=workspace, stop={"max_iterations": 1})

    assert ran.json["state"] == "improved", ran
    first, second = sorted(Path(it).read_text().split() for it in ran.json["artifacts"] if it.endswith("seen"))
    assert (first[:4], second[:4]) == (["5", "GIF89a5", "7", "GIF89a7"], ["7", "GIF89a7", "5", "GIF89a5"])
    assert first[4:] == second[4:] and first[5:] == ["A1.gif", "B1.gif"]


def test_a_judge_that_cannot_take_its_evidence_ends_the_run_before_any_call(project):
    project.commit(FILES)
    blind = {"use": "builtin", "model": "openai/gpt-3.5-turbo", "api_base": "http://127.0.0.1:9/v1"}
    judge = {"judge": "Larger.", "compare": True, "evidence": shoot("n.gif"), "by": blind}

    ran = project.run(judge, agent=project.agent("echo 7 > n"))

    assert (ran.json["state"], ran.json["agent_calls"]) == ("blocked", 0) and "only text" in ran.json["reason"], ran


@pytest.mark.slow
def test_a_judge_that_cannot_take_the_pictures_of_other_checks_goes_without(project):
    project.commit(FILES)
    steps = '{"judge": [{"say": "{\\"verdicts\\": [{\\"criterion\\": 1, \\"pass\\": true}]}"}]}'
    program = Path(__file__).parents[1] / "support" / "acp_agent.py"
    blind = {"acp": shlex.join([sys.executable, str(program), str(project.tmp / "heard"), steps])}
    judge = {"judge": "Fine.", "role": "final", "by": blind}

    ran = project.run(f"{shoot('n.gif')}; grep -q 7 n", judge, agent=project.agent("echo 7 > n"))

    assert ran.json["state"] == "success" and "gets no pictures" in ran.json["notices"][0], ran
    assert "image/gif" not in (project.tmp / "heard").read_text()


@pytest.mark.slow
def test_the_testers_services_end_with_a_killed_runner(project):
    project.commit(FILES)
    noted = project.tmp / "port"
    tester = {"by": {"command": f"echo $LOOP_PORT > {noted}.new; mv {noted}.new {noted}; sleep 600"}, "when": "before"}
    keys = {"agent": project.agent(), "stop": {"until": "done"}, "workspace": {"services": SERVICES}}
    running = project.start("run", project.spec("grep -q 5 n", verification={"tester": tester}, **keys))
    wait_for(noted.exists)

    def answers():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", int(noted.read_text()))) == 0

    assert answers()
    running.send_signal(signal.SIGKILL)
    running.communicate()
    wait_for(lambda: not answers())
