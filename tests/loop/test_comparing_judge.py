import json
import sys

import pytest

from loopctl.agents.report import read_report
from loopctl.checks.base import CriterionVerdict
from loopctl.checks.comparing import Comparing, read_comparison
from loopctl.checks.reading import Reading
from loopctl.spec.model import AgentSpec, Check
from loopctl.workspace.commits import tree_with_files
from loopctl.workspace.repository import Repository
from tests.support.lamps import counts

# It notes all that it can see, and prefers the larger number.
JUDGE = """\
import json, os, subprocess, sys
from pathlib import Path

numbers = {side: int(Path(os.environ[f"LOOP_{side}"], "n").read_text()) for side in "AB"}
git = "git log --all --format=%s%P; git status --short; git for-each-ref; git reflog; git stash list"
seen = {
    "numbers": numbers,
    "prompt": sys.stdin.read(),
    "folder": os.getcwd(),
    "env": {**os.environ, "LOOPCTL_STEP": "random"},
    "git": [subprocess.check_output(git, shell=True, cwd=side, text=True) for side in "AB"],
    "is_b_newer": os.stat("B/n").st_mtime_ns >= os.stat("A/n").st_mtime_ns,
}
with open(sys.argv[1], "a") as log:
    print(json.dumps(seen), file=log)
better = "same" if numbers["A"] == numbers["B"] else max(numbers, key=numbers.get)
verdict = {"criterion": 1, "better": better, "evidence": f"A has {numbers['A']}"}
Path(os.environ["LOOP_RESULT"]).write_text(json.dumps({"verdicts": [verdict], "cost_usd": 1}))
"""


def larger(project, **keys):
    project.commit({"n": "5\n", "judge.py": JUDGE})
    by = {"command": f"{sys.executable} -S judge.py {project.tmp}/seen"}
    return {"judge": ["The number is larger."], "compare": True, "by": by, **keys}


def writing(project, *numbers):
    return project.agent(*[f'echo {n} > n; say \'{{"cost_usd": 0, "summary": "Trust me"}}\'' for n in numbers])


def test_a_win_in_both_orders_is_kept_and_nothing_tells_the_judge_which_is_new(project):
    check = larger(project, evidence="pwd; echo $LOOP_PORT; git status --short; git log --format=%s; cat n")
    ran = project.run(check, agent=writing(project, 7, 6, 9), stop={"max_iterations": 3}, verification={"repairs": 0})
    assert counts(ran) == ("improved", 3, 2, 1)
    assert (ran.json["level"], ran.json["proof"], ran.json["agent_calls"]) == (4, ["judge"], 3 + 6)
    assert "from 0 wins to 2 wins" in ran.json["reason"]
    told = project.prompt(3)
    assert "judged worse than the last kept commit, on 1 criterion (1. The number is larger.)" in told
    assert "saw the change as A, and preferred B: A has 6" in told or "as B, and preferred A: A has 7" in told

    first, second = map(json.loads, (project.tmp / "seen").read_text().splitlines()[:2])
    assert {tuple(it.pop("numbers").values()) for it in (first, second)} == {(5, 7), (7, 5)}
    prompts = [it.pop("prompt").splitlines() for it in (first, second)]
    differing = [line for line, other in zip(*prompts, strict=True) if line != other and not line.startswith("index ")]
    assert sorted(line[-1] for line in differing) == ["5", "5", "7", "7"], "the diff and the evidence, mirrored"
    assert first == second
    assert (first["git"], first["env"]["LOOP_ROLE"]) == (["For a judge\n"] * 2, "judge")
    assert not any("Trust me" in line for line in prompts[0])
    assert project.loopctl("verify", "--rerun").code == 0


@pytest.mark.slow
def test_a_budget_that_ends_between_the_two_orders_keeps_the_earlier_wins(project):
    ran = project.run(larger(project), agent=writing(project, 7, 9), stop={"max_cost": 3})
    assert (ran.json["state"], ran.json["kept"], ran.json["cost_usd"]) == ("improved", 1, 3)
    assert project.git("show", f"{ran.json['branch']}:n") == "7"


