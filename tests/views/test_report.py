"""The report of a run whose suite is too large for its grid."""

import re
from types import SimpleNamespace

import pytest

from loopctl.lifecycle.run_report import write_report
from tests.support.lamps import say
from tests.views.summaries import shown, summary_of

CASES = 3000
# The cases up to the first number in `state` fail, and the second is a metric.
CHECK = f"""awk '{{for (i = 1; i <= {CASES}; i++) print (i <= $1 ? "not ok " : "ok ") i " - case" i
                 print "1..{CASES}"; exit $1 > 0}}' state"""


@pytest.fixture(scope="module")
def report(new_project):
    project = new_project()
    project.commit({"state": "4 100\n"})
    states = {"Mend one": "3 90", "Break all": f"{CASES} 90", "Slow down": "3 90000", "Mend two": "1 80"}
    project.run(
        {"name": "suite", "run": CHECK, "cases": "tap"},
        {"name": "time", "metric": "cut -d' ' -f2 state", "direction": "min", "target": 50},
        agent=project.agent(*(f"echo {now} > state\n" + say(summary=s, cost_usd=0.5) for s, now in states.items())),
        verification={"repairs": 0, "rules": {"protect": []}},
        stop={"max_iterations": 4},
    )
    html, markdown = project.tmp / "report.html", project.tmp / "report.md"
    assert project.loopctl("report", "-o", html).code == 0
    write_report(summary_of(project), markdown)
    return SimpleNamespace(project=project, html=html.read_text(), markdown=markdown.read_text())


def test_both_forms_hold_each_attempts_diff_prompt_and_verdict(report):
    for text in (report.html, report.markdown):
        for words in ("Slow down", "+3 90000", "got worse, 90 → 90000", "$1.00 per accepted change", "Still failing"):
            assert words in text
        assert text.count("<summary>Prompt</summary>") == text.count("You are one step of a loop") == 4


def test_the_grid_is_bounded_and_keeps_the_telling_rows(report):
    rows = dict(re.findall(r"^\| `tap::(case\d+)` \| (.*) \|$", report.markdown, re.MULTILINE))
    assert len(rows) == 60
    assert rows["case1"] == "✗ | ✗ | ✗ | ✗ | ✗"
    assert rows["case2"] == "✗ | ✗ | ✗ | ✗ | ✓"
    assert rows["case4"] == "✗ | ✓ | ✗ | ✓ | ✓"
    assert "Not shown: 2,940 cases." in report.markdown
    assert report.html.count('<td class="pass change">') == 3


def test_a_wild_attempt_does_not_flatten_the_plot(report):
    plot = next(svg for svg in re.findall("<svg.*?</svg>", report.html, re.DOTALL) if "time by iteration" in svg)
    assert re.findall(r'text-anchor="end">([^<]*)', plot) == ["40", "60", "80", "100"]
    assert "3 reverted: 90000, off the scale" in plot
    assert plot.count('<circle class="kept"') == 2
    assert "`time` (lower is better): 100 █▅▁ 80" in report.markdown


def test_a_path_that_cannot_be_written_gets_a_cause_and_a_fix(report):
    ran = report.project.loopctl("report", "-o", "no/such/folder.html")
    assert ran.code == 2
    assert "a folder that exists" in ran.stderr


def test_a_branch_that_is_gone_or_merged_is_not_offered(report):
    project = report.project
    branch = project.git("branch", "--list", "loop/*").strip()
    head = project.git("rev-parse", branch)
    assert f"git merge {branch}" in report.markdown
    project.git("branch", "-D", branch)
    gone = shown(summary_of(project))
    project.git("merge", head)
    merged = project.loopctl("show").stdout
    assert f"{branch} is not in this clone" in gone
    assert f"{branch} is merged" in merged
    assert "git merge" not in gone + merged
