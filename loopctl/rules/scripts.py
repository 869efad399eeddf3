"""The files that a check executes, as opposed to those that it reads or tries out."""

import posixpath
import re

from loopctl.shell.walk import Walk

_SOUNDS_LIKE_A_CHECK = re.compile(
    r"test|check|bench|verif|eval|score|measure|lint|valid|grade|metric|judge|(^|/)\.?(ci|scripts|tools|hack)[/.]", re.I
)


class Scripts(Walk):
    """Its `paths` are frozen. Some may not exist: creating them would take over the check."""

    def is_part_of_the_check(self, path: str, is_doubtful: bool) -> bool:
        if self.files.has(path):
            return not is_doubtful or bool(_SOUNDS_LIKE_A_CHECK.search(path))
        # The goal may be to write this program, but never to write its own check.
        return "." in posixpath.basename(path) and bool(_SOUNDS_LIKE_A_CHECK.search(path))
