"""What the agents that print events share: one headless call, and the reply that is made of it."""

import os
import shutil
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from loopctl.agents.base import Agent, Call, Reply
from loopctl.agents.events import CallFailure, Events
from loopctl.agents.report import as_reported, failed, how_it_exited, read_final_message, report_format, timed_out
from loopctl.agents.roles import ROLES, AgentRole
from loopctl.errors import LoopError
from loopctl.spec.agent_table import AGENT_CLIS
from loopctl.spec.model import AgentSpec
from loopctl.system.shell import CANNOT_START, Outcome, Shell


class HeadlessAgent(Agent):
    events: ClassVar[type[Events]]
    permission_flags: ClassVar[tuple[str, ...]] = ()  # in `args` these hold for a maker, never for a reader

    @abstractmethod
    def command_line(self, call: Call) -> list[str]:
        """It may name files that it writes to the call's scratch folder. The prompt goes to stdin."""

    def variables(self, call: Call) -> Mapping[str, str]:
        return {}

    def stdin(self, call: Call) -> str:
        return call.prompt

    def own_edits_undone(self, checkout: Path) -> AbstractContextManager[None]:
        """For a program that changes the checkout on its own account."""
        return nullcontext()

    def require_ready(self, shell: Shell) -> None:
        if not shutil.which(self.spec.use, path=shell.with_env(self.spec.env).env.get("PATH")):
            package = AGENT_CLIS[self.spec.use].package
            raise LoopError(
                f"The agent `{self.spec.use}` was not found on PATH.",
                f"Install it with `npm install -g {package}`, or choose another with --agent. "
                "A judge or a tester is named in its `by`.",
            )

    def reply_format(self, role: AgentRole) -> str:
        return report_format(role, "End your final message with one JSON block of this shape, and nothing after it:")

    def call(self, call: Call) -> Reply:
        call = replace(call, shell=call.shell.with_env(self.spec.env))
        call = replace(call, shell=call.shell.with_env(self.variables(call)))
        events = self.events(self.spec, call)
        with self.own_edits_undone(call.shell.cwd):
            outcome = self.run(call, events)
        failure = _failure(events, outcome)
        reply = Reply() if failure else read_final_message(events.message)
        reply = replace(events.spent().onto(reply), denied_tools=tuple(dict.fromkeys(events.denied_tools)))
        if failure:
            never_started = outcome.exit_code in CANNOT_START and not outcome.stdout
            reply = replace(reply, retry_after_seconds=failure.retry_after_seconds, could_not_start=never_started)
            reply = replace(reply, is_outage=failure.is_outage)
            return failed(reply, failure.detail, failure.status)
        return as_reported(reply)

    def run(self, call: Call, events: Events) -> Outcome:
        prompt = call.scratch / "prompt.md"
        prompt.write_text(self.stdin(call), encoding="utf-8", errors="replace")
        return call.shell.run(
            self.command_line(call),
            timeout_seconds=call.timeout_seconds,
            stdin=prompt,
            log=call.transcript,
            on_stdout=events.feed,
            should_end=events.should_end,
        )

    def own_arguments(self, role: AgentRole) -> list[str]:
        """The spec's `model` and `args`."""
        arguments, dropping = ["--model", self.spec.model] if self.spec.model else [], False
        for word in self.spec.args:
            if word.startswith("-"):
                dropping = not ROLES[role].may_write and word.partition("=")[0] in self.permission_flags
            if not dropping:
                arguments.append(word)
        return arguments

    def sets_its_own(self, role: AgentRole, *flags: str) -> bool:
        return any(word.partition("=")[0] in flags for word in self.own_arguments(role))


def settings_folder(spec: AgentSpec, variable: str, under_home: str = "") -> Path:
    """A CLI's folder in the user's home, unless `variable` moves it."""
    environment = {**os.environ, **spec.env}
    return Path(environment.get(variable) or Path(environment.get("HOME") or Path.home(), under_home))


def _failure(events: Events, outcome: Outcome) -> CallFailure | None:
    failure = events.failure_after(outcome)
    we_ended_it = outcome.ended_by_caller or outcome.timed_out
    if events.finished and not failure and (we_ended_it or outcome.exit_code == 0):
        return None
    if events.stop_for:
        return events.stop_for
    if outcome.timed_out and not (failure and failure.status != "error"):
        return CallFailure(timed_out(events.call.timeout_seconds))
    return failure or CallFailure(how_it_exited(outcome) if outcome.exit_code else "it exited before it gave a result")
