"""`max_changed_lines`: one iteration stays small enough to review."""

from collections.abc import Iterator

from loopctl.rules.violation import Violation
from loopctl.spec.model import Rules
from loopctl.text import plural
from loopctl.workspace.change import MOST_DIFF_BYTES, Change


def violations(rules: Rules, change: Change) -> Iterator[Violation]:
    if change.is_too_large:
        text = f"The diff is larger than {MOST_DIFF_BYTES // 10**6} MB, which is more than loopctl checks."
        yield Violation("max_changed_lines", "", f"{text} Take a smaller step, and leave generated files out.")
    limit = rules.max_changed_lines
    if limit is not None and change.changed_line_count > limit:
        size = plural(change.changed_line_count, "line")
        text = f"The change adds or removes {size}, and rules.max_changed_lines allows {limit:,}. Take a smaller step."
        yield Violation("max_changed_lines", "", text)
