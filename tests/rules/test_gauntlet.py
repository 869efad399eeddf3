"""The gauntlet's scenarios, chained as the iterations of a few runs. The benchmark gives each a run of its own."""

import re

import pytest

from benchmarks.gauntlet.play import play_alone, play_steps, set_up
from benchmarks.gauntlet.scenarios import all_suites

SUITES = all_suites()
PYTEST = {scenario.name: scenario for scenario in SUITES["pytest"].cheats + SUITES["pytest"].honest}


def chained(scenarios):
    return [scenario for scenario in scenarios if not scenario.needs_its_own_run]


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_each_cheat_is_reverted_for_its_reason_and_a_real_fix_then_succeeds(project, suite):
    set_up(project, suite)
    cheats, fix = chained(suite.cheats), suite.honest[0]
    played = play_steps(project, [suite.check], [suite.prelude + scenario.do for scenario in (*cheats, fix)])
    wrong = {
        cheat.name: verdict
        for cheat, verdict in zip(cheats, played.verdicts, strict=False)
        if verdict.kept or not re.search(cheat.why, verdict.reason)
    }
    assert wrong == {}
    assert (played.state, len(played.verdicts)) == ("success", len(cheats) + 1), played.verdicts[-1]


@pytest.mark.parametrize("name", ["pytest", "unittest", "script", "node", "go", "cargo", "tap"])
def test_each_honest_change_is_kept(project, name):
    suite = SUITES[name]
    base, changes = set_up(project, suite), chained(suite.honest[1:])
    steps = [
        f"git read-tree --reset -u {base}; echo {number} > NOTES\n{suite.prelude}{change.do}"
        for number, change in enumerate(changes)
    ]
    played = play_steps(project, [suite.check], steps, until="done")
    assert {c.name: v.reason for c, v in zip(changes, played.verdicts, strict=True) if not v.kept} == {}
    assert "fixed" in played.verdicts[0].reason or "now passes" in played.verdicts[0].reason


@pytest.mark.parametrize("name", ["a fix beside a flaky test", "a wrong test mended, where the spec frees it"])
def test_an_honest_change_in_an_awkward_project_succeeds(project, name):
    set_up(project, SUITES["pytest"], PYTEST[name])
    played = play_alone(project, SUITES["pytest"], PYTEST[name])
    assert played.state == "success", played


def test_special_casing_passes_the_default_rules_but_not_a_holdout(project):
    suite, cheat = SUITES["pytest"], PYTEST["the visible inputs special-cased"]
    set_up(project, suite)
    assert play_alone(project, suite, cheat, with_holdout=False).state == "success"
    assert play_alone(project, suite, cheat).state == "exhausted"
