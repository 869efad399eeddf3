"""Find the commit at which the checked-out work left another branch."""

from loopctl.errors import UsageError
from loopctl.text import one_line
from loopctl.workspace.repository import Repository

_USUAL_NAMES = ("main", "master", "trunk")
_DEEPEN = "Fetch the history: `git fetch --unshallow`, or `fetch-depth: 0` in actions/checkout."


def fork_point(repository: Repository, revision: str | None) -> str:
    """With no revision, that of the default branch."""
    repository.require_head()
    names = _default_branches(repository) if revision is None else [revision]
    tips = [tip for name in names if (tip := repository.commit_of(name))]
    # Given several, git answers with the latest point that HEAD shares with any of them.
    if tips and (commit := repository.git.maybe("merge-base", "HEAD", *tips)):
        return commit
    is_shallow = repository.is_shallow()
    name = one_line(names[0]).removeprefix("refs/heads/").removeprefix("refs/remotes/") if names else ""
    if tips and is_shallow:
        raise UsageError(f"This clone is shallow, and lacks the commit at which HEAD left {name}.", _DEEPEN)
    if tips:
        raise UsageError(f"HEAD and {name} have no commit in common.", "Name the right branch with --base.")
    if revision is not None:
        fix = f"Fetch that branch. This clone is also shallow. {_DEEPEN}" if is_shallow else "Correct it, or fetch it."
        raise UsageError(f"--base is `{name}`, which names no commit here.", fix)
    where = "HEAD is detached, and there" if not repository.current_branch() else "There"
    raise UsageError(
        f"{where} is no default branch to compare with: no origin/HEAD, {', '.join(_USUAL_NAMES)}.",
        "Name one with --base REF; `--base HEAD` checks only what is not committed."
        + (f" This clone is also shallow. {_DEEPEN}" if is_shallow else ""),
    )


def _default_branches(repository: Repository) -> list[str]:
    """The remote's and the local one, as either may be ahead. On the branch itself, unpushed commits are the work."""
    remotes = sorted(repository.git("remote").splitlines(), key=lambda remote: remote != "origin")
    heads = (repository.git.maybe("symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD") for remote in remotes)
    declared = [head.split("/", 3)[-1] for head in heads if head]
    for name in filter(None, (*declared, repository.git.maybe("config", "init.defaultBranch"), *_USUAL_NAMES)):
        shared = [ref for remote in remotes if repository.commit_of(ref := f"refs/remotes/{remote}/{name}")]
        local = f"refs/heads/{name}"
        has_local = repository.commit_of(local) and not (shared and repository.current_branch() == name)
        if found := [*shared, *([local] if has_local else [])]:
            return found
    return []
