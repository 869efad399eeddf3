"""The adapter. The protocol's SDK takes a second to import, so only a call loads it."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from loopctl.agents.acp.updates import AcpEvents
from loopctl.agents.base import Call
from loopctl.agents.command import command_line, require_program
from loopctl.agents.events import Events
from loopctl.agents.headless import HeadlessAgent
from loopctl.agents.registry import agent_for
from loopctl.spec.agent_table import AGENT_CLIS
from loopctl.system.shell import Outcome, Shell


class Acp(HeadlessAgent):
    events = AcpEvents

    @property
    def _cli(self) -> HeadlessAgent | None:
        """A CLI with an adapter of its own needs the same settings and folders here."""
        known = agent_for(replace(self.spec, use=self.spec.program)) if self.spec.program in AGENT_CLIS else None
        return known if isinstance(known, HeadlessAgent) else None

    def require_ready(self, shell: Shell) -> None:
        require_program(self.spec, shell)

    def command_line(self, call: Call) -> list[str]:
        return call.shell.command_for(command_line(self.spec))

    def variables(self, call: Call) -> Mapping[str, str]:
        return self._cli.variables(call) if self._cli else {}

    def why_no_pictures(self, call: Call) -> str | None:
        events = AcpEvents(self.spec, replace(call, prompt=""))
        self.run(replace(events.call, shell=call.shell.with_env(self.variables(call))), events)
        if events.takes_pictures is False:
            return "it does not list `image` among its prompt capabilities"
        return self._cli.why_no_pictures(call) if self._cli else None

    def own_edits_undone(self, checkout: Path) -> AbstractContextManager[None]:
        return self._cli.own_edits_undone(checkout) if self._cli else nullcontext()

    def run(self, call: Call, events: Events) -> Outcome:
        from loopctl.agents.acp.program import run_session

        assert isinstance(events, AcpEvents)
        return run_session(self.command_line(call), call, events)
