"""Run checks on a tree: in the right checkout, with its services, and with any files that stand in for its own."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from loopctl.checkouts.pool import Checkouts
from loopctl.checkouts.prepared import PreparedCheckout
from loopctl.checkouts.provision import neighbours
from loopctl.checkouts.site import overlay_dir
from loopctl.checks.base import CheckContext, CriterionVerdict, JudgeContext
from loopctl.checks.part import Part
from loopctl.checks.reading import CaseStatus, Reading, flips
from loopctl.checks.run import read_part, read_run
from loopctl.checks.store import Key, Store, Stored, key_of
from loopctl.errors import CannotMeasure, LoopError
from loopctl.languages.probes import Selection
from loopctl.redaction import cleared_name, private_values
from loopctl.spec.model import AgentSpec, Check
from loopctl.system.shell import Shell
from loopctl.workspace.change import Change

if TYPE_CHECKING:
    from loopctl.checks.line_count import LineCount
    from loopctl.checks.runners.warm_pytest import WarmPytest

Files = Mapping[str, bytes | None]  # to lay over a checkout; None deletes


@dataclass(frozen=True)
class Judges:
    """What judges are told, and the way to ask one."""

    goal: str
    ask: Callable[[PreparedCheckout, Check, AgentSpec | None, str], Sequence[CriterionVerdict]]


@dataclass(frozen=True)
class Leeway:
    """What checks get for a while, to find why they fail."""

    is_outside: bool = False  # of the sandbox
    dummies: frozenset[str] = frozenset()  # variables that are kept back, and that get a made-up value


@dataclass(frozen=True)
class _Place:
    prepared: PreparedCheckout
    overlaid: frozenset[str] = frozenset()
    has_own_source: bool = True  # else what a check leaves is no artifact of this tree


class CheckRunner:
    """Use it in a `with`, which ends the services and gives the checkout back."""

    def __init__(
        self,
        checkouts: Checkouts,
        occasion: str,
        deadline: float | None = None,
        *,
        is_fresh: bool = False,
        judges: Judges | None = None,
        notice: Callable[[str], None] = lambda text: None,
        store: Store | None = None,
    ) -> None:
        """`occasion` names the logs. With no `judges`, none is asked. With no `store`, each reading is made anew."""
        self.checkouts = checkouts
        self.occasion = occasion
        self.deadline = deadline
        self.notice = notice
        self.line_counts: dict[str, LineCount] = {}  # by check; each is for its next reading of the tree as it is
        self.is_fresh = is_fresh
        self.may_store: Callable[[Reading], bool] = lambda reading: True
        self._store = store
        self._has_installs = False
        self._first: dict[Key, Reading] = {}  # of each that was asked for
        self._to_store: list[tuple[Stored, bool]] = []  # with whether its check is the last in the checkout
        self._judges = judges
        self._held = ExitStack()
        self._services = ExitStack()
        self._turn = ExitStack()
        self._leeway = Leeway()
        self._served: tuple[PreparedCheckout, Shell] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        self._held.push(self._services)
        with self._turn:
            self._held.__exit__(kind, error, None)
            if kind is None:
                self._store_readings()

    def hold(self, commit: str, tree: str, is_test_file: Callable[[str], bool]) -> None:
        """From now on the checks run on `tree`, as a change on top of `commit`."""
        self._commit = commit
        self._is_test_file = is_test_file
        self.end_services()
        self._held.close()
        self._take_turn()
        checkout = self.checkouts.fresh if self.is_fresh else self.checkouts.for_checks
        self.prepared = self._held.enter_context(checkout(commit, tree, self.deadline))
        if self._store and self.is_fresh:
            self._held.callback(self._store.end_warm_runners, self.prepared.checkout.root)
        self.prepared.forget_test_runs()
        self._has_installs = self.prepared.has_installs

    def key_of(self, check: Check, tree: str, files: Files) -> Key | None:
        """None where no reading is stored. No key holds the projects beside this one, on which it may depend."""
        site = self.checkouts.site
        if not self._store or self._leeway != Leeway() or neighbours(site.repository, site.base, site.spec):
            return None
        provision = site.workspace, site.sets_up_each_tree, self._has_installs
        key = key_of(check, tree, files, (self._environment, provision))
        return key if self._store.trusts(key) else None

    @cached_property
    def _environment(self) -> str:
        assert self._store
        return self._store.environment()

    def has_read(self, key: Key) -> bool:
        return key in self._first

    def stored(self, key: Key) -> Stored | None:
        return self._store.get(key) if self._store and not self.has_read(key) else None

    def use(self, stored: Stored) -> Reading:
        assert self._store
        self._store.has_answered = True
        self._store.add(stored)  # so that it is the last to go
        self._first[stored.key] = stored.reading
        return stored.reading

    def keep(self, check: Check, made: Stored, *, is_last: bool) -> None:
        """Only a first reading is stored, so that nobody can try until one is lucky."""
        if self.has_read(made.key):
            if flips(self._first[made.key], made.reading):
                self.distrust(check)
            return
        self._first[made.key] = made.reading
        if made.reading.cases and made.reading.outcome != "unmeasured" and not self.is_fresh:
            self._to_store.append((made, is_last))

    def distrust(self, check: Check) -> None:
        if self._store:
            self._store.distrust(check)

    def _store_readings(self) -> None:
        """A check that leaves files is run each time, if a later one may need them."""
        for made, is_last in self._to_store:
            if self._store and self.may_store(made.reading) and (is_last or not self.prepared.has_output):
                self._store.add(made)

    @property
    def tree(self) -> str:
        return self.prepared.checkout.tree

    def reset(self) -> None:
        """Clear what the readings so far have left in the checkout."""
        self.end_services()
        self.prepared.checkout.switch(self.tree)

    @contextmanager
    def given(self, leeway: Leeway) -> Iterator[None]:
        self.end_services()
        self._leeway = leeway
        try:
            yield
        finally:
            self._leeway = Leeway()
            self.end_services()

    def read(self, check: Check, files: Files, lead: Selection | None = None) -> Reading:
        if check.kind == "judge" and not self._judges:
            return Reading("unmeasured", detail="not asked")
        with self._place(check, self.prepared, files) as place:
            if check.kind == "metric":
                return self._sample(check, [place])[0]
            return self._once(check, place, None if files else self.line_counts.pop(check.name, None), lead)

    def read_spoiled(self, check: Check, files: Files, *, after_setup: bool) -> Reading:
        """A service that fails on these files has seen them, so that is a reading too."""
        with self._place(check, self.prepared, files) as place:
            if after_setup:
                place.prepared.rebuild_or_discard(self.deadline)
            try:
                reading = self._once(check, replace(place, has_own_source=False))
                self.end_services()
            except CannotMeasure as failure:
                reading = Reading("unmeasured", detail=failure.cause)
        tree = self.tree
        self.prepared.restore_builds(self.deadline)  # which may go back to the tree that they were saved for
        self.prepared.move_to(self._commit, tree, self.deadline)
        return reading

    def read_part(self, check: Check, selection: Selection, files: Files) -> Part:
        self.reset()
        with self._place(check, self.prepared, files) as place, self._context(check, place) as context:
            part = read_part(check, replace(context, warm=self._warm(check, place.prepared, files)), selection)
        self.reset()
        return replace(part, cases=_without_keys(part.cases))

    def _warm(self, check: Check, prepared: PreparedCheckout, files: Files) -> "WarmPytest | None":
        """Only where a reading could be stored. So a check that has shown a flake starts anew each time."""
        from loopctl.checks.runners.warm_pytest import WarmPytest, can_stay_warm

        surroundings = self.key_of(check, "", {}) if can_stay_warm(check, prepared) else None
        if not (self._store and surroundings):
            return None
        warm = self._store.warm.setdefault((prepared.checkout.root, check.command), WarmPytest())
        warm.prepare(prepared, files, surroundings)
        return warm

    def read_in_turn(self, check: Check, other: str, files_for: Callable[[str], Files]) -> tuple[Reading, Reading]:
        """A metric on the commit `other` and on our tree, alternately, so that drift in the machine hits both alike."""
        other_tree = self.checkouts.site.repository.tree_of(other)
        incumbent = self.checkouts.incumbent(other, other_tree, self.deadline)
        with (
            self._place(check, incumbent, files_for(other_tree)) as their_place,
            self._place(check, self.prepared, files_for(self.tree)) as our_place,
        ):
            theirs, ours = self._sample(check, [their_place, our_place])
        return theirs, ours

    def read_against(self, check: Check, other: tuple[str, Reading] | None) -> Reading:
        """A judge that compares, on our tree against the `other` and its reading. With none, a tally begins here."""
        from loopctl.checks.comparing import Comparing, first_tally, read_comparison

        if not self._judges:
            return Reading("unmeasured", detail="not asked")
        site, ask = self.checkouts.site, partial(self._ask_to_compare, self._judges, check)
        comparing = Comparing(site.repository, self._judges.goal, site.work_item, partial(self._one_side, check), ask)
        if not other:
            return first_tally(check, self.tree, comparing)
        tree, tally = other
        return tally if tree == self.tree else read_comparison(check, self.tree, tree, tally, comparing)

    @contextmanager
    def _one_side(self, check: Check, tree: str) -> Iterator[CheckContext]:
        """Of a comparison. The two get the same folder and ports, one after the other, and neither has a history."""
        from loopctl.checkouts.pair import commit_without_history

        self.end_services()
        commit = commit_without_history(self.checkouts.site.repository, tree)
        with self.checkouts.fresh(commit, tree, self.deadline) as prepared:
            overlaid = self._lay_overlay(check.overlay, prepared) if check.overlay else []
            try:
                with self._context(check, _Place(prepared, frozenset(overlaid))) as context:
                    yield context
            finally:
                self.end_services()

    def _ask_to_compare(
        self, judges: Judges, check: Check, trees: tuple[str, str], judge: AgentSpec | None, prompt: str
    ) -> Sequence[CriterionVerdict]:
        from loopctl.checkouts.pair import side_by_side

        site, stopwatch = self.checkouts.site, self.checkouts.stopwatch
        agent = judge or site.spec.agent
        may_run_a_script = bool(agent and agent.command)  # of the repository's, by its relative path
        with side_by_side(site, self.prepared.slot, trees, stopwatch, with_common_files=may_run_a_script) as pair:
            if check.overlay:
                self._lay_overlay(check.overlay, pair)
            return self._ask(judges, pair, check, judge, prompt)

    def _sample(self, check: Check, places: list[_Place]) -> list[Reading]:
        from loopctl.checks.metric import averaged

        samples: list[list[Reading]] = [[] for _ in places]
        turns = list(zip(places, samples, strict=True))
        for _ in range(check.repeats):
            for place, taken in turns:
                if all(sample.samples for sample in taken):
                    taken.append(self._once(check, place))
            turns.reverse()  # or whatever favours the second reading would favour one side
        return [averaged(check, taken) for taken in samples]

    def _take_turn(self) -> None:
        self._turn.close()
        self._turn.enter_context(self.checkouts.turn())

    @contextmanager
    def _place(self, check: Check, prepared: PreparedCheckout, files: Files) -> Iterator[_Place]:
        with self._checkout_for(check, prepared) as place:
            files = {path: text for path, text in files.items() if path not in place.overlaid}
            if not files:
                yield place
                return
            self.end_services()
            with place.prepared.laid_over(files, self.deadline):
                try:
                    yield replace(place, has_own_source=all(map(self._is_test_file, files)))
                finally:
                    self.end_services()

    @contextmanager
    def _checkout_for(self, check: Check, prepared: PreparedCheckout) -> Iterator[_Place]:
        """What the agent may not see leaves no trace in a checkout that lasts."""
        if not (check.is_secret or check.overlay):
            yield _Place(prepared)
            return
        self.end_services()
        with self.checkouts.fresh(self._commit, prepared.checkout.tree, self.deadline) as throwaway:
            overlaid = self._lay_overlay(check.overlay, throwaway) if check.overlay else []
            try:
                yield _Place(throwaway, frozenset(overlaid))
            finally:
                self.end_services()

    def _lay_overlay(self, overlay: str, prepared: PreparedCheckout) -> list[str]:
        from loopctl.checks.overlay import lay_overlay, overlay_digest

        site, checkout = self.checkouts.site, prepared.checkout
        folder = overlay_dir(site.repository.root, overlay)
        if overlay_digest(folder) != site.overlays.get(overlay):
            raise LoopError(f"The overlay {folder} has changed since the run began.", "Restore it as it was.")
        overlaid = lay_overlay(folder, checkout.root)
        checkout.provide([*checkout.provided, *overlaid])
        return overlaid

    def _once(
        self, check: Check, place: _Place, line_count: "LineCount | None" = None, lead: Selection | None = None
    ) -> Reading:
        with self._context(check, place) as context:
            reading = _reader(check)(check, replace(context, line_count=line_count, lead=lead))
        if check.kind == "judge" and reading.outcome == "unmeasured":
            self.notice(f"`{check.name}` is {reading.detail}.")
        return replace(reading, cases=_without_keys(reading.cases))

    @contextmanager
    def _context(self, check: Check, place: _Place) -> Iterator[CheckContext]:
        prepared, folder = place.prepared, self.checkouts.site.folder
        kept_in = folder.artifacts_of_check(prepared.checkout.tree, check.name) if place.has_own_source else None
        replaces = bool(check.evidence)  # or the head, which is shown again and again, would have more than an attempt
        with self.checkouts.stopwatch.timing("checks"), prepared.scratch() as scratch, ExitStack() as collecting:
            variables = collecting.enter_context(self.checkouts.artifacts(prepared, kept_in, replaces=replaces))
            context = CheckContext(
                self._shell_for(check, prepared).with_env(variables),
                scratch,
                folder.log(self.occasion, check.name),
                lambda path: path in place.overlaid or self._is_test_file(path),
                self._judge_context(check, prepared, collecting.close),
            )
            prepared.checkout.needs_sweep = True
            yield context

    def _judge_context(
        self, check: Check, prepared: PreparedCheckout, keep_artifacts: Callable[[], None]
    ) -> JudgeContext | None:
        if not self._judges:
            return None
        site = self.checkouts.site
        change = Change(site.repository, site.base, self.tree)
        ask = partial(self._ask, self._judges, prepared, check)
        return JudgeContext(self._judges.goal, site.work_item, change, ask, keep_artifacts)

    def _ask(
        self, judges: Judges, prepared: PreparedCheckout, check: Check, judge: AgentSpec | None, prompt: str
    ) -> Sequence[CriterionVerdict]:
        """A judge is an agent, so it gets a checkout that no check uses afterwards. Other checks go on meanwhile."""
        self.end_services()
        with ExitStack() as stack:
            if prepared is self.prepared:
                prepared = stack.enter_context(self.checkouts.fresh(self._commit, self.tree, self.deadline))
            self._turn.close()
            verdicts = judges.ask(prepared, check, judge, prompt)
            self._take_turn()
        return verdicts

    def _shell_for(self, check: Check, prepared: PreparedCheckout) -> Shell:
        """With the services running. A field check asks the outside world, so it keeps the keys."""
        site = self.checkouts.site
        shell = prepared.unconfined_shell(self.deadline) if self._leeway.is_outside else prepared.shell(self.deadline)
        shell = shell.with_env(dict.fromkeys(self._leeway.dummies, "dummy"))
        if site.spec.workspace.services and not (self._served and self._served[0] is prepared):
            from loopctl.checks.services import running_services

            self.end_services()
            log = site.folder.log(self.occasion, "services")
            services = running_services(site.spec.workspace.services, shell, log)
            self._served = prepared, self._services.enter_context(services)
        if check.kind == "field":
            return prepared.shell_with_keys(self.deadline)
        return self._served[1] if self._served else shell

    def end_services(self) -> None:
        self._served = None
        self._services.close()


def _reader(check: Check) -> Callable[[Check, CheckContext], Reading]:
    match check.kind:
        case "metric":
            from loopctl.checks.metric import read_metric

            return read_metric
        case "judge":
            from loopctl.checks.judge import read_judge

            return read_judge
        case "field":
            from loopctl.checks.field import read_field

            return read_field
    return read_run


def _without_keys(cases: Mapping[str, CaseStatus]) -> Mapping[str, CaseStatus]:
    """The journal holds ids without keys, and later readings must match them."""
    if not private_values():
        return cases
    return {cleared_name(case): status for case, status in cases.items()}
