"""The run's branch and refs. They follow the journal, never the other way round."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from textwrap import indent

from loopctl.loop.run import Run
from loopctl.loop.state.events import CommitsAppeared, Notice
from loopctl.loop.state.records import Attempt
from loopctl.loop.state.state import State
from loopctl.redaction import cleared
from loopctl.system.interrupts import Interrupted
from loopctl.system.outages import waiting_at_most
from loopctl.text import clip, one_line, printable
from loopctl.workspace.commits import commit_for_branch, commit_tree, tree_with_files
from loopctl.workspace.git import despite_gc
from loopctl.workspace.hooks import CHECK_MESSAGE, PREPARE_MESSAGE, script_of
from loopctl.workspace.in_place import TakenBack
from loopctl.workspace.remote import Remote, RemoteError
from loopctl.workspace.repository import is_checked_out, is_moved_by_user


def trailers(state: State, **more: object) -> str:
    return "".join(f"Loop-{key.title()}: {value}\n" for key, value in {"run": state.run, **more}.items())


def commit_message(state: State, attempt: Attempt) -> str:
    """An agent can read the log, and it may be pushed. So this holds no secret, and nothing of a hidden check."""
    summary = "" if attempt.status == "blocked" else attempt.summary  # then it is a question, and names no change
    task = state.added_tasks.get(attempt.task or "")
    subject = f"M{task.name[1:]}" if task and task.is_sync else summary
    subject = cleared(subject) or f"{state.spec.name}: iteration {attempt.iteration}"
    paragraphs = [clip(subject, 100), *([subject] if len(subject) > 100 else [])]
    # Indented, so that no line of the agent's reads as a trailer or a comment.
    paragraphs += [f"Notes:\n{indent(cleared(printable(attempt.notes)), '  ')}"] if attempt.notes else []
    if steps := [f"  {it.name}: {cleared(it.summary) or '(no summary)'}" for it in attempt.line[1:]]:
        paragraphs.append("\n".join(["It goes on from these attempts:", *reversed(steps)]))
    paragraphs.append(f"Verdict: {one_line(cleared(attempt.reason_to_share), 500)}.")
    paragraphs.append(trailers(state, iteration=attempt.iteration, evidence=attempt.evidence_digest or "none"))
    return "\n\n".join(paragraphs)


def save_attempts(run: Run, attempts: Sequence[Attempt]) -> dict[str, str]:
    """Give each attempt that changed anything a commit and a ref. Returns the commits by name."""
    state, changed = run.state, [attempt for attempt in attempts if attempt.changed_anything]

    def save() -> dict[str, str]:
        commits = {a.name: commit_tree(run.repository, a.tree, a.parent, commit_message(state, a)) for a in changed}
        run.repository.set_refs({attempt.ref(state.run): commits[attempt.name] for attempt in changed})
        return commits

    return despite_gc(save) if changed else {}


def has_message_hooks(run: Run) -> bool:
    is_there = (script_of(run.repository, name) for name in (PREPARE_MESSAGE, CHECK_MESSAGE))
    return run.state.spec.workspace.hooks and any(is_there)


def next_commit(run: Run, make_tree: Callable[[], str], message: str, merges: Sequence[str] = ()) -> tuple[str, str]:
    """A commit on top of the head, and its tree. A ref holds it before the journal names it."""

    def commit() -> tuple[str, str]:
        tree = make_tree()
        worded = message
        if has_message_hooks(run):
            from loopctl.loop.commit_messages import message_for_commit

            worded = message_for_commit(run, tree, message)
        made = commit_for_branch(run.repository, tree, run.state.head.commit, worded, merges)
        run.repository.hold(run.folder.ref("tip"), made)
        return made, tree

    return despite_gc(commit)


def commit_aside(run: Run, tree: str, files: Mapping[str, bytes | None]) -> tuple[str, str]:
    """A commit of `tree` with `files`, on top of the head but on no branch, and its tree."""

    def commit() -> tuple[str, str]:
        whole = tree_with_files(run.repository, tree, files)
        made = commit_tree(run.repository, whole, run.state.head.commit, "Tests that are not on the branch yet\n")
        run.repository.set_refs({run.folder.ref(f"tests/{made[:12]}"): made})
        return made, whole

    return despite_gc(commit)


def hold_head(run: Run) -> None:
    """Keep the run's commits from `git gc`, whatever becomes of its branch and of the one that it started from."""
    run.repository.set_refs({run.folder.ref("tip"): run.state.head.commit})


