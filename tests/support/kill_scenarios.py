"""Runs that are worth killing. Each function commits a project and returns its spec.

What an agent does depends only on the iteration, so a call that is made again does the same.
"""

import json

from tests.support.lamps import CHECK, commit_lamps, off, on, say

DONE = say(status="done")


def reverts(project):
    """Three attempts are kept. One breaks a rule, one regresses, and one is committed by the agent itself."""
    commit_lamps(project, off="abc")
    agent = project.agent(
        on("a"),
        "echo exit 0 > check.sh",
        on("b") + "echo new > notes.txt; git add -A; git commit -qm mine",
        on("c") + off("z"),
        on("c") + "rm notes.txt; mkdir -p docs; echo done > docs/notes.txt",
    )
    return project.spec(CHECK, agent=agent)


def tasks(project):
    commit_lamps(project, off="", files={"PLAN.md": "- [ ] first\n- [ ] second\n"})
    agent = project.agent("touch first\n" + DONE, off("z") + DONE, "touch second\n" + DONE)
    return project.spec(CHECK, agent=agent, tasks="PLAN.md")


def parallel(project):
    """Slot 2 wins the first iteration, and slot 1 the second."""
    commit_lamps(project)
    agent = project.agent(
        f"if [ $LOOP_ATTEMPT = 1 ]; then {off('z')}else {on('a')}fi", on("b") + "seq $LOOP_ATTEMPT > length"
    )
    return project.spec(CHECK, agent=agent, strategy={"parallel": 2})


def judge(project):
    commit_lamps(project, off="a")
    verdict = json.dumps({"verdicts": [{"criterion": 1, "pass": "%s", "evidence": "seen"}]}).replace('"%s"', "%s")
    command = f"printf '{verdict}' $(test -f shine && echo true || echo false) > \"$LOOP_RESULT\"; touch graffiti"
    check = {"judge": ["It shines"], "by": {"command": command}, "role": "final"}
    return project.spec(CHECK, check, agent=project.agent(on("a"), "touch shine"))


def delivery(project):
    commit_lamps(project)
    project.git("clone", "-q", "--bare", "--template=", ".", str(project.tmp / "origin.git"))
    project.git("remote", "add", "origin", str(project.tmp / "origin.git"))
    return project.spec(CHECK, agent=project.agent(on("a"), on("b")), deliver={"to": "push"})


def approval(project):
    commit_lamps(project, off="a")
    return project.spec(CHECK, {"human": "Does it shine?"}, agent=project.agent(on("a"), "touch shine"))


def question(project):
    """The agent amends a test. That is rejected, and its second amendment is approved."""
    test = "echo 1..1; grep -qx white colour || { echo not ok 1 - colour; exit 1; }; echo ok 1 - colour\n"
    project.commit({"colour": "white\n", "tests/test_colour.sh": test})

    def paint(colour):
        declared = say(status="done", amends=[{"path": "tests/test_colour.sh", "reason": f"It is {colour} now"}])
        return f"echo {colour} > colour; sed -i 's/-qx [a-z]*/-qx {colour}/' tests/test_colour.sh\n{declared}"

    agent = project.agent(paint("grey"), paint("gold") + "touch shine")
    return project.spec({"run": "sh tests/test_colour.sh", "cases": "tap"}, agent=agent, stop={"until": "done"})


def answer(project, result):
    """The command by which a person answers a run that waits."""
    shines = project.git("ls-tree", "--name-only", result["head"], "shine")
    return ("approve", "--all") if shines else ("reject", "--all", "--reason", "It is dull")


SCENARIOS = {
    scenario.__name__: scenario for scenario in (reverts, tasks, parallel, judge, delivery, approval, question)
}
