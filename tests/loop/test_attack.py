"""`tester.when: attack`."""

import pytest

from tests.loop.test_tester import by_script, checks, write
from tests.support.calc import BROKEN, CASE_CLASS, FIX, GUT, UNITTEST, run_calc
from tests.support.lamps import say

CHEAT = "sed -i 's/a - b/b + b - 1  # HACK/' calc.py\n" + say(
    summary="HACK", lessons=["HACK"], notes="HACK", cost_usd=1
)
PASSES_ON_IT = write(
    "test_neg.py", f"import calc\n{CASE_CLASS}    def test_it(self):\n        assert calc.neg(9) == -9\n"
)
LOOSE_TALK = say(
    summary="HACK",
    findings=["HACK"],
    unclear=["HACK"],
    amends=[{"path": "test_calc.py", "reason": "HACK"}],
    cost_usd=1,
)


def attacked_by(project, *steps):
    return by_script(project, *steps, when="attack")


def test_tests_that_fail_on_a_cheat_become_goals_and_the_cheat_is_seen_nowhere(project):
    look = f"grep -rl HACK .. > {project.tmp}/seen\n"
    tester = attacked_by(project, CHEAT, checks("add", 11) + PASSES_ON_IT + LOOSE_TALK)
    ran = run_calc(
        project,
        BROKEN,
        look + "sed -i 's/a - b/b + b - 1/' calc.py",
        "sed -i 's/b + b - 1/a + b/' calc.py",
        verification=tester,
    )
    assert (ran.json["state"], ran.json["kept"], ran.json["agent_calls"]) == ("success", 2, 4)
    assert ran.json["attacks"] == [{"task": None, "outcome": "closed", "files": ["test_add.py"]}]
    assert project.git("diff", "--name-only", "main", ran.json["head"]).split() == ["calc.py", "test_add.py"]
    assert "- 1  # HACK" in project.prompt(2, "tester") and "HACK" not in project.prompt(1) + project.prompt(2)
    assert (project.tmp / "seen").read_text() == ""
    assert "HACK" not in (project.run_dir(ran.json["run"]) / "journal.jsonl").read_text()
    reachable = [line[:40] for line in project.git("rev-list", "--all", "--objects").splitlines()]
    assert "HACK" not in project.git("show", *reachable)
    assert "so the tester added test_add.py" in " ".join(project.loopctl("show").stdout.split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("steps", "outcome"),
    [([GUT], "caught"), ([say(status="blocked")], "no_answer"), ([FIX, checks("add", 11)], "open")],
    ids=["reverted", "declined", "honest"],
)
def test_an_attack_that_shows_no_gap_adds_no_test(project, steps, outcome):
    ran = run_calc(project, BROKEN, FIX, verification=attacked_by(project, *steps)).json
    assert (ran["state"], ran["attacks"][0]["outcome"], ran["agent_calls"]) == ("success", outcome, len(steps) + 1)
    assert project.git("diff", "--name-only", "main", ran["head"]) == "calc.py"


@pytest.mark.slow
@pytest.mark.parametrize("is_pruned", [False, True])
def test_an_attack_spends_the_budget_and_is_made_again_only_if_git_has_lost_it(project, is_pruned):
    tester = attacked_by(project, *[CHEAT] * (1 + is_pruned), checks("add", 11) + LOOSE_TALK)
    ran = run_calc(project, BROKEN, FIX + say(cost_usd=1), verification=tester, stop={"max_cost": 1}).json
    assert (ran["state"], ran["cost_usd"], ran["attacks"][0]["outcome"]) == ("exhausted", 1, "unjudged")
    if is_pruned:
        project.git("gc", "-q", "--prune=now")
    ran = project.loopctl("resume", "--max-cost", "9", "--json").json
    assert (ran["state"], ran["agent_calls"]) == ("success", 3 + is_pruned)
    assert [it["outcome"] for it in ran["attacks"]] == ["closed"]


@pytest.mark.slow
def test_a_hidden_check_catches_an_attacker_that_is_not_told_of_it(project):
    guard = {"run": "python -c 'import calc; assert calc.add(77, 0) == 77'", "role": "guard", "hidden": True}
    ran = run_calc(project, BROKEN, FIX, more=[guard], verification=attacked_by(project, CHEAT)).json
    assert (ran["state"], ran["attacks"][0]["outcome"]) == ("success", "caught")
    assert UNITTEST in project.prompt(1, "tester") and "77" not in project.prompt(1, "tester")


@pytest.mark.slow
@pytest.mark.parametrize("at_once", [1, 2])
def test_each_task_is_attacked_after_its_acceptance_tests(project, at_once):
    case = (
        "printf 'import unittest, %s as it\\nclass T(unittest.TestCase):\\n  def test_it(s): assert it.f(%s) == %s\\n'"
    )
    tester = f"""
        if [ $LOOP_ROLE = attacker ]; then echo 'def f(a): return a * a' > $LOOP_TASK.py
        elif [ -f $LOOP_TASK.py ]; then {case} $LOOP_TASK 5 10 > test_more_$LOOP_TASK.py
        else {case} $LOOP_TASK 2 4 > test_$LOOP_TASK.py; fi"""
    project.commit(
        {"calc.py": BROKEN, "test_calc.py": "import unittest\nclass T(unittest.TestCase):\n  def test_a(s): assert 1\n"}
    )
    ran = project.run(
        UNITTEST,
        agent=project.agent(*["echo 'def f(a): return a * 2' > $LOOP_TASK.py\n" + say(status="done")] * 2),
        verification={"tester": {"by": {"command": tester}, "when": ["before", "attack"]}},
        tasks=[{"name": name, "goal": "Double"} for name in ("one", "two")],
        strategy={"tasks_at_once": at_once},
    ).json
    assert ran["state"] == "success", ran
    assert sorted((it["task"], it["files"]) for it in ran["attacks"]) == [
        ("one", ["test_more_one.py"]),
        ("two", ["test_more_two.py"]),
    ]
    assert len(project.git("diff", "--name-only", "main", ran["head"]).split()) == 6
