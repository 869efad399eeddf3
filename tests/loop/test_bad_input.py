import pytest

from tests.support.lamps import CHECK, assert_tidy, commit_lamps, on


def test_outside_a_repository(project):
    ran = project.loopctl("run", project.spec(CHECK), cwd=project.home)
    assert (ran.code, "not in a git repository" in ran.stderr, "git init" in ran.stderr) == (2, True, True)


def test_before_the_first_commit(project):
    ran = project.loopctl("run", project.spec("test -f a", agent=project.agent()))
    assert (ran.code, "no commit yet" in ran.stderr) == (2, True)


@pytest.mark.parametrize(
    ("keys", "flags", "words"),
    [
        ({"stop": {"max_iteration": 3}}, [], "max_iterations"),
        ({"workspace": {"base": "nowhere"}}, [], "names no commit"),
        ({}, ["--max-iterations", "0"], "--max-iterations"),
        ({}, ["--exit-zero-on", "fine"], "names no state"),
        ({}, ["--input", "@absent"], "cannot be read"),
        ({}, ["--in-place", "--include-uncommitted"], "exclude each other"),
    ],
)
def test_bad_usage_runs_nothing(project, keys, flags, words):
    commit_lamps(project)
    ran = project.run(CHECK, agent=project.agent(on("a")), flags=flags, **keys)
    assert (ran.code, ran.stdout) == (2, "")
    assert words in ran.stderr
    assert not list(project.run_dir("").glob("*"))


@pytest.mark.parametrize(
    ("check", "agent", "words", "calls"),
    [
        ("no-such-checker", None, "cannot be measured at the baseline", 0),
        ({"metric": "cat check.sh", "direction": "min"}, None, "cannot be measured at the baseline", 0),
        (CHECK, {"command": "no-such-agent"}, "cannot start", 1),
    ],
)
def test_a_missing_program_is_an_error_at_once(project, check, agent, words, calls):
    commit_lamps(project)
    ran = project.run(check, agent=agent or project.agent(on("a")))
    assert (ran.code, ran.json["state"]) == (1, "error")
    assert ran.json["agent_calls"] <= calls
    assert words in ran.json["reason"]
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert_tidy(project)


def test_with_no_agent_at_all_the_choices_are_named(project):
    commit_lamps(project)
    ran = project.run(CHECK)
    assert (ran.code, "--agent builtin" in ran.json["reason"]) == (1, True)


def test_an_unknown_run_is_named(project):
    commit_lamps(project)
    assert "no runs yet" in project.loopctl("resume").stderr
    project.run(CHECK, agent=project.agent(on("a", "b")))
    ran = project.loopctl("verify", "../nope")
    assert (ran.code, "no run `../nope`" in ran.stderr) == (2, True)


@pytest.mark.parametrize("flags", [[], ["--dry-run"], ["--input", " "]])
def test_a_loop_that_needs_a_work_item_refuses_without_one(project, flags):
    commit_lamps(project)
    ran = project.run(CHECK, agent=project.agent(on("a")), needs_input=True, flags=flags)
    assert (ran.code, "needs a work item" in ran.stderr, "--input" in ran.stderr) == (2, True, True)
    assert not list(project.run_dir("").glob("*"))


def test_compare_needs_the_work_item_too(project):
    commit_lamps(project)
    spec = project.spec(CHECK, agent=project.agent(on("a")), needs_input=True)
    ran = project.loopctl("compare", spec, spec)
    assert (ran.code, "needs a work item" in ran.stderr) == (2, True)


def test_trigger_when_may_give_the_work_item(project):
    commit_lamps(project)
    ran = project.run(CHECK, agent=project.agent(on("a", "b")), needs_input=True, trigger={"when": "echo Too dark"})
    assert (ran.json["state"], "Too dark" in project.prompt(1)) == ("success", True)


def test_an_uncommitted_agent_script_is_named_with_the_fix(project):
    commit_lamps(project)
    project.write({"agent.sh": "#!/bin/sh\n"})
    ran = project.run(CHECK, agent={"command": "./agent.sh"})
    assert "not found. It runs in a fresh checkout: commit the script" in ran.json["reason"]
    assert "left out of this run: agent.sh." in ran.stderr
    assert "loopctl resume" not in ran.stderr


@pytest.mark.parametrize("hidden", [False, True])
def test_the_baseline_shows_why_a_check_with_no_cases_fails(project, hidden):
    commit_lamps(project, files={"build.sh": "echo No rule for that; exit 2\n"})
    check = {"run": "sh build.sh", "name": "build", "hidden": hidden}
    ran = project.run(CHECK, check, agent=project.agent(), stop={"max_iterations": 1})
    assert ("No rule for that" in ran.stderr) != hidden
