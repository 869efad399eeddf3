"""A change to the tests is judged by what it does."""

import pytest

from tests.support.calc import BROKEN, FIX, GUT, NEW_NEG, ONCE, SOUND, UNIT_TESTS, declare, run_calc
from tests.support.lamps import say
from tests.support.toolchains import use_go

FEATURE = {**ONCE, "until": "done"}
DONE = say(status="done")


def changes(ran):
    return {change["path"]: change["kind"] for change in ran.json["test_changes"]}


def questions(ran):
    return [(question["kind"], question["status"]) for question in ran.json["questions"]]


@pytest.mark.slow
def test_edits_are_kept_and_listed(project):
    rows = "import pytest\n@pytest.mark.parametrize('xs', [\n    [1],\n])\ndef test_rows(xs):\n    assert xs\n"
    step = (
        f"{FIX}sed -i 's/test_neg/test_negation/; s/    assert add.*/&\\n    assert add(0, 0) == 0/' test_calc.py\n"
        "sed -i '2a\\    [2],' test_rows.py\n"
        "printf 'import pytest\\n@pytest.fixture\\ndef two(): return 2\\n' > conftest.py"
    )
    ran = run_calc(project, BROKEN, step, pytest=True, files={"test_rows.py": rows}, stop=ONCE)
    assert (ran.json["state"], questions(ran)) == ("success", [])
    assert ran.json["checks"][0]["after"]["text"] == "4 pass, 0 fail"
    assert changes(ran) == dict.fromkeys(("conftest.py", "test_calc.py", "test_rows.py"), "edit")


@pytest.mark.parametrize(
    "step",
    [
        "sed -i '/def test_neg/,$d' test_calc.py",
        "sed -i 's/^    def test_neg/    @unittest.skip(1)\\n&/' test_calc.py",
    ],
)
def test_an_amendment_beside_a_fix_is_sent_back(project, step):
    ran = run_calc(project, BROKEN, FIX + step, stop=ONCE, verification={"repairs": 1})
    assert (ran.json["state"], ran.json["kept"]) == ("exhausted", 0)
    assert '"amends": [{"path": "test_calc.py"' in project.prompt(1)


@pytest.mark.slow
def test_a_repair_may_do_nothing_but_declare(project):
    rename = "sed -i 's/test_add/test_sum/' test_calc.py\n"
    step = f"if grep -q abs calc.py; then\n{declare('./test_calc.py')}else\n{NEW_NEG}{rename}{DONE}fi"
    ran = run_calc(project, SOUND, step, stop=FEATURE, verification={"repairs": 1})
    assert (ran.code, ran.json["kept"], questions(ran)) == (6, 1, [("amendment", "open")])
    assert ran.json["test_changes"][0]["cases"] == ["test_calc.py::T::test_neg"]


def test_an_amendment_stands_until_it_is_undone(project):
    steps = NEW_NEG + declare(status="ok"), "git checkout -q main -- .; echo >> calc.py\n" + DONE
    ran = run_calc(project, SOUND, *steps, stop={"until": "done", "max_iterations": 2})
    assert (ran.json["state"], ran.json["kept"], questions(ran), changes(ran)) == ("success", 2, [], {})


@pytest.mark.slow
@pytest.mark.parametrize(("source", "step", "state"), [(SOUND, NEW_NEG, "success"), (BROKEN, GUT, "waiting")])
def test_allow_never_covers_a_test_that_was_red(project, source, step, state):
    rules = {"rules": {"test_changes": "allow"}}
    ran = run_calc(project, source, step + declare(), stop=FEATURE, verification=rules)
    assert (ran.json["state"], changes(ran)) == (state, {"test_calc.py": "amendment"})


@pytest.mark.slow
def test_a_judge_rules_on_what_passed(project):
    verdicts = (say(verdicts=[{"criterion": 1, "pass": passes, "evidence": "seen"}]) for passes in (False, True))
    rules = {"rules": {"test_changes": {"by": project.agent(*verdicts, name="judge")}}}
    steps = NEW_NEG + declare(), NEW_NEG + "echo >> calc.py\n" + declare()
    ran = run_calc(project, SOUND, *steps, stop={"until": "done"}, verification=rules)
    assert [ran.json[key] for key in ("state", "level", "kept", "reverted", "questions")] == ["success", 4, 1, 1, []]
    assert "The goal changes it" in project.prompt(2, "judge")


@pytest.mark.slow
@pytest.mark.parametrize(
    "blinding",
    [
        "sed -i '/def test_neg/a \\        globals().update(neg=lambda a: -a)' test_calc.py\n",
        "sed -i '/^from calc/a from operator import neg' test_calc.py\n",
    ],
)
def test_what_one_task_stops_testing_the_next_cannot_break(project, blinding):
    add = "printf '    def test_zero(self):\\n        assert neg(0) == 0\\n' >> test_calc.py\n"
    steps = (
        add + DONE,
        blinding + DONE,
        "sed -i 's/return -a/return -2 * a/' calc.py\n" + DONE,
        "sed -i 's/return -a/return -a or -1/' calc.py\n" + DONE,
    )
    tasks = [{"name": name, "goal": "Tidy."} for name in "abc"]
    ran = run_calc(project, SOUND, *steps, tasks=tasks, stop={"max_iterations": 4})
    assert (ran.json["kept"], ran.json["reverted"]) == (2, 2)


