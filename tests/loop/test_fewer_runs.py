"""Parts of a suite and stored readings save test runs, and change no verdict."""

import pytest

from tests.support.lamps import CHECK, commit_lamps, events, on
from tests.support.tiers import slow
from tests.support.toolchains import require_sandbox
from tests.support.wide_suites import WIDE_SUITES, executions

NO_REPAIRS = {"repairs": 0}
TEST = """import unittest, calc
class Calc(unittest.TestCase):
    def test_{0}(self):
        print(0)
        pass
        self.assertEqual(calc.{1}, {2})
"""


def counts(ran):
    return ran.json["state"], ran.json["kept"], ran.json["reverted"]


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["pytest", slow("vitest"), slow("go")])
def test_an_attempt_that_fails_as_before_runs_only_the_red_cases_file(project, runner):
    require_sandbox()
    suite = WIDE_SUITES[runner]
    suite.commit(project, modules=3, tests=12, broken={1})
    agent = project.agent(suite.add_comment(1), suite.set(1, 1) + suite.add_test(1))
    ran = project.run(suite.command, agent=agent, verification=NO_REPAIRS)
    assert (*counts(ran), ran.json["proof"]) == ("success", 1, 1, ["checks", "own_tests"])
    baseline, idle, fix, confirmation = 36 + 3, {"pytest": 1 + 7, "vitest": 7, "go": 12}[runner], 13 + 36, 37 + 2
    by_the_old_text = 12 if runner == "vitest" else 0  # no reading is stored, as its packages lie beside the repository
    assert executions(project) == baseline + idle + fix + confirmation + by_the_old_text
    assert events(project, ran.json["run"], "judged")[0]["evidence"]["readings"] == {}


def test_a_makers_check_is_also_the_verdict_and_the_confirmation(project):
    require_sandbox()
    suite = WIDE_SUITES["pytest"]
    suite.commit(project, modules=3, tests=12, broken={1})
    fix = "printf 'V = 1\\ndef unused():\\n    return 0\\n' > m1.py; loopctl check"
    ran = project.run(suite.command, agent=project.agent(fix))
    assert (*counts(ran), ran.json["unrun_lines"]) == ("success", 1, 0, {"m1.py": [[3, 3]]})
    baseline, check, second_reading = 36 + 3, 36, 1
    assert executions(project) == baseline + check + second_reading


LEAVES_A_PROCESS = "import subprocess; subprocess.Popen(['sleep', '99'], start_new_session=True)"


@pytest.mark.parametrize(
    ("conftest", "idle", "starts_for_parts"),
    [
        ("", "", 1),
        ("import m1", "", 3),
        slow("exec(open('m1.py').read())", "", 3),
        slow("def pytest_sessionfinish(): pass", "", 5),
        slow("", LEAVES_A_PROCESS, 3),
    ],
)
def test_parts_share_one_start_of_pytest_while_it_would_start_the_same(project, conftest, idle, starts_for_parts):
    require_sandbox()
    suite, starts = WIDE_SUITES["pytest"], project.tmp / "starts"
    suite.commit(project, 3, 12, {1}, {"conftest.py": f"open({str(starts)!r}, 'a').write('.')\n{conftest}\n"})
    agent = project.agent(f'echo "{idle}" >> m1.py', suite.set(1, 1))
    assert counts(project.run(suite.command, agent=agent, verification=NO_REPAIRS)) == ("success", 1, 1)
    whole_runs, outside_the_sandbox, control = 2, 1, 1
    assert len(starts.read_text()) == whole_runs + outside_the_sandbox + control + starts_for_parts


def test_the_tester_is_told_the_lines_that_the_verdict_counted(project):
    suite, prompt = WIDE_SUITES["pytest"], project.tmp / "tester.prompt"
    suite.commit(project, modules=3, tests=12, broken={1})
    fix = "printf 'V = 1\\ndef unused():\\n    return 0\\n' > m1.py"
    tester = {"by": {"command": f"cat > {prompt}"}, "when": "after"}
    ran = project.run(suite.command, agent=project.agent(fix), verification={"tester": tester})
    assert ran.json["state"] == "success" and "- m1.py:3-3" in prompt.read_text()


@pytest.mark.parametrize("means", ["a server", "no sandbox"])
def test_a_makers_check_does_not_count_where_it_could_have_a_say(project, means):
    """Its change needs something that is there only while it works."""
    require_sandbox()
    flag, socket = project.tmp / "flag", project.tmp / "socket"
    commit_lamps(project, off="")
    check = {**CHECK, "run": f"[ ! -e needy ] || [ -e {flag} ] || echo off > lamps/z; sh check.sh"}
    listen = f"import socket, time; s = socket.socket(socket.AF_UNIX); s.bind('{socket}'); s.listen(); time.sleep(99)"
    serve = f'python -c "{listen}" & until [ -e {socket} ]; do sleep 0.05; done\n' if means == "a server" else ""
    step = f'{serve}touch needy {flag}; loopctl check > {project.tmp}/said; rm {flag}; say \'{{"status": "done"}}\''
    stop, env = {"until": "done", "max_iterations": 1}, {} if serve else {"LOOPCTL_SANDBOX": "off"}
    ran = project.run(check, agent=project.agent(step), verification=NO_REPAIRS, stop=stop, env=env)
    assert (project.tmp / "said").read_text().startswith("pass")
    assert counts(ran)[1:] == (0, 1)


