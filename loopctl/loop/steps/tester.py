"""Ask the tester for tests, and take those that a check really runs. Its word alone proves nothing."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from posixpath import dirname

from msgspec import structs

from loopctl.agents.base import Reply
from loopctl.agents.roles import AgentRole, Statement
from loopctl.languages import language_of
from loopctl.loop.branch import commit_aside
from loopctl.loop.policy import current, requirements, steps
from loopctl.loop.policy.tester_prompt import tester_prompt
from loopctl.loop.run import Run
from loopctl.loop.state import events
from loopctl.loop.state.records import TesterReport, wording_of
from loopctl.loop.steps.tester_files import MOST_FILES, TestFile, failing_on, try_files
from loopctl.spec.model import TesterTime
from loopctl.text import clip, listed, one_line
from loopctl.verify.head import stored_unrun_lines
from loopctl.verify.unrun_lines import UnrunLines
from loopctl.workspace.change import Change

_EXAMPLES_OF_A_FOLDER = 3
_EXAMPLES = 30
_MOST_DIFFS = 200


def ask_tester(run: Run, step: steps.AskTester) -> None:
    take_tests(run, step.when, prepare_call(run, step.when)())


def prepare_call(run: Run, when: TesterTime) -> Callable[[], events.WrittenTests]:
    state, start, disputed = run.state, run.state.head.work_tree, run.state.work.disputed
    if when == "after":
        diffs = _diffs(run, state.base_tree, state.head.tree)
        prompt = tester_prompt(state, when, _example_tests(run), diffs, _unrun_lines(run))
    elif when == "attack" and (attack := state.work.attack):
        start = attack.tree
        prompt = tester_prompt(state, when, _example_tests(run), _diffs(run, attack.start, attack.tree))
    else:
        prompt = tester_prompt(state, when, _example_tests(run), {})
    ask = prepare_throwaway_call(run, "tester", prompt, start)

    def call() -> events.WrittenTests:
        reply, tree = ask()
        if when == "attack":  # the tree has the attacker's change, and the report may quote it
            return events.WrittenTests(start, tree, disputed)
        run.repository.set_refs({run.folder.ref(f"trees/{tree}"): tree})
        summary, notes = one_line(reply.summary, 600), clip(reply.notes, 2000)
        report = TesterReport(summary, notes, reply.requirements, reply.unclear, reply.findings)
        return events.WrittenTests(start, tree, reply.amends, report)

    return call


def prepare_throwaway_call(run: Run, role: AgentRole, prompt: str, start: str) -> Callable[[], tuple[Reply, str]]:
    """A call of the tester's agent in a checkout of its own, which gives the reply and the tree that it left."""
    state, tester = run.state, run.state.spec.verification.tester
    assert tester
    agent, turn, base = tester.by or current.maker(state), run.turn(), state.base

    def call() -> tuple[Reply, str]:
        # On top of the base, so that `git log` shows none of the maker's commit messages.
        with run.checkouts.fresh(base, start, run.deadline) as prepared:
            reply = run.caller.call(role, agent, prompt, prepared, turn).reply
            return reply, prepared.take_back(run.folder.left_out_dir).tree

    return call


def _unrun_lines(run: Run) -> UnrunLines | None:
    with run.check_runner("tester") as runner:
        return stored_unrun_lines(run.reference(), runner)


def _example_tests(run: Run) -> list[str]:
    """A few from each folder."""
    seen: Counter[str] = Counter()
    examples = []
    for path in filter(run.reference().tests.is_test_file, run.repository.files(run.state.head.work_tree)):
        seen[dirname(path)] += 1
        examples += [path] if seen[dirname(path)] <= _EXAMPLES_OF_A_FOLDER else []
    return sorted(examples, key=lambda path: -seen[dirname(path)])[:_EXAMPLES]


def _diffs(run: Run, old: str, new: str) -> dict[str, str]:
    """By file: the source, other files, the maker's tests and the tester's own. Within each, the smallest first."""
    state, tests = run.state, run.reference().tests
    change = Change(run.repository, old, new)

    def rank(path: str) -> tuple[bool, bool, bool]:
        return path in state.test_history.by_tester, tests.is_test_file(path), language_of(path) is None

    paths = sorted(change.paths, key=rank)[:_MOST_DIFFS]
    diffs = {path: change.patch(path=path).decode(errors="replace") for path in paths}
    return {path: diffs[path] for path in sorted(paths, key=lambda path: (rank(path), len(diffs[path])))}


