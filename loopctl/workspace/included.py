"""The ignored files that `.worktreeinclude` asks to have in every worktree."""

from loopctl.workspace.files import is_folder, parents
from loopctl.workspace.git import GitError, nul_separated
from loopctl.workspace.repository import Repository

LIST = ".worktreeinclude"


def included_paths(repository: Repository) -> list[str]:
    """Its patterns are those of a .gitignore. Only what git ignores counts, as in the agent CLIs that read it."""
    if not (repository.root / LIST).is_file():
        return []
    listing = ("ls-files", "-z", "-o", "-i", f"--exclude-from={LIST}")
    found = {path.removesuffix("/") for path in repository.git.records(*listing, "--directory")}
    found -= {parent for path in found for parent in parents(path)}  # listed only for what they hold
    ignored = _ignored(repository, found)
    if folders := [path for path in found - ignored if is_folder(repository.root / path)]:
        ignored |= _ignored(repository, set(repository.git.records(*listing, "--", *folders)))
    return sorted(ignored)


def _ignored(repository: Repository, paths: set[str]) -> set[str]:
    git = repository.git.with_env(GIT_LITERAL_PATHSPECS="0")
    try:
        return set(git.records("check-ignore", "-z", "--stdin", stdin=nul_separated(paths)))
    except GitError as error:
        if error.stderr:
            raise
        return set()
