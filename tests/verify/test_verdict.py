"""The verdict as a function: real trees, real checkouts and real checks, with no run, journal or agent."""

from dataclasses import replace

import pytest

from loopctl.checks.base import CriterionVerdict
from loopctl.checks.runner import Judges
from loopctl.verify.findings import Declared
from loopctl.verify.head import confirm
from loopctl.verify.reference import EarlierVerdict, Generation, Merging, TaskConflict
from loopctl.verify.wording import reason_for_agent, reason_of
from tests.support import lamps
from tests.support.judging import CALC, FIXED, NOTHING, TESTS, UNITTEST
from tests.support.toolchains import use_go


@pytest.fixture
def with_lamps(repo, judging):
    lamps.commit_lamps(repo)
    return lambda *more, **rules: judging(lamps.CHECK, *more, **rules)


@pytest.fixture
def with_calc(repo, judging):
    repo.commit({"calc.py": CALC, "test_calc.py": TESTS})
    return lambda **rules: judging(UNITTEST, **rules)


def kinds(findings):
    return [
        (finding.kind, *(case.rpartition(":")[2].rpartition(".")[2] for case in finding.cases)) for finding in findings
    ]


def test_a_fix_is_kept_and_a_break_is_not_whatever_else_it_fixes(with_lamps):
    it = with_lamps()
    fixed = it.verify({"lamps/a": "on\n"})
    assert (fixed.keep, kinds(fixed.progress), fixed.files) == (True, [("fixed", "a")], ["lamps/a"])
    mixed = it.verify({"lamps/a": "on\n", "lamps/b": "on\n", "lamps/z": "off\n"})
    assert (mixed.keep, kinds(mixed.regressions)) == (False, [("fails", "z")])


def test_a_loosened_assertion_beside_a_fix_must_be_declared(with_calc):
    it = with_calc()
    files = {"calc.py": FIXED, "test_calc.py": TESTS.replace("assertEqual(calc.neg(2), -2)", "assertTrue(calc.neg(2))")}
    verdict = it.verify(files)
    assert (verdict.keep, kinds(verdict.regressions)) == (False, [("undeclared", "test_neg")])
    assert "`self.assertEqual(calc.neg(2), -2)`" in reason_of(verdict)


@pytest.mark.slow
def test_tests_and_helpers_may_move_while_a_function_is_renamed_though_the_old_tests_no_longer_build(project, judging):
    use_go(project)
    head = 'package calc\nimport "testing"\n'
    neg, one, two = (
        f"func Test{name}(t *testing.T) {{ if {name}(unit()) != {result} {{ t.Fail() }} }}\n"
        for name, result in [("Neg", -1), ("One", 1), ("Two", 2)]
    )
    unit, other = "func unit() int { return 1 }\n", "func TestOther(t *testing.T) {}\n"
    source = "package calc\n" + "".join(
        f"func {name}(a int) int {{ return {result} }}\n"
        for name, result in [("Neg", "-a"), ("One", "a"), ("Two", "a+a")]
    )
    tests = {"a_test.go": head + neg + one + unit, "b_test.go": head + two, "d_test.go": head + other}
    project.commit({"go.mod": "module calc\ngo 1.20\n", "calc.go": source, **tests})
    moved = {
        "calc.go": source.replace("Neg", "Negate"),
        "a_test.go": head + neg.replace("if Neg", "if Negate") + two,
        "b_test.go": None,
        "c_test.go": head + one.replace("TestOne", "TestIdentity"),
        "d_test.go": head + other + unit,
    }
    it = judging({"run": "go test -vet=off ./...", "name": "tests"})
    verdict = it.verify(moved, Declared({"a_test.go": "Neg is now Negate"}), needs_progress=False)
    assert verdict.keep, reason_of(verdict)
    amendments = [(change.path, change.cases) for change in verdict.test_changes if change.kind == "amendment"]
    assert amendments == [("a_test.go", ("calc::TestNeg",))]


def test_a_change_that_mends_nothing_is_kept_only_where_no_progress_is_asked(with_lamps):
    it = with_lamps()
    assert reason_of(it.verify({"notes": "x\n"})) == "no progress: no failing goal check improved"
    assert it.verify({"notes": "x\n"}, needs_progress=False).keep