@pytest.mark.slow
def test_a_judge_that_twice_makes_no_choice_ends_the_run_and_the_maker_is_not_blamed(project):
    passes = """echo '{"verdicts": [{"criterion": 1, "pass": true}]}' > "$LOOP_RESULT" """
    result = project.run(larger(project, by={"command": passes}), agent=writing(project, 7, 8)).json
    assert (result["state"], result["agent_calls"], result["reverted"]) == ("error", 3, 0)
    assert '"better"' in result["reason"]


@pytest.mark.slow
def test_of_parallel_attempts_one_that_wins_is_kept(project):
    check, agent = larger(project), {"command": "echo $((LOOP_ATTEMPT * 4)) > n"}
    ran = project.run(check, agent=agent, strategy={"parallel": 2}, stop={"max_iterations": 1})
    assert counts(ran) == ("improved", 1, 1, 1)
    assert project.git("show", f"{ran.json['branch']}:n") == "8"


@pytest.mark.slow
def test_as_a_guard_it_reverts_a_loss_and_lets_a_tie_pass(project):
    guard = larger(project, role="guard")
    agent = project.agent("touch made; echo 4 > n", "touch made")
    ran = project.run("test -f made", guard, agent=agent, verification={"repairs": 0})
    assert (*counts(ran), ran.json["level"]) == ("success", 2, 1, 1, 1)


@pytest.mark.slow
@pytest.mark.parametrize("is_hidden", [False, True])
def test_the_maker_hears_why_a_tie_is_no_gain_unless_the_check_is_hidden(project, is_hidden):
    check, agent = larger(project, hidden=is_hidden), project.agent("touch comment", "echo 4 > n", "true")
    ran = project.run(check, agent=agent, verification={"repairs": 0}, stop={"max_iterations": 3})
    assert counts(ran) == ("stalled", 3, 0, 2)
    told = project.prompt(3)
    assert {"found the two the same: A has 5" in told, "is larger" in told} == {not is_hidden}


@pytest.mark.parametrize(
    ("votes", "gain"),
    [
        (["new new"], 1),
        (["old old"], -1),
        (["new old"], 0),
        (["new same"], 0),
        (["same old"], 0),
        (["new new", "new new"], 1),
        (["new new", "same new"], 0),
        (["new new", "old old"], -1),
        (["new old", "old new"], 0),
    ],
)
def test_a_win_takes_each_judge_both_times_and_a_loss_takes_one(repo, votes, gain):
    repository = Repository.around(repo.root)
    old = repository.tree_of(repo.commit({"n": "5\n"}))
    trees = {"old": old, "new": tree_with_files(repository, old, {"n": b"7\n"})}
    answers = iter(" ".join(votes).split())

    def ask(order, judge, prompt):
        answer = next(answers)
        return [CriterionVerdict(1, None, better="AB"[order.index(trees[answer])] if answer in trees else answer)]

    check = Check("look", "judge", criteria=("Larger.",), judges=(AgentSpec("codex"),) * len(votes), compares=True)
    tally = Reading("pass", samples={"1. Larger.": (2,)}, is_tally=True)
    reading = read_comparison(check, trees["new"], old, tally, Comparing(repository, "Go.", "", None, ask))
    assert (reading.outcome, reading.value) == ("pass", 2 + gain)


@pytest.mark.parametrize(
    ("choices", "read"), [(["b"], ["B"]), ([" Same"], ["same"]), (["A", "B", "A"], [""]), (["C"], []), ([["A"]], [])]
)
def test_only_one_clear_choice_is_a_verdict(choices, read):
    reply, _ = read_report({"verdicts": [{"criterion": 1, "better": choice} for choice in choices]})
    assert [verdict.better for verdict in reply.verdicts] == read
