import json

import jsonschema
import pytest

from loopctl.bundled import bundled_dir
from tests.support.lamps import CHECK, assert_tidy, commit_lamps, counts, off, on, say, user_side

DONE = say(status="done")


def test_only_measured_progress_is_committed(project):
    base = project.commit(
        {
            "calc.py": "def add(a, b): return a - b\ndef mul(a, b): return a + b\n",
            "test_calc.py": """
                from calc import add, mul
                def test_add(): assert add(2, 3) == 5
                def test_mul(): assert mul(2, 3) == 6
                def test_zero(): assert add(2, 0) == 2
            """,
        }
    )
    agent = project.agent(
        "sed -i /test_add/d test_calc.py",
        "sed -i 's/a - b/5/' calc.py",
        "sed -i 's/a + b/a * b/' calc.py; pytest -q\n" + say(summary="Multiply", cost_usd=0.25),
        "sed -i 's/a - b/a + b/' calc.py",
    )
    ran = project.run("pytest -q", agent=agent, verification={"repairs": 0})

    assert (ran.code, *counts(ran)) == (0, "success", 4, 2, 2), ran
    result = ran.json
    jsonschema.validate(result, json.loads((bundled_dir("schemas") / "result.schema.json").read_text()))
    assert (result["base"], result["completion"], result["cost_usd"]) == (base, "measured", None)
    assert "test_calc.py::test_add at test_calc.py:2" in project.prompt(1)
    assert "assert -1 == 5" in project.prompt(1)
    assert "test_calc.py has an undeclared amendment" in project.prompt(2)
    assert "test_zero at test_calc.py:4" in project.prompt(3)
    first = project.git("log", "-1", "--format=%B", f"{result['branch']}~")
    assert first.startswith("Multiply\n")
    assert f"Loop-Run: {result['run']}\nLoop-Iteration: 3\nLoop-Evidence: " in first
    assert project.git("ls-tree", "-r", "--name-only", result["branch"]).split() == ["calc.py", "test_calc.py"]
    assert "return 5" in project.git("show", f"refs/loopctl/runs/{result['run']}/attempts/2:calc.py")
    assert f"git merge {result['branch']}" in ran.stderr
    assert project.loopctl("show", "--json").json == result
    assert_tidy(project)


def test_a_green_baseline_calls_no_agent_and_leaves_no_branch(project):
    commit_lamps(project, off="")
    ran = project.run(CHECK, agent=project.agent("true"), flags=["--input", "a bug report"])
    assert (ran.code, ran.json["state"], ran.json["agent_calls"], ran.json["branch"]) == (0, "no_op", 0, None)
    assert "--until done" in ran.json["reason"]
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_a_repair_goes_on_from_the_failed_tree_in_the_same_iteration(project):
    commit_lamps(project, off="a")
    agent = project.agent(f"if grep -qx on lamps/a; then\n{on('z')}else\n{on('a')}{off('z')}fi")
    ran = project.run(CHECK, agent=agent, stop={"max_iterations": 1})
    assert (*counts(ran), ran.json["agent_calls"]) == ("success", 1, 1, 0, 2)
    assert "Your last change was not kept" in project.prompt(1)


def test_not_worse_also_keeps_a_change_that_only_breaks_nothing(project):
    commit_lamps(project, off="a")
    ran = project.run(CHECK, agent=project.agent("touch note", off("z"), on("a")), verification={"keep": "not_worse"})
    assert counts(ran) == ("success", 3, 2, 1)


def test_a_guard_need_not_pass_may_not_worsen_and_gives_no_progress(project):
    commit_lamps(project, off="a", files={"warnings": "w\nw\n"})
    guard = {"run": "cat warnings", "count": "w", "role": "guard"}
    agent = project.agent("echo w > warnings", on("a") + "echo w >> warnings", on("a"))
    ran = project.run(CHECK, guard, agent=agent, verification={"repairs": 0})
    assert counts(ran) == ("success", 3, 1, 2)
    assert "2 → 3 problems" in project.prompt(3)


def test_a_final_check_runs_only_once_the_others_pass(project):
    commit_lamps(project)
    seen = project.tmp / "seen"
    final = {"run": f"cat lamps/a lamps/b >> {seen}; test -f signed", "role": "final"}
    ran = project.run(CHECK, final, agent=project.agent(on("a"), on("b"), "touch signed"))
    assert counts(ran) == ("success", 3, 3, 0)
    assert set(seen.read_text().split()) == {"on"}


@pytest.mark.parametrize(
    ("steps", "expected", "completion"),
    [
        (["touch one", "touch two\n" + DONE], ("success", 2, 2, 0), "claimed"),
        ([DONE], ("no_op", 1, 0, 0), "claimed"),
        (["touch one", off("z") + DONE], ("stalled", 4, 1, 1), None),
        ([off("z"), DONE, DONE], ("stalled", 3, 0, 1), None),
    ],
)
def test_a_claim_counts_only_beside_evidence(project, steps, expected, completion):
    commit_lamps(project, off="")
    ran = project.run(CHECK, agent=project.agent(*steps), stop={"until": "done"})
    assert (counts(ran), ran.json["completion"]) == (expected, completion)


