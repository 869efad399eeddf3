"""Four attempts side by side, each waiting 2 s, against one."""

from benchmarks.speed.measure import medians_in_turn, ratio, seconds
from tests.support.lamps import CHECK, commit_lamps, on
from tests.support.project import LOOPCTL


def four_attempts(project):
    commit_lamps(project)
    agent = project.agent("sleep 2; echo $LOOP_ATTEMPT > idea\n" + on("a", "b"))
    specs = [project.spec(CHECK, file=f"{n}.yaml", agent=agent, strategy={"parallel": n}) for n in (4, 1)]
    runs = (lambda spec=spec: seconds(project, [LOOPCTL, "run", spec]) for spec in specs)
    yield ratio("four parallel attempts against one, whole runs", *medians_in_turn(3, *runs), 1.5)
