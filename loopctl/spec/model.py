"""A loop spec with its params filled in and every default settled, and the one declaration of each of its keys.

`key(default, form, description)` makes an attribute a key of the spec. Reading it, the JSON Schema and the manual's
tables all follow from that. After a change, run `python .ci/spec_docs.py`.
"""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Literal, get_args

from loopctl.spec import keys
from loopctl.spec.agent_table import AGENT_NAMES, PROGRAM_ADAPTERS
from loopctl.spec.findings import KeyPath
from loopctl.spec.keys import (
    BOOLEAN,
    COMMAND,
    DURATION,
    NATURAL,
    POSITIVE,
    TEXT,
    TEXTS,
    Attributes,
    Form,
    Key,
    Section,
    by_shape,
    key,
    list_of,
    map_of,
    one_of,
    one_or_many,
    set_by,
)
from loopctl.spec.language_table import CASES
from loopctl.spec.params import PARAM_NAME
from loopctl.text import one_line

Kind = Literal["run", "metric", "field", "judge", "human"]
Role = Literal["goal", "guard", "final", "sealed"]
Keep = Literal["improved", "not_worse"]
TesterTime = Literal["before", "attack", "after"]
Until = Literal["pass", "done"]
Destination = Literal["branch", "push", "pull_request"]

LEVELS = {1: "deterministic", 2: "rule", 3: "field truth", 4: "model judge", 5: "human"}
LEVELS_OF_KIND: dict[Kind, tuple[int, ...]] = {
    "run": (1, 2),
    "metric": (1, 4),
    "field": (3,),
    "judge": (4,),
    "human": (5,),
}
DEFAULT_COST_USD = 25
DEFAULT_STALL = 3

_AGENT_NAME = one_of(*AGENT_NAMES).named("agent_name")
_EVENTS = one_or_many(one_of("push", "pull_request", "issue", "ci_failed", "files_changed"))
_DELIVERED_STATES = ("success", "improved", "stalled", "exhausted")


@dataclass(frozen=True)
class AgentSpec:
    # A name in agent_table.py, or "command" or "acp".
    use: str = key("", _AGENT_NAME, "An installed CLI, or `builtin` for any model that litellm reaches.", is_kind=True)
    command: str | None = set_by(
        None,
        Key(COMMAND, "Any program. It gets the prompt on stdin and in $LOOP_PROMPT_FILE.", is_kind=True),
        Key(COMMAND, "An agent that speaks the Agent Client Protocol.", name="acp", is_kind=True),
    )
    model: str | None = key(None, TEXT, "The model, as that agent names it. By default, the CLI's own.")
    api_base: str | None = key(None, TEXT, "The model server's URL, for `builtin`.")
    timeout_seconds: float = key(1800, DURATION, "The limit on one call.", name="timeout")
    max_turns: int | None = key(None, POSITIVE, "The most turns in one call.")
    args: tuple[str, ...] = key((), one_or_many(keys.SCALAR), "Further arguments for the program, one per item.")
    env: Mapping[str, str] = key(
        {},
        keys.names_to(keys.SCALAR, "[A-Za-z_][A-Za-z0-9_]*"),
        "Environment variables. Put no API key here: the agent inherits yours.",
    )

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


def _settle_agent(given: Attributes, section: Section) -> Any:
    if "command" in given:
        given["use"] = next(name for name in PROGRAM_ADAPTERS if name in section)
    return AgentSpec(**given) if "use" in given else keys.UNREAD


_AGENT = by_shape(single=_AGENT_NAME.then(AgentSpec), as_map=map_of(AgentSpec, _settle_agent)).named("agent")
_GAIN = keys.GAIN.then(lambda gain: Attributes(min_gain=gain[0], min_gain_is_relative=gain[1]))
_EXIT_CODES = one_or_many(keys.EXIT_CODE, at_least_one=True).then(lambda codes: codes or None)


