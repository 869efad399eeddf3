"""`approve` and `reject`, on the questions of blocked tasks."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from loopctl.lifecycle import terminal_question
from loopctl.loop.journal.log import Journal
from loopctl.loop.state.events import QuestionAnswered
from tests.support.lamps import say
from tests.support.signs import statuses
from tests.views.screens import Screen

TASKS = [{"name": name, "goal": f"Make {name}.", "checks": [{"run": f"test -e {name}"}]} for name in "abc"]
ASKS = [say(status="blocked", summary=f"Which {what}?") for what in ("colour", "size")]


@pytest.mark.slow
def test_questions_are_answered_one_by_one_and_a_killed_answer_holds(project):
    project.commit({"README.md": ""})
    blocked = project.run("true", agent=project.agent(*ASKS, "touch c", "touch b", "touch a"), tasks=TASKS)
    run = blocked.json["run"]
    assert (blocked.code, statuses(blocked)) == (3, {"q1": "open", "q2": "open"}), blocked
    assert [task["state"] for task in blocked.json["tasks"]] == ["blocked", "blocked", "done"]
    assert f'loopctl approve {run} --question q1 --note "..."' in blocked.stderr

    journal = project.run_dir(run) / "journal.jsonl"
    before = journal.read_bytes()
    refusals = {
        "q2: The task b is blocked: Which size?": project.loopctl("approve"),
        "`q9` does not exist": project.loopctl("approve", "--question", "q1", "--question", "q9"),
        "needs a reason": project.loopctl("reject", "--all", "--reason", " "),
        "cannot answer for a person": project.loopctl("approve", "--all", env={"LOOP_RUN": run}),
    }
    assert [words for words, ran in refusals.items() if ran.code != 2 or words not in ran.stderr] == []
    assert journal.read_bytes() == before

    one = project.loopctl("approve", "--question", "q2", "--note", "Extra large", "--json")
    assert (one.code, statuses(one)) == (3, {"q1": "open", "q2": "approved"}) and "Extra large" in project.prompt(4)
    assert "`q2` is already approved" in project.loopctl("approve", "--question", "q2").stderr

    with closing(Journal(journal)) as killed:  # all that a command leaves if it dies right after its answer
        killed.append(QuestionAnswered("q1", True, "Vermilion"), one.json["seconds"])
    assert project.loopctl("resume", "--json").json["state"] == "success" and "Vermilion" in project.prompt(5)


@pytest.mark.slow
def test_review_takes_answers_at_a_terminal(project):
    project.commit({"README.md": ""})
    project.run("true", agent=project.agent(*ASKS, "touch b"), tasks=TASKS[:2])
    with Screen(project, "review", has_keyboard=True) as screen:
        screen.wait_for(r"Which colour\?[\s\S]*answer later: ")
        screen.type("")
        screen.wait_for(r"Which size\?[\s\S]*answer later: ")
        screen.type("Extra large")
        assert screen.finish() == 3
    assert statuses(project.loopctl("show", "--json")) == {"q1": "open", "q2": "approved"}
    assert "Extra large" in project.prompt(3)


@pytest.mark.parametrize(("ci", "is_asked"), [("false", True), ("true", False)])
def test_a_person_at_a_terminal_is_asked_unless_ci_is_on(monkeypatch, ci, is_asked):
    terminal = SimpleNamespace(isatty=lambda: True)
    monkeypatch.setattr(terminal_question, "sys", SimpleNamespace(stdin=terminal, stderr=terminal))
    monkeypatch.setenv("CI", ci)
    for name in ("GITHUB_ACTIONS", "GITLAB_CI", "TF_BUILD"):
        monkeypatch.delenv(name, raising=False)

    assert terminal_question.is_person_here() is is_asked
