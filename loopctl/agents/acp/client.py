"""Our side of the protocol: one session with one prompt, and the answers to its requests for permission."""

import asyncio
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel, ValidationError

from loopctl.agents.acp.updates import AcpEvents
from loopctl.agents.base import encoded
from loopctl.agents.events import AgentEvent, CallFailure
from loopctl.text import listed, one_line

_READING = ("read", "search", "think")
_EDITING = ("edit", "delete", "move")
# Modes in which agents only read, or ask before they act. `plan` is none: agents leave it, or run commands in it.
_READING_MODES, _ASKING_MODES = ("read-only", "ask"), ("approve", "default")


class _CannotServe(Exception):
    """The agent cannot do what the spec asks, so trying again is of no use."""


class Client:
    def __init__(self, events: AcpEvents, writer: asyncio.StreamWriter, reader: asyncio.StreamReader) -> None:
        self._events, self._call = events, events.call
        self._session = ""
        self.connection = Connection(self._answer, writer, reader)

    async def converse(self) -> None:
        """The outcome is left in the events."""
        events = self._events
        try:
            await self._take_turn()
        except ConnectionError:
            return  # how the program ended says more
        except RequestError as error:
            details = f" {json.dumps(error.data, ensure_ascii=False)}" if error.data else ""
            events.refuse(error.code, f"{error}{details}")
        except ValidationError as error:
            events.failure = CallFailure(f"its answer does not follow the protocol: {one_line(str(error), 400)}")
        except _CannotServe as error:
            events.failure = CallFailure(str(error), "blocked")
        events.finished = True

    async def cancel(self) -> None:
        if self._events.is_prompted:
            notification = schema.CancelNotification(session_id=self._session)
            await self.connection.send_notification("session/cancel", _as_json(notification))

    async def _take_turn(self) -> None:
        us = schema.Implementation(name="loopctl", version=version("loopctl"))
        # No files and no terminal are offered: the agent's own tools run inside the sandbox, and ours would not.
        hello = schema.InitializeRequest(protocol_version=PROTOCOL_VERSION, client_info=us)
        agent = schema.InitializeResponse.model_validate(await self._ask("initialize", hello))
        if agent.protocol_version != PROTOCOL_VERSION:
            versions = f"version {agent.protocol_version} of the protocol, and loopctl version {PROTOCOL_VERSION}"
            raise _CannotServe(f"the agent speaks {versions}")
        abilities = agent.agent_capabilities and agent.agent_capabilities.prompt_capabilities
        self._events.takes_pictures = bool(abilities and abilities.image)
        if not self._call.prompt:  # it was started only to tell that
            return
        opened = await self._ask("session/new", schema.NewSessionRequest(cwd=str(self._call.shell.cwd), mcp_servers=[]))
        session = schema.NewSessionResponse.model_validate(opened)
        self._session = session.session_id
        if model := self._events.spec.model:
            await self._choose_model(model, session, has_older_list="models" in opened)
        if not self._call.may_write:
            await self._choose_reader_mode(session)
        if self._events.stop_for:
            self._events.failure = self._events.stop_for
            return
        self._events.is_prompted = True
        prompt: list[Any] = []
        for picture in self._call.pictures:
            media_type, data = encoded(picture)
            prompt.append(schema.TextContentBlock(type="text", text=picture.name))
            prompt.append(schema.ImageContentBlock(type="image", mime_type=media_type, data=data))
        prompt.append(schema.TextContentBlock(type="text", text=self._call.prompt.encode(errors="replace").decode()))
        ended = await self._ask("session/prompt", schema.PromptRequest(session_id=self._session, prompt=prompt))
        reason = schema.PromptResponse.model_validate(ended).stop_reason
        self._events.end_turn(reason, ended.get("usage"), agent.agent_info.name if agent.agent_info else "")

    async def _choose_model(self, model: str, session: schema.NewSessionResponse, has_older_list: bool) -> None:
        key, offered = _option(session, "model")
        try:
            if key:
                await self._set_option(key, model)
            elif has_older_list:  # gemini's way, which has left the protocol and its SDK
                await self.connection.send_request("session/set_model", {"sessionId": self._session, "modelId": model})
            else:
                raise _CannotServe("the agent offers no choice of model. Remove `model`, and name it in the command")
        except RequestError as error:
            others = f". It offers {listed(offered)}" if offered else ""
            raise _CannotServe(f"the agent refuses the model `{model}`: {one_line(str(error))}{others}") from error

    async def _choose_reader_mode(self, session: schema.NewSessionResponse) -> None:
        key, offered = _option(session, "mode")
        offered = offered or [mode.id for mode in (session.modes.available_modes if session.modes else ())]
        wanted = _ASKING_MODES if self._call.may_run else (*_READING_MODES, *_ASKING_MODES)
        mode = next((mode for mode in wanted if mode in offered), None)
        if mode and key:
            await self._set_option(key, mode)
        elif mode:
            await self._ask("session/set_mode", schema.SetSessionModeRequest(session_id=self._session, mode_id=mode))

    async def _set_option(self, key: str, value: str) -> None:
        request = schema.SetSessionConfigOptionSelectRequest(session_id=self._session, config_id=key, value=value)
        await self._ask("session/set_config_option", request)

    async def _ask(self, method: str, request: BaseModel) -> Any:
        return await self.connection.send_request(method, _as_json(request))

    async def _answer(self, method: str, params: Any, is_notification: bool) -> AgentEvent | None:
        if is_notification:
            return None  # the events have read it
        if method != "session/request_permission":
            raise RequestError.method_not_found(method)
        request = schema.RequestPermissionRequest.model_validate(params)
        tool = self._events.tools.get(request.tool_call.tool_call_id, {}) | _as_json(request.tool_call)
        if self._events.stop_for:
            wanted: tuple[str, ...] = ()
        elif self._permits(tool):
            wanted = ("allow_once", "allow_always")
        else:
            wanted = ("reject_once",)  # an agent may save `reject_always` in the user's settings
            self._events.denied_tools.append(tool.get("kind", "other"))
        chosen = next((option for kind in wanted for option in request.options if option.kind == kind), None)
        return {
            "outcome": {"outcome": "selected", "optionId": chosen.option_id} if chosen else {"outcome": "cancelled"}
        }

    def _permits(self, tool: AgentEvent) -> bool:
        if not self._call.may_write:
            return tool.get("kind") in _READING or (self._call.may_run and tool.get("kind") == "execute")
        checkout = self._call.shell.cwd.resolve()
        edited = tool.get("locations", ()) if tool.get("kind") in _EDITING else ()
        return all(Path(checkout, place["path"]).resolve().is_relative_to(checkout) for place in edited)


def _option(session: schema.NewSessionResponse, category: str) -> tuple[str | None, list[str]]:
    """The id of the session's setting of that kind, and the values that it takes."""
    for option in session.config_options or ():
        if isinstance(option, schema.SessionConfigOptionSelect) and category in (option.category, option.id):
            entries = _as_json(option)["options"]
            return option.id, [choice["value"] for entry in entries for choice in entry.get("options", [entry])]
    return None, []


def _as_json(model: BaseModel) -> AgentEvent:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)
