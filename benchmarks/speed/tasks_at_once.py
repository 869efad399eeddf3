"""Twelve independent tasks whose agent waits 5 s, four at a time against one at a time."""

from benchmarks.speed.measure import medians_in_turn, ratio, seconds
from tests.support.lamps import CHECK, commit_lamps
from tests.support.project import LOOPCTL


def twelve_tasks(project):
    commit_lamps(project, off="")
    tasks = [{"name": f"t{n}", "goal": "Make its file.", "checks": [{"run": f"test -e t{n}"}]} for n in range(12)]
    keys = {"agent": {"command": 'sleep 5; touch "$LOOP_TASK"'}, "tasks": tasks}
    specs = [project.spec(CHECK, file=f"{n}.yaml", strategy={"tasks_at_once": n}, **keys) for n in (4, 1)]
    runs = (lambda spec=spec: seconds(project, [LOOPCTL, "run", spec]) for spec in specs)
    yield ratio("twelve tasks, four at once against one, whole runs", *medians_in_turn(1, *runs), 0.4, "s")