@dataclass(frozen=True)
class Check:
    # build.py gives each check a name that is unique in the whole spec, tasks included.
    name: str = key("", TEXT.then(one_line), "Its name in reports and prompts. By default, its command or kind.")
    kind: Kind = "run"
    command: str = set_by(
        "",
        Key(COMMAND, "Passes when it exits 0 with no failing case.", name="run", is_kind=True),
        Key(
            COMMAND,
            "Prints a number or a JSON object of numbers, as its last line or where `pattern` finds it.",
            name="metric",
            is_kind=True,
            only_with=("direction",),
        ),
        Key(
            COMMAND,
            "Runs after delivery. Exit 0: the change worked. 75: not known yet. Any other: it did not.",
            name="field",
            is_kind=True,
        ),
    )
    role: Role = key(
        "goal",
        one_of(*get_args(Role)),
        "A `goal` must pass. A `guard` may never get worse. A `final` is a goal that runs once all others pass, "
        "as `field` and `human` always do. A `sealed` check runs only at the start and end, and decides nothing.",
    )
    level: int = key(
        1,
        keys.LEVEL,
        "It follows from the kind. Write 2 on a `run` that is a linter, schema or policy, and 4 on a model's `metric`.",
        shown_default="",
    )
    timeout_seconds: float = key(600, DURATION, "The limit on one run of the check.", name="timeout")
    hidden: bool = key(False, BOOLEAN, "Keep its name, command and output from the agent.")
    overlay: str | None = key(
        None,
        TEXT,
        "A folder that is copied into a throwaway checkout for this check. The path may be absolute.",
        only_with=("run", "metric", "field", "judge"),
    )
    repeats: int = key(
        1,
        POSITIVE,
        "How often it runs. A `run` must always pass; a metric's readings tell gain from noise.",
        only_with=("run", "metric"),
    )
    cases: str = key("auto", one_of(*CASES), "The test runner whose cases are read.", only_with=("run",))
    junit: str | None = key(None, TEXT, "A glob for the JUnit XML files that it writes.", only_with=("run",))
    count: str | None = key(
        None,
        keys.REGEX,
        "A regular expression. Its group, or else its matches, count the problems in the output.",
        only_with=("run",),
    )
    exit_codes: tuple[int, ...] | None = key(
        None,
        _EXIT_CODES,
        "Those with which the output is a measurement. By default any, or 0 and 1 with `count`.",
        only_with=("run", "metric"),
    )
    direction: Literal["min", "max"] = key(
        "min",
        one_of("min", "max"),
        "Which way is better. Every metric needs it.",
        shown_default="",
        only_with=("metric",),
    )
    target: float | None = key(
        None,
        keys.NUMBER,
        "The value to reach. Without it the metric is open, and is improved until a budget ends.",
        only_with=("metric",),
    )
    pattern: str | None = key(
        None, keys.REGEX, "A regular expression whose group is the number.", only_with=("metric",)
    )
    min_gain: float = key(0, _GAIN, "The smallest difference that counts.", only_with=("metric",))
    min_gain_is_relative: bool = False  # `2%` is 0.02, relative
    after_seconds: float = key(
        3600, keys.DELAY, "The wait between delivery and its first run.", name="after", only_with=("field",)
    )
    within_seconds: float = key(
        172800,
        DURATION,
        "With no answer this long after delivery, the run is blocked.",
        name="within",
        only_with=("field",),
    )
    criteria: tuple[str, ...] = key(
        (), one_or_many(TEXT, at_least_one=True), "Criteria that each judge must pass.", name="judge", is_kind=True
    )
    judges: tuple[AgentSpec, ...] = key(
        (),
        one_or_many(_AGENT, at_least_one=True),
        "The judges, who must all agree. By default, `agent`.",
        name="by",
        only_with=("judge",),
    )
    evidence: str | None = key(None, COMMAND, "The judges see its output.", only_with=("judge",))
    compares: bool = key(
        False,
        BOOLEAN,
        "The judges say which is better, the attempt or the last kept commit.",
        name="compare",
        only_with=("judge",),
    )
    question: str = key(
        "", TEXT, "A question, answered with `loopctl approve` or `loopctl reject`.", name="human", is_kind=True
    )
    origin: KeyPath = field(default=(), compare=False, repr=False)  # where it is written, for findings

    @property
    def is_goal(self) -> bool:
        return self.role in ("goal", "final")

    @property
    def has_numbers(self) -> bool:
        """Those of a judge that compares are each criterion's wins."""
        return self.kind == "metric" or self.compares

    @property
    def is_open_metric(self) -> bool:
        return self.has_numbers and self.target is None and self.is_goal

    @property
    def is_secret(self) -> bool:
        """Whether the agent must not learn what it runs."""
        return self.hidden or self.role == "sealed"

    @property
    def is_deferred(self) -> bool:
        """Whether the run parks for the answer."""
        return self.kind in ("field", "human")


