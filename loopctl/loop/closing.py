"""Leave the machine tidy and all work within reach, whether a run ends or is found dead."""

from contextlib import suppress

from loopctl.errors import LoopError
from loopctl.loop.branch import align_branch, hold_head, note_pushed_commits, release_base, save_attempts, trailers
from loopctl.loop.journal.runs import back_up
from loopctl.loop.policy.proof import totals
from loopctl.loop.run import Run
from loopctl.loop.state import events
from loopctl.loop.state.records import Ending
from loopctl.text import listed
from loopctl.workspace.change import Change
from loopctl.workspace.checkout import Checkout
from loopctl.workspace.commits import save_tree
from loopctl.workspace.files import remove
from loopctl.workspace.git import GitError
from loopctl.workspace.in_place import InPlace, TakenBack
from loopctl.workspace.worktree import is_of_another_repository, remove_work_dir, work_dir_for


def end(run: Run, ending: Ending) -> None:
    """The end is recorded last: a run that has one has nothing left to clear up."""
    try:
        _clear_up(run, {name: prepared.checkout for name, prepared in run.checkouts.lasting.items()})
        if ending.state in ("no_op", "error"):
            release_base(run)
    except (LoopError, OSError) as error:
        where = f"Its files stay in {run.work_dir} until it is resumed or cleaned"
        ending = Ending("error", f"{ending.reason}; then clearing up failed: {error}. {where}")
    try:
        record_end(run, ending)
    except OSError as error:
        cause = f"The journal {run.folder.journal} cannot be written: {error.strerror}."
        raise LoopError(cause, f"Free some disk space, then `loopctl resume {run.state.run}`.") from error
    # A sandbox hides the journal but not git's objects, where a backup would give hidden checks away.
    if run.state.attempts and not any(check.is_secret for check in run.state.spec.all_checks):
        with suppress(GitError):
            back_up(run.repository, run.folder)


def record_end(run: Run, ending: Ending) -> None:
    figures = totals(run.state, ending)
    run.record(
        events.Ended(
            ending.state,
            ending.reason,
            ending.exit_code,
            ending.due,
            figures,
            ending.budget,
            ending.needs_new_run,
            ending.by_stop_command,
        )
    )


def recover(run: Run) -> None:
    """Clear up after a runner that was killed. Its processes must have been ended."""
    state, common_dir = run.state, run.repository.common_dir
    if is_of_another_repository(run.repository, run.work_dir):
        remove_work_dir(run.repository, run.work_dir)  # only our copy of git's notes on its worktrees
        run.work_in(work_dir_for(run.repository, state.run))
    stale = [common_dir / f"refs/heads/{state.branch}.lock", *(common_dir / run.folder.ref("")).rglob("*.lock")]
    checkouts: dict[str, Checkout] = {}
    for slot in {1, *state.slots_at_work}:
        checkout = run.checkouts.checkout_of(slot)
        may_hold_work = isinstance(checkout, InPlace) or slot in state.slots_at_work
        if may_hold_work and checkout.take_over_again(state.head.work_tree):
            checkouts[str(slot)] = checkout
    for lock in stale:
        remove(lock)
    _clear_up(run, checkouts, was_killed=True)
    run.work_in(work_dir_for(run.repository, state.run))


def _clear_up(run: Run, checkouts: dict[str, Checkout], *, was_killed: bool = False) -> None:
    state, users = run.state, checkouts.get("1")
    hold_head(run)
    save_attempts(run, [attempt for work in state.all_work for attempt in work.in_hand])
    for slot in sorted(state.slots_at_work - ({1} if isinstance(users, InPlace) else set())):
        _salvage(run, slot, checkouts.get(str(slot)))
    if isinstance(users, InPlace):
        _give_back(run, users, was_killed=was_killed)
    else:
        with suppress(TakenBack):
            align_branch(run, may_lag=was_killed)
    run.caller.tell_of_users_files()
    if was_killed or run.caller.has_called:
        note_pushed_commits(run)
    run.store.end_warm_runners()
    run.checkouts.clear()


def _give_back(run: Run, users: InPlace, *, was_killed: bool) -> None:
    state, left_out_dir, restored = run.state, run.folder.left_out_dir, []
    try:
        align_branch(run, may_lag=was_killed)
        if 1 not in state.slots_at_work:
            users.accept_untracked_edits()
        run.tell_of_put_back(users.put_back_untracked(left_out_dir))
        # After a kill the user may have worked in their checkout too, so all that differs there is saved.
        if was_killed or 1 in state.slots_at_work:
            _salvage(run, 1, users)
        users.switch(state.head.tree)
        users.point_head_at(state.head.commit)
        restored = users.restore_edits()
    except TakenBack:
        if 1 in state.slots_at_work:
            _salvage(run, 1, users, is_undone=False)
        users.set_aside_untracked()
    _tell_of_edits(run, users, restored)
    users.give_back()


def _tell_of_edits(run: Run, users: InPlace, restored: list[str]) -> None:
    if restored:
        run.notice(f"Changes to {listed(restored)} were not the agent's. They are in your checkout, uncommitted.")
    if undone := {path: edits.ref for edits in users.saved_edits for path in edits.paths if path not in restored}:
        run.notice(
            f"Changes to {listed(list(undone))} left your checkout. Each version is saved under "
            f"{run.folder.ref('saved/')}. To have one back: git restore -s {next(iter(undone.values()))} -- FILE"
        )
    if edited := sorted(set(users.edited_untracked)):
        earlier = f"Their earlier versions are in {run.folder.left_out_dir}."
        run.notice(f"Untracked files of yours changed during the run, and stay so: {listed(edited)}. {earlier}")
    if moved := sorted(set(users.moved_aside)):
        run.notice(f"New files that no commit can hold were moved to {run.folder.left_out_dir}: {listed(moved)}.")


def _salvage(run: Run, slot: int, checkout: Checkout | None, *, is_undone: bool = True) -> None:
    state, ref = run.state, None
    if checkout and checkout.root.is_dir():
        tree = checkout.snapshot(None).tree
        attempts = filter(None, [*state.work.in_hand, state.work.origin])
        if tree not in (state.head.tree, state.head.work_tree, *(attempt.tree for attempt in attempts)):
            message = f"Unfinished edits of an interrupted run\n\n{trailers(state, iteration=state.iteration)}"
            ref = run.folder.ref(f"saved/{tree[:12]}")
            save_tree(run.repository, ref, tree, state.head.commit, message)
            if isinstance(checkout, InPlace) and is_undone:
                files = listed(Change(run.repository, state.head.tree, tree).paths)
                run.notice(f"Changes to {files} left your checkout. To have one back: git restore -s {ref} -- FILE")
    run.record(events.Salvaged(slot=slot, ref=ref))
