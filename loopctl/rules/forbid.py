"""`forbid`: regular expressions that no added line may match."""

import re
from collections.abc import Iterator

from loopctl.rules.violation import Violation
from loopctl.spec.model import Rules
from loopctl.workspace.change import Change


def violations(rules: Rules, change: Change) -> Iterator[Violation]:
    for pattern in rules.forbid:
        search, told = re.compile(pattern).search, set()
        for line in change.added_lines:
            if line.path not in told and search(line.text.removesuffix("\r")):
                told.add(line.path)
                text = f"{line.path}:{line.number} adds a line that matches `{pattern}`, which rules.forbid refuses."
                yield Violation("forbid", line.path, text)
