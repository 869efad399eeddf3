"""The reference files that the head lacks: lay them over it for the agent to work on, and commit what is left."""

from collections.abc import Iterable

from loopctl.checks.reading import WHOLE_CHECK, CasesByCheck, Reading, Readings, is_red, red_cases
from loopctl.checks.runner import CheckRunner
from loopctl.loop.branch import commit_aside, move_branch, next_commit, trailers
from loopctl.loop.policy import current, steps
from loopctl.loop.run import Run
from loopctl.loop.state import events
from loopctl.redaction import cleared_name
from loopctl.text import listed, one_line
from loopctl.verify.comparison import missing_from
from loopctl.verify.reader import Reader
from loopctl.verify.rules.reference_tests import Layer
from loopctl.workspace.commits import merged_file, tree_with_files


def stage(run: Run, _: steps.Stage) -> None:
    state, head, goal_files = run.state, run.state.head, run.state.test_history.goal_files
    layer = run.reference().tests.layer(head.tree, tests=True, first_settings=True)
    files = {path: _restored(run, path, layer[path]) for path in goal_files if path in layer}
    for path in state.test_history.testers_files(among=goal_files):
        if not run.reference().tests.is_test_file(path):  # data that lies beside the tests
            files[path] = run.repository.read_file(state.test_history.generations[-1].source_of(path), path)
    commit, tree = commit_aside(run, head.tree, files)
    checks = [check for check in current.measured_checks(state) if check.kind == "run" and check.name in head.readings]
    with run.check_runner(f"staged-{state.iteration}") as runner:
        reader = Reader.of(tree, run.reference(), runner)
        reader.whole_runs.should_pass.clear()
        readings = {check.name: reader.read(check) for check in checks}
    visible = {check.name: readings[check.name] for check in checks if not check.hidden}
    cases = newly_red(run, tree, [path for path, file in goal_files.items() if not file.cases], visible)
    gone = [case for name, it in visible.items() for case in missing_from(list(head.readings[name].cases), it)]
    if gone and any(file.origin == "rejection" for file in goal_files.values()):
        run.notice(f"The rejected change took these cases with it: {listed(gone)}. They are in {head.commit[:12]}.")
    run.record(events.Staged(commit, run.evidence(tree, readings), cases))


def commit_tests(run: Run, _: steps.CommitTests) -> None:
    """A commit of its own, so that each of the agent's commits stays exactly the tree that was verified."""
    state, head = run.state, run.state.head
    paths = state.test_history.testers_files(among=state.test_history.goal_files)
    files = {path: run.repository.read_file(head.work_tree, path) for path in paths}
    with run.check_runner(f"tests-{state.iteration}") as runner:
        files = _without_untidy(run, runner, files)
        files = _past_the_hook(run, runner, files)
    commit, tree = None, tree_with_files(run.repository, head.tree, files)
    if tree != head.tree:
        names = "".join(f"- {one_line(cleared_name(path))}\n" for path in files)
        message = f"Add the tester's tests\n\n{names}\n{trailers(state)}"
        commit, tree = next_commit(run, lambda: tree_with_files(run.repository, head.tree, files), message)
    run.record(events.TestsCommitted(commit, tree, list(files), [path for path in paths if path not in files]))
    if commit:
        move_branch(run)


def _without_untidy(run: Run, runner: CheckRunner, files: Layer) -> Layer:
    """The work, or its agent, may have settled what a linter had against them."""
    reference = run.reference()
    harms, readings = reference.versions.harms, reference.head.readings
    if not harms:
        return files
    reader = Reader.of(reference.head.tree, reference, runner)
    for check in reference.checks:
        untidy = {path: text for path, text in files.items() if check.name in harms.get(path, ())}
        if untidy and check.name in readings and is_harmed(readings[check.name], reader.read_with(check, untidy)):
            _tell_of_left_out(run, untidy, f"`{check.name}` refuses that text")
            files = {path: text for path, text in files.items() if path not in untidy}
    return files


def is_harmed(before: Reading, reading: Reading) -> bool:
    """Of a check that runs no tests."""
    return (before.passed and not reading.passed) or (reading.count or 0) > (before.count or 0)


def _past_the_hook(run: Run, runner: CheckRunner, files: Layer) -> Layer:
    reference = run.reference()
    if not (files and reference.has_commit_hook):
        return files
    from loopctl.verify.commit_hook import pass_hook

    _, tree = commit_aside(run, run.state.head.tree, files)
    runner.hold(reference.head.commit, tree, reference.tests.is_test_file)
    if pass_hook(reference, runner):
        _tell_of_left_out(run, files, "the pre-commit hook refuses that text")
        return {}
    return {path: run.repository.read_file(runner.tree, path) for path in files}


def _tell_of_left_out(run: Run, files: Layer, why: str) -> None:
    run.notice(f"The work passes the tester's {listed(list(files))}, which the branch lacks, as {why}.")


def _restored(run: Run, path: str, text: bytes | None) -> bytes | None:
    """A rejection undoes the amendment alone, where git can do that, so that other edits of the file stay."""
    undo = run.state.test_history.goal_files[path].undo
    if not undo or text is None or not run.reference().tests.is_test_file(path):
        return text
    before, after = undo
    return merged_file(run.repository, path, ours=run.state.head.commit, base=after, theirs=before) or text


def newly_red(run: Run, tree: str, paths: list[str], readings: Readings) -> dict[str, CasesByCheck]:
    """By file. A case that none of the files defines counts for them all, as they may be its data or settings."""
    tests = run.reference().tests
    found: dict[str, CasesByCheck] = {path: {} for path in paths}
    for name, reading in readings.items():
        before = run.state.head.readings[name]
        red: Iterable[str] = red_cases(reading) or ([] if reading.passed else [WHOLE_CHECK])
        for case in (case for case in red if not (is_red(case, before) and (before.cases or not case))):
            home = tests.file_of(case, tree) if case else None
            for path in [home] if home in found else paths:
                found[path].setdefault(name, []).append(case)
    return found
