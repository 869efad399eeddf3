"""Keep git from converting a file that was committed without the conversion that its attributes ask for."""

import hashlib
from pathlib import Path

from loopctl.workspace.git import Git, GitError
from loopctl.workspace.listing import limited_to

_SHA1_DIGITS = 40
_BLOCK_BYTES = 64 * 1024


def is_blob(path: Path, blob: str) -> bool:
    """Whether the file holds exactly that blob's bytes."""
    start = hashlib.new("sha1" if len(blob) == _SHA1_DIGITS else "sha256", b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: start).hexdigest() == blob


def committed_with_crlf(git: Git, root: Path, paths: list[str]) -> dict[str, str]:
    """The attributes of those files that have CRLF in git too, although an attribute says `text` or `eol`."""
    suspects = {path for path in paths if _has_crlf(root / path)}
    if not suspects:
        return {}
    found = {}
    for record in git.records("ls-files", "-z", "--eol", *limited_to(sorted(suspects))):
        facts, _, path = record.partition("\t")
        in_git, _, attributes = facts.split(maxsplit=2)
        if path in suspects and in_git in ("i/crlf", "i/mixed") and attributes.startswith("attr/text"):
            found[path] = attributes
    return found


def is_as_checked_out(git: Git, root: Path, path: str) -> bool:
    try:
        return git.raw("cat-file", "--filters", f":0:{path}") == (root / path).read_bytes()
    except GitError:
        return False


def _has_crlf(path: Path) -> bool:
    if path.is_symlink():
        return False
    with path.open("rb") as file:
        return any(b"\r" in block for block in iter(lambda: file.read(_BLOCK_BYTES), b""))
