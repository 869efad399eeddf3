"""The builtin agent's process: ask the model, use the tools that it calls, and print an event for each step."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from loopctl.agents.base import Reply, encoded
from loopctl.agents.builtin.model import Answer, Message, Model, Refused
from loopctl.agents.builtin.settings import CallSettings
from loopctl.agents.builtin.tools import Denied, ToolError, Tools
from loopctl.agents.events import CallFailure, Spending, limit_reached
from loopctl.agents.prices import Usage
from loopctl.system.shell import Shell

_MAKER = (
    "You are a software engineer who works alone in a git checkout. Nobody will answer a question. "
    "Read the code before you change it, and run the relevant tests after. Do not commit. "
    "A message with no tool call is your final one."
)
_READER = "You review work in a git checkout, which you cannot change. A message with no tool call is your final one."
_DROPPED = "[left out to save room; use the tool again if you need it]"


def main(settings_file: str) -> None:
    settings = CallSettings(**json.loads(Path(settings_file).read_bytes()))
    conversation = Conversation(settings, sys.stdin.buffer.read().decode())
    try:
        emit("result", text=conversation.run())
    except Refused as refused:
        if not conversation.turns:  # a first request that is refused is not billed
            emit("spent", usage=asdict(Usage()), cost_usd=0.0)
        emit("failure", failure=asdict(refused.failure))


def emit(kind: str, **fields: Any) -> None:
    print(json.dumps({"type": kind, **fields}), flush=True)


def _with_pictures(prompt: str, pictures: list[str]) -> list[Message]:
    parts: list[Message] = []
    for picture in map(Path, pictures):
        media_type, data = encoded(picture)
        parts.append({"type": "text", "text": picture.name})
        parts.append({"type": "image_url", "image_url": {"url": f"data:{media_type};base64,{data}"}})
    return [*parts, {"type": "text", "text": prompt}]


class Conversation:
    def __init__(self, settings: CallSettings, prompt: str) -> None:
        self.turns = 0
        self._settings = settings
        # First, before litellm adds to the environment.
        self._tools = Tools(Shell(Path.cwd()), settings.may_write, settings.may_run)
        self._model = Model(settings)
        self._declarations = self._tools.declarations()
        self._spending = Spending()
        self._messages: list[Message] = [
            {"role": "system", "content": _MAKER if settings.may_write else _READER},
            {"role": "user", "content": _with_pictures(prompt, settings.pictures) if settings.pictures else prompt},
        ]

    def run(self) -> str:
        limits = self._settings
        while True:
            answer = self._ask()
            self.turns += 1
            self._messages.append(answer.message)
            if answer.usage:
                self._spending.add(answer.usage, answer.cost_usd)
                emit("spent", usage=asdict(answer.usage), cost_usd=answer.cost_usd)
            if answer.failure:
                raise Refused(answer.failure)
            if not answer.message.get("tool_calls"):
                return str(answer.message.get("content") or "")
            for asked in answer.message["tool_calls"]:
                said = self._use(asked["function"].get("name", ""), asked["function"].get("arguments"))
                emit("tool_result", text=said)
                self._messages.append({"role": "tool", "tool_call_id": asked["id"], "content": said})
            spent = self._spending.onto(Reply())
            if reason := limit_reached(self.turns, limits.max_turns, spent, limits.cost_left_usd, limits.tokens_left):
                raise Refused(CallFailure(reason))

    def _ask(self) -> Answer:
        while True:
            try:
                return self._model.ask(self._messages, self._declarations)
            except Refused as refused:
                if not (self._make_room() if refused.too_long else self._go_without_tools(refused.failure)):
                    raise

    def _make_room(self) -> bool:
        """Drop the older half of what the tools have said."""
        said = [message for message in self._messages if message["role"] == "tool" and message["content"] != _DROPPED]
        for message in said[: (len(said) + 1) // 2]:
            message["content"] = _DROPPED
        return bool(said)

    def _go_without_tools(self, failure: CallFailure) -> bool:
        """A plain model can still judge or steer from the prompt alone. Servers refuse tools in many ways."""
        if self._settings.may_write or self.turns or failure.status != "error" or not self._declarations:
            return False
        self._declarations = []
        return True

    def _use(self, name: str, written: str | None) -> str:
        try:
            arguments = json.loads(written or "{}")
        except ValueError:
            arguments = None
        if not isinstance(arguments, dict):
            return "Error: the arguments must be one JSON object."
        emit("tool", name=name, arguments=arguments)
        try:
            return self._tools.use(name, arguments)
        except ToolError as error:
            if isinstance(error, Denied):
                emit("denied", name=name)
            return f"Error: {error}"
