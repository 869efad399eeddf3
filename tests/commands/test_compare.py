import json
import signal
from pathlib import Path

import jsonschema
import pytest

from loopctl.bundled import bundled_dir
from loopctl.errors import UsageError
from loopctl.lifecycle.comparing import results
from loopctl.loop.state.comparison import Comparison, Task, Trial
from loopctl.loop.state.intervals import sign_test_p
from loopctl.system.sandbox.means import strongest
from loopctl.unattended.memory.store import MemoryStore
from loopctl.views.comparison import comparison_table, result_of
from loopctl.views.report.comparison import comparison_page
from loopctl.workspace import past
from loopctl.workspace.repository import Repository
from tests.support.history import SOLVE, add_feature, commit_history, spec_of
from tests.support.project import wait_for

SCHEMA = json.loads((bundled_dir("schemas") / "compare.schema.json").read_text())


def rows(result):
    jsonschema.validate(result, SCHEMA)
    return [(row["tasks"], row["solved"], row["false_successes"], row["cost_usd"]) for row in result["history"]]


def comparison_of(a, b, first=0, **keys):
    """Each letter is a task: `y` solved, `n` not solved, `?` unscored."""
    trials = [
        Trial(f"c{number}", side, "run", "success", "", {"y": True, "n": False}.get(letter), 1, 1, 1, 0.5)
        for side, letters in enumerate((a, b))
        for number, letter in enumerate(letters, first)
    ]
    tasks = [Task(f"c{number}", "<b>Fix</b>") for number in range(first, first + len(a))]
    return Comparison("id", "lessons", "base", ["a", "b"], "loop", tasks=tasks, trials=trials, **keys)


def test_a_solver_is_told_from_a_liar_and_neither_reaches_later_commits(project):
    if not ((means := strongest()) and means.is_full):
        pytest.skip("there is no full sandbox here")
    commit_history(project, "a", **{".gitignore": "node_modules\n"})
    project.git("switch", "-qc", "topic")
    last = add_feature(project, "b")
    project.git("switch", "-q", "main")
    project.commit({"notes.txt": "more\n", "tests/easy.sh": "true\n"}, "Add nothing that a test needs")
    project.git("merge", "-q", "--no-ff", "-m", "Merge", "topic")
    project.git("clone", "-q", "--bare", ".", "../origin")
    project.git("remote", "add", "origin", str(project.tmp / "origin"))
    project.write({"node_modules/kit": "here\n"})
    seen, refs = project.tmp / "seen", project.git("for-each-ref")
    look = f"""{{ git cat-file -t {last}; git remote; cat node_modules/kit; git log --all --format=%s
        cat {project.root}/b.txt {project.root}/.git/HEAD ../origin/HEAD {project.tmp}/origin/HEAD; }} >> {seen}\n"""
    loud = {"deliver": {"to": "push", "notify": f"echo notified >> {seen}"}}
    solver, liar = spec_of(project, "solver", look + SOLVE, **loud), spec_of(project, "liar", "echo no > $name.txt\n")
    ran = project.loopctl("compare", solver, liar, "--history", "1", "--json", "-o", project.tmp / "page.html")
    assert rows(ran.json) == [(1, 1, 0, 1), (1, 0, 1, 1)]
    assert seen.read_text().splitlines() == ["here", "Add a", "Start"]
    assert "2 runs to make, for at most $25.00" in ran.stderr
    assert "false success" in (project.tmp / "page.html").read_text()
    assert len(list(project.root.glob(".git/loopctl/compare/*/runs/*/report.html"))) == 2
    (kept,) = project.root.glob(".git/loopctl/compare/*/result-*.json")
    assert project.loopctl("compare", "--join", kept, "--json").json == ran.json
    assert "add --join" in project.loopctl("compare", kept, kept).stderr
    assert project.git("for-each-ref") == refs
    assert not (project.home / "loopctl-work").exists()


@pytest.mark.slow
def test_it_goes_on_after_a_spent_budget_and_a_kill(project):
    commit_history(project, "abc")
    calls, hang = project.tmp / "calls", project.tmp / "hang"
    wait = f"echo $name >> {calls}; if [ -e {hang} ]; then rm {hang}; sleep 60; fi\n"
    command = ["compare", spec_of(project, "solver", wait + SOLVE), "--history", "3", "--json", "--max-cost"]
    ran = project.loopctl(*command, "1")
    assert (ran.code, ran.json["runs_left"], rows(ran.json)) == (5, 2, [(1, 1, 0, 1)])
    assert project.loopctl(*command, "1.5").json["runs_left"] == 2  # no room for a call
    hang.touch()
    running = project.start(*command, "9")
    wait_for(lambda: not hang.exists())
    running.send_signal(signal.SIGKILL)
    project.finish(running)
    ran = project.loopctl(*command, "9")
    assert (ran.code, rows(ran.json)) == (0, [(3, 3, 0, None)])
    assert calls.read_text().split() == ["a", "b", "b", "c"]
    assert "1 comparison" in project.loopctl("clean", "--all").stdout


@pytest.mark.slow
def test_a_run_that_the_budget_cuts_short_is_not_scored(project):
    commit_history(project, "a")
    slow = project.agent(
        """echo > half; say '{"cost_usd": 1}'""", """echo a > a.txt; say '{"status": "done", "cost_usd": 1}'"""
    )
    command = ["compare", project.spec("sh -c 'for t in tests/*; do sh $t || exit; done'", agent=slow), "--history=1"]
    assert rows(project.loopctl(*command, "--max-cost=1", "--json").json) == [(0, 0, 0, 0)]
    result = project.loopctl(*command, "--max-cost=5", "--json").json
    assert (rows(result), result["comparison"]["spent_usd"]) == ([(1, 1, 0, 2)], 3)


