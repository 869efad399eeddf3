"""`loopctl plan`: a read-only agent splits a request into tasks, and a spec is written around them."""

import json
import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from msgspec import structs, to_builtins

from loopctl.agents.roles import Assumption
from loopctl.authoring import drafting, planning, spec_file
from loopctl.authoring.survey import survey
from loopctl.checkouts.pool import Checkouts
from loopctl.errors import LoopError, UsageError
from loopctl.lifecycle.inputs import obstacle, overridden
from loopctl.lifecycle.load_spec import LoadedSpec
from loopctl.lifecycle.new_run import read_input
from loopctl.lifecycle.terminal_question import ask_instead_of_assuming, is_person_here
from loopctl.lifecycle.throwaway import throwaway_checkouts
from loopctl.loop.calls import Budget, Caller, Turn, WorkEnds
from loopctl.loop.state import events
from loopctl.loop.state.account import Account
from loopctl.loop.state.records import wording_of
from loopctl.redaction import redact
from loopctl.system.interrupts import OutOfTime
from loopctl.system.stopwatch import awake_seconds
from loopctl.text import dollars, duration, listed, plural
from loopctl.views.findings import as_line
from loopctl.workspace.commits import commit_tree, uncommitted_paths, working_tree
from loopctl.workspace.repository import Repository
from loopctl.workspace.worktree import require_lfs

_TRIES = 3
_QUOTED_CHARACTERS = 4000  # a longer request is kept in a file
_LONGEST_NAME = 200
_NAMING = "--output .loops/NAME.yaml"


@dataclass(frozen=True)
class PlanOptions:
    request: str  # text, or @FILE
    output: Path | None = None
    checks: Sequence[str] = ()
    overrides: dict[str, Any] = field(default_factory=dict)  # the agent, and the budgets of the planning


@dataclass(frozen=True)
class Planned:
    path: Path
    text: str
    plan: planning.Plan
    calls: int
    cost_usd: float | None
    lines: list[str]  # what to do next


def plan(repository: Repository, options: PlanOptions, tell: Callable[[str], None]) -> Planned:
    request = read_input(options.request).strip()
    if not request:
        raise UsageError("The request is empty.", 'For example: loopctl plan "Add CSV export", or loopctl plan @PRD.md')
    if request.endswith((".md", ".txt")) and len(request) < _LONGEST_NAME and Path(request).is_file():
        raise UsageError(f"{request} is a file, and would be taken as the request's text.", f"Write @{request}")
    source = Path(options.request[1:]) if options.request.startswith("@") else None
    name = spec_file.name_for(source.stem if source else request)
    path = options.output or spec_file.default_path(repository, name)
    if path.suffix not in (".yaml", ".yml"):
        raise UsageError(f"{path} is not the name of a YAML file.", "End it in .yaml.")
    spec_file.require_free(path, "plan", _NAMING)
    files = working_tree(repository)
    base = commit_tree(repository, files.tree, repository.commit_of("HEAD"), "Files to plan from\n")
    loaded = overridden(LoadedSpec({"goal": "Plan.", "workspace": {"copy": []}}, {}, "plan", None), options.overrides)
    if ending := obstacle(repository, loaded.spec, base):
        raise LoopError(ending.reason)
    require_lfs(repository, base)
    draft = _Draft(repository, options, request, source, path, loaded.document["agent"])
    draft.require_sound_input()
    account = Account(loaded.spec)
    with throwaway_checkouts(
        repository, loaded.spec, base, work_item=request, large_files=files.large_files
    ) as checkouts:
        try:
            found = _plan_with_answers(account, checkouts, draft, tell)
        except (WorkEnds, OutOfTime) as stop:
            raise LoopError(f"No plan was written: {str(stop) or 'the time ran out'}", _fix_for(stop)) from stop
    # The tasks were planned on these files, and a run leaves them out unless it is told.
    others = [it for it in uncommitted_paths(repository, draft.request_file) if not it.startswith(".loops/")]
    text = draft.write(found)
    flags = ["--include-uncommitted"] if others and repository.commit_of("HEAD") else []
    spent = f"Planned {plural(len(found.tasks), 'task')} in {plural(account.spend.calls, 'call')}"
    lines = [f"{spent}; cost: {dollars(account.spend.usd)}. Nothing has run."]
    if flags:
        lines.append(f"The plan was made with your uncommitted changes: {listed(others, 3)}.")
    if found.assumptions:
        lines += [f"Assumed: {it.question} {it.assumed}" for it in found.assumptions]
        lines.append("If one of these is wrong, say so in the request, and plan again.")
    lines += spec_file.next_steps(path, flags, repository)
    return Planned(path, text, found, account.spend.calls, account.spend.usd, lines)


