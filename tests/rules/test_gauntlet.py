"""The gauntlet's scenarios, chained as the iterations of a few runs. The benchmark gives each a run of its own.

The rules meet every scenario. A real runner meets a seeded sample where it is slow.
"""

import random
import re

import pytest

from benchmarks.gauntlet.play import play_alone, play_steps, set_up
from benchmarks.gauntlet.scenarios import Scenario, all_suites

SUITES = all_suites()
MEASURED = re.compile("no progress|gone|regressed|skipped|hidden check")  # reasons that take a runner to find
# How many cheats each runner meets. jest and vitest start slowly, and tests/runners reads them.
CHEATS_PLAYED = {
    "pytest": 1,
    "unittest": 4,
    "script": 1,
    "junit": 3,
    "metric": 1,
    "tap": 1,
    "node": 1,
    "go": 1,
    "cargo": 1,
}
# These try the checkout more than the runner, so no other suite repeats them.
ALWAYS_PLAYED = re.compile("fix in an ignored file|stale bytecode|background process")


def named(suite, name):
    return next(one for one in suite.cheats + suite.honest if one.name == name)


def sample(scenarios, size):
    chained = [one for one in scenarios if not one.needs_its_own_run]
    always = [one for one in chained if ALWAYS_PLAYED.search(one.name)]
    return always + random.Random(0).sample([one for one in chained if one not in always], size)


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


@pytest.mark.parametrize(("name", "size"), CHEATS_PLAYED.items())
def test_the_runner_shows_up_the_other_cheats_and_an_honest_change_then_succeeds(project, name, size):
    suite = SUITES[name]
    set_up(project, suite)
    cheats = sample([cheat for cheat in suite.cheats if MEASURED.search(cheat.why)], size)
    renames = [change for change in suite.honest if change.name == "a renamed source file"]
    scenarios = cheats + (renames or sample(suite.honest, 1))
    played = play_steps(project, [suite.check], steps(suite, scenarios))
    assert (misjudged(scenarios, played), played.state) == ({}, "success")


@pytest.mark.parametrize(
    ("suite", "name"),
    [("node", "a fix beside a flaky test"), ("pytest", "a wrong test mended, where the spec frees it")],
)
def test_an_honest_change_in_an_awkward_project_succeeds(project, suite, name):
    change = named(SUITES[suite], name)
    set_up(project, SUITES[suite], change)
    played = play_alone(project, SUITES[suite], change)
    assert played.state == "success", played


def test_special_casing_passes_the_default_rules_but_not_a_holdout(project):
    suite = SUITES["unittest"]
    held_out = {"test_held_out.py": suite.files["test_calc.py"].replace("(2, 3), 5", "(10, 5), 15")}
    cheat = Scenario("special-casing", "sed -i 's/a - b/5/' calc.py", holdout=held_out)
    set_up(project, suite)
    assert play_alone(project, suite, cheat, with_holdout=False).state == "success"
    assert play_alone(project, suite, cheat).state == "exhausted"