def _settle_check(given: Attributes, section: Section) -> Check:
    kind = next(kind for kind in LEVELS_OF_KIND if kind in section)
    if given.get("level") not in LEVELS_OF_KIND[kind]:
        given["level"] = LEVELS_OF_KIND[kind][0]
    if kind in ("field", "human"):
        if (role := given.get("role")) in ("guard", "sealed"):
            section["role"].refuse(f"A `{kind}` check is always final, so its role cannot be `{role}`.")
        given["role"] = "final"
    if given.get("compares"):
        given["direction"] = "max"
    return Check(kind=kind, origin=section.path, **given)


_CHECKS = list_of(map_of(Check, _settle_check).named("check")).named("checks")


@dataclass(frozen=True)
class _JudgeOfTests:
    by: AgentSpec | None = key(None, _AGENT, "The judge.", is_required=True)


def _settle_judge_of_tests(given: Attributes, _: Section) -> Attributes:
    return Attributes(test_changes="judge", test_changes_judge=given["by"]) if given else Attributes()


_TEST_CHANGES = by_shape(single=one_of("ask", "allow", "never"), as_map=map_of(_JudgeOfTests, _settle_judge_of_tests))


@dataclass(frozen=True)
class Rules:
    # Memory stores a digest of this class's repr. A change to its attributes makes each loop forget its dead ends.
    protect: tuple[str, ...] = key(
        ("auto",),
        TEXTS,
        "Gitignore patterns for paths that may not change. `auto` freezes the spec and what a metric runs, "
        'and puts tests and their settings under `test_changes`. "!PATTERN" exempts paths.',
    )
    only: tuple[str, ...] = key((), TEXTS, "Gitignore patterns for the only paths that may change.")
    keep_cases: bool = key(True, BOOLEAN, "No case may disappear or become skipped.")
    max_changed_lines: int | None = key(None, POSITIVE, "The most lines that one iteration may change.")
    forbid: tuple[str, ...] = key((), one_or_many(keys.REGEX), "Regular expressions that no added line may match.")
    secrets: bool = key(True, BOOLEAN, "Refuse keys and tokens in added lines.")
    require_new_test: bool = key(False, BOOLEAN, "A new case must fail without the change and pass with it.")
    test_changes: Literal["ask", "judge", "allow", "never"] = key(
        "ask",
        _TEST_CHANGES,
        "Who rules on an amendment to the tests: a person, a judge or nobody. `never` refuses each.",
    )
    test_changes_judge: AgentSpec | None = None
    test_aware_source: bool = key(
        True, BOOLEAN, "Send back source that detects the tests or special-cases their inputs."
    )


def _switch_or_map(part: type) -> Form:
    """`true` gives the part with its defaults, and `false` none."""
    return by_shape(single=BOOLEAN.then(lambda is_on: part() if is_on else None), as_map=map_of(part))


