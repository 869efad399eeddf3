"""What the runner adds to an instant agent and an instant check, against the same work done by a shell."""

import time

from benchmarks.speed.measure import medians_in_turn, ratio, seconds
from tests.support.lamps import events
from tests.support.project import LOOPCTL

# Even iterations gain and are kept. Odd ones lose and are reverted.
AGENT = "echo $((LOOP_ITERATION % 2 ? 1000000 + LOOP_ITERATION : 1000000 - LOOP_ITERATION)) > score"
SCORE = {"metric": "cat score", "direction": "min", "name": "score"}
SHELL_LOOP = """
best=1000000
for i in $(seq {iterations}); do
    LOOP_ITERATION=$i sh -c '{agent}'
    score=$(sh -c 'cat score')
    git add -A
    if [ $score -lt $best ]; then best=$score; git commit -qm $i; else git reset -q --hard; fi
done
"""


def commit_files(project, count):
    """Small files, a hundred to a folder."""
    project.git("config", "gc.auto", "0")
    files = {f"src/{n // 1000}/{n // 100 % 10}/file{n}.py": f"VALUE = {n}\n" for n in range(count)}
    base = project.commit({**files, "score": "1000000\n"})
    project.git("gc", "-q")
    time.sleep(1.1)  # git reads every file that is as new as its index
    project.git("update-index", "-q", "--really-refresh")
    return base


def alternating_spec(project, iterations, agent=AGENT):
    stop = {"max_iterations": iterations}
    return project.spec(SCORE, agent={"command": agent}, verification={"repairs": 0}, stop=stop)


def iteration(project, files, iterations):
    base, spec = commit_files(project, files), alternating_spec(project, iterations + 1)

    def ours():
        result = project.loopctl("run", spec, "--json").json
        assert (result["state"], result["kept"]) == ("improved", iterations // 2)
        starts = [event["elapsed"] for event in events(project, result["run"], "iteration_started")]
        return (starts[-1] - starts[0]) / iterations

    def shell():
        took = seconds(project, SHELL_LOOP.format(iterations=iterations, agent=AGENT))
        assert project.git("rev-list", "--count", f"{base}..") == str(iterations // 2)
        project.git("reset", "-q", "--hard", base)
        return took / iterations

    yield ratio(f"an iteration on {files:,} files, against a shell loop", *medians_in_turn(5, ours, shell), 1.2)


def no_op(project):
    commit_files(project, 10_000)
    spec, tree = project.spec("test -f score", agent={"command": AGENT}), project.tmp / "tree"
    by_hand = f"git worktree add -q --detach {tree} && (cd {tree} && test -f score) && git worktree remove {tree}"
    ours, git, start_up = medians_in_turn(
        9,
        lambda: seconds(project, [LOOPCTL, "run", spec]),
        lambda: seconds(project, by_hand),
        lambda: seconds(project, [LOOPCTL, "--version"]),
    )
    assert project.loopctl("show", "--json").json["state"] == "no_op"
    yield ratio("a no_op on 10,000 files, against git worktree and our start-up", ours, git + start_up, 1.5)