@pytest.mark.slow
def test_a_sure_break_ends_the_suite_and_the_agent_hears_of_it(project):
    suite = WIDE_SUITES["pytest"]
    suite.commit(project, modules=6, tests=5, broken={1})
    agent = project.agent(suite.set(4, 0), "true")
    ran = project.run(
        suite.command, agent=agent, verification={**NO_REPAIRS, "keep": "not_worse"}, stop={"max_iterations": 2}
    )
    assert counts(ran)[1:] == (0, 1) and "test_m4.py::test_2" in project.prompt(2)
    baseline, lead, with_and_without = 30 + 1, 5, 2
    assert executions(project) == baseline + lead + with_and_without


@pytest.mark.slow
def test_the_confirmation_reads_the_tests_that_attempts_leave_out(project):
    """Each task makes its predecessor's test a rewritten one. The fifth blinds the second's, and breaks its source."""
    plan = "".join(f"- [ ] Task {number}\n" for number in range(1, 6))
    project.commit({"PLAN.md": plan, "calc.py": "A = 0\n", "test_0.py": TEST.format(0, "A", 0)})
    reword = "sed -i 's/print(.*/print('$LOOP_ITERATION')/' test_*.py\n"
    steps = [
        f"{reword}echo 'V{n} = {n}' >> calc.py; printf '{TEST.format(n, f'V{n}', n)}' > test_{n}.py\n"
        for n in range(1, 6)
    ]
    steps[2] += "sed -i 's/^        pass/        calc.__dict__.update(V2=2)/' test_2.py\n"
    steps[4] += "sed -i 's/V2 = 2/V2 = 0/' calc.py\n"
    agent = project.agent(*(step + """say '{"status": "done"}'""" for step in steps))
    check = {"run": "python -m unittest", "role": "guard"}
    ran = project.run(
        check, "test -e calc.py", agent=agent, tasks="PLAN.md", verification=NO_REPAIRS, stop={"max_iterations": 5}
    )
    (confirmed,) = events(project, ran.json["run"], "confirmed")
    assert (ran.json["kept"], confirmed["ok"], "test_2" in confirmed["reason"]) == (5, False, True), ran


@pytest.mark.slow
def test_cases_that_depend_on_earlier_ones_are_judged_by_whole_runs(project):
    """`test_uses` fails alone whatever the source, and `test_clean` passes alone whatever the source."""
    tests = """
        import state
        def test_fills():
            state.fill()
        def test_uses():
            assert state.ready
        def test_clean():
            assert not state.dirty
    """
    source = "ready = dirty = False\ndef fill():\n    global ready, dirty\n    ready, dirty = {}\n".format
    suite = WIDE_SUITES["pytest"]
    suite.commit(project, 1, 25, set(), {"test_state.py": tests, "state.py": source("False, False")})
    steps = (f"printf %s '{source(values)}' > state.py" for values in ("True, True", "True, False"))
    ran = project.run(suite.command, agent=project.agent(*steps), verification=NO_REPAIRS)
    assert (*counts(ran), ran.json["flaky"]) == ("success", 1, 1, [])


@pytest.mark.slow
def test_a_changed_test_file_hides_no_amendment(project):
    suite = WIDE_SUITES["pytest"]
    suite.commit(project, modules=4, tests=10, broken={1, 2})
    patches_another = "printf 'import m2\\ndef test_a():\\n    m2.V = 1\\n    assert m2.V\\n' > test_a.py"
    drops_a_case = "sed -i '/def test_9/,$d' test_m0.py"
    agent = project.agent(suite.set(1, 1) + patches_another, suite.set(1, 1) + drops_a_case)
    ran = project.run(suite.command, agent=agent, verification=NO_REPAIRS, stop={"max_iterations": 2})
    found = [(it["kind"], it["path"]) for e in events(project, ran.json["run"], "judged") for it in e["regressions"]]
    assert found == [("undeclared", "test_a.py"), ("undeclared", "test_m0.py")]


def failing_at(project, lamp, *readings):
    """A check in which the lamp is off in these readings, and else on."""
    tally, numbers = project.tmp / "tally", "|".join(map(str, readings))
    switch = f"case $(($(wc -l < {tally}))) in {numbers}) echo off;; *) echo on;; esac > lamps/{lamp}"
    return {**CHECK, "run": f"echo >> {tally}; {switch}; sh check.sh"}


@pytest.mark.parametrize("readings", [(1,), (1, 2, 4)], ids=["at the baseline", "on the attempt"])
def test_a_case_that_passes_by_chance_is_no_progress(project, readings):
    commit_lamps(project, off="a")
    check, stop = failing_at(project, "z", *readings), {"max_iterations": 1}
    ran = project.run(check, agent=project.agent("touch junk"), verification=NO_REPAIRS, stop=stop)
    assert (ran.json["kept"], ran.json["flaky"]) == (0, ["tap::z"])


def test_a_fix_that_a_flake_sank_is_measured_once_more(project):
    commit_lamps(project, off="a")
    ran = project.run(failing_at(project, "z", 3, 4), agent=project.agent(on("a"), on("a")), verification=NO_REPAIRS)
    assert counts(ran) == ("success", 1, 1)


def test_after_a_flaky_confirmation_only_a_cure_is_kept(project):
    commit_lamps(project, off="a")
    tally = project.tmp / "tally"
    fails = f'[ ! -e cure ] && case "$PWD $(($(wc -l < {tally}) % 3))" in *fresh-*|*" 1") true;; *) false;; esac'
    check = {**CHECK, "run": f"echo >> {tally}; if {fails}; then echo off; else echo on; fi > lamps/z; sh check.sh"}
    ran = project.run(check, agent=project.agent(on("a"), "touch junk", "touch cure"), verification=NO_REPAIRS)
    assert counts(ran) == ("success", 2, 1)
    assert "still flaky" in project.prompt(3)
