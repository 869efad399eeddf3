"""What a kind of check is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from loopctl.languages.probes import Selection
from loopctl.spec.model import AgentSpec
from loopctl.system.shell import Shell
from loopctl.workspace.change import Change

if TYPE_CHECKING:
    from loopctl.checks.line_count import LineCount
    from loopctl.checks.runners.warm_pytest import WarmPytest


@dataclass(frozen=True)
class CriterionVerdict:
    criterion: int  # from 1
    passed: bool | None
    evidence: str = ""
    better: str = ""  # "A", "B" or "same", from a judge that compares


@dataclass(frozen=True)
class JudgeContext:
    """What judges may see, and the way to ask one."""

    goal: str
    work_item: str
    change: Change
    ask: Callable[[AgentSpec | None, str], Sequence[CriterionVerdict]]
    keep_artifacts: Callable[[], None]  # once the evidence is in, as judges get their pictures from the run


@dataclass(frozen=True)
class CheckContext:
    """Where a check runs."""

    shell: Shell  # at the root of the checkout
    scratch: Path  # an empty folder outside the checkout, writable inside the sandbox too
    log: Path
    is_test_file: Callable[[str], bool]  # takes a path relative to the checkout
    judging: JudgeContext | None = None
    line_count: "LineCount | None" = None
    lead: Selection | None = None  # cases to try first, where the runner can
    warm: "WarmPytest | None" = None  # to run a part in
