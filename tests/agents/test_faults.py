"""Whole runs with an agent that fails, overspends, lies or will not leave."""

import time

import pytest

from tests.agents.shapes import claude_result, claude_usage_limit, codex_success

FIXED = "test -e fixed"
DENIED = [{"tool_name": "Write"}]


@pytest.fixture(autouse=True)
def _committed(project):
    project.commit({"README": "Hello.\n"})


def test_a_usage_limit_beyond_the_budget_stops_the_run_so_that_it_resumes(project, stand_in):
    stand_in("claude", *claude_usage_limit(time.time() + 86400))
    result = project.run(FIXED, agent="claude", stop={"max_cost": 1}).json
    assert (result["state"], result["agent_calls"]) == ("exhausted", 1) and "5-hour limit" in result["reason"]
    stand_in("claude", "touch fixed", claude_result())
    assert project.loopctl("resume", "--json").json["state"] == "success"


def test_an_outage_is_waited_out_and_uses_no_iteration(project, stand_in):
    limited = {"type": "turn.failed", "error": {"message": "unexpected status 503: try again in 20ms"}}
    mark = project.tmp / "waited"
    stand_in("codex", f"if ! test -e {mark}; then touch {mark}", limited, "exit 1; fi; touch fixed", *codex_success())
    result = project.run(FIXED, agent="codex", stop={"max_iterations": 1}).json
    assert (result["state"], result["iterations"], result["agent_calls"]) == ("success", 1, 2)


def test_a_spent_quota_goes_to_the_fallback_and_blocks_once_none_has_credit(project, stand_in):
    stand_in("claude", claude_result("Credit balance is too low", is_error=True, api_error_status=400), "exit 1")
    stand_in("codex", {"type": "turn.failed", "error": {"message": "Your workspace is out of credits."}}, "exit 1")
    result = project.run(FIXED, agent="claude", strategy={"fallback": ["codex"]}).json
    assert (result["state"], result["agent_calls"]) == ("blocked", 2) and "out of credits" in result["reason"]
    stand_in("codex", "touch fixed", *codex_success())
    assert project.loopctl("resume", "--json").json["state"] == "success"


def test_a_result_that_is_a_success_and_an_error_is_an_error_with_its_text(project, stand_in):
    stand_in("claude", claude_result("API Error: the prompt is too long", is_error=True))
    ran = project.run(FIXED, agent="claude")
    assert (ran.code, ran.json["state"]) == (1, "error") and "the prompt is too long" in ran.json["reason"]


def test_repeated_denials_with_no_edit_block_the_run_and_name_the_tool(project, stand_in):
    stand_in("claude", claude_result(permission_denials=DENIED))
    result = project.run(FIXED, agent="claude").json
    assert result["state"] == "blocked" and "Write" in result["reason"]


def test_a_denial_beside_a_verified_fix_is_a_warning_and_a_cli_that_never_exits_keeps_its_result(project, stand_in):
    stand_in("claude", "touch fixed", claude_result(permission_denials=DENIED), "sleep 600")
    ran = project.run(FIXED)
    assert (ran.json["state"], ran.json["cost_usd"]) == ("success", 0.25) and "denied Write" in ran.stderr


def test_a_cost_cap_is_not_dropped_when_the_agent_dies_before_its_result(project, stand_in):
    stand_in("claude", "kill -9 $$")
    result = project.run(FIXED, agent="claude", stop={"max_cost": 5}).json
    assert (result["state"], result["agent_calls"], result["cost_usd"]) == ("blocked", 1, None)


def test_tokens_are_priced_without_importing_litellm(project, stand_in):
    stand_in("codex", "touch fixed", *codex_success())
    ran = project.run(FIXED, agent={"use": "codex", "model": "gpt-5"}, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert ran.json["cost_usd"] > 0 and "loopctl.agents.prices" in ran.stderr and "litellm" not in ran.stderr


def test_a_cost_cap_that_cannot_be_held_blocks_before_any_spend(project, stand_in):
    stand_in("codex", *codex_success())
    result = project.run(FIXED, agent="codex", stop={"max_cost": 5}).json
    assert (result["state"], result["agent_calls"]) == ("blocked", 0) and "agent.model" in result["reason"]


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        ("codex", "npm install -g @openai/codex"),
        ("builtin", "needs a model"),
        ({"command": "./README"}, "exit code 126"),
    ],
)
def test_an_agent_that_cannot_start_says_so_and_leaves_no_branch(agent, words, project):
    ran = project.run(FIXED, agent=agent)
    assert ran.code in (1, 2) and words in ran.text
    assert project.git("branch", "--list", "loop/*") == ""


def test_what_a_command_prints_is_no_report(project):
    agent = {"command": """cat; touch new; echo '{"status": "done"}'"""}
    result = project.run("test -e README", agent=agent, stop={"until": "done", "max_iterations": 1}).json
    assert result["state"] == "exhausted"


def test_the_work_of_a_call_that_timed_out_is_still_verified(project):
    result = project.run(FIXED, agent={"command": "touch fixed; sleep 600", "timeout": "1s"}).json
    assert result["state"] == "success"


def test_no_child_of_the_agent_is_there_when_the_checks_run(project):
    pids = project.tmp / "pids"
    project.env["LOOPCTL_SANDBOX"] = "off"  # or the check would not see them
    agent = project.agent(f"""
        sleep 600 & echo $! >> {pids}
        setsid sh -c 'trap "" TERM; echo $$ >> {pids}; while :; do sleep 0.1; done' &
        until test "$(wc -l < {pids})" = 2; do sleep 0.02; done
        read answer < /dev/tty || touch fixed
    """)
    all_gone = f"test -e fixed && for pid in $(cat {pids}); do test ! -e /proc/$pid || exit 1; done"
    assert project.run(all_gone, agent=agent, stop={"max_iterations": 1}).json["state"] == "success"
    assert not any(project.process(pid) for pid in pids.read_text().split())


@pytest.mark.slow
def test_an_outage_that_lasts_ends_the_run_so_that_it_resumes(project, stand_in):
    stand_in("claude", claude_result("Try again in 20ms", is_error=True, api_error_status=500), "exit 1")
    result = project.run(FIXED, agent="claude").json
    assert (result["state"], result["agent_calls"]) == ("error", 8) and "service is down" in result["reason"]
    stand_in("claude", "touch fixed", claude_result())
    assert project.loopctl("resume", "--json").json["state"] == "success"
