"""The pieces of work that `next_step` can choose. Doing one of them twice is harmless."""

from typing import Literal

from msgspec import Struct

from loopctl.loop.state.events import AddedTask
from loopctl.loop.state.records import Ending
from loopctl.spec.model import Check, Task, TesterTime
from loopctl.verify.findings import Excuse


class Step(Struct): ...


class ListTasks(Step): ...


class ReadHead(Step):
    """The baseline, or the checks that a task brings with it."""

    checks: tuple[Check, ...]


class Stage(Step): ...


class CommitTests(Step):
    """Those of the tester's that pass, and that no attempt has brought to the branch."""


class StartTask(Step):
    task: Task


class SwitchTask(Step):
    task: str


class Dispatch(Step):
    role: Literal["maker", "tester"]
    slot: int


class AwaitDraft(Step): ...


class TakeDraft(Step): ...


class BeginMerge(Step):
    task: AddedTask


class EndTask(Step):
    task: Task
    outcome: Literal["done", "stalled", "blocked"]


class AskTester(Step):
    when: TesterTime


class Attack(Step): ...


class Consult(Step): ...


class Escalate(Step): ...


class Begin(Step): ...


class Propose(Step):
    slots: tuple[int, ...]


class Verify(Step):
    slots: tuple[int, ...]


class Settle(Step): ...


class TakeApproved(Step):
    """Bring back the attempt that a person approved, on top of the head."""

    question: str


class DisputeClaim(Step):
    left_red: dict[str, Excuse]


class Confirm(Step): ...


class AskHuman(Step):
    check: Check


class AskField(Step):
    check: Check


class Conclude(Step):
    ending: Ending


class Unseal(Step): ...


class DeliverWork(Step): ...


class End(Step):
    ending: Ending
