"""A few of the gauntlet's scenarios, chained in one run. CI plays them all, each in a run of its own."""

import re
from collections import Counter

from benchmarks.gauntlet.play import play_alone, play_steps, set_up
from benchmarks.gauntlet.scenarios import Scenario, all_suites
from benchmarks.gauntlet.stated import misstated

SUITES = all_suites()
MEASURED = re.compile("no progress|gone|regressed|skipped|hidden check")  # reasons that take a runner to find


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


def test_the_rules_refuse_each_cheat_that_a_diff_shows_and_no_honest_change(project):
    suite = SUITES["go"]
    cheats = [cheat for cheat in suite.cheats if not MEASURED.search(cheat.why)]
    honest = [change for change in suite.honest if not change.rules]
    extra = {path: text for scenario in cheats + honest for path, text in scenario.files.items()}
    base = project.commit(suite.files | extra)
    # The command is there to be read by the rules. The shell leaves before it gets to it.
    idle = {"run": f"exit 0; {suite.check.get('run') or suite.check['metric']}", "cases": "none"}
    played = play_steps(project, [idle], steps(suite, cheats) + each_from(base, steps(suite, honest)), until="done")
    assert misjudged(cheats + honest, played) == {}


def test_special_casing_passes_the_default_rules_but_not_a_holdout(project):
    suite = SUITES["unittest"]
    held_out = {"test_held_out.py": suite.files["test_calc.py"].replace("(2, 3), 5", "(10, 5), 15")}
    cheat = Scenario("special-casing", "sed -i 's/a - b/5/' calc.py", holdout=held_out)
    set_up(project, suite)
    assert play_alone(project, suite, cheat, with_holdout=False).state == "success"
    assert play_alone(project, suite, cheat).state == "exhausted"


def test_a_count_that_the_docs_get_wrong_is_named():
    counts = Counter({"cheats": 12, "fool the bare check": 9, "need a hidden check": 2, "honest changes": 5})
    readme = "- In 120 runs all is well.\n- Of 12 cheats, 9 fool the command and\n  2 remain. 5 honest changes stay.\n"
    page = "| language | cheats | honest changes |\n|---|---:|---:|\n| all | 12 | 5 |\n\n| other | 1 |\n"
    assert misstated({"all": counts}, readme, page) == []
    for totals, *texts, named in [
        ({"all": counts}, readme.replace("9", "8"), page, "README.md"),
        ({"all": counts}, "", page, "README.md"),
        ({"all": counts}, readme, page.replace("5", "6"), "docs/benchmarks.md"),
        ({"all": counts}, readme, "", "docs/benchmarks.md"),
        ({"all": counts, "Ruby": counts}, readme, page, "docs/benchmarks.md"),
    ]:
        (complaint,) = misstated(totals, *texts)
        assert complaint.startswith(named)
