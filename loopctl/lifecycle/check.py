"""`loopctl check`: the verdict on the working tree, against the commit at which it left a branch."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from loopctl.checkouts.confinement import require_sandbox
from loopctl.checkouts.pool import Checkouts
from loopctl.checks.runner import CheckRunner
from loopctl.checks.store import Store
from loopctl.errors import LoopError, UsageError
from loopctl.lifecycle.check_control import EarlierControl
from loopctl.lifecycle.check_spec import named_spec, spec_of_commands, surveyed_spec
from loopctl.lifecycle.kept import keeping, steady_work_dir
from loopctl.lifecycle.load_spec import LoadedSpec
from loopctl.lifecycle.spec_facts import overlay_digests, path_inside, weak_spots
from loopctl.lifecycle.throwaway import throwaway_checkouts
from loopctl.loop.journal.remembered import Remembered
from loopctl.loop.state.events import StoredReading, decode, encode
from loopctl.redaction import redact_prose
from loopctl.spec.build import build_spec
from loopctl.spec.model import Spec
from loopctl.system.interrupts import OutOfTime
from loopctl.system.stopwatch import awake_seconds
from loopctl.text import digest, duration, listed
from loopctl.verify.findings import Finding
from loopctl.verify.full_account import full_account
from loopctl.verify.head import Baseline, complete_baseline, with_baseline
from loopctl.verify.ignored_files import IgnoredFiles
from loopctl.verify.reference import Reference
from loopctl.verify.report import CheckReport
from loopctl.verify.wording import brought_in_words
from loopctl.workspace.commits import tree_with_files, working_tree
from loopctl.workspace.copying import require_checkout_possible
from loopctl.workspace.fork_point import fork_point
from loopctl.workspace.repository import Repository
from loopctl.workspace.surroundings import given_digest, installed_digest, surroundings_digest

_SECONDS_FOR_INIT = 120
_NOTHING_RAN = (
    "No test was run, as your files are those of the base. To check the last commit, add --base HEAD~1. "
    "To see whether the tests pass, add --goals."
)
_READ_BEFORE = "Tests that passed on the very same files in the last day were not run again. --fresh runs them."
_SPEC_IS_THE_BASES = "The spec is read from the base, so a change to it counts only once it is merged there."


@dataclass(frozen=True)
class CheckRequest:
    spec: str | None = None
    checks: Sequence[str] = ()
    params: Sequence[str] = ()
    base: str | None = None  # None: the default branch
    needs_goals: bool = False
    fresh: bool = False  # use nothing that is remembered
    exact: bool = False  # the base need not be an ancestor of HEAD


class _GreenReadings(msgspec.Struct):
    at: float
    readings: dict[str, StoredReading]
    empty_checks: list[str]


def check(repository: Repository, request: CheckRequest, tell: Callable[[str], None] = lambda _: None) -> CheckReport:
    """`tell` hears of each slow step before it begins."""
    if request.spec and request.checks:
        raise UsageError("A spec was given together with --check.", "Give one or the other.")
    if request.params and not request.spec:
        raise UsageError("-p was given without a spec.", "Name the spec whose params they are.")
    if request.exact and not request.base:
        raise UsageError("--exact was given without --base.", "Name the commit to compare with.")
    named = repository.commit_of(request.base) if request.exact and request.base else None
    base, installed = named or fork_point(repository, request.base), installed_digest(repository)
    surroundings = surroundings_digest(repository, installed)
    loaded = _load(repository, request, base, surroundings)
    require_sandbox(loaded.spec.workspace)
    require_checkout_possible(repository, base, loaded.spec.workspace)
    files = working_tree(repository)
    tree = _without_ticks(repository, loaded.spec, base, files.tree)
    spec, spec_path = loaded.spec, path_inside(repository, loaded)
    reference = Reference.of_commit(repository, spec, spec_path, base).as_full_account(with_secret_checks=True)
    reference = replace(
        reference, has_found_checks=not (request.spec or request.checks), may_end_early=not request.fresh
    )
    if not reference.checks:
        cause = f"{request.spec} has no check that can be read without an agent or a person."
        raise UsageError(cause, "Add a `run` check, or give --check CMD in place of the spec.")
    overlays = overlay_digests(repository, spec)
    spec_file = str(loaded.path) if loaded.path else None
    deadline = awake_seconds() + spec.stop.max_seconds
    unknown = [Finding("unknown", "submodule", path=path) for path in _edited_submodules(repository)]
    read_at = None
    given = given_digest(repository, spec)
    environment = digest((loaded.document, loaded.params, loaded.name, spec_path, overlays, given, surroundings))
    store = Store(lambda: environment)
    options: dict[str, Any] = {"spec_file": spec_file, "overlays": overlays, "large_files": files.large_files}
    try:
        with (
            steady_work_dir(repository) as work_dir,
            throwaway_checkouts(repository, spec, base, work_dir=work_dir, **options) as checkouts,
            keeping(checkouts, store, installed, is_fresh=request.fresh) if work_dir else nullcontext(),
        ):
            if tree != reference.head.tree or request.needs_goals:
                remembered = Remembered(repository, "base", base, environment)
                green = None if request.fresh else _recall(remembered)
                read_at = green.at if green else None
                baseline = _read_base(
                    reference, green, checkouts, deadline, tell, store, is_users_code=not request.exact
                )
                if not checkouts.site.brought_in:
                    _remember(remembered, baseline, read_at or time.time())
                reference = with_baseline(reference, baseline)
                unknown += baseline.unknown
                tell("Checking the working tree")
            control = EarlierControl(Remembered(repository, "control", environment), checkouts, tree)
            reference = reference if request.fresh else control.apply_to(reference)
            with CheckRunner(checkouts, "check", deadline, store=store) as runner:
                report = full_account(
                    tree, reference, runner, needs_goals=request.needs_goals, unknown=unknown, note_seen=control.note
                )
    except OutOfTime:
        cause = f"The checks took more than {duration(spec.stop.max_seconds)}."
        raise LoopError(cause, "Name a spec with a higher `stop.max_time`, or give a faster --check.") from None
    report.base_read_at = read_at
    report.notes += [*_notes(reference, report, spec_path), *weak_spots(repository, loaded, base)]
    if store.has_answered:
        report.notes.append(_READ_BEFORE)
    if loaded.unrun:
        report.notes.append(f"No check runs the tests in {listed(loaded.unrun)}.")
    if checkouts.site.brought_in:
        report.notes.append(brought_in_words(checkouts.site.brought_in))
    return report


def ignored_files_needed(repository: Repository, document: dict[str, Any], tell: Callable[[str], None]) -> list[str]:
    """For `init`: those of the user's ignored files without which a spec's checks are red on HEAD."""
    base = repository.commit_of("HEAD")
    if not base or not IgnoredFiles(repository).may_help:
        return []
    tell("Running the checks once, to see whether they need files that git ignores")
    spec = build_spec(document, {}, "init")
    reference = Reference.of_commit(repository, spec, None, base).as_full_account(with_secret_checks=False)
    with throwaway_checkouts(repository, spec, base) as checkouts:
        with suppress(OutOfTime, LoopError):  # the first run looks again, and says what is wrong
            complete_baseline(Baseline(), reference, checkouts, awake_seconds() + _SECONDS_FOR_INIT)
        return list(checkouts.site.brought_in)


def _edited_submodules(repository: Repository) -> list[str]:
    """A tree holds only the commit of each."""
    if not (repository.root / ".gitmodules").is_file():
        return []
    git = repository.git.with_env(GIT_OPTIONAL_LOCKS="0")
    entries = git.records("status", "--porcelain=v2", "-z", "-uno", "--no-renames", "--ignore-submodules=untracked")
    fields = (entry.split(" ", 8) for entry in entries if entry.startswith("1 "))
    return [it[8] for it in fields if it[2][0] == "S" and it[2][2] == "M"]


def _load(repository: Repository, request: CheckRequest, base: str, surroundings: str) -> LoadedSpec:
    if request.spec:
        return named_spec(repository, base, request.spec, request.params)
    if request.checks:
        return spec_of_commands(repository, request.checks)
    return surveyed_spec(repository, base, Remembered(repository, "survey", base, surroundings), fresh=request.fresh)


def _without_ticks(repository: Repository, spec: Spec, base: str, tree: str) -> str:
    """The plan is frozen, but a branch that has worked on it may tick its boxes."""
    path = spec.tasks.checklist
    if not path:
        return tree
    from loopctl.spec.plans import only_ticks

    before, now = (repository.read_file(revision, path) for revision in (base, tree))
    is_ticked = before and now and before != now and only_ticks(before, now, path)
    return tree_with_files(repository, tree, {path: before}) if is_ticked else tree


def _recall(remembered: Remembered) -> _GreenReadings | None:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(remembered.read(), _GreenReadings)
    return None


def _remember(remembered: Remembered, baseline: Baseline, at: float) -> None:
    """What made a check red may be gone by the next call, and would then hide a break."""
    green = {name: it for name, it in baseline.readings.items() if it.passed or name in baseline.empty_checks}
    if green:
        stored = _GreenReadings(at, encode(green, {}), baseline.empty_checks)
        remembered.write(msgspec.to_builtins(redact_prose(stored)))


def _read_base(
    reference: Reference,
    green: _GreenReadings | None,
    checkouts: Checkouts,
    deadline: float,
    tell: Callable[[str], None],
    store: Store,
    *,
    is_users_code: bool,
) -> Baseline:
    """An exact base, as the stop hook's, may hold an agent's earlier work."""
    known = Baseline(decode(green.readings, {}), green.empty_checks) if green else Baseline()
    if any(check.name not in known.readings and check.role != "final" for check in reference.checks):
        tell(f"Reading the base, {reference.base.commit[:12]}")
    return complete_baseline(known, reference, checkouts, deadline, store=store, is_users_code=is_users_code)


def _notes(reference: Reference, report: CheckReport, spec_path: str | None) -> Iterator[str]:
    if not report.changed_files and not report.needs_goals:
        yield _NOTHING_RAN
    if spec_path and any(it.path == spec_path for it in report.regressions):
        yield _SPEC_IS_THE_BASES
    checks = reference.spec.all_checks
    if unasked := [it.name for it in checks if (it.kind == "judge" or it.is_deferred) and not it.is_secret]:
        yield f"Only a run can ask a judge, a person or the field, so these were left out: {listed(unasked)}."
    for row in report.checks:
        before = reference.base.readings.get(row.name)
        if row.passed is not False or not before or before.passed:
            continue
        is_told = any(it.check == row.name for it in report.unknown)
        if not (is_told or before.cases or before.samples or before.count is not None):
            yield f"`{row.name}` fails on the base too, with no cases or count, so it cannot show a regression."