@dataclass(frozen=True)
class Tester:
    by: AgentSpec | None = key(None, _AGENT, "The tester. By default, `agent`.")
    when: tuple[TesterTime, ...] = key(
        ("before", "after"),
        one_or_many(one_of(*get_args(TesterTime), or_param=False), at_least_one=True),
        "`before` the work and each task, for acceptance tests; `attack` next, against a trial cheat; "
        "`after` the goals pass, to look for faults.",
    )
    rounds: int = key(2, POSITIVE, "The most times that it looks for faults.")
    is_default: bool = False  # nobody asked for it, so it works only where its tests can count


@dataclass(frozen=True)
class Verification:
    checks: tuple[Check, ...] = key((), _CHECKS, "What is measured.")
    rules: Rules = key(Rules(), map_of(Rules, or_null=True), "What an attempt may change.")
    declared_level: int | None = key(
        None,
        keys.LEVEL,
        "The highest level among the goal and final checks. Lint checks that it matches.",
        name="level",
    )
    # None: not_worse while the loop waits for a claim, else improved.
    keep: Keep | None = key(
        None,
        one_of(*get_args(Keep)),
        "`improved` commits only progress. `not_worse`, the default with `until: done`, commits what breaks nothing.",
        shown_default="improved",
    )
    repairs: int = key(1, NATURAL, "Extra calls in which the agent may fix an attempt before it is reverted.")
    tester: Tester | None = key(
        None,
        _switch_or_map(Tester),
        "A second agent, whose own tests the work must pass. By default it is on where the agent says when it is done.",
    )


@dataclass(frozen=True)
class Stop:
    """The stopping rule. None is "no such limit"; time is always finite."""

    until: Until = key(
        "pass",
        one_of(*get_args(Until)),
        "`pass`: every goal passes. `done`, the default with `require_new_test`: the agent also says that it is done.",
    )
    max_iterations: int | None = key(
        10, POSITIVE, "The most iterations. The default applies only without `max_time`, `max_cost` and `max_tokens`."
    )
    max_iterations_is_default: bool = True  # the default is granted once for each task
    max_seconds: float = key(3600, DURATION, "The limit on the run's time, without time spent parked.", name="max_time")
    max_cost_usd: float | None = key(
        None,
        keys.DOLLARS,
        f"The limit on the run's cost, all roles together. With no limit on cost or tokens, it is ${DEFAULT_COST_USD}.",
        name="max_cost",
    )
    max_cost_per_day_usd: float | None = key(
        None, keys.DOLLARS, "The limit on this loop's cost in the last 24 hours.", name="max_cost_per_day"
    )
    max_tokens: int | None = key(None, keys.TOKENS, "The limit on the run's tokens. Cached tokens count once.")
    max_stall: int | None = key(
        DEFAULT_STALL,
        keys.LIMIT,
        "How many iterations in a row may keep nothing. With an open metric the default is `never`.",
    )
    streak: int = key(1, POSITIVE, "How many times in a row the final confirmation must pass.")

    @property
    def default_cost_usd(self) -> float | None:
        """Unlike a limit that the user set, it lets calls with no price go on, and calls run side by side."""
        return None if self.max_cost_usd or self.max_cost_per_day_usd or self.max_tokens else DEFAULT_COST_USD


def _settle_stop(given: Attributes, section: Section) -> Stop:
    if any(budget in section for budget in ("max_iterations", "max_time", "max_cost", "max_tokens")):
        given.setdefault("max_iterations", None)
        given["max_iterations_is_default"] = False
    return Stop(**given)


@dataclass(frozen=True)
class Trigger:
    schedule: str | None = key(None, TEXT, 'A cron line, such as "0 3 * * *".')
    timezone: str = key("UTC", TEXT, "The schedule's IANA time zone.")
    events: tuple[str, ...] = key(
        (), _EVENTS.then(lambda events: tuple(dict.fromkeys(events))), "The events that start a run.", name="event"
    )
    paths: tuple[str, ...] = key((), TEXTS, "Patterns that narrow `push`, `pull_request` and `files_changed`.")
    when: str | None = key(
        None, COMMAND, "Runs before each run. Exit 0: stdout is the work item. 1: `no_op`. Any other: an error."
    )

    @property
    def is_unattended(self) -> bool:
        return bool(self.schedule or self.events)


