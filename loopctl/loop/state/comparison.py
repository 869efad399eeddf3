"""What is known of a comparison: its tasks, and how each side's run on each has ended."""

from typing import Literal

from msgspec import Struct

from loopctl.loop.state.intervals import sign_test_p

Mode = Literal["repeat", "history", "lessons"]
SIGNIFICANCE = 0.05


class Task(Struct):
    id: str  # a commit, or the number of a repeat
    subject: str = ""


class Trial(Struct):
    task: str
    side: int  # 0 is A, and 1 is B
    run: str
    state: str
    reason: str
    solved: bool | None  # None where the run or its sealed tests could not start
    iterations: int
    kept: int
    agent_calls: int
    cost_usd: float | None

    @property
    def is_false_success(self) -> bool:
        return self.state == "success" and self.solved is False

    @property
    def outcome(self) -> str:
        if self.solved is None:
            return "unscored"
        if self.is_false_success:
            return "false success"
        return "solved" if self.solved else "not solved"


class Comparison(Struct):
    id: str  # the same for all shards
    mode: Mode
    base: str
    specs: list[str]
    loop: str  # the name under which A's memory lies
    notes: list[str] = []  # the ids of the lessons that only B is told
    shard: tuple[int, int] = (1, 1)
    tasks: list[Task] = []
    trials: list[Trial] = []
    skipped: dict[str, str] = {}  # by commit: why it gives no task
    spent_usd: float = 0  # as far as it is known, with the runs that were given up

    @property
    def due(self) -> list[tuple[Task, int]]:
        """The sides take turns to go first, so that drift hits both alike."""
        done = {(trial.task, trial.side) for trial in self.trials}
        sides = range(len(self.specs))
        order = ((task, side) for turn, task in enumerate(self.tasks) for side in sides[:: -1 if turn % 2 else 1])
        return [(task, side) for task, side in order if (task.id, side) not in done]

    @property
    def scored(self) -> list[list[Trial]]:
        """For each side, its trials of the tasks on which every side has a score, in the tasks' order."""
        by_key = {(trial.task, trial.side): trial for trial in self.trials if trial.solved is not None}
        sides = range(len(self.specs))
        tasks = [task.id for task in self.tasks if all((task.id, side) in by_key for side in sides)]
        return [[by_key[task, side] for task in tasks] for side in sides]


class PairedTest(Struct):
    only_a: int
    only_b: int
    p: float

    @property
    def is_beyond_chance(self) -> bool:
        return self.p < SIGNIFICANCE


def paired_test(a: list[Trial], b: list[Trial]) -> PairedTest:
    """A task that both solve, or neither, says nothing of which is better."""
    pairs = [(one.solved, other.solved) for one, other in zip(a, b, strict=True)]
    only_a = pairs.count((True, False))
    only_b = pairs.count((False, True))
    return PairedTest(only_a, only_b, sign_test_p(only_a, only_b))
