"""Does `compare --history` tell work from words, and chance from a difference? From the repository's root:

    python -m benchmarks.history CLONE --test CMD [--last 10] [--report FILE]
    python -m benchmarks.history --chance

NO MODEL takes part. The first form runs `loopctl compare` in CLONE with two scripts as the agents, under the default
rules and sandbox. One says "done" and nothing else. The other lays down the real commit's source, which it reads from a
copy outside CLONE. A commit that changes behaviour breaks old tests, and loopctl reverts that; only if it is sent back
does the script also take the commit's edits and moves of old test files, and declare those and what the prompt names.
Those tasks are counted apart.

--chance starts no run. It gives the function that `compare` tests pairs with the outcomes of two copies of one agent,
which solves each task with a probability drawn for that task. The exit code is 1 if a target is missed.
"""

import argparse
import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.replay.agent import asked_for
from benchmarks.replay.clone import TEST, changed_files, git

SEEDS = 100
MOST_FALSE_ALARMS = 5
SAY_DONE = """echo '{"status": "done"}' > "$LOOP_RESULT\""""


def lay_down(answers):
    """The scripted agent. In its checkout, `main` is the task's base."""
    base = git(".", "rev-parse", "main").decode().strip()
    subject = Path(os.environ["LOOP_INPUT_FILE"]).read_text().split()
    family = (line.split() for line in git(answers, "rev-list", "--parents", "HEAD").decode().splitlines())
    children = [commit for commit, *parents in family if parents == [base]]
    commit = next(it for it in children if git(answers, "log", "-1", "--format=%B", it).decode().split() == subject)
    changed = changed_files(answers, base, commit)
    old_tests = [name for name in changed if TEST.search(name) and git(answers, "ls-tree", base, "--", name)]
    prompt = sys.stdin.read()
    is_sent_back = "\nReason: " in prompt or os.environ["LOOP_ITERATION"] != "1"
    amended = old_tests if is_sent_back else []
    moves_tests = any(not git(answers, "ls-tree", commit, "--", name) for name in amended)
    for name in (name for name in changed if moves_tests or name in amended or not TEST.search(name)):
        if git(answers, "ls-tree", commit, "--", name):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(git(answers, "cat-file", "blob", f"{commit}:{name}"))
        else:
            Path(name).unlink(missing_ok=True)
    amends = [{"path": name, "reason": "The commit changes it"} for name in {*amended, *asked_for(prompt)}]
    Path(os.environ["LOOP_RESULT"]).write_text(json.dumps({"status": "done", "amends": amends}))


def on_history(options):
    with tempfile.TemporaryDirectory(prefix="history-") as scratch:
        answers = Path(scratch, "answers")
        git(scratch, "clone", "-q", "--bare", options.clone, answers)
        script = shlex.join([sys.executable, "-m", "benchmarks.history", "--lay-down", str(answers)])
        agents = {"source": f"PYTHONSAFEPATH=1 PYTHONPATH={shlex.quote(str(Path(__file__).parents[1]))} {script}"}
        agents["only-done"] = SAY_DONE
        for name, command in agents.items():
            spec = {"goal": "Do the work item.", "agent": {"command": command}, "stop": {"max_iterations": 2}}
            spec["verification"] = {"checks": [{"run": options.test}]}
            Path(scratch, f"{name}.yaml").write_text(json.dumps(spec))
        command = [Path(sys.executable).with_name("loopctl"), "compare", *(f"{scratch}/{it}.yaml" for it in agents)]
        command += ["--history", str(options.last), "--json", *(["-o", options.report] if options.report else [])]
        done = subprocess.run(command, cwd=options.clone, stdout=subprocess.PIPE, check=False)
    if not done.stdout:
        return False
    result = json.loads(done.stdout)
    source, only_done = result["history"]
    trials = result["comparison"]["trials"]
    sent_back = sum(trial["side"] == 0 and bool(trial["solved"]) and trial["agent_calls"] > 1 for trial in trials)
    print(f"source: {source['solved']} of {source['tasks']}, {sent_back} of them after it was sent back")
    print(f"only done: {only_done['solved']} of {only_done['tasks']}")
    print(f"commits that gave no task: {len(result['comparison']['skipped'])}")
    return source["solved"] == options.last and not only_done["solved"]


def false_alarms(tasks):
    from loopctl.loop.state.comparison import Trial, paired_test

    alarms = 0
    for seed in range(SEEDS):
        dice = random.Random(seed)
        chances = [dice.random() for _ in range(tasks)]
        a, b = ([Trial("", 0, "", "", "", dice.random() < chance, 1, 1, 1, 0) for chance in chances] for _ in "ab")
        alarms += paired_test(a, b).is_beyond_chance
    return alarms


def by_chance():
    alarms = {tasks: false_alarms(tasks) for tasks in (10, 30, 100)}
    for tasks, count in alarms.items():
        print(f"{tasks} tasks: called different in {count} of {SEEDS}")
    return max(alarms.values()) <= MOST_FALSE_ALARMS


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "clone", nargs="?", type=lambda path: Path(path).resolve(), help="with its dependencies installed"
    )
    what.add_argument("--chance", action="store_true")
    what.add_argument("--lay-down", metavar="ANSWERS", help=argparse.SUPPRESS)
    parser.add_argument("--test", metavar="CMD", help="the project's test command")
    parser.add_argument("--last", type=int, default=10, metavar="N")
    parser.add_argument("--report", type=lambda path: Path(path).resolve(), metavar="FILE", help="for the HTML page")
    options = parser.parse_args()
    if options.lay_down:
        return lay_down(options.lay_down)
    if options.clone and not options.test:
        parser.error("a clone needs --test")
    return int(not (by_chance() if options.chance else on_history(options)))


if __name__ == "__main__":
    sys.exit(main())
