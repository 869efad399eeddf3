"""A graph of 30 tasks, each a real bug of QuixBugs, with a scripted agent. From the repository's root:

    python -m benchmarks.quixbugs.task_graph PATH_OF_QUIXBUGS [TASKS_AT_ONCE]

One task is impossible for the agent, and its first attempt at the last task also breaks the first one.
"""

import random
import shlex
import sys
import tempfile
from pathlib import Path

from benchmarks.quixbugs.programs import failing, files_for, names_in, truth
from tests.support.lamps import events
from tests.support.project import Project

AGENT = """
task=$LOOP_TASK
if [ "$task" = {impossible} ]; then echo "# idea $LOOP_ITERATION" >> python_programs/$task.py; exit; fi
cp {quixbugs}/correct_python_programs/$task.py python_programs/
if [ "$task" = {last} ] && mkdir {once}; then cp {quixbugs}/python_programs/{first}.py python_programs/; fi
"""


def main(quixbugs, at_once):
    names, chance = names_in(quixbugs)[1:31], random.Random(1)
    impossible = names[12]
    needs = {name: chance.sample(names[:number], min(number, 2)) for number, name in enumerate(names)}
    needs[names[20]].append(impossible)
    needs[names[-1]] = names[:1]
    unreachable = set()
    for name in names:
        unreachable |= {name} if {impossible, *unreachable} & set(needs[name]) else set()
    tasks = [
        {
            "name": name,
            "goal": f"Mend python_programs/{name}.py.",
            "needs": sorted(set(needs[name])),
            "checks": [{"run": f"pytest -q python_testcases/test_{name}.py"}],
        }
        for name in names
    ]
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(scratch)
        files = files_for(quixbugs, names)
        project.commit(files)
        places = {"quixbugs": shlex.quote(str(quixbugs)), "once": project.tmp / "once"}
        agent = AGENT.format(impossible=impossible, first=names[0], last=names[-1], **places)
        keys = {"verification": {"repairs": 0}, "strategy": {"tasks_at_once": at_once}}
        spec = project.spec(agent={"command": agent}, tasks=tasks, **keys)
        result = project.finish(project.start("run", spec, "--json"), timeout=3600).json
        states = {task["name"]: task["state"] for task in result["tasks"]}
        expected = dict.fromkeys(names, "done") | dict.fromkeys(unreachable, "skipped") | {impossible: "stalled"}
        assert (result["state"], states) == ("stalled", expected), result
        (regression,) = (found for event in events(project, result["run"], "judged") for found in event["regressions"])
        assert f"test_{names[0]}" in regression["text"], regression
        red = failing(truth(project, files, result["head"]))
        assert {name for name in names if any(f"test_{name}::" in case for case in red)} == {
            impossible,
            *unreachable,
        }
        # The journal and every commit verify. A run that stalled has no confirmed head.
        verified = project.loopctl("verify")
        assert [line.split()[0] for line in verified.stdout.splitlines()] == ["ok", "ok", "FAILED"], verified
        assert "never confirmed" in verified.stdout, verified
    print(f"{result['reason']}; {len(unreachable)} skipped. {result['iterations']} iterations, {result['seconds']} s.")
    print(f"The late attempt was reverted: {regression['text']}")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 1)
