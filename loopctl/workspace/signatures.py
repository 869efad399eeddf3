"""What git says of a commit's signature."""

from loopctl.text import one_line
from loopctl.workspace.git import GitError
from loopctl.workspace.repository import Repository

# By the letters of git's `%G?`. `git verify-commit` alone would take a GPG key that nobody trusts.
_FAULTS = {
    "B": "has a bad signature",
    "U": "is signed by a key that is not trusted, or is not in `gpg.ssh.allowedSignersFile` for that date",
    "X": "has a signature that has expired",
    "Y": "is signed by a key that has expired",
    "R": "is signed by a key that is revoked",
    "E": "is signed by a key that this machine lacks",
}


def signature_fault(repository: Repository, commit: str) -> str | None:
    """None for a good signature by a trusted key."""
    header = repository.git("cat-file", "commit", commit).partition("\n\n")[0]
    if "\ngpgsig" not in header:
        return "is not signed"
    status = repository.git.maybe("log", "-1", "--no-show-signature", "--format=%G?", commit)
    signers = repository.git.maybe("config", "--type=path", "gpg.ssh.allowedSignersFile")
    if status == "U" and "SSH SIGNATURE" in header and signers and not (repository.root / signers).exists():
        return f"cannot be checked: `gpg.ssh.allowedSignersFile` is {signers}, which does not exist"
    if status in _FAULTS:
        return _FAULTS[status]
    try:
        repository.git("verify-commit", commit)  # it heeds `gpg.minTrustLevel`, and says what is not set up
    except GitError as error:
        return f"has a signature that git does not accept: {one_line(error.stderr, 300)}"
    return None if status == "G" else "has a signature that git does not call good"