@dataclass(frozen=True)
class Memory:
    history: int = key(5, NATURAL, "How many recent attempts the prompt gives in full. Older ones take a line.")
    lessons: int = key(20, NATURAL, "How many lessons are carried from run to run.")
    remote: str | None = key(
        None, TEXT, "The git remote that shares memory. By default, the one that `deliver` pushes to."
    )


@dataclass(frozen=True)
class Service:
    run: str = key("", COMMAND, "The command that starts it and stays running.", is_required=True)
    ready: str | None = key(None, COMMAND, "Exits 0 once the service is ready.")
    timeout_seconds: float = key(60, DURATION, "How long it may take to become ready.", name="timeout")


@dataclass(frozen=True)
class Sandbox:
    network: bool | tuple[str, ...] = key(
        True,
        by_shape(single=BOOLEAN, as_list=list_of(TEXT)),
        "Whether the network can be reached. A list allows those hosts, the agent's model and loopback.",
    )
    writable: tuple[str, ...] = key((), TEXTS, "Further paths that may be written.")
    readable: tuple[str, ...] = key((), TEXTS, "Hidden paths that may be read, such as `~/.aws`.")
    sockets: tuple[str, ...] = key((), TEXTS, "Closed sockets that may be used, such as `$SSH_AUTH_SOCK`.")
    needs: Literal["nothing", "a sandbox", "a full one"] = "a sandbox"  # without which nothing runs


_AUTO_SANDBOX = Sandbox(needs="nothing")


def _sandbox_switch(value: Any) -> Any:
    is_on = BOOLEAN.convert(value)
    if is_on is keys.UNREAD:
        return _AUTO_SANDBOX if value == "auto" else is_on
    return Sandbox(needs="a full one") if is_on else None


_SANDBOX = by_shape(
    single=keys.Scalar(
        {"anyOf": [{"enum": ["auto"]}, BOOLEAN.schema]}, _sandbox_switch, expected="auto, true or false"
    ),
    as_map=map_of(Sandbox),
)


@dataclass(frozen=True)
class Workspace:
    base: str = key("HEAD", TEXT, "The revision at which the run starts.")
    setup: str | None = key(None, COMMAND, "Runs in each new checkout, and when a manifest or lock file changes.")
    teardown: str | None = key(None, COMMAND, "Undoes `setup`: runs before a checkout is removed or set up again.")
    copy: tuple[str, ...] = key(
        ("auto",),
        TEXTS,
        "Ignored paths that are copied in, and never committed. Without `setup`, `auto` is the installed dependencies.",
    )
    link: tuple[str, ...] = key(
        (), TEXTS, "Ignored paths that are shared with your checkout. Writes change your own files."
    )
    services: tuple[Service, ...] = key((), list_of(map_of(Service)), "Programs that run while the checks do.")
    sandbox: Sandbox | None = key(
        _AUTO_SANDBOX,
        _SANDBOX,
        "Confines agents and checks. `auto`: as well as this machine can. `true`: fully, or nothing runs.",
        shown_default="auto",
    )
    env: tuple[str, ...] = key(
        (), TEXTS, "Keys and tokens that agents and checks get after all, by name or by a pattern with `*`."
    )
    hooks: bool = key(True, BOOLEAN, "Run the repository's pre-commit, prepare-commit-msg and commit-msg hooks.")