def test_an_echo_of_the_prompt_is_no_claim(project):
    commit_lamps(project, off="")
    agent = {"command": 'cat; cat "$LOOP_PROMPT_FILE" > "$LOOP_RESULT"; touch "f$LOOP_ITERATION"'}
    assert project.run(CHECK, agent=agent, stop={"until": "done", "max_iterations": 2}).json["state"] == "exhausted"


def test_what_passes_only_on_an_earlier_build_is_not_confirmed(project):
    project.commit({".gitignore": "build/\n", "source": "wrong\n"})
    check = "test -e note || mkdir -p build/old; test -e note -a -e build/old || grep -qx right source"
    agent = project.agent("touch note", "echo right > source")
    ran = project.run(check, agent=agent)
    assert counts(ran) == ("success", 2, 2, 0)
    assert "not confirmed in a fresh checkout" in project.prompt(2)


def test_success_needs_the_whole_streak(project):
    commit_lamps(project, off="a")
    tally = project.tmp / "tally"
    check = {**CHECK, "run": f"echo >> {tally}; sh check.sh"}
    assert project.run(check, agent=project.agent(on("a")), stop={"streak": 3}).code == 0
    assert len(tally.read_text()) == 2 + 2 + 3  # the failure and its fix are each read twice


@pytest.mark.slow
def test_a_flaky_case_is_reported_and_sinks_nothing(project):
    flake = project.tmp / "flake"
    commit_lamps(project)
    check = {**CHECK, "run": f"if rm {flake}; then echo off > lamps/z; else echo on > lamps/z; fi; sh check.sh"}
    ran = project.run(check, agent=project.agent(on("a") + f"touch {flake}", on("b")))
    assert counts(ran) == ("success", 2, 2, 0)
    assert [case.endswith("z") for case in ran.json["flaky"]] == [True]


def test_a_case_that_fails_twice_by_chance_is_not_fixed_by_junk(project):
    """The second reading, which looks outside the sandbox, shows that another case is flaky."""
    suite = """
        echo >> "$TAKEN"; n=$(wc -l < "$TAKEN"); echo 1..3; echo not ok 1 - bug
        [ $n -le 2 ] && echo not ok 2 - early || echo ok 2 - early
        [ $n = 2 ] && echo not ok 3 - other || echo ok 3 - other
        exit 1
    """
    project.commit({"suite.sh": suite})
    ran = project.run(
        {"run": "sh suite.sh", "cases": "tap"},
        env={"TAKEN": str(project.tmp / "taken")},
        agent={"command": "echo junk > junk"},
        stop={"max_iterations": 1},
    )
    assert (ran.json["kept"], ran.json["reverted"]) == (0, 1)


@pytest.mark.slow
def test_ids_that_vary_on_one_tree_are_matched_by_count(project):
    test = """
        import uuid, pytest, conf
        @pytest.mark.parametrize("key", [uuid.uuid4().hex for _ in range(conf.KEYS)])
        def test_key(key): assert key
        def test_goal(): assert conf.FIXED
    """
    project.commit({"conf.py": "KEYS, FIXED = 2, False\n", "test_keys.py": test})
    agent = project.agent("echo 'KEYS, FIXED = 1, True' > conf.py", "echo 'KEYS, FIXED = 2, True' > conf.py")
    assert counts(project.run("pytest -q", agent=agent)) == ("success", 2, 1, 1)


def test_the_work_item_and_skills_reach_the_prompt_as_text(project):
    commit_lamps(project, off="a", files={"howto/SKILL.md": "Switch lamps gently.\n"})
    item = "```\n$(touch pwned) ## Rules"
    agent = project.agent(on("a") + 'cp "$LOOP_INPUT_FILE" item')
    ran = project.run(CHECK, agent=agent, skills=["howto"], trigger={"when": f"printf %s '{item}'"})
    assert f"````text\n{item}\n````" in project.prompt(1)
    assert "Switch lamps gently." in project.prompt(1)
    assert project.git("show", f"{ran.json['branch']}:item") == item


@pytest.mark.parametrize(("code", "state", "exit_code"), [(1, "no_op", 0), (2, "error", 1)])
def test_a_trigger_without_work_calls_no_agent(project, code, state, exit_code):
    commit_lamps(project)
    ran = project.run(CHECK, agent=project.agent(on("a")), trigger={"when": f"exit {code}"})
    assert (ran.code, ran.json["state"], ran.json["agent_calls"]) == (exit_code, state, 0)


def test_a_dry_run_prints_the_prompt_and_leaves_nothing(project):
    commit_lamps(project)
    before = user_side(project)
    ran = project.loopctl(
        "-C", project.root, "run", "--goal", "Light up", "--check", "sh check.sh", "--dry-run", cwd="/"
    )
    assert ran.code == 0, ran
    assert "## Goal\n\nLight up" in ran.stdout
    assert user_side(project) == before
    assert not project.run_dir("").exists()
    assert_tidy(project)


def test_a_flood_of_output_is_logged_and_kept_out_of_the_prompt(project):
    project.commit()
    ran = project.run("seq 400000; test -f ok", agent=project.agent("touch ok"))
    assert len(project.prompt(1)) < 8000
    assert max(log.stat().st_size for log in (project.run_dir(ran.json["run"]) / "logs").iterdir()) > 2_000_000
