"""The runner's side of the builtin agent: start the child, and read its events."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from loopctl.agents.base import Call
from loopctl.agents.builtin.settings import DEFAULT_TURNS, CallSettings
from loopctl.agents.events import AgentEvent, CallFailure, Events
from loopctl.agents.headless import HeadlessAgent
from loopctl.agents.prices import Usage, why_blind, why_unpriced
from loopctl.errors import UsageError
from loopctl.system.shell import Shell

# The child imports from where we do. -E and -P keep the checkout, and a PYTHONPATH that is meant for the checks,
# from shadowing its modules; the commands that it runs still get that PYTHONPATH.
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from loopctl.agents.builtin.conversation import main; main(sys.argv[2])"
)


class BuiltinEvents(Events):
    linger_seconds = 0.2

    def read(self, event: AgentEvent) -> None:
        match event:
            case {"type": "spent", "usage": usage, "cost_usd": cost}:
                self.spending.add(Usage(**usage), cost)
            case {"type": "tool", "name": name, "arguments": arguments}:
                self.show_tool(name, arguments)
            case {"type": "denied", "name": name}:
                self.denied_tools.append(name)
            case {"type": "result", "text": text}:
                self.message, self.finished = text, True
            case {"type": "failure", "failure": failure}:
                self.failure, self.finished = CallFailure(**failure), True


class Builtin(HeadlessAgent):
    events = BuiltinEvents

    def require_ready(self, shell: Shell) -> None:
        if not self.spec.model:
            raise UsageError(
                "The builtin agent needs a model.",
                "Set `agent.model` or pass --model, as PROVIDER/NAME, such as anthropic/claude-sonnet-4-5.",
            )
        if self.spec.args:
            raise UsageError("The builtin agent takes no `args`.", "Remove them. Its provider reads `agent.env`.")

    def command_line(self, call: Call) -> list[str]:
        settings = CallSettings(
            model=self.spec.model or "",
            api_base=self.spec.api_base,
            may_write=call.may_write,
            may_run=call.may_run,
            pictures=list(map(str, call.pictures)),
            max_turns=self.spec.max_turns or DEFAULT_TURNS,
            timeout_seconds=call.timeout_seconds,
            cost_left_usd=call.cost_left_usd,
            tokens_left=call.tokens_left,
        )
        (settings_file := call.scratch / "settings.json").write_text(json.dumps(asdict(settings)))
        imports = json.dumps([str(Path(entry).absolute()) for entry in sys.path])
        return [sys.executable, "-E", "-P", "-c", _START, imports, str(settings_file)]

    def why_no_pictures(self, call: Call) -> str | None:
        return why_blind(self.spec.model or "")

    def why_cost_is_unknown(self) -> str | None:
        return why_unpriced(self.spec.model) if self.spec.model else None
