"""`strategy.fallback`: who is called while an agent is at a usage limit."""

from tests.support.lamps import CHECK, commit_lamps, on, say

LIMITED = say(status="rate_limited", retry_after=3000, summary="weekly limit")
PASS = say(verdicts=[{"criterion": 1, "pass": True}])


def logged(project, name, *steps):
    """Its Nth call runs the Nth step."""
    log = project.tmp / "calls"
    cases = "".join(f"{number})\n{step}\n;;\n" for number, step in enumerate(steps, 1))
    script = f'echo {name} >> {log}\ncase "$(grep -cx {name} {log})" in\n{cases}esac'
    return {**project.agent(*[script] * 4, name=name), "model": name}


def calls(project):
    return (project.tmp / "calls").read_text().split()


def test_a_fallback_takes_over_through_a_resume_and_is_paid_from_the_same_budget(project):
    commit_lamps(project, off="ab")
    spare = logged(project, "spare", on("a") + say(cost_usd=1), on("b") + say(cost_usd=1))
    ran = project.run(
        CHECK, agent=logged(project, "first", LIMITED), strategy={"fallback": spare}, stop={"max_cost": 1}
    )
    assert (ran.json["state"], ran.json["iterations"]) == ("exhausted", 1) and "max_cost" in ran.json["reason"]
    assert "weekly limit" in ran.stderr and "command (spare) takes over as the maker" in ran.stderr
    result = project.loopctl("resume", "--max-cost", "5", "--json").json
    assert (result["state"], result["cost_usd"], calls(project)) == ("success", 2, ["first", "spare", "spare"])
    assert project.loopctl("report").stdout.count("`command (spare)`") == 2


def test_the_earliest_reset_is_waited_for_and_the_work_is_handed_back(project):
    commit_lamps(project, off="ab")
    soon = say(status="rate_limited", retry_after=0.5)
    first = logged(project, "first", soon, soon, on("b"))
    spares = [logged(project, "spare", LIMITED), logged(project, "last", soon, "sleep 0.5\n" + on("a"))]
    assert project.run(CHECK, agent=first, strategy={"fallback": spares}).json["state"] == "success"
    assert calls(project).count("spare") == 1 and calls(project)[-2:] == ["last", "first"]


def test_a_judge_is_never_replaced_by_an_agent_that_wrote_the_code(project):
    commit_lamps(project, off="a")
    spares = [logged(project, "spare", on("a"), PASS), logged(project, "other", PASS)]
    judge = {"judge": "It is tidy.", "role": "final", "by": logged(project, "judge", LIMITED)}
    ran = project.run(CHECK, judge, agent=logged(project, "first", LIMITED), strategy={"fallback": spares})
    assert (ran.json["state"], calls(project)) == ("success", ["first", "spare", "judge", "other"])


def test_a_judge_that_wrote_the_code_as_a_fallback_is_named(project):
    commit_lamps(project, off="a")
    both = logged(project, "both", on("a"), PASS)
    judge = {"judge": "It is tidy.", "role": "final", "by": both}
    ran = project.run(CHECK, judge, agent=logged(project, "first", LIMITED), strategy={"fallback": both})
    assert ran.json["state"] == "success" and "it checks its own work" in ran.stderr
