"""Read checks on one tree: in the right checkout, with its services, and by the base's own tests."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from statistics import fmean

from loopctl.agents.base import Reply
from loopctl.checks.base import CheckContext, JudgeContext, Reader
from loopctl.checks.field import read_field
from loopctl.checks.judge import read_judge
from loopctl.checks.metric import reaches_target, read_metric
from loopctl.checks.overlay import lay_overlay, overlay_digest, overlay_dir
from loopctl.checks.run import read_run
from loopctl.checks.services import running_services
from loopctl.engine.calls import call_judge
from loopctl.engine.checkouts import PreparedCheckout
from loopctl.engine.run import Run
from loopctl.errors import LoopError
from loopctl.policy import current
from loopctl.process.shell import Shell
from loopctl.redaction import known_secrets, redact
from loopctl.spec.model import AgentSpec, Check
from loopctl.state.reading import MAX_FAILURES, Reading
from loopctl.workspace.change import Change

_READERS: dict[str, Reader] = {"run": read_run, "metric": read_metric, "judge": read_judge, "field": read_field}
_BADNESS = {"pass": 0, "skip": 1, "fail": 2, "broken": 3}


@dataclass(frozen=True)
class _Place:
    prepared: PreparedCheckout
    overlaid: frozenset[str] = frozenset()


class CheckRunner:
    """One round of checks on the tree that `prepared` holds. Use it in a `with`, which ends the services."""

    def __init__(self, run: Run, prepared: PreparedCheckout, occasion: str, deadline: float | None) -> None:
        self._run, self._prepared, self._occasion, self._deadline = run, prepared, occasion, deadline
        self.tree = prepared.checkout.tree
        self._services = ExitStack()
        self._served: tuple[PreparedCheckout, Shell] | None = None

    def __enter__(self) -> "CheckRunner":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        self._services.__exit__(kind, error, None)

    def read(self, check: Check) -> Reading:
        with self._place(check, self._prepared) as place:
            if check.kind == "metric":
                return averaged(check, self._samples(check, [place], check.repeats)[0])
            reading = self._once(check, place)
            if check.kind != "run" or self.tree == self._run.state.started.base_tree:
                return reading
            yardstick, has_cases = self._run.yardstick, bool(reading.cases)
            if not (has_cases or reading.passed) or not yardstick.runs_tests(check, has_cases=has_cases):
                return reading
            base_tests = yardstick.layer(self.tree, tests=True)
            files = {path: content for path, content in base_tests.items() if path not in place.overlaid}
            if not files:
                return reading
            base = self._run.state.baseline.get(check.name)
            return _decided_by(self._once_with(check, place, files), reading, base)

    def read_with(self, check: Check, files: dict[str, bytes | None]) -> Reading:
        """Read a check while `files` stand in for the tree's."""
        with self._place(check, self._prepared) as place:
            return self._once_with(check, place, files)

    def read_in_turn(self, check: Check, incumbent_commit: str, incumbent_tree: str) -> tuple[Reading, Reading]:
        """A metric on the incumbent and on our tree, alternately, so that drift in the machine hits both alike."""
        incumbent = self._run.checkouts.incumbent(incumbent_commit, incumbent_tree, self._deadline)
        with self._place(check, incumbent) as theirs, self._place(check, self._prepared) as ours:
            their_samples, our_samples = self._samples(check, [theirs, ours], check.repeats)
        return averaged(check, their_samples), averaged(check, our_samples)

    def _samples(self, check: Check, places: list[_Place], count: int) -> list[list[Reading]]:
        samples: list[list[Reading]] = [[] for _ in places]
        for turn in range(count):
            # Each goes first in turn, or whatever favours the second reading would favour one side.
            for index in range(len(places))[:: -1 if turn % 2 else 1]:
                if all(sample.samples for sample in samples[index]):
                    samples[index].append(self._once(check, places[index]))
        return samples

    @contextmanager
    def _place(self, check: Check, prepared: PreparedCheckout) -> Iterator[_Place]:
        """What the agent may not see leaves no trace in its checkout."""
        if not (check.is_secret or check.overlay):
            yield _Place(prepared)
            return
        state = self._run.state
        self._end_services()
        with self._run.checkouts.fresh(state.head.commit, prepared.checkout.tree, self._deadline) as throwaway:
            overlaid: list[str] = []
            if check.overlay:
                folder = overlay_dir(self._run.repository.root, check.overlay)
                if overlay_digest(folder) != state.started.overlays.get(check.overlay):
                    raise LoopError(f"The overlay {folder} has changed since the run began.", "Restore it as it was.")
                overlaid = lay_overlay(folder, throwaway.checkout.root)
                throwaway.checkout.provide([*throwaway.checkout.provided, *overlaid])
            try:
                yield _Place(throwaway, frozenset(overlaid))
            finally:
                self._end_services()

    def _once_with(self, check: Check, place: _Place, files: dict[str, bytes | None]) -> Reading:
        self._end_services()
        with place.prepared.checkout.laid_over(files):
            try:
                return self._once(check, place)
            finally:
                self._end_services()

    def _once(self, check: Check, place: _Place) -> Reading:
        run, prepared = self._run, place.prepared
        with prepared.scratch() as scratch:
            site = CheckContext(
                self._shell_with_services(prepared),
                scratch,
                run.folder.log(self._occasion, check.name),
                lambda path: path in place.overlaid or run.yardstick.is_test_file(path),
                self._judge_context(prepared) if check.kind == "judge" else None,
            )
            prepared.checkout.needs_sweep = True
            reading = _READERS[check.kind](check, site)
        if check.kind == "judge" and reading.outcome == "unmeasured":
            run.notice(f"`{check.name}` is {reading.detail}.")
        # The journal holds ids without keys, and later readings must match them.
        return replace(reading, cases={redact(c): s for c, s in reading.cases.items()}) if known_secrets() else reading

    def _judge_context(self, prepared: PreparedCheckout) -> JudgeContext:
        run, state = self._run, self._run.state

        def ask(judge: AgentSpec | None, prompt: str) -> Reply:
            self._end_services()
            return call_judge(run, prepared, judge or current.maker(state), prompt)

        def diff() -> str:
            return Change(run.repository, state.started.base_tree, self.tree).patch().decode(errors="replace")

        goal = f"{state.spec.goal}\n\nThe current task: {state.task.goal}" if state.task else state.spec.goal
        return JudgeContext(goal, state.work_item, diff, ask)

    def _shell_with_services(self, prepared: PreparedCheckout) -> Shell:
        if not self._served or self._served[0] is not prepared:
            self._end_services()
            services, log = self._run.state.spec.workspace.services, self._run.folder.log(self._occasion, "services")
            shell = self._services.enter_context(running_services(services, prepared.shell(self._deadline), log))
            self._served = prepared, shell
        return self._served[1]

    def _end_services(self) -> None:
        self._served = None
        self._services.close()


