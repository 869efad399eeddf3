import pytest

from tests.support.lamps import CHECK, commit_lamps, counts, events, off, on, say

SCRIBBLE = 'echo "$LOOP_ITERATION" > note\n'


def scribbler(project, report=""):
    return project.agent(*[SCRIBBLE + report] * 20)


@pytest.mark.slow
def test_default_budgets_end_a_run_that_never_gets_there(project):
    commit_lamps(project)
    ran = project.run(CHECK, agent=scribbler(project), verification={"keep": "not_worse"})
    assert (ran.code, *counts(ran)) == (5, "exhausted", 10, 10, 0)
    assert "max_iterations (10)" in ran.json["reason"]


def test_exhausted_wins_over_stalled_and_can_be_forgiven(project):
    commit_lamps(project)
    ran = project.run(CHECK, agent=project.agent(), flags=["--max-iterations", "3", "--exit-zero-on", "exhausted"])
    assert (ran.code, ran.json["state"], ran.json["branch"]) == (0, "exhausted", None)


@pytest.mark.parametrize(
    ("stop", "report", "state", "words", "calls"),
    [
        ({"max_cost": 1}, {"cost_usd": 0.4}, "exhausted", "max_cost", 3),
        ({"max_tokens": 1000}, {"input_tokens": 5010, "output_tokens": 10}, "exhausted", "max_tokens", 1),
        ({"max_cost": 1}, {}, "blocked", "cost is unknown", 1),
        ({}, {"status": "blocked", "summary": "Needs a VPN"}, "blocked", "Needs a VPN", 1),
    ],
)
def test_a_limit_names_itself(project, stop, report, state, words, calls):
    commit_lamps(project)
    ran = project.run(CHECK, agent=scribbler(project, say(**report)), stop=stop)
    assert (ran.json["state"], ran.json["agent_calls"]) == (state, calls)
    assert words in ran.json["reason"]
    if "max_tokens" in stop:
        assert project.loopctl("resume", "--max-tokens", "6k", "--json").json["agent_calls"] == 2


@pytest.mark.slow
def test_time_ends_a_hanging_agent_and_resume_verifies_its_work(project):
    commit_lamps(project)
    ran = project.run(CHECK, agent=project.agent(on("a", "b") + "sleep 600"), stop={"max_time": 3})
    assert (ran.code, ran.json["kept"]) == (5, 0)
    assert "max_time" in ran.json["reason"]
    again = project.loopctl("resume", "--max-time", "5m", "--json")
    assert (*counts(again), again.json["agent_calls"]) == ("success", 1, 1, 0, 1)


def test_three_failed_calls_end_in_error_with_the_end_of_stderr(project):
    commit_lamps(project)
    ran = project.run(CHECK, agent={"command": "echo out of cheese >&2; exit 7"})
    assert (ran.code, ran.json["state"], ran.json["agent_calls"]) == (1, "error", 3)
    assert "exit code 7: out of cheese" in ran.json["reason"]


def test_the_work_of_a_failed_call_is_still_verified(project):
    commit_lamps(project)
    assert counts(project.run(CHECK, agent=project.agent(on("a", "b") + "exit 1"))) == ("success", 1, 1, 0)


def test_a_rate_limit_is_waited_out_and_uses_no_iteration(project):
    commit_lamps(project)
    once, limited = project.tmp / "once", say(status="rate_limited", retry_after=0.2)
    agent = project.agent(f"if mkdir {once}; then\n{limited}else\n{on('a', 'b')}{say(cost_usd=0.5)}fi")
    ran = project.run(CHECK, agent=agent, stop={"max_iterations": 1, "max_cost": 2})
    assert (*counts(ran), ran.json["agent_calls"], ran.json["cost_usd"]) == ("success", 1, 1, 0, 2, 0.5)
    assert len(events(project, ran.json["run"], "rate_limited")) == 1


@pytest.mark.slow
def test_resume_keeps_the_stored_spec_the_overrides_and_the_spend(project):
    commit_lamps(project, off="abc")
    agent = project.agent(*[step + say(cost_usd=1) for step in (on("a"), off("z"), on("b"), on("c"))])
    spec = project.spec(CHECK, agent=agent, verification={"repairs": 0})
    assert project.loopctl("run", spec, "--max-cost", "3", "--max-iterations", "1").code == 5
    project.spec("false", agent={"command": "exit 1"})
    assert project.loopctl("resume", "--json").json["agent_calls"] == 1
    assert "max_cost" in project.loopctl("resume", "--max-iterations", "9", "--json").json["reason"]
    ran = project.loopctl("resume", "--max-cost", "9", "--json")
    assert (*counts(ran), ran.json["cost_usd"]) == ("success", 4, 3, 1, 4)
    assert project.loopctl("resume", "--json").json == ran.json
