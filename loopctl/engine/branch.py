"""The run's branch and refs. They follow the journal, never the other way round."""

from collections.abc import Sequence

from loopctl.engine.run import Run
from loopctl.state.fold import State
from loopctl.state.records import Attempt
from loopctl.text import clip, one_line
from loopctl.workspace.commits import commit_tree


def trailers(state: State, **more: object) -> str:
    return "".join(f"Loop-{key.title()}: {value}\n" for key, value in {"run": state.run, **more}.items())


def commit_message(state: State, attempt: Attempt) -> str:
    """An agent can read the log, so this holds nothing of a hidden check."""
    subject = attempt.summary or f"{state.spec.name}: iteration {attempt.iteration}"
    paragraphs = [clip(subject, 100), *([subject] if len(subject) > 100 else [])]
    paragraphs.append(f"Verdict: {one_line(attempt.reason_for_agent, 500)}.")
    paragraphs.append(trailers(state, iteration=attempt.iteration, evidence=attempt.evidence_digest or "none"))
    return "\n\n".join(paragraphs)


def save_attempts(run: Run, attempts: Sequence[Attempt]) -> dict[str, str]:
    """Give each attempt that changed anything a commit and a ref. Returns the commits by name."""
    state, changed = run.state, [attempt for attempt in attempts if attempt.changed_anything]
    commits = {a.name: commit_tree(run.repository, a.tree, a.parent, commit_message(state, a)) for a in changed}
    if commits:
        run.repository.set_refs({attempt.ref(state.run): commits[attempt.name] for attempt in changed})
    return commits


def move_branch(run: Run) -> None:
    run.repository.set_refs({f"refs/heads/{run.state.branch}": run.state.head.commit})


def align_branch(run: Run) -> None:
    """Put the branch where the journal says. A tip that the journal does not know is saved first."""
    state, ref = run.state, f"refs/heads/{run.state.branch}"
    tip = run.repository.commit_of(ref)
    wanted = state.head.commit if state.commits or state.started.in_place else None
    if tip == wanted:
        return
    if tip and tip not in (state.base, *state.commits):
        saved = run.folder.ref(f"saved/{tip[:12]}")
        run.repository.set_refs({saved: tip})
        run.notice(f"A commit that the loop did not make was taken off {state.branch}. It is kept at {saved}.")
    run.repository.set_refs({ref: wanted})
