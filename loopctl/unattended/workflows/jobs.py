"""What a spec needs of a CI job, whichever the service."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from loopctl.errors import UsageError
from loopctl.spec.access_table import PROVIDER_OF_FAMILY
from loopctl.spec.agent_table import AGENT_CLIS
from loopctl.spec.model import AgentSpec, Spec
from loopctl.unattended.triggers.events import ROUNDS_IN_A_JOB

_SET_UP_MINUTES = 20
_PROVIDERS_WITH_A_KEY = {"anthropic", "openai", "gemini", "openrouter", "groq", "mistral", "deepseek", "xai"}


@dataclass(frozen=True)
class Options:
    """The flags of `loopctl ci FORGE`."""

    install: str | None = None
    agent: str | None = None
    params: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    setup: str | None = None
    runner: str | None = None
    items: str | None = None
    slots: int = 1
    test: str | None = None


@dataclass(frozen=True)
class Loop:
    reference: str  # a path from the repository's root, or a bundled loop's name
    spec: Spec


@dataclass(frozen=True)
class Job:
    """Loops that need the same things share a job, as the rows of its matrix."""

    schedule: str | None
    timezone: str
    events: frozenset[str]
    paths: tuple[str, ...]
    base: str | None  # the branch that runs start from, where the spec names one
    own_branch: str | None
    packages: tuple[str, ...]
    secrets: tuple[str, ...]
    pushes: bool
    opens_pull_requests: bool
    sandboxed: bool
    needs_user_namespaces: bool
    has_field_check: bool
    follows: bool
    minutes: int = field(compare=False)
    loops: tuple[Loop, ...] = field(compare=False)

    @property
    def is_hourly(self) -> bool:
        return self.has_field_check or self.follows

    @property
    def names(self) -> list[str]:
        return [loop.spec.name for loop in self.loops]


def jobs_for(loops: Sequence[Loop], options: Options) -> list[Job]:
    jobs: dict[Job, Job] = {}
    for loop in loops:
        job = _job(loop, options)
        if like := jobs.get(job):
            job = replace(job, minutes=max(job.minutes, like.minutes), loops=(*like.loops, loop))
        jobs[job] = job
    return list(jobs.values())


def run_flags(options: Options) -> str:
    """The flags that `loopctl ci run` gets, as shell words."""
    words = [word for param in options.params for word in ("-p", param)]
    if options.agent:
        words += ["--agent", options.agent]
    if options.items:
        words += ["--items", options.items, "--slots", str(options.slots)]
    return "".join(f" {shlex.quote(word)}" for word in words)


def check_arguments(reference: str | None, options: Options) -> str:
    """What the gate passes to `loopctl check`, as shell words."""
    words = [*([reference] if reference else []), *(["--check", options.test] if options.test else [])]
    return "".join(f" {shlex.quote(word)}" for word in words)


def secret_of(agent: AgentSpec) -> str | None:
    provider, slash, _ = (agent.model or "").partition("/")
    provider = provider if slash else PROVIDER_OF_FAMILY.get(provider.partition("-")[0], "")
    if (cli := AGENT_CLIS.get(agent.program)) and (key := cli.key_variable or dict(cli.provider_keys).get(provider)):
        return key
    return f"{provider.upper()}_API_KEY" if provider in _PROVIDERS_WITH_A_KEY else None


def _job(loop: Loop, options: Options) -> Job:
    spec = loop.spec
    agents = spec.agents
    has_remote = spec.memory_remote is not None
    parks = any(check.is_deferred for check in spec.all_checks)
    if not has_remote and (parks or spec.stop.max_cost_per_day_usd):
        lost = "A run that waits for a person or for the field" if parks else "What `max_cost_per_day` counts"
        fix = f"Set `deliver.to: pull_request` or `memory.remote: origin` in {loop.reference}."
        raise UsageError(f"{lost} would be lost with the runner: {spec.name} has no remote.", fix)
    if (parks or spec.deliver.follow) and any(check.hidden for check in spec.all_checks):
        lasts = "waits for a person or for the field" if parks else "follows its pull requests"
        cause = f"{spec.name} {lasts}, and a run with a hidden check is never shared."
        raise UsageError(cause, "Run it with `loopctl watch`, on a machine that keeps its runs.")
    base, sandbox = spec.workspace.base, spec.workspace.sandbox
    needs_sandbox = sandbox is not None and sandbox.needs != "nothing"  # `auto` takes what the runner has
    # A job may go on with a parked run before it starts a new one, or follows.
    runs = parks + (ROUNDS_IN_A_JOB if spec.deliver.follow else 1)
    return Job(
        schedule=" ".join(spec.trigger.schedule.split()) if spec.trigger.schedule else None,
        timezone=spec.trigger.timezone,
        events=frozenset("push" if name == "files_changed" else name for name in spec.trigger.events),
        paths=spec.trigger.paths,
        base=None if base == "HEAD" else base.removeprefix(f"{spec.deliver.remote}/"),
        own_branch=spec.deliver.branch,
        packages=tuple(sorted({AGENT_CLIS[agent.program].package for agent in agents if agent.program in AGENT_CLIS})),
        secrets=tuple(sorted({*options.secrets, *filter(None, map(secret_of, agents))})),
        pushes=has_remote,
        opens_pull_requests=spec.deliver.to == "pull_request",
        sandboxed=needs_sandbox,
        needs_user_namespaces=needs_sandbox or any(agent.use == "codex" for agent in agents),
        has_field_check=any(check.kind == "field" for check in spec.all_checks),
        follows=spec.deliver.follow,
        minutes=math.ceil(spec.stop.max_seconds / 60) * runs + _SET_UP_MINUTES,
        loops=(loop,),
    )


def as_globs(patterns: Sequence[str]) -> list[str]:
    """`trigger.paths` are gitignore patterns, and a CI service takes globs."""
    globs = []
    for pattern in patterns:
        sign, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
        stem = body.strip("/")
        if "/" not in body.rstrip("/") and stem != "**":
            stem = f"**/{stem}"
        if stem.endswith("**"):
            globs.append(f"{sign}{stem}/*")
        elif "*." in stem.rpartition("/")[2]:
            globs.append(f"{sign}{stem}")
        else:  # a pattern that matches a folder matches all that is in it
            globs += [f"{sign}{stem}/**/*"] if body.endswith("/") else [f"{sign}{stem}", f"{sign}{stem}/**/*"]
    return globs
