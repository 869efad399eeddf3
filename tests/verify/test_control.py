"""A pass needs evidence: what is unknown, the control, and the second look at a red base."""

import pytest

from loopctl.text import gist
from tests.support.judging import CALC, FIXED, TESTS, UNITTEST
from tests.support.lamps import say

GREEN = {"calc.py": FIXED, "test_calc.py": TESTS}
HARMLESS = {"calc.py": FIXED + "# A note.\n"}
# A file that a check sources would be one of its scripts.
SUM_TEST = 'eval "$(cat ./sum.sh)"\n[ "$(sum)" = 5 ] && echo "ok 1 - sum" || echo "not ok 1 - sum"\necho 1..1\n'
SHELL_PROJECT = {"sum.sh": "sum() { echo 5; }\n", "t/sum.t": SUM_TEST, ".gitignore": "dist\n"}
TAP = {"run": "sh t/sum.t", "cases": "tap", "name": "tap"}


def causes(verdict):
    return [(finding.cause, finding.check) for finding in verdict.unknown]


@pytest.fixture
def checking(judging):
    """A verdict that asks for no progress, as `check` does."""

    def verdict(files, *checks, workspace=None, **changes):
        return judging(*checks, workspace=workspace).verify(files, needs_progress=False, **changes)

    return verdict


def test_tests_that_see_the_checkout_pass_and_that_is_noted(repo, checking):
    repo.commit(SHELL_PROJECT)
    verdict = checking({"sum.sh": "sum() { echo  5; }\n"}, TAP)
    assert (verdict.keep, verdict.seen) == (True, {"tap": [""]})


def test_tests_that_read_another_copy_are_blind_unless_no_source_changes(repo, judging):
    (repo.tmp / "sum.sh").write_text(SHELL_PROJECT["sum.sh"])
    repo.commit({**SHELL_PROJECT, "t/sum.t": SUM_TEST.replace("./sum.sh", f"{repo.tmp}/sum.sh")})
    it = judging(TAP)
    broken = {"sum.sh": "sum() { echo 6; }\n"}
    assert causes(it.verify(broken)) == [("blind", "tap")]  # also where it would be reverted for no progress
    report = it.account(broken)
    assert (report.verdict, report.exit_code) == ("unknown", 1) and "{setup: CMD}" in report.unknown[0].fix
    assert it.account({"README": "Words.\n"}).verdict == "pass"
    assert (repo.root / "sum.sh").read_text() == SHELL_PROJECT["sum.sh"]


@pytest.mark.parametrize("build", ["cp sum.sh dist", "sh -n sum.sh && cp sum.sh dist"])
def test_tests_that_read_what_the_setup_builds_get_it_built_for_each_tree(repo, judging, build):
    repo.commit({**SHELL_PROJECT, "t/sum.t": SUM_TEST.replace("./sum.sh", "./dist/sum.sh")})
    it = judging(TAP, workspace={"setup": f"mkdir -p dist; {build}"})
    assert it.account({"sum.sh": "sum() { echo 6; }\n"}).verdict == "fail"
    assert it.account({"sum.sh": "sum() { echo  5; }\n"}).verdict == "pass"


def test_python_that_was_seen_to_load_needs_no_further_run(repo, checking):
    repo.commit(GREEN)
    runs = repo.tmp / "runs"
    assert checking(HARMLESS, {"run": f"echo >> {runs}; python -m unittest"}).keep
    assert len(runs.read_text()) == 2


def test_a_check_with_no_passing_case_is_unknown_unless_a_run_is_there_to_mend_it(repo, judging):
    repo.commit({**GREEN, "test_calc.py": "import walrus\n" + TESTS})
    it = judging(UNITTEST)
    assert causes(it.verify(HARMLESS, needs_progress=False)) == [("no_passing_case", "tests")]
    assert it.verify(HARMLESS, needs_progress=False, is_for_a_run=True).keep


def test_a_runner_that_cannot_start_is_reported_with_the_end_of_its_traceback(repo, judging):
    repo.commit(GREEN)
    [unknown] = judging({"run": "python -m pytest -p walrus"}).account(HARMLESS).unknown
    assert unknown.text.endswith("No module named 'walrus'")


def test_a_message_that_fits_is_reported_whole():
    assert gist("a long first line\nend", 21) == "a long first line end"
    assert gist("a long first line\nend", 20) == "a long first li… end"


def test_a_linter_that_was_red_before_is_no_unknown_and_one_without_a_reading_is(repo, judging):
    repo.commit(GREEN)
    it = judging(UNITTEST, {"run": "false", "role": "guard"}, {"run": "exit 3", "name": "odd", "exit_codes": [0, 1]})
    assert causes(it.verify(HARMLESS, needs_progress=False)) == [("no_reading", "odd")]


def test_a_test_file_that_never_loads_matters_only_if_no_other_reaches_the_change(repo, judging):
    repo.commit({**GREEN, "other.py": "ONE = 1\n", "test_other.py": "import walrus\nimport other\n"})
    it = judging(UNITTEST)
    assert it.verify(HARMLESS, needs_progress=False).keep
    assert causes(it.verify({"other.py": "ONE = 2\n"}, needs_progress=False)) == [("cannot_load", "tests")]


