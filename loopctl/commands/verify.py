"""`loopctl verify`: check that the branch matches the recorded evidence, and on request run the checks again."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from loopctl.commands.options import Directory, Json, RunName, repository
from loopctl.text import listed, plural
from loopctl.views.safety import inert, inert_json

if TYPE_CHECKING:
    from loopctl.loop.journal.runs import RunDir
    from loopctl.loop.state.events import Event, Judged, Withheld
    from loopctl.loop.state.state import State
    from loopctl.workspace.repository import Repository


@dataclass(frozen=True)
class Point:
    holds: bool
    text: str


def command(
    run: RunName = None,
    rerun: Annotated[bool, typer.Option("--rerun", help="Also run the checks again, in a fresh checkout.")] = False,
    signed: Annotated[bool, typer.Option("--signed", help="Also demand a good signature on each commit.")] = False,
    as_json: Json = False,
    directory: Directory = None,
) -> None:
    from loopctl.loop.journal.runs import find_run

    here = repository(directory)
    folder = find_run(here, run)
    points = verify_run(here, folder, rerun=rerun, signed=signed)
    holds = all(point.holds for point in points)
    if as_json:
        found = [{"ok": point.holds, "text": inert(point.text)} for point in points]
        print(inert_json({"run": folder.id, "ok": holds, "points": found}))
    else:
        print("\n".join(inert(f"{'ok    ' if point.holds else 'FAILED'} {point.text}") for point in points))
    raise typer.Exit(0 if holds else 1)


def verify_run(repository: Repository, folder: RunDir, *, rerun: bool, signed: bool = False) -> list[Point]:
    from loopctl.loop.journal.log import DamagedJournal, read_events
    from loopctl.loop.state.events import Ended
    from loopctl.loop.state.fold import fold

    try:
        events = list(read_events(folder.journal))
    except DamagedJournal as damage:
        return [Point(False, damage.cause)]
    state = fold(events)
    with folder.journal.open("rb") as file:
        file.seek(-1, 2)
        is_whole = file.read() == b"\n" and isinstance(events[-1], Ended)
    whole = f"the journal is whole and unedited ({plural(len(events), 'event')})"
    points = [
        Point(
            is_whole, whole if is_whole else "the journal has no end: the run is going, was killed, or was cut short"
        ),
        _all(_commit_faults(repository, state, events), f"each commit ({len(state.commits)}) matches its evidence"),
        _head(repository, state, events),
    ]
    if signed:
        points += [
            _signatures(repository, state),
            *(Point(False, fault) for fault in _hash_faults(folder, state)),
        ]
    if rerun and repository.commit_of(state.head.commit):
        again = f"the checks pass again on {state.head.commit[:12]} (judges and people are not asked)"
        points.append(_all(iter(_faults_on_rerun(repository, state)), again))
    return points


def _signatures(repository: Repository, state: State) -> Point:
    from loopctl.workspace.signatures import signature_fault

    ours = [commit for commit in state.commits if commit not in state.taken_in]
    by_fault: dict[str, list[str]] = {}
    for commit in ours:
        fault = signature_fault(repository, commit) if repository.commit_of(commit) else "is missing"
        if not fault and f"Loop-Run: {state.run}" not in repository.git("cat-file", "commit", commit).splitlines():
            fault = "was not signed as a commit of this run"
        if fault:
            by_fault.setdefault(fault, []).append(commit[:12])
    good = f"each of the loop's commits ({len(ours)}) has a good signature"
    if state.taken_in:
        good += f"; the journal calls {listed(sorted(it[:12] for it in state.taken_in))} a person's, which needs none"
    faults = (f"{'each of ' * (len(its) > 1)}{listed(its)} {fault}" for fault, its in by_fault.items())
    return _all(faults, good)


def _hash_faults(folder: RunDir, state: State) -> Iterator[str]:
    """A line may state its evidence's hash, as a shared one does. That must not stand in for the evidence."""
    from loopctl.loop.journal.shared import stored_lines
    from loopctl.text import digest

    lines = stored_lines(folder.journal, folder.journal.read_bytes())
    stating = {it["attempt"]: it for it in lines if it.get("type") == "judged" and it.get("evidence_digest")}
    for attempt in state.attempts:
        line = stating.get(attempt.name)
        if attempt.outcome == "kept" and line and digest(line["evidence"]) != attempt.evidence_digest:
            why = ": a shared journal lacks the checks' output, so verify where it ran" if "of" in line else ""
            yield f"the evidence of attempt {attempt.name} does not have the hash that was signed{why}"


