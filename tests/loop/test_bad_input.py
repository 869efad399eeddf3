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
        (CHECK, "claude", "claude", 0),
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