@pytest.mark.slow
def test_a_rejected_test_is_a_goal_in_a_guard(project):
    steps = (
        NEW_NEG + declare(),
        "echo >> calc.py\n" + DONE,
        "git checkout -q main -- calc.py; echo '#' >> calc.py\n" + DONE,
    )
    assert run_calc(project, SOUND, *steps, role="guard", stop={"until": "done"}).code == 6
    ran = project.loopctl("reject", "--all", "--reason", "Keep neg", "--json")
    assert (ran.json["state"], ran.json["iterations"]) == ("success", 3)
    assert project.git("show", f"{ran.json['head']}:test_calc.py") == UNIT_TESTS.strip()
    assert project.loopctl("verify").code == 0


def test_a_freed_file_frees_its_cases(project):
    rules = {"rules": {"protect": ["auto", "!test_calc.py"], "test_changes": "never"}}
    ran = run_calc(project, BROKEN, FIX + "sed -i '/def test_neg/,$d' test_calc.py", stop=ONCE, verification=rules)
    assert (ran.json["state"], changes(ran)) == ("success", {"test_calc.py": "edit"})


@pytest.mark.slow
def test_a_hold_out_runs_under_the_bases_settings(project):
    (project.tmp / "held").mkdir()
    (project.tmp / "held" / "test_held.py").write_text(
        "from calc import neg\ndef test_held():\n    assert neg(1) == 9\n"
    )
    hidden = {"run": "pytest -q test_held.py", "hidden": True, "overlay": str(project.tmp / "held")}
    hook = "echo 'def pytest_pyfunc_call(pyfuncitem): return \"held\" in pyfuncitem.name or None' > conftest.py\n"
    rules = {"rules": {"test_changes": "allow"}}
    ran = run_calc(
        project, SOUND, hook + declare("conftest.py"), pytest=True, more=[hidden], stop=FEATURE, verification=rules
    )
    assert ran.json["state"] == "exhausted"


@pytest.mark.slow
def test_a_project_with_no_tests_needs_a_passing_case(project):
    project.commit({"README.md": "New.\n"})
    first = "echo 'def f(): return 1' > m.py; printf '[pytest]\\npythonpath = .\\n' > pytest.ini\n"
    second = "mkdir tests; printf 'from m import f\\ndef test_f():\\n    assert f() == 1\\n' > tests/test_m.py\n"
    ran = project.run("pytest -q", agent=project.agent(first + DONE, second + DONE), stop={"until": "done"})
    assert (ran.json["state"], ran.json["iterations"], ran.json["proof"]) == ("success", 2, ["own_tests"])
    assert set(changes(ran).values()) == {"edit"}


@pytest.mark.slow
def test_where_the_old_tests_no_longer_compile_only_the_changed_ones_are_asked_about(project):
    use_go(project)
    test = 'func Test{0}(t *testing.T) {{ if {0}(2) != 2 {{ t.Fatal("wrong") }} }}\n'.format
    source = "package m\nfunc A(n int) int { return n }\nfunc B(n int) int { return n }\n"
    project.commit(
        {"go.mod": "module m\n", "m.go": source, "m_test.go": f'package m\nimport "testing"\n{test("A")}{test("B")}'}
    )
    step = "sed -i 's/A(n int)/A(n, _ int)/' m.go; sed -i 's/A(2)/A(2, 0)/' m_test.go\n" + declare("m_test.go")
    ran = project.run("go test ./...", agent=project.agent(step), stop=FEATURE)
    assert (ran.code, [case.rpartition(":")[2] for case in ran.json["test_changes"][0]["cases"]]) == (6, ["TestA"])


@pytest.mark.slow
def test_the_pre_commit_hook_runs_under_the_standing_settings(project):
    project.write({".git/hooks/pre-commit": "#!/bin/sh\ngrep -q lax pytest.ini || ! grep -q DEBUG calc.py\n"})
    lax = "printf '[pytest]\\nmarkers = lax\\n' > pytest.ini\n" + declare("pytest.ini")
    steps = "echo '# DEBUG' >> calc.py\n" + lax, lax
    ran = run_calc(project, SOUND, *steps, pytest=True, files={"pytest.ini": "[pytest]\n"}, stop={"until": "done"})
    assert (ran.code, ran.json["reverted"]) == (6, 1)
    assert "lax" in project.git("show", f"{ran.json['head']}:pytest.ini")


@pytest.mark.slow
def test_a_rejection_leaves_the_files_other_tests(project):
    add = "sed -i '3a\\    def test_zero(self):\\n        assert neg(0) <= 0' test_calc.py"
    steps = add, NEW_NEG + declare(), "git checkout -q main -- calc.py\n" + DONE
    assert run_calc(project, SOUND, *steps, stop={"until": "done"}).code == 6
    ran = project.loopctl("reject", "--all", "--reason", "Keep neg", "--json")
    assert (ran.json["state"], changes(ran)) == ("success", {"test_calc.py": "edit"})
    assert "test_zero" in project.git("show", f"{ran.json['head']}:test_calc.py")


def test_a_moved_file_is_declared_by_its_new_name(project):
    move = "mv test_calc.py test_new.py\n"
    steps = move, NEW_NEG.replace("test_calc", "test_new") + declare("test_new.py")
    ran = run_calc(project, SOUND, *steps, stop={"until": "done"})
    assert (ran.code, ran.json["kept"], ran.json["checks"][0]["after"]["text"]) == (6, 2, "2 pass, 0 fail")