def averaged(check: Check, readings: list[Reading]) -> Reading:
    if unmeasured := [reading for reading in readings if not reading.samples]:
        return unmeasured[0]
    samples = tuple(sample for reading in readings for sample in reading.samples)
    is_reached, seconds = reaches_target(check, fmean(samples)), sum(reading.seconds for reading in readings)
    return replace(readings[-1], outcome="pass" if is_reached else "fail", samples=samples, seconds=seconds)


def _decided_by(by_base_tests: Reading, whole: Reading, base: Reading | None) -> Reading:
    """A case is as bad as it is in either reading, so new tests can neither help an old one nor hide it."""
    if by_base_tests.outcome == "unmeasured":
        return by_base_tests
    if not whole.cases and not by_base_tests.passed:
        return replace(by_base_tests, detail=f"{by_base_tests.detail}\n(with the base's test files alone)")
    old = base.cases if base else {}
    cases = {case: status for case, status in whole.cases.items() if case in by_base_tests.cases or case not in old}
    for case, status in by_base_tests.cases.items():
        if _BADNESS[status] > _BADNESS[cases.get(case, "skip")]:
            cases[case] = status
    if cases == whole.cases:
        return whole
    known = {failure.case for failure in whole.failures}
    note = " (with the base's test files alone)"
    more = [replace(f, message=f.message + note) for f in by_base_tests.failures if f.case not in known]
    return replace(whole, outcome="fail", cases=cases, failures=(*whole.failures, *more)[:MAX_FAILURES])
