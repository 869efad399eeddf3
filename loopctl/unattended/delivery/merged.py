"""Tell whether a run's work has reached a branch."""

from loopctl.workspace.repository import Repository


def is_merged(repository: Repository, run: str, branch: str, target: str) -> bool:
    """By a merge, by a rebase or squash that kept the trailers, or by a squash that left the same files."""
    fork = repository.git.maybe("merge-base", branch, target)
    if not fork:
        return False
    if repository.git("rev-list", "-1", "--fixed-strings", f"--grep=Loop-Run: {run}", f"{fork}..{target}"):
        return True
    return not repository.differing_paths(fork, branch) & repository.differing_paths(branch, target)