def release_base(run: Run) -> None:
    """A run that made nothing leaves no ref, unless no branch has its base."""
    state, branch = run.state, run.state.started.base_branch
    has_made_nothing = not (state.attempts or state.work.in_hand or state.commits)
    if has_made_nothing and branch and run.repository.is_ancestor(state.base, f"refs/heads/{branch}"):
        run.repository.set_refs({run.folder.ref("tip"): None})


def move_branch(run: Run) -> None:
    """The journal has just gained a commit."""
    state = run.state
    is_first = len(state.commits) == 1 and not state.started.in_place
    if state.commits_to_merge or not _move_if_free(run, None if is_first else _last_two_heads(state)[0]):
        align_branch(run, may_lag=True)


def align_branch(run: Run, *, may_lag: bool = False) -> None:
    """Bring the branch to the journal's head, unless that would undo what the user did. A kill may leave a lag."""
    state = run.state
    expected = _last_two_heads(state) if may_lag else [state.head.commit]
    if state.started.in_place:
        _align_in_place(run, expected)
        return
    while state.commits and (tip := run.repository.commit_of(f"refs/heads/{state.branch}")) != state.head.commit:
        is_persons = tip is not None and any(task.merges == tip for task in state.added_tasks.values())
        if is_persons and tip and not run.repository.is_ancestor(tip, state.head.commit):
            return  # until it is merged
        if not (is_persons or tip in (None, *expected)) or not _move_if_free(run, tip):
            _leave_branch_to_the_user(run)


def note_pushed_commits(run: Run) -> None:
    """Nobody can tell who pushed to the delivered branch while agents were at work."""
    state, delivery = run.state, run.state.delivery
    if not delivery.branch:
        return
    ref = f"refs/heads/{delivery.branch}"
    try:
        with waiting_at_most(0):
            tip = Remote(run.repository, delivery.remote).refs(ref).get(ref)
    except (RemoteError, Interrupted):
        run.record(CommitsAppeared([], is_remote_unseen=True))
        return
    known = (state.head.commit, *state.commits_to_merge)
    if tip and not any(run.repository.is_ancestor(tip, commit) for commit in known):
        run.record(CommitsAppeared([tip], is_remote_unseen=False))
        what = f"{delivery.remote}/{delivery.branch} gained commits during the run."
        run.notice(f"{what} An agent may have pushed them, so `loopctl sync` judges them as an agent's work.")
    elif state.is_remote_unseen:
        run.record(CommitsAppeared([], is_remote_unseen=False))


def _last_two_heads(state: State) -> list[str]:
    return [state.started.base, *state.commits[-2:]][-2:]


def _move_if_free(run: Run, tip: str | None) -> bool:
    state = run.state
    if not state.started.in_place and is_checked_out(run.repository, state.branch, besides=run.work_dir):
        return False
    if state.started.in_place and is_moved_by_user(run.repository, state.branch, [tip or ""]):
        return False
    return run.repository.move_branch(state.branch, state.head.commit, expected=tip)


def _leave_branch_to_the_user(run: Run) -> None:
    state, taken = run.state, run.repository.refs(f"refs/heads/{run.state.started.branch}-*")
    names = (f"{state.started.branch}-{number}" for number in itertools.count(2))
    name = next(name for name in names if f"refs/heads/{name}" not in taken and name != state.branch)
    text = f"{state.branch} was changed or checked out during the run, so it stays as it is. The run goes on in {name}."
    run.record(Notice(text, branch=name))


def _align_in_place(run: Run, expected: list[str]) -> None:
    """The agent's own commits are taken off the branch, as its change is judged whole. The user's end the run."""
    state, ref = run.state, f"refs/heads/{run.state.branch}"
    tip = run.repository.commit_of(ref)
    if is_moved_by_user(run.repository, state.branch, expected):
        raise TakenBack(state.branch)
    if tip == state.head.commit:
        return
    if tip and tip not in (state.base, *state.commits):
        saved = run.folder.ref(f"saved/{tip[:12]}")
        run.repository.set_refs({saved: tip})
        run.notice(f"A commit that the agent made was taken off {state.branch}. It is kept at {saved}.")
    if not run.repository.move_branch(state.branch, state.head.commit, expected=tip):
        raise TakenBack(state.branch)