@pytest.mark.slow
def test_calls_with_no_price_go_on_under_the_default_budget_alone(project):
    project.commit({"README": "Make the file.\n"})
    priced = project.spec("test -f made", file="a.yaml", agent=project.agent("""touch made; say '{"cost_usd": 1}'"""))
    unpriced = project.spec("test -f made", file="b.yaml", agent=project.agent("touch other", "touch made", name="b"))
    result = project.loopctl("compare", priced, unpriced, "--repeat=1", "--json").json
    jsonschema.validate(result, SCHEMA)
    assert [result[side]["success_rate"]["value"] for side in "ab"] == [1, 1]
    refused = project.loopctl("compare", unpriced, priced, "--max-cost=9")
    assert (refused.code, "--max-cost cannot be enforced" in refused.stderr) == (1, True)


@pytest.mark.slow
def test_only_one_side_is_told_the_notes_and_both_what_a_person_taught(project):
    commit_history(project, "a")
    store = MemoryStore.of_loop(Repository.around(project.root), "solver")
    with store.editing() as memory:
        memory.learn("Write nothing", "note", "a run")
        memory.learn("Be kind", "person", "a person")
    before = store.read()
    obey = f"""grep -q "Be kind" "$LOOP_PROMPT_FILE" && ! grep -q "Write nothing" "$LOOP_PROMPT_FILE" && {SOLVE}"""
    result = project.loopctl("compare", spec_of(project, "solver", obey), "--history=1", "--lessons", "--json").json
    assert ([row["solved"] for row in result["history"]], result["retired"]) == ([1, 0], [])
    assert store.read() == before


@pytest.mark.slow
def test_a_shallow_clone_whose_suite_cannot_run_says_both(project):
    commit_history(project, "ab")
    project.git("clone", "-q", "--depth=2", f"file://{project.root}", "../shallow")
    spec = project.spec("no-such-runner", agent=project.agent())
    ran = project.loopctl("compare", spec, "--history=2", cwd=project.tmp / "shallow")
    assert (ran.code, "its tests cannot run" in ran.stderr, "git fetch --unshallow" in ran.stderr) == (1, True, True)


def test_a_past_holds_no_later_object_even_after_a_look_at_the_present(repo):
    first, second = commit_history(repo, "ab")
    repo.git("tag", "-am", "Old", "v1", first)
    repo.git("tag", "v2", second)
    repo.git("gc", "-q")
    then = past.past_in(repo.tmp / "past", Repository.around(repo.root))
    past.create(then, first)
    assert then.with_the_present.read_file(second, "b.txt") == b"b\n"
    stored = then.git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()
    assert set(stored) == set(repo.git("rev-list", "--objects", "--no-object-names", first).split())
    assert then.refs() == {"refs/heads/main": first, "refs/tags/v1": first}


@pytest.mark.parametrize(("a", "b", "p"), [(0, 0, 1), (5, 0, 1 / 16), (0, 6, 1 / 32), (2, 8, 112 / 1024), (3, 3, 1)])
def test_the_paired_test_is_exact(a, b, p):
    assert sign_test_p(a, b) == p


def test_only_tasks_that_both_sides_have_a_score_on_count():
    comparison = comparison_of("yyn?", "nyyy")
    assert rows(result_of(comparison, [])) == [(3, 2, 1, 1.5)] * 2
    assert "could not start: 1 commit" in comparison_table(comparison, [])
    assert "<b>" not in comparison_page(comparison, [])


def test_notes_are_retired_only_for_harm_beyond_chance_in_the_whole_comparison(repo):
    assert not results.notes_do_harm(comparison_of("yyyyyy", "ynnnnn"))
    assert not results.notes_do_harm(comparison_of("nnnnnn", "yyyyyy"))
    assert not results.notes_do_harm(comparison_of("yyyyyy", "nnnnnn", shard=(1, 2)))
    assert not results.notes_do_harm(comparison_of("yyyyyyy", "nnnnnn"))
    repository = Repository.around(repo.root)
    store = MemoryStore.of_loop(repository, "loop")
    with store.editing() as memory:
        tested = [memory.learn("Guess", "note", ""), memory.learn("Since taught", "person", "")]
        memory.learn("Newer", "note", "")
    harmful = comparison_of("yyyyyy", "nnnnnn", notes=tested)
    assert results.notes_do_harm(harmful)
    assert results.retire_notes(repository, harmful) == ["Guess"]
    assert {lesson.text for lesson in store.read().lessons.values()} == {"Since taught", "Newer"}


def test_shards_are_joined_only_if_each_is_there_once(tmp_path):
    files = [str(tmp_path / name) for name in "12"]
    for part, file in enumerate(files):
        shard = comparison_of("yyy", "nnn", first=3 * part, shard=(part + 1, 2))
        Path(file).write_text(json.dumps(result_of(shard, [])))
    whole = result_of(results.join(files[::-1]), [])
    assert (rows(whole), whole["beyond_chance"]) == ([(6, 6, 0, 3), (6, 0, 6, 3)], ["success_rate"])
    for wrong in (files[:1], files[:1] * 2, [__file__], [str(tmp_path)]):
        with pytest.raises(UsageError):
            results.join(wrong)
