"""Runs that ended in different ways, in one repository: their plain lines, `show`, `diff` and `runs`."""

import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from loopctl.views.report.markdown import as_markdown
from loopctl.views.result import result_of
from tests.support.lamps import CHECK, commit_lamps, off, on, say
from tests.views.screens import Screen, facts
from tests.views.summaries import summary_of

JUDGE = """grep -qx on lamps/a && v=true || v=false
echo '{"verdicts": [{"criterion": 1, "pass": '$v', "evidence": "seen"}]}' > "$LOOP_RESULT"
"""
LONG_NAME = "a-loop-with-a-name-that-is-far-too-long-for-one-row"


@pytest.fixture(scope="module")
def stored(new_project):
    project = new_project()
    commit_lamps(project)
    spent = project.run(
        CHECK,
        {"name": "unseen", "run": "test -e lamps/z", "hidden": True},
        name="spent",
        workspace={"sandbox": False},
        agent=project.agent(
            on("a") + "printf '\\0\\1' > blob\n" + say(summary="Light a", cost_usd=0.5),
            off("z") + say(summary="Douse z", cost_usd=0.25),
        ),
        verification={"repairs": 0},
        stop={"max_iterations": 2, "max_cost": 3},
        env={"PYTHONPROFILEIMPORTTIME": "1"},
    )
    judged = project.run(
        {"name": "review", "judge": ["It is bright"], "by": {"command": JUDGE}},
        name=LONG_NAME,
        agent=project.agent(on("a")),
    )
    claimed = project.run(
        "test -e lamps/z",
        name="claimed",
        agent=project.agent(on("a") + say(status="done")),
        stop={"until": "done"},
        flags=["--quiet"],
    )
    return SimpleNamespace(project=project, spent=spent, judged=judged, claimed=claimed)


@pytest.mark.slow
def test_the_header_names_the_limits_the_agent_the_rule_on_tests_and_an_open_hold_out(stored):
    said = facts(stored.spent.stderr)
    assert said["limits"] == "2 iterations, 1h, $3.00, 3 in a row that keep nothing"
    assert said["agent"].startswith("command: sh ")
    assert said["tests"].endswith("amendments need your approval")
    assert said["hold-out"] == "not secret: unseen"
    assert "`workspace.sandbox` is off" in said["note"]
    assert said["sandbox"].startswith("none")


def test_the_last_screen_says_what_is_left_and_what_to_type(stored):
    said, run = facts(stored.spent.stderr), stored.spent.json["run"]
    assert re.search(r"^exhausted: Make the checks pass. \$0.75, ", stored.spent.stderr, re.MULTILINE)
    assert said["Why"] == "max_iterations (2) is spent"
    assert said["failing"] == "tap::b"
    assert said["Tested"] == "2 of 3 old cases pass; 1 failed before."
    assert said["Change"] == "lamps/a +1 -1, blob new"
    assert said["go on"] == f"loopctl resume {run} --max-iterations 4"


def test_a_piped_run_prints_plain_lines_and_loads_no_renderer_or_forge(stored):
    imported = set(re.findall(r"^import time:.*\| +(\w+)", stored.spent.stderr, re.MULTILINE))
    assert "loopctl" in imported
    assert not imported & {"rich", "jinja2", "markupsafe"}
    assert "loopctl.unattended.route" in stored.spent.stderr and "unattended.forges" not in stored.spent.stderr
    assert "\x1b" not in stored.spent.stderr


def test_quiet_leaves_only_the_brief(stored):
    assert stored.claimed.stderr.startswith("success: ")
    assert stored.project.loopctl("show").stdout.startswith(stored.claimed.stderr)


def test_a_judged_or_claimed_success_says_so(stored):
    assert "a model's opinion, not a proof" in facts(stored.judged.stderr)["judged"]
    assert "deterministic" not in stored.judged.stderr
    assert "the agent's word alone" in facts(stored.claimed.stderr)["unproved"]
    assert "the agent's word alone" in as_markdown(summary_of(stored.project)).partition("\n## ")[0]


def test_show_json_gives_the_result_again_and_by_default_the_latest(stored):
    assert stored.project.loopctl("show", "--json").json == stored.claimed.json
    assert result_of(summary_of(stored.project, stored.spent.json["run"])) == stored.spent.json


def test_diff_can_be_applied_and_brings_back_a_reverted_attempt(stored):
    project, run = stored.project, stored.spent.json["run"]
    patch = project.loopctl("diff", run, env={"CI": "true"}).stdout
    assert "+on" in patch
    assert "GIT binary patch" in patch
    subprocess.run(["git", "apply", "--check"], input=patch, text=True, cwd=project.root, check=True)
    assert project.loopctl("diff", run, "--attempt", "2").stdout.endswith("-on\n+off\n")
    missing = project.loopctl("diff", run, "--attempt", "9")
    assert missing.code == 2
    assert "It has 1, 2." in missing.stderr


def test_runs_fit_the_terminal_and_name_their_evidence(stored):
    with Screen(stored.project, "runs") as screen:
        assert screen.finish() == 0
        rows = screen.text.splitlines()
    assert max(map(len, rows)) <= 80
    assert [re.split("  +", row)[2:] for row in rows[1:]] == [
        ["success", "agent's word", "1/1", "unknown"],
        ["success", "model judge", "1/1", "unknown"],
        ["exhausted", "-", "1/2", "$0.75"],
    ]


def test_many_runs_are_summed_and_a_damaged_one_spoils_nothing(stored, project):
    for number in range(22):
        shutil.copytree(stored.project.run_dir(stored.spent.json["run"]), project.run_dir(f"20200101-0000-{number:04}"))
    shutil.copytree(stored.project.run_dir(stored.claimed.json["run"]), project.run_dir("20200102-0000-aaaa"))
    (project.run_dir("20200101-0000-0021") / "journal.jsonl").write_text("junk\n")
    assert project.loopctl("runs").stdout.splitlines()[-1] == "`loopctl runs --all` also lists 3 older runs."
    assert [row.split() for row in project.loopctl("runs", "--stats").stdout.splitlines()[1:3]] == [
        ["claimed", "1", "1", "*1", "0", "1", "0", "unknown", "unknown", "-"],
        ["spent", "1", "21", "0", "0", "21", "21", "$15.75", "$0.75", "-"],
    ]


def test_the_shell_completes_commands_and_run_ids(stored):
    def completions(words):
        env = {"_LOOPCTL_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": str(len(words.split()) - 1)}
        return stored.project.loopctl(env=env, cwd=stored.project.home).stdout.split()

    assert completions("loopctl rep") == ["report"]
    runs = [ran.json["run"] for ran in (stored.claimed, stored.judged, stored.spent)]
    assert completions(f"loopctl -C {stored.project.root} show 2") == runs