def take_tests(run: Run, when: TesterTime, written: events.WrittenTests, *, may_run_apart: bool = True) -> None:
    """Tests that pass after the work are mostly not kept, and then need no run of the whole suite."""
    head, tests = run.state.head, run.reference().tests
    change, is_after = Change(run.repository, written.start, written.tree), when == "after"
    sound, discarded = try_files(run, change, should_pass=is_after, may_run_apart=is_after and may_run_apart)
    paths = [path for path in (*sound, *discarded) if tests.is_test_file(path)]
    texts = {path: run.repository.read_file(written.tree, path) or b"" for path in paths}
    ran = [case for file in sound.values() for case in file.statuses]

    def shows_something(name: str) -> bool:
        path = requirements.split_name(name)[0]
        if path in discarded and run.repository.read_file(head.work_tree, path) is None:
            return False
        return all(tests.asserts(case, written.tree) for case in requirements.cases_named(name, ran) or [name])

    report = written.report
    listing = [_with_files(it, texts) for it in report.requirements]
    listing = [Statement(it.text, tuple(filter(shows_something, it.cases))) for it in listing]
    faults, untested = _faults([_with_files(it, texts) for it in report.findings], listing, sound)
    taken = failing_on(run, written.start, sound) if when == "attack" else sound
    if when == "after":
        taken = {path: file for path, file in sound.items() if file.red} | _covering(run, listing, sound)
    if any(file.ran_apart for file in taken.values()):
        take_tests(run, when, written, may_run_apart=False)
        return
    files = {path: text for file in taken.values() for path, text in file.with_support.items()}
    for why in dict.fromkeys(discarded.values()):
        run.notice(f"Discarded from the tester's work, {why}: {listed([p for p in discarded if discarded[p] == why])}.")
    tested = events.Tested(
        when,
        head.tree,
        commit=commit_aside(run, head.work_tree, files)[0] if files else head.commit,
        files=list(files),
        cases=len(ran),
        disputed=written.disputed,
        discarded=[f"{path}, {why}" for path, why in discarded.items() if path in texts][:MOST_FILES],
        report=structs.replace(report, requirements=tuple(listing), findings=tuple(untested)),
        faults=faults if when == "after" else [],
        passing=[path for path in files if when == "after" and not (path in taken and taken[path].red)],
        harms={path: checks for path in files if (checks := _harmed_by(path, taken))},
    )
    run.record(tested)


def _with_files(statement: Statement, texts: Mapping[str, bytes]) -> Statement:
    """Put the tester's file before each name that it defines, so that no namesake can stand in for that test."""
    names = []
    for name in statement.cases:
        path, test = requirements.split_name(name)
        last = re.split(r"::| > |[.#/]", test.partition("[")[0])[-1].strip()
        pattern = re.compile(rb"(?<!\w)" + re.escape(last.encode(errors="replace")) + rb"(?!\w)")
        homes = [it for it, text in texts.items() if last and not path and language_of(it) and pattern.search(text)]
        names += [f"{home}::{name}" for home in homes] or [name]
    return Statement(statement.text, tuple(names))


def _named_in(statement: Statement, path: str, file: TestFile) -> Iterator[str]:
    for name in statement.cases:
        if requirements.split_name(name)[0] == path and "broken" in file.statuses.values():
            yield from file.statuses
        yield from requirements.cases_named(name, file.statuses)


def _faults(
    findings: Sequence[Statement], listing: Sequence[Statement], sound: Mapping[str, TestFile]
) -> tuple[list[events.ShownFault], list[Statement]]:
    """Those that a failing test shows, whether or not the report has them, and the findings that none shows."""
    faults, untested = [], []
    for finding in findings:
        if red := _red_cases_of(finding, sound):
            faults.append(_shown_by(finding.text, red, sound))
        else:
            untested.append(finding)
    for requirement in listing:
        red = _red_cases_of(requirement, sound)
        told = {case for fault in faults for cases in fault.cases.values() for case in cases}
        if red and all(map(told.isdisjoint, red.values())):
            faults.append(_shown_by(f"This was not met: {requirement.text}", red, sound))
    for path, file in sound.items():
        if file.red and not any(path in fault.files for fault in faults):
            faults.append(_shown_by(f"The work failed the tester's {path}.", {path: file.red}, sound))
    return faults, untested


def _red_cases_of(statement: Statement, sound: Mapping[str, TestFile]) -> dict[str, set[str]]:
    named = {path: file.red.intersection(_named_in(statement, path, file)) for path, file in sound.items()}
    return {path: red for path, red in named.items() if red}


def _shown_by(text: str, cases: Mapping[str, set[str]], sound: Mapping[str, TestFile]) -> events.ShownFault:
    by_check: dict[str, list[str]] = {}
    for path, red in cases.items():
        for check, statuses in sound[path].cases.items():
            by_check.setdefault(check, []).extend(case for case in statuses if case in red)
    return events.ShownFault(text, list(cases), {check: red for check, red in by_check.items() if red})


def _covering(run: Run, listing: Sequence[Statement], sound: Mapping[str, TestFile]) -> dict[str, TestFile]:
    """The files that show a requirement which no test of the head's does."""
    rows = requirements.rows(run.state)
    tested = {wording_of(row.text) for row in rows} - {wording_of(row.text) for row in rows if row.status != "tested"}
    untested = [it for it in listing if wording_of(it.text) not in tested]
    covering = {path: file for path, file in sound.items() if any(any(_named_in(it, path, file)) for it in untested)}
    for path, file in covering.items():
        if file.harms and not file.red:
            run.notice(f"The tester's {path} passes, but is not kept, as it makes {listed(file.harms)} worse.")
    return {path: file for path, file in covering.items() if not file.harms}


def _harmed_by(path: str, taken: Mapping[str, TestFile]) -> list[str]:
    """A helper or data is to blame only for what all of its tests harm."""
    first, *others = [file.harms for file in taken.values() if path in file.with_support]
    return [check for check in first if all(check in harms for harms in others)]
