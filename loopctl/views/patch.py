"""A patch, for people to read or for `git apply`."""

import os
import stat
import sys
from collections.abc import Iterator

from loopctl.spec.forge_table import in_ci
from loopctl.views.lines import painted, takes_colour
from loopctl.views.safety import has_workflow_command, inert

_COLOURS = {"file": "1", "hunk": "36", "added": "32", "removed": "31"}


def classified(patch: str) -> Iterator[tuple[str, str]]:
    """Each line with its kind: file, hunk, added, removed or context."""
    in_heading = False
    for line in patch.removesuffix("\n").split("\n"):
        in_heading = line.startswith("diff --git ") or (in_heading and not line.startswith("@@"))
        yield "file" if in_heading else {"@": "hunk", "+": "added", "-": "removed"}.get(line[:1], "context"), line


def print_patch(patch: bytes) -> None:
    """Byte for byte where that is safe, and otherwise without anything that a terminal or a CI log would obey."""
    text = patch.decode(errors="replace")
    if not sys.stdout.isatty():
        if _is_a_file() or not ("\x1b" in text or (in_ci() and has_workflow_command(text))):
            sys.stdout.buffer.write(patch)
            return
        print("Parts of this patch were made harmless. Redirect it to a file for the exact bytes.", file=sys.stderr)
    sys.stdout.write(readable(text))


def readable(patch: str) -> str:
    """Harmless, and in colour if stdout takes it."""
    text = inert(patch)
    if not takes_colour(sys.stdout):
        return text
    return "".join(painted(line, _COLOURS.get(kind, "0")) + "\n" for kind, line in classified(text))


def _is_a_file() -> bool:
    return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