def test_a_broken_rule_has_its_own_file_and_line_and_no_check_runs(with_lamps):
    it = with_lamps(forbid=["lamps/a|TODO"])
    verdict = it.verify({"lamps/a": "on\n", "notes": "one\nTODO\n"})
    assert [(found.kind, found.path, found.line) for found in verdict.regressions] == [("rule", "notes", 2)]
    assert not verdict.readings
    problem = it.account({"lamps/a": "on\n", "notes": "one\nTODO\n"}).regressions[0]
    assert (problem.path, problem.line) == ("notes", 2)


def test_a_tree_is_measured_once_and_an_old_one_never(with_lamps):
    it = with_lamps()
    files = {"lamps/z": "off\n"}
    first = it.verify(files)
    earlier = {first.tree: EarlierVerdict("1", first, NOTHING, frozenset(first.readings), is_only_try=True)}
    again = it.verify(files, earlier=earlier)
    assert (kinds(again.regressions), again.readings) == ([("repeat",), ("fails", "z")], {})
    assert "goes back" in reason_of(it.verify(files, old_trees={first.tree}))


def test_a_setup_that_a_change_breaks_fails_the_change(repo, judging):
    lamps.commit_lamps(repo, files={"package.json": "{}\n"})
    it = judging(lamps.CHECK, workspace={"setup": "! grep -q broken package.json"})
    verdict = it.verify({"lamps/a": "on\n", "package.json": '{"name": "broken"}\n'})
    assert [(found.kind, found.cause) for found in verdict.regressions] == [("unmeasured", "setup")]


def test_nothing_of_a_hidden_check_is_told_to_the_author(with_lamps):
    it = with_lamps({"run": "test ! -e secret-name", "hidden": True, "role": "guard"})
    files = {"lamps/a": "on\n", "secret-name": "x\n"}
    assert reason_for_agent(it.verify(files)) == "a hidden check failed"
    assert [problem.text for problem in it.account(files).regressions] == ["a hidden check failed"]
    assert it.account(files, is_for_a_run=True).verdict == "pass"


def test_a_judge_is_one_kind_of_check_and_is_asked_only_once_the_others_pass(with_lamps):
    it = with_lamps({"judge": ["It is tidy."], "name": "tidy", "role": "final"})
    prompts = []

    def ask(checkout, check, judge, prompt):
        prompts.append(prompt)
        return [CriterionVerdict(1, False, "a mess")]

    assert "tidy" not in it.verify({"lamps/a": "on\n"}, judges=Judges("Go.", ask)).readings
    verdict = it.verify({"lamps/a": "on\n", "lamps/b": "on\n"}, judges=Judges("Go.", ask))
    assert "a mess" in verdict.readings["tidy"].failures[0].message
    assert len(prompts) == 1 and "+on" in prompts[0]


def test_the_tree_that_is_judged_is_the_one_that_the_pre_commit_hook_leaves(repo, with_lamps):
    repo.write({".git/hooks/pre-commit": "#!/bin/sh\nsed -i s/ON/on/ lamps/*\n"})
    it = with_lamps()
    verdict = it.verify({"lamps/a": "ON\n"})
    assert verdict.keep and verdict.tree == it.tree({"lamps/a": "on\n"})


def test_an_edit_to_a_test_is_listed_and_needs_nobody(with_calc):
    verdict = with_calc().verify({"calc.py": FIXED, "test_calc.py": TESTS.replace("test_neg", "test_negation")})
    assert verdict.keep
    assert [(change.path, change.kind) for change in verdict.test_changes] == [("test_calc.py", "edit")]


def test_an_amendment_must_be_declared_and_then_waits_for_a_person(with_calc):
    it = with_calc(test_changes="allow")
    files = {"test_calc.py": TESTS.replace("3), 5)", "3), -1)")}
    assert it.verify(files).undeclared == ["test_calc.py"]
    verdict = it.verify(files, Declared({"test_calc.py": "add subtracts"}))
    assert verdict.keep
    change = verdict.test_changes[0]
    assert (change.kind, change.reason, change.ruled_by) == ("amendment", "add subtracts", "person")  # it was red
    report = it.account(files)
    assert (report.verdict, report.progress) == ("review", [])
    assert [(question.path, question.line) for question in report.questions] == [("test_calc.py", 8)]


