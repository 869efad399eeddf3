"""A loop spec with its params filled in and every default settled."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Literal

Kind = Literal["run", "metric", "field", "judge", "human"]
Role = Literal["goal", "guard", "final", "sealed"]
Keep = Literal["improved", "not_worse"]
TesterTime = Literal["before", "after"]
Until = Literal["pass", "done"]
KeyPath = tuple[str | int, ...]  # the way to a value in a spec's document

LEVELS = {1: "deterministic", 2: "rule", 3: "field truth", 4: "model judge", 5: "human"}
DEFAULT_ITERATIONS = 10
DEFAULT_STALL = 3


@dataclass(frozen=True)
class AgentSpec:
    use: str  # a name in agent_table.py, or "command" or "acp"
    command: str | None = None
    model: str | None = None
    api_base: str | None = None
    timeout_seconds: float = 1800
    max_turns: int | None = None
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)

    @property
    def label(self) -> str:
        name = f"acp:{self.program}" if self.use == "acp" else self.use
        return f"{name} ({self.model})" if self.model else name

    @property
    def program(self) -> str:
        """Of an ACP agent, the first word of its command. That may be one of the CLIs in agent_table.py."""
        words = (self.command or "").split() if self.use == "acp" else []
        return next((word.strip("'\"").rpartition("/")[2] for word in words if "=" not in word), self.use)

    @property
    def identity(self) -> tuple[str | None, ...]:
        """Agents that share it are one mind, whose review of each other's work counts for little."""
        return self.use, self.command, self.model, self.api_base

    @property
    def digest(self) -> str:
        """Agents that share it share a usage limit. Other `args` or `env` may mean another account."""
        return sha256(ascii((self.identity, self.args, sorted(self.env.items()))).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Check:
    name: str  # unique in the whole spec, tasks included
    kind: Kind
    command: str = ""  # of a run, metric or field check
    role: Role = "goal"
    level: int = 1
    timeout_seconds: float = 600
    hidden: bool = False
    overlay: str | None = None
    repeats: int = 1
    # run
    cases: str = "auto"
    junit: str | None = None
    count: str | None = None
    exit_codes: tuple[int, ...] | None = None  # None: 0 and 1 for a count, else any
    # metric
    direction: Literal["min", "max"] = "min"
    target: float | None = None
    pattern: str | None = None
    min_gain: float = 0
    min_gain_is_relative: bool = False  # `2%` is 0.02, relative
    # field
    after_seconds: float = 3600
    within_seconds: float = 172800
    # judge
    criteria: tuple[str, ...] = ()
    judges: tuple[AgentSpec, ...] = ()  # empty: the maker's agent
    evidence: str | None = None
    # human
    question: str = ""
    origin: KeyPath = field(default=(), compare=False, repr=False)  # where it is written, for findings

    @property
    def is_goal(self) -> bool:
        return self.role in ("goal", "final")

    @property
    def is_open_metric(self) -> bool:
        return self.kind == "metric" and self.target is None and self.is_goal

    @property
    def is_secret(self) -> bool:
        """Whether the agent must not learn what it runs."""
        return self.hidden or self.role == "sealed"

    @property
    def is_deferred(self) -> bool:
        """Whether the run parks for the answer."""
        return self.kind in ("field", "human")


@dataclass(frozen=True)
class Rules:
    protect: tuple[str, ...] = ("auto",)
    only: tuple[str, ...] = ()
    keep_cases: bool = True
    max_changed_lines: int | None = None
    forbid: tuple[str, ...] = ()
    secrets: bool = True
    require_new_test: bool = False
    test_changes: Literal["ask", "judge", "allow", "never"] = "ask"
    test_changes_judge: AgentSpec | None = None
    test_aware_source: bool = True


@dataclass(frozen=True)
class Tester:
    by: AgentSpec | None = None  # None: the maker's agent
    when: tuple[TesterTime, ...] = ("before", "after")
    rounds: int = 2


@dataclass(frozen=True)
class Verification:
    checks: tuple[Check, ...] = ()
    rules: Rules = Rules()
    declared_level: int | None = None
    keep: Keep | None = None  # None: not_worse while the loop waits for a claim, else improved
    repairs: int = 1
    tester: Tester | None = None


@dataclass(frozen=True)
class Stop:
    """The stopping rule. None is "no such limit"; time is always finite."""

    until: Until = "pass"
    max_iterations: int | None = DEFAULT_ITERATIONS
    max_iterations_is_default: bool = True  # the default is granted once for each task
    max_seconds: float = 3600
    max_cost_usd: float | None = None
    max_cost_per_day_usd: float | None = None
    max_tokens: int | None = None
    max_stall: int | None = DEFAULT_STALL
    streak: int = 1


@dataclass(frozen=True)
class Trigger:
    schedule: str | None = None
    timezone: str = "UTC"
    events: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    when: str | None = None

    @property
    def is_unattended(self) -> bool:
        return bool(self.schedule or self.events)


@dataclass(frozen=True)
class Memory:
    history: int = 5
    lessons: int = 20
    remote: str | None = None


@dataclass(frozen=True)
class Service:
    run: str
    ready: str | None = None
    timeout_seconds: float = 60  # how long it may take to become ready


@dataclass(frozen=True)
class Sandbox:
    network: bool = True
    writable: tuple[str, ...] = ()


@dataclass(frozen=True)
class Workspace:
    base: str = "HEAD"
    setup: str | None = None
    copy: tuple[str, ...] = ("auto",)
    link: tuple[str, ...] = ()
    services: tuple[Service, ...] = ()
    sandbox: Sandbox | None = None
    hooks: bool = True


@dataclass(frozen=True)
class Task:
    name: str
    goal: str
    needs: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    line: int | None = None  # of its box in a checklist, from 1
    ticked: bool = False
    origin: KeyPath = field(default=(), compare=False, repr=False)


@dataclass(frozen=True)
class Tasks:
    """At most one of the three is set."""

    inline: tuple[Task, ...] = ()
    checklist: str | None = None
    command: str | None = None

    def __bool__(self) -> bool:
        return bool(self.inline or self.checklist or self.command)


@dataclass(frozen=True)
class Strategy:
    tasks_at_once: int = 1
    parallel: int = 1
    parallel_agents: tuple[AgentSpec, ...] = ()  # when `parallel` is a list; then `parallel` is its length
    escalate: tuple[AgentSpec, ...] = ()
    fallback: tuple[AgentSpec, ...] = ()
    controller: AgentSpec | None = None


@dataclass(frozen=True)
class Deliver:
    to: Literal["branch", "push", "pull_request"] = "branch"
    remote: str = "origin"
    branch: str | None = None
    title: str | None = None
    labels: tuple[str, ...] = ()
    draft: bool = False
    states: tuple[str, ...] = ("success", "improved", "stalled", "exhausted")
    max_open: int = 1
    follow: bool = False
    notify: str | None = None


@dataclass(frozen=True)
class Spec:
    name: str
    goal: str
    description: str = ""
    trigger: Trigger = Trigger()
    needs_input: bool = False
    skills: tuple[str, ...] = ()
    agent: AgentSpec | None = None  # None: the first one installed
    verification: Verification = Verification()
    stop: Stop = Stop()
    memory: Memory = Memory()
    workspace: Workspace = Workspace()
    tasks: Tasks = Tasks()
    strategy: Strategy = Strategy()
    deliver: Deliver = Deliver()

    @property
    def all_checks(self) -> tuple[Check, ...]:
        return (*self.verification.checks, *(check for task in self.tasks.inline for check in task.checks))

    @property
    def makers(self) -> list[AgentSpec]:
        """Those that write the code, unless a fallback takes over."""
        return [agent for agent in (*(self.strategy.parallel_agents or [self.agent]), *self.strategy.escalate) if agent]

    @property
    def agents(self) -> list[AgentSpec]:
        """Each one that a run may call, in any role."""
        strategy, verification = self.strategy, self.verification
        judges = (
            *(judge for check in self.all_checks for judge in check.judges),
            verification.rules.test_changes_judge,
        )
        tester = verification.tester.by if verification.tester else None
        return [agent for agent in (*self.makers, *strategy.fallback, strategy.controller, *judges, tester) if agent]

    @property
    def takes_claims(self) -> bool:
        """Whether the agent has to say that the work, or one of its tasks, is done."""
        has_unchecked_task = self.tasks and not (self.tasks.inline and all(task.checks for task in self.tasks.inline))
        return bool(self.stop.until == "done" or has_unchecked_task)

    @property
    def can_end_on_word_alone(self) -> bool:
        """Whether the checks may pass from the start, with nothing else to show that the work is done."""
        has_other_goal = any(check.is_goal and check.kind != "run" for check in self.all_checks)
        has_new_tests = self.verification.tester or self.verification.rules.require_new_test
        return self.takes_claims and not (has_other_goal or has_new_tests)

    @property
    def memory_remote(self) -> str | None:
        return self.memory.remote or (self.deliver.remote if self.deliver.to != "branch" else None)

    @property
    def level(self) -> int:
        """The highest level among the goal and final checks."""
        return max((check.level for check in self.all_checks if check.is_goal), default=1)