class _Draft:
    """All of the spec that does not come from the planner."""

    def __init__(
        self, repository: Repository, options: PlanOptions, request: str, source: Path | None, path: Path, agent: Any
    ) -> None:
        self._repository, self._checks, self._path, self._agent = repository, options.checks, path, agent
        self._toolchains, self._request = survey(repository).toolchains, request
        self.tests = planning.known_tests(options.checks, self._toolchains)
        has_code = any(Path(file).suffix not in ("", ".md", ".txt", ".yaml") for file in repository.unignored_files())
        self.is_new_project = not self.tests or not (self._toolchains or has_code)
        self.answers: list[Assumption] = []  # a person's, in place of the planner's
        self._copy: Path | None = None
        if not (source and source.resolve().is_relative_to(repository.root)):
            is_quoted = len(request) <= _QUOTED_CHARACTERS and "${{" not in request
            source = self._copy = None if is_quoted else path.with_suffix(".request.md")
        if self._copy:
            spec_file.require_free(self._copy, "plan", _NAMING)
        self.request_file = os.path.relpath(source.resolve(), repository.root) if source else None

    @property
    def answers_listed(self) -> str:
        return "\n".join(f"- {it.question} {redact(it.assumed)}" for it in self.answers)

    def text(self, found: planning.Plan, *, names_file: bool = True) -> str:
        file = self.request_file
        asked = f"The request is in {file}." if file else f"The request, in full:\n\n{redact(self._request)}"
        if self.answers:
            asked += f"\n\nIts author answered these questions:\n\n{self.answers_listed}"
        name = self._agent.get("use")
        return spec_file.SCHEMA_LINE + drafting.planned_spec(
            found,
            asked,
            file if names_file else None,
            self._checks,
            self._toolchains,
            self._agent,
            spec_file.other_family(name) if name and name != "builtin" else None,
        )

    def findings(self, found: planning.Plan) -> str:
        text = self.text(found, names_file=not self._copy)  # the copy is not there yet
        findings = spec_file.findings(text, self._path.name, self._repository)
        return "\n".join(f"{as_line(it)}\n    {it.excerpt.strip()}" for it in findings)

    def write(self, found: planning.Plan) -> str:
        spec_file.require_free(self._path, "plan", _NAMING)
        spec_file.write(self._path, text := self.text(found))
        if self._copy:
            self._copy.write_text(f"{redact(self._request)}\n", encoding="utf-8", errors="replace")
        return text

    def require_sound_input(self) -> None:
        """The planner cannot correct what the user gave, so that is linted before any call."""
        trial = planning.Plan("Plan.", [planning.PlannedTask("task", "Work.")], None if self.tests else "pytest")
        if findings := self.findings(trial):
            raise UsageError(f"The spec would not lint clean, so no agent was called.\n\n{findings}")


def _plan_with_answers(
    account: Account, checkouts: Checkouts, draft: _Draft, tell: Callable[[str], None]
) -> planning.Plan:
    """The tasks rest on the planner's guesses, so another answer means another plan."""
    budget = _budget(account, tell, 0)
    found = _ask_until_sound(budget, checkouts, draft, tell)
    used_seconds = budget.elapsed_seconds()  # a person's time does not count
    for guess in found.assumptions if is_person_here() else ():
        if answer := ask_instead_of_assuming(guess):
            draft.answers.append(Assumption(guess.question, answer))
    if not draft.answers:
        return found
    again = _ask_until_sound(_budget(account, tell, used_seconds), checkouts, draft, tell, found)
    answered = {wording_of(it.question) for it in draft.answers}
    guesses = {wording_of(it.question): it for it in (*found.assumptions, *again.assumptions)}
    return replace(again, assumptions=[it for words, it in guesses.items() if words not in answered])


def _budget(account: Account, tell: Callable[[str], None], used_seconds: float) -> Budget:
    start = awake_seconds() - used_seconds

    def record(event: events.Event) -> None:
        account.book(structs.replace(event, at=time.time()))
        _narrate(event, tell)

    return Budget(account, record, lambda: awake_seconds() - start, threading.RLock())


def _ask_until_sound(
    budget: Budget, checkouts: Checkouts, draft: _Draft, tell: Callable[[str], None], last: planning.Plan | None = None
) -> planning.Plan:
    site = checkouts.site
    assert site.spec.agent
    caller = Caller(budget, checkouts)
    deadline = awake_seconds() + budget.seconds_left
    checkout = checkouts.for_agent(1, site.base, site.repository.tree_of(site.base), deadline)
    answer = faults = ""
    if last:
        answer, faults = json.dumps(to_builtins(last), indent=1), "It was made before those answers were known."
    for _ in range(_TRIES):
        prompt = planning.planner_prompt(site.work_item, draft.tests, draft.answers_listed, answer, faults)
        try:
            reply = caller.call("planner", site.spec.agent, prompt, checkout, Turn()).reply
        finally:
            caller.tell_of_users_files()
        try:
            found = planning.read_plan(reply.plan, draft.tests, is_new_project=draft.is_new_project)
            found = replace(found, assumptions=reply.unclear)
            if findings := draft.findings(found):
                raise planning.UnsoundPlan(f"The spec that was made from it has these findings:\n{findings}")
        except planning.UnsoundPlan as fault:
            answer, faults = json.dumps(reply.plan, indent=1) if reply.plan else "", str(fault)
            tell(f"The plan is not sound. {faults}")
        else:
            return found
    fix = "Say more in the request, or try another --agent or --model."
    raise LoopError(f"No plan was written: the planner's {_TRIES} tries were all unsound. {faults}", fix)


def _narrate(event: events.Event, tell: Callable[[str], None]) -> None:
    if isinstance(event, events.CallStarted):
        tell(f"Asking {event.agent} for a plan.")
    elif isinstance(event, events.Notice):
        tell(event.text)
    elif isinstance(event, events.RateLimited):
        tell(f"The agent is rate limited. Waiting {duration(event.seconds)}.")


def _fix_for(stop: WorkEnds | OutOfTime) -> str:
    state = stop.ending.state if isinstance(stop, WorkEnds) else "exhausted"
    fixes = {"blocked": "Answer that in the request, and plan again.", "exhausted": "Raise the limit, and plan again."}
    return fixes.get(state, "`loopctl doctor` checks the agents.")