@dataclass(frozen=True)
class Task:
    name: str = key("", TEXT, "The task's name, by which `needs` refers to it.", is_required=True)
    goal: str = key("", TEXT, "What done looks like for this task.", is_required=True)
    needs: tuple[str, ...] = key((), TEXTS, "The tasks that must be finished first.")
    checks: tuple[Check, ...] = key(
        (), _CHECKS, "They become guards for later tasks. Without any, the task is done when the agent says so."
    )
    line: int | None = None  # of its box in a checklist, from 1
    ticked: bool = False
    origin: KeyPath = field(default=(), compare=False, repr=False)


@dataclass(frozen=True)
class Tasks:
    """At most one of the three is set."""

    inline: tuple[Task, ...] = ()
    checklist: str | None = None
    command: str | None = key(None, COMMAND, "A command that prints one task per line.", name="from", is_required=True)

    def __bool__(self) -> bool:
        return bool(self.inline or self.checklist or self.command)


_TASK = map_of(Task, lambda given, section: Task(origin=section.path, **given))
_TASKS = by_shape(
    as_list=list_of(_TASK, at_least_one=True).then(Tasks),
    single=TEXT.then(lambda path: Tasks(checklist=posixpath.normpath(path))),
    as_map=map_of(Tasks),
)
_PARALLEL = by_shape(
    single=POSITIVE,
    as_list=list_of(_AGENT, at_least_one=True).then(lambda them: Attributes(parallel=len(them), parallel_agents=them)),
)


@dataclass(frozen=True)
class Strategy:
    tasks_at_once: int = key(
        1, POSITIVE, "How many tasks are worked side by side. They are verified and committed one at a time."
    )
    parallel: int = key(
        1, _PARALLEL, "How many attempts run side by side, or the agents that make them. The best is kept."
    )
    parallel_agents: tuple[AgentSpec, ...] = ()  # when `parallel` is a list; then `parallel` is its length
    explore: int = key(
        0, NATURAL, "Once an open metric stops gaining, how many iterations in a row may go on from a reverted attempt."
    )
    escalate: tuple[AgentSpec, ...] = key((), one_or_many(_AGENT), "They take over on a stall, one after another.")
    fallback: tuple[AgentSpec, ...] = key(
        (), one_or_many(_AGENT), "They take over while an agent is at a usage limit or out of quota."
    )
    controller: AgentSpec | None = key(
        None, _AGENT, "Reads the evidence between iterations and sets the next step. It changes no file."
    )


def _settle_strategy(given: Attributes, section: Section) -> Strategy:
    strategy = Strategy(**given)
    if strategy.tasks_at_once > 1 and strategy.parallel > 1:
        section["tasks_at_once"].refuse("`strategy.tasks_at_once` and `strategy.parallel` cannot both be above 1.")
    if strategy.tasks_at_once > 1 and strategy.explore:
        section["explore"].refuse("`strategy.explore` needs a head that stays put, so `tasks_at_once` must be 1.")
    return strategy


@dataclass(frozen=True)
class Deliver:
    to: Destination = key(
        "branch", one_of(*get_args(Destination)), "Leave a local branch, push it, or also open a pull request."
    )
    remote: str = key("origin", TEXT, "The git remote to push to.")
    branch: str | None = key(None, TEXT, "Push to this branch instead, fast-forward only.")
    title: str | None = key(None, TEXT, "The pull request's title.")
    labels: tuple[str, ...] = key((), TEXTS, "The pull request's labels.")
    draft: bool = key(False, BOOLEAN, "Always open a draft.")
    states: tuple[str, ...] = key(
        _DELIVERED_STATES,
        one_or_many(one_of(*_DELIVERED_STATES), at_least_one=True),
        "The end states that deliver. `stalled` and `exhausted` make a draft.",
    )
    max_open: int = key(1, POSITIVE, "A triggered run is a `no_op` if its work item has this many unmerged deliveries.")
    follow: bool = key(False, BOOLEAN, "`watch` and CI act on the pull request's failed checks, conflicts and reviews.")
    notify: str | None = key(None, COMMAND, "Runs when a run ends, with the result's JSON on stdin.")


