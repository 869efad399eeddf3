"""Leave the machine tidy and all work within reach, whether a run ends or is found dead."""

from contextlib import suppress

from loopctl.engine.branch import align_branch, save_attempts, trailers
from loopctl.engine.run import Run
from loopctl.errors import LoopError
from loopctl.journal.backup import back_up
from loopctl.policy.totals import totals
from loopctl.state import events
from loopctl.state.records import Ending
from loopctl.text import listed
from loopctl.workspace.change import Change
from loopctl.workspace.checkout import Checkout
from loopctl.workspace.commits import commit_tree
from loopctl.workspace.files import remove
from loopctl.workspace.git import GitError
from loopctl.workspace.in_place import InPlace


def end(run: Run, ending: Ending) -> None:
    """The end is recorded last: a run that has one has nothing left to clear up."""
    try:
        _clear_up(run, {name: prepared.checkout for name, prepared in run.checkouts.lasting.items()})
    except (LoopError, OSError) as error:
        where = f"Its files stay in {run.state.work_dir} until it is resumed or cleaned"
        ending = Ending("error", f"{ending.reason}; then clearing up failed: {error}. {where}")
    try:
        figures = totals(run.state, ending)
        run.record(events.Ended(ending.state, ending.reason, ending.exit_code, ending.due, figures, ending.budget))
    except OSError as error:
        cause = f"The journal {run.folder.journal} cannot be written: {error.strerror}."
        raise LoopError(cause, f"Free some disk space, then `loopctl resume {run.state.run}`.") from error
    # A sandbox hides the journal but not git's objects, where a backup would give hidden checks away.
    if run.state.attempts and not any(check.is_secret for check in run.state.spec.all_checks):
        with suppress(GitError):
            back_up(run.repository, run.folder)


def recover(run: Run) -> None:
    """Clear up after a runner that was killed. Its processes must have been ended."""
    state, common_dir = run.state, run.repository.common_dir
    stale = [common_dir / f"refs/heads/{state.branch}.lock", *(common_dir / run.folder.ref("")).rglob("*.lock")]
    checkouts: dict[str, Checkout] = {}
    for slot in {1, *state.slots_at_work}:
        checkout = run.checkouts.checkout_of(slot)
        stale.append(checkout.index.with_suffix(".index.lock"))
        if isinstance(checkout, InPlace):
            checkouts |= {"1": checkout} if checkout.take_over_again(state.head.tree) else {}
        elif slot in state.slots_at_work and checkout.index.exists() and checkout.git_dir.exists():
            checkouts[str(slot)] = checkout
    for lock in stale:
        remove(lock)
    _clear_up(run, checkouts, was_killed=True)


def _clear_up(run: Run, checkouts: dict[str, Checkout], *, was_killed: bool = False) -> None:
    state = run.state
    users = checkouts.get("1") if isinstance(checkouts.get("1"), InPlace) else None
    if isinstance(users, InPlace):
        run.tell_of_put_back(users.put_back_untracked(run.folder.left_out_dir))
    # After a kill the user may have worked in their checkout too, so all that differs there is saved.
    for slot in sorted(state.slots_at_work | ({1} if users and was_killed else set())):
        _salvage(run, slot, checkouts.get(str(slot)))
    save_attempts(run, state.in_hand)
    align_branch(run)
    if isinstance(users, InPlace):
        users.switch(state.head.tree)
        users.point_head_at(state.head.commit)
        users.give_back()
    run.checkouts.clear()


def _salvage(run: Run, slot: int, checkout: Checkout | None) -> None:
    state, ref = run.state, None
    if checkout and checkout.root.is_dir():
        tree = checkout.snapshot(None).tree or checkout.git("write-tree")
        if tree != state.head.tree and all(tree != attempt.tree for attempt in state.in_hand):
            message = f"Unfinished edits of an interrupted run\n\n{trailers(state, iteration=state.iteration)}"
            ref = run.folder.ref(f"saved/{tree[:12]}")
            run.repository.set_refs({ref: commit_tree(run.repository, tree, state.head.commit, message)})
            if isinstance(checkout, InPlace):
                files = listed(Change(run.repository, state.head.tree, tree).paths)
                run.notice(f"Changes to {files} left your checkout. To have one back: git restore -s {ref} -- FILE")
    run.record(events.Salvaged(slot=slot, ref=ref))