def _faults_on_rerun(repository: Repository, state: State) -> list[str]:
    from loopctl.checks.runner import CheckRunner
    from loopctl.lifecycle.inputs import require_workspace
    from loopctl.lifecycle.throwaway import throwaway_checkouts
    from loopctl.loop.policy.reference import reference_of
    from loopctl.verify.head import confirm
    from loopctl.verify.reference import TestReader
    from loopctl.verify.wording import words_for

    spec, started = state.spec, state.started
    require_workspace(repository, spec, state.base)
    reference = reference_of(state, TestReader(repository, spec, started.spec.path))
    with (
        throwaway_checkouts(
            repository,
            spec,
            state.base,
            spec_file=started.spec_file,
            overlays=started.overlays,
            work_item=state.work_item,
        ) as checkouts,
        CheckRunner(checkouts, "rerun", is_fresh=True) as runner,
    ):
        return [words_for(fault) for fault in confirm(reference, runner, rounds=1, is_audit=True).faults]


def _all(faults: Iterator[str], otherwise: str) -> Point:
    found = list(faults)
    return Point(not found, "; ".join(found) or otherwise)


def _commit_faults(repository: Repository, state: State, events: list[Event]) -> Iterator[str]:
    from loopctl.loop.state.events import Judged, Settled, TestsCommitted
    from loopctl.workspace.change import Change

    judged = {event.attempt: event for event in events if isinstance(event, Judged)}
    kept = {e.commits[e.kept]: judged[e.kept] for e in events if isinstance(e, Settled) and e.kept}
    withheld = {e.commits[e.kept]: e.withheld for e in events if isinstance(e, Settled) and e.kept}
    tests_added = {e.commit: e.files for e in events if isinstance(e, TestsCommitted)}
    merges = {attempt.commit: attempt.merges for attempt in state.attempts}
    for parent, commit in zip([state.started.base, *state.commits], state.commits, strict=False):
        if not repository.commit_of(commit):
            yield f"{commit[:12]} is not in the repository"
            continue
        header, _, message = repository.git("cat-file", "commit", commit).partition("\n\n")
        lines = header.splitlines()
        parents = [line.removeprefix("parent ") for line in lines if line.startswith("parent ")]
        if commit in state.taken_in:  # a person's work, which needs no evidence
            yield from (
                [] if repository.is_ancestor(parent, commit) else [f"{commit[:12]} does not follow {parent[:12]}"]
            )
        elif parents != [parent, *merges.get(commit, ())]:
            yield f"{commit[:12]} does not follow {parent[:12]}"
        elif commit in tests_added:
            if not set(Change(repository, parent, commit).paths) <= set(tests_added[commit]):
                yield f"{commit[:12]} does more than add the tester's files"
        elif commit not in kept:
            if Change(repository, parent, commit).paths not in [[path] for path in state.checklists]:
                yield f"{commit[:12]} does more than tick the checklist"
        elif not (it := kept[commit]).keep or not _is_tree_of(repository, commit, it, withheld.get(commit)):
            yield f"{commit[:12]} is not the tree that was verified"
        elif (
            f"Loop-Evidence: {it.evidence_digest}" not in message.splitlines()
            or it.evidence.spec not in state.spec_digests
        ):
            yield f"{commit[:12]} names other evidence than the journal holds"


def _is_tree_of(repository: Repository, commit: str, judged: Judged, withheld: Withheld | None) -> bool:
    """A commit lacks the tester's files that were still red."""
    from loopctl.workspace.change import Change

    tree = repository.tree_of(commit)
    if not withheld:
        return tree == judged.evidence.tree
    if not repository.commit_of(withheld.whole):  # a clone of the branch alone
        return tree == withheld.tree
    return all(
        it.is_deleted and it.path in withheld.paths for it in Change(repository, judged.evidence.tree, tree).files
    )


def _head(repository: Repository, state: State, events: list[Event]) -> Point:
    from loopctl.loop.state.events import Confirmed

    if not state.commits:
        is_no_op = bool(state.ending and state.ending.state == "no_op")
        return Point(is_no_op, "the run had nothing to do" if is_no_op else "nothing was kept, so nothing is confirmed")
    head, tip = state.head.commit, repository.commit_of(f"refs/heads/{state.branch}")
    last = next((event for event in reversed(events) if isinstance(event, Confirmed)), None)
    is_merged = tip is None and bool(repository.git.maybe("for-each-ref", "--contains", head, "refs/heads"))
    if tip != head and not is_merged:
        return Point(False, f"{state.branch} is {f'at {tip[:12]}' if tip else 'gone'}; the run left it at {head[:12]}")
    if not last or not last.ok or (last.commit, last.evidence.tree) != (head, repository.tree_of(head)):
        is_unfinished = state.ending and state.ending.state not in ("success", "improved")
        why = f", as the run ended `{state.ending.state}`" if state.ending and is_unfinished else ""
        return Point(False, f"the head, {head[:12]}, was never confirmed in a fresh checkout{why}")
    if is_merged:
        return Point(True, f"{state.branch} is deleted, and another branch holds its confirmed head, {head[:12]}")
    return Point(True, f"the head of {state.branch} is the confirmed commit, {head[:12]}")
