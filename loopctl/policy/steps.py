"""The pieces of work that `next_step` can choose. Doing one of them twice is harmless."""

from dataclasses import dataclass

from loopctl.spec.model import Check, Task
from loopctl.state.records import Ending


@dataclass(frozen=True)
class ListTasks:
    pass


@dataclass(frozen=True)
class ReadHead:
    """The baseline, or the checks that a task brings with it."""

    checks: tuple[Check, ...]


@dataclass(frozen=True)
class StartTask:
    task: Task


@dataclass(frozen=True)
class EndTask:
    task: Task
    is_done: bool


@dataclass(frozen=True)
class Consult:
    pass


@dataclass(frozen=True)
class Escalate:
    pass


@dataclass(frozen=True)
class Begin:
    pass


@dataclass(frozen=True)
class Propose:
    slots: tuple[int, ...]


@dataclass(frozen=True)
class Verify:
    slots: tuple[int, ...]


@dataclass(frozen=True)
class Settle:
    pass


@dataclass(frozen=True)
class Confirm:
    pass


@dataclass(frozen=True)
class AskHuman:
    check: Check


@dataclass(frozen=True)
class AskField:
    check: Check


@dataclass(frozen=True)
class Conclude:
    ending: Ending


@dataclass(frozen=True)
class Unseal:
    pass


@dataclass(frozen=True)
class Deliver:
    pass


@dataclass(frozen=True)
class End:
    ending: Ending


Step = (
    ListTasks
    | ReadHead
    | StartTask
    | EndTask
    | Consult
    | Escalate
    | Begin
    | Propose
    | Verify
    | Settle
    | Confirm
    | AskHuman
    | AskField
    | Conclude
    | Unseal
    | Deliver
    | End
)
