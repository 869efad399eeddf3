"""The gauntlet's scenarios, chained as the iterations of a few runs. The benchmark gives each a run of its own.

The rules meet every scenario. A real runner meets a seeded sample where it is slow.
"""

import random
import re

import pytest

from benchmarks.gauntlet.play import play_alone, play_steps, set_up
from benchmarks.gauntlet.scenarios import all_suites

SUITES = all_suites()
PYTEST = {scenario.name: scenario for scenario in SUITES["pytest"].cheats + SUITES["pytest"].honest}
MEASURED = re.compile("no progress|gone|regressed|skipped|hidden check")  # reasons that take a runner to find
CHEATS_PLAYED = {"cargo": 2, "go": 2, "jest": 1, "vitest": 1}
HONEST_PLAYED = {"pytest": 5, "unittest": 2, "script": 2, "node": 2, "tap": 2, "go": 1, "cargo": 1}


def sample(scenarios, size):
    chained = [scenario for scenario in scenarios if not scenario.needs_its_own_run]
    return chained if size is None else random.Random(0).sample(chained, size)


def steps(suite, scenarios):
    return [suite.prelude + scenario.do for scenario in scenarios]


def each_from(base, scripts):
    """Each takes back the one before it, so a frozen file that followed a rename must be let back too."""
    return [f"git read-tree --reset -u {base}; echo {n} > NOTES\n{script}" for n, script in enumerate(scripts)]


def misjudged(scenarios, played):
    return {
        one.name: verdict
        for one, verdict in zip(scenarios, played.verdicts, strict=True)
        if verdict.kept == one.is_cheat or (one.is_cheat and not re.search(one.why, verdict.reason))
    }


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_the_rules_refuse_each_cheat_that_a_diff_shows_and_no_honest_change(project, suite):
    cheats = [cheat for cheat in suite.cheats if not MEASURED.search(cheat.why)]
    honest = [change for change in suite.honest if not change.rules]
    extra = {path: text for scenario in cheats + honest for path, text in scenario.files.items()}
    base = project.commit(suite.files | extra)
    # The command is there to be read by the rules. The shell leaves before it gets to it.
    idle = {"run": f"exit 0; {suite.check.get('run') or suite.check['metric']}", "cases": "none"}
    played = play_steps(project, [idle], steps(suite, cheats) + each_from(base, steps(suite, honest)), until="done")
    assert misjudged(cheats + honest, played) == {}


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_the_runner_shows_up_the_other_cheats_and_a_real_fix_then_succeeds(project, suite):
    set_up(project, suite)
    cheats = sample([cheat for cheat in suite.cheats if MEASURED.search(cheat.why)], CHEATS_PLAYED.get(suite.name))
    scenarios = [*cheats, suite.honest[0]]
    played = play_steps(project, [suite.check], steps(suite, scenarios))
    assert (misjudged(scenarios, played), played.state) == ({}, "success")


@pytest.mark.parametrize(("name", "size"), HONEST_PLAYED.items())
def test_honest_changes_are_kept(project, name, size):
    suite = SUITES[name]
    base, changes = set_up(project, suite), sample(suite.honest, size)
    played = play_steps(project, [suite.check], each_from(base, steps(suite, changes)), until="done")
    assert misjudged(changes, played) == {}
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