def test_with_no_test_runner_some_check_must_notice_the_source(repo, judging):
    repo.commit({"calc.py": CALC})
    it = judging({"run": "true", "name": "nothing"})
    assert causes(it.verify(HARMLESS, needs_progress=False)) == [("no_evidence", "")]
    assert it.verify(HARMLESS, needs_progress=False, is_for_a_run=True).keep


def test_found_checks_must_cover_a_changed_package_that_has_tests(repo, judging):
    web = {"web/package.json": "{}\n", "web/app.js": "1\n", "web/app.test.js": "test('x', () => {})\n"}
    repo.commit({**GREEN, **web})
    it = judging(UNITTEST)
    found = it.verify({"web/app.js": "2\n"}, needs_progress=False, has_found_checks=True)
    assert [(finding.cause, finding.path) for finding in found.unknown] == [("untested_package", "web")]
    assert it.verify({"web/app.js": "2\n"}, needs_progress=False).keep


@pytest.mark.parametrize("was_flaky", [False, True])
def test_a_flake_is_a_regression_only_if_the_change_brought_it(repo, checking, was_flaky):
    calls = repo.tmp / "calls"
    flaky = f"sum() {{ echo >> {calls}; echo $((5 + $(wc -l < {calls}) % 2)); }}\n"
    calls.write_text("\n" if was_flaky else "")
    repo.commit({**SHELL_PROJECT, **({"sum.sh": flaky} if was_flaky else {})})
    verdict = checking({"sum.sh": flaky + "# A note.\n"}, TAP)
    assert [finding.cause for finding in verdict.regressions] == ([] if was_flaky else ["made_flaky"])


NEEDS_A_TABLE = {**SHELL_PROJECT, "sum.sh": "sum() { cat made/five; }\n", ".gitignore": "made\nnotes\n.env\n"}


def test_ignored_files_that_a_red_base_needs_are_brought_in_named_and_written_down(project):
    project.commit(NEEDS_A_TABLE)
    project.write({"made/five": "5\n", "made/api.key": "private\n", "notes/todo": "x\n"})
    project.write({"sum.sh": "sum() { echo 6; }\n"})
    checked = project.loopctl("check", project.spec(TAP), "--json").json
    assert checked["verdict"] == "fail" and "The tests need made/five, which git ignores" in checked["notes"][-1]
    project.git("checkout", "sum.sh")
    assert project.loopctl("init", "fix.yaml", "--check", "test -e made/five", "--yes").code == 0
    assert 'copy: ["auto", "made/five"]' in (project.root / "fix.yaml").read_text()


def test_a_run_whose_tests_miss_a_secret_file_stops_before_any_call(project):
    project.commit({**NEEDS_A_TABLE, "t/sum.t": ". ./.env\n" + SUM_TEST})
    project.write({".env": "PASSWORD=private\n", "made/five": "5\n"})
    ran = project.run(TAP, agent=project.agent("true")).json
    assert (ran["state"], ran["agent_calls"]) == ("error", 0) and "copy: [auto, .env]" in ran["reason"]


def test_a_run_with_blind_tests_ends_in_an_error_and_resumes_with_the_same_attempt(project):
    source = project.tmp / "source"
    (project.tmp / "sum.sh").write_text("sum() { echo 5; }\n")
    source.write_text(str(project.tmp))
    project.commit({**SHELL_PROJECT, "t/sum.t": SUM_TEST.replace("./sum.sh", f'"$(cat {source})/sum.sh"')})
    agent = project.agent("""echo '# A note.' >> sum.sh; say '{"status": "done"}'""")
    ran = project.run(TAP, agent=agent, stop={"until": "done"}).json
    assert (ran["state"], ran["kept"]) == ("error", 0) and "spoiled" in ran["reason"]
    source.write_text(".")
    resumed = project.loopctl("resume", "--json").json
    assert (resumed["state"], resumed["agent_calls"]) == ("success", 1)


def test_a_goal_that_times_out_on_finished_work_too_is_unknown(project):
    project.commit()
    agent = project.agent("touch a", "touch b\n" + say(status="done"))
    ran = project.run({"run": "sleep 9; test -e b", "timeout": "0.2s"}, agent=agent, verification={"repairs": 0})
    assert (ran.json["state"], ran.json["agent_calls"]) == ("error", 2) and "`timeout`" in ran.json["reason"], ran


def test_a_new_spec_whose_check_cannot_start_costs_no_call(project):
    project.commit()
    calls = project.run("test -e b", agent=project.agent("touch a"), stop={"max_iterations": 1}).json["agent_calls"]
    ran = project.loopctl("resume", "--spec", project.spec("no-such-program", agent=project.agent("touch b")), "--json")
    assert (ran.json["state"], ran.json["agent_calls"]) == ("error", calls), ran