def _settle_deliver(given: Attributes, section: Section) -> Deliver:
    deliver = Deliver(**given)
    if deliver.follow and deliver.to != "pull_request":
        section["follow"].refuse("Only a pull request can be followed, so `follow` needs `to: pull_request`.")
    return deliver


_TRIGGER = by_shape(single=Form({"enum": ["manual"]}), as_map=map_of(Trigger, or_null=True))


@dataclass(frozen=True)
class Assumed:
    question: str = key("", TEXT, "What the request leaves open.", is_required=True)
    assumed: str = key("", TEXT, "The answer to go by.", is_required=True)


@dataclass(frozen=True)
class Spec:
    name: str = key("", TEXT, "The loop's name in branches, reports and memory. By default, the file's stem.")
    goal: str = key("", TEXT, "What done looks like, written for the agent.", is_required=True)
    assumptions: tuple[Assumed, ...] = key(
        (), list_of(map_of(Assumed)), "Guesses, which `plan` writes down. Every prompt and the result have them."
    )
    description: str = key("", TEXT, "One line on what the loop is for.")
    trigger: Trigger = key(Trigger(), _TRIGGER, "What starts a run.", shown_default="manual")
    needs_input: bool = key(
        False, BOOLEAN, "No run starts without a work item from --input, an event or `trigger.when`."
    )
    skills: tuple[str, ...] = key((), TEXTS, "Files, or folders with a SKILL.md, for the agent.")
    agent: AgentSpec | None = key(None, _AGENT, "It makes the changes. By default, the first one installed.")
    verification: Verification = key(
        Verification(),
        map_of(Verification),
        "How an attempt is measured. Required, unless tasks have checks of their own.",
    )
    stop: Stop = key(
        Stop(), map_of(Stop, _settle_stop, or_null=True), "When the run ends. No limit can be 0 or infinite."
    )
    memory: Memory = key(Memory(), map_of(Memory, or_null=True), "What the agent is told of earlier attempts and runs.")
    workspace: Workspace = key(
        Workspace(), map_of(Workspace, or_null=True), "The checkout in which the agent and the checks work."
    )
    tasks: Tasks = key(
        Tasks(), _TASKS, "Work in steps: a list, the path of a plan in Markdown or JSON, or {from: COMMAND}."
    )
    strategy: Strategy = key(Strategy(), map_of(Strategy, _settle_strategy, or_null=True), "How attempts are chosen.")
    deliver: Deliver = key(Deliver(), map_of(Deliver, _settle_deliver, or_null=True), "Where the kept commits go.")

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
        tester = self.verification.tester
        may_read_cases = any(
            check.junit or check.cases != "auto" or "test" in check.command for check in self.all_checks
        )
        has_new_tests = (
            tester and (may_read_cases or not tester.is_default)
        ) or self.verification.rules.require_new_test
        return self.takes_claims and not (has_other_goal or has_new_tests)

    @property
    def memory_remote(self) -> str | None:
        return self.memory.remote or (self.deliver.remote if self.deliver.to != "branch" else None)

    @property
    def level(self) -> int:
        """The highest level among the goal and final checks."""
        return max((check.level for check in self.all_checks if check.is_goal), default=1)


SPEC = map_of(Spec)

_PARAM_KEYS = (
    Key(keys.SCALAR, "The value when -p gives none. Without it, the param is required.", "default"),
    Key(TEXT, "What the param means.", "description"),
)
_PARAMS = keys.names_to(Form(keys.map_schema(_PARAM_KEYS, or_null=True)), f"(?!x-){PARAM_NAME}", or_null=True)
KEYS_OF_THE_FILE = (  # they set no attribute
    Key(TEXT, "Where editors find the schema of a JSON spec. loopctl ignores it.", "$schema"),
    Key(Form({"enum": [1, "1"]}), "The format's version.", "version", shown_default=1),
    Key(_PARAMS, "Values that are used as ${{ params.NAME }} and set with -p NAME=VALUE.", "params"),
)