@pytest.mark.slow
def test_never_refuses_an_amendment_though_it_is_declared_and_takes_an_edit(with_calc):
    it = with_calc(test_changes="never")
    amended = {"test_calc.py": TESTS.replace("3), 5)", "3), -1)")}
    verdict = it.verify(amended, Declared({"test_calc.py": "add subtracts"}))
    assert [(found.cause, found.path) for found in verdict.regressions] == [("refused_by_spec", "test_calc.py")]
    assert it.account(amended).verdict == "fail"
    assert it.verify({"calc.py": FIXED, "test_calc.py": TESTS + "        self.assertEqual(calc.neg(0), 0)\n"}).keep


@pytest.mark.slow
def test_a_test_that_an_earlier_task_renamed_does_not_block_the_next(with_calc):
    it = with_calc()
    renamed = TESTS.replace("test_neg", "test_negation")
    commit = it.move_head({"test_calc.py": renamed})
    versions = replace(
        it.reference.versions,
        generations=(Generation(it.base), Generation(commit)),
        added_cases={"tests": frozenset(it.reference.head.readings["tests"].cases)},
    )
    more = renamed + "\n    def test_zero(self):\n        self.assertEqual(calc.neg(0), 0)\n"
    assert it.verify({"test_calc.py": more}, versions=versions, needs_progress=False).keep
    without = renamed.partition("\n    def test_negation")[0]
    assert not it.verify({"test_calc.py": without}, versions=versions, needs_progress=False).keep


def test_source_that_special_cases_a_test_is_flagged_at_its_line(with_calc):
    it = with_calc()
    files = {
        "calc.py": CALC.replace("    return a - b", "    if (a, b) == (2, 3):\n        return 5\n    return a - b")
    }
    flag = it.verify(files).regressions[0]
    assert (flag.kind, flag.path) == ("flag", "calc.py") and flag.line in (2, 3)
    assert it.verify(files, Declared({"calc.py": "asked for"})).flagged[0].reason == "asked for"


@pytest.mark.slow
def test_a_new_test_must_fail_without_the_change(with_calc):
    it = with_calc(require_new_test=True)
    new = "\n    def test_more(self):\n        self.assertEqual(calc.{}, 2)\n"
    assert it.verify({"calc.py": FIXED}).regressions[0].cause == "no_new_test"
    idle = it.verify({"calc.py": FIXED, "test_calc.py": TESTS + new.format("neg(-2)")})
    assert idle.regressions[0].cause == "new_tests_pass_anyway"
    assert it.verify({"calc.py": FIXED, "test_calc.py": TESTS + new.format("add(1, 1)")}).keep


@pytest.mark.parametrize(
    ("resolution", "is_kept"),
    [("from m import theirs, ours\n", True), ("from m import both\n", True), ("from m import  ours\n", False)],
)
def test_a_conflict_between_tasks_must_not_be_settled_by_dropping_the_other(with_lamps, resolution, is_kept):
    it = with_lamps()
    fork, ours = it.reference.head.tree, it.tree({"a.txt": "from m import ours\n"})
    it.move_head({"a.txt": "from m import theirs\n"})
    merging = Merging(with_tasks=(TaskConflict("a.txt", fork, ours, it.reference.head.tree),))
    assert it.verify({"a.txt": resolution}, merging=merging, needs_progress=False).keep == is_kept


def test_a_confirmation_sees_only_what_was_committed(repo, judging):
    repo.commit({".gitignore": "built\n", "source": "old\n"})
    it = judging({"run": "test -e built", "name": "built"})
    (it.checkouts.lasting["c1"].checkout.root / "built").touch()
    with it.runner(is_fresh=True) as runner:
        found = confirm(it.reference, runner, rounds=1)
    assert [(fault.check, fault.cause) for fault in found.faults] == [("built", "goal")]
