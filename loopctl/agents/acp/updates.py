"""Gather what an ACP agent did, spent and said, and how its turn ended."""

import re
from dataclasses import astuple
from operator import add
from typing import Any

from loopctl.agents.base import Call
from loopctl.agents.events import AgentEvent, CallFailure, Events, Spending, refusal
from loopctl.agents.prices import Usage
from loopctl.agents.report import amount
from loopctl.spec.model import AgentSpec

_AUTH_REQUIRED = -32000
# The protocol has no code for a provider's refusal. gemini uses the HTTP status; opencode gives only the words.
_HTTP_STATUS_OF = {
    429: re.compile(r"rate[ _-]?limit|too many requests|exceeded your current quota", re.IGNORECASE),
    401: re.compile(r"unauthorized|authentication|(invalid|incorrect) (x-)?api.key|api key not valid", re.IGNORECASE),
}
_STOPS = {
    "max_tokens": "stopped at its own token limit",
    "max_turn_requests": "stopped at its own turn limit",
    "refusal": "the model refused to go on",
    "cancelled": "the agent cancelled its turn",
}
_ERROR_AS_TEXT = re.compile(r"^Error:.*\Z", re.MULTILINE | re.DOTALL)  # how Copilot tells of a spent quota
_MAX_MESSAGE = 400_000


class AcpEvents(Events):
    def __init__(self, spec: AgentSpec, call: Call) -> None:
        super().__init__(spec, call)
        self.is_prompted = False
        self.takes_pictures: bool | None = None  # known once it has greeted us
        self.tools: dict[str, AgentEvent] = {}  # by id: all that was said of each call
        self._running: set[str] = set()
        self._message_id: object = None
        self._usage = Usage()
        self._cost_usd: float | None = None

    def read(self, event: AgentEvent) -> None:
        if event.get("method") != "session/update":
            return
        match update := event["params"]["update"]:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                earlier = self.message if update.get("messageId") == self._message_id else ""
                self.message, self._message_id = (earlier + text)[-_MAX_MESSAGE:], update.get("messageId")
                match update:
                    case {"_meta": {"usage": dict(of_one_reply)}}:  # Qwen Code's way
                        self._usage = Usage(*map(add, astuple(self._usage), astuple(_usage_in(of_one_reply))))
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str(key)}:
                self._read_tool(key, update)
            case {"sessionUpdate": "usage_update", "cost": {"amount": cost, "currency": "USD"}}:
                self._cost_usd = amount(cost) or None  # opencode writes 0 for "no price"

    def _read_tool(self, key: str, update: AgentEvent) -> None:
        if key not in self.tools:
            self.show(self.message)
            self.message = ""
            self._running.add(key)
        before = self.tools.get(key, {})
        tool = self.tools[key] = before | {k: update[k] for k in ("kind", "title", "locations") if update.get(k)}
        if tool.get("title") != before.get("title"):
            self.show_tool(tool.get("kind", "tool"), {"description": tool["title"]})
        if update.get("status") in ("completed", "failed") and key in self._running:
            self._running.remove(key)
            if not self._running:
                self.count_turn(self.spec.max_turns, self.call.cost_left_usd)

    def end_turn(self, stop_reason: str, usage: Any, agent_name: str) -> None:
        if stop_reason != "end_turn":
            self.failure = self.stop_for or CallFailure(_STOPS.get(stop_reason, f"it stopped for `{stop_reason}`"))
        if stop_reason == "refusal" and not self.stop_for and (error := _ERROR_AS_TEXT.search(self.message)):
            self.refuse(None, error[0])
        # opencode counts its last reply alone, which would let a run pass its limit unseen.
        if isinstance(usage, dict) and not (agent_name == "OpenCode" and self.tools):
            self._usage = _usage_in(usage)

    def refuse(self, code: object, words: str) -> None:
        by_words = next((status for status, pattern in _HTTP_STATUS_OF.items() if pattern.search(words)), None)
        status = (
            code
            if code in (401, 402, 403, 429, 500, 502, 503, 504, 529)
            else by_words or (401 if code == _AUTH_REQUIRED else None)
        )
        self.failure = refusal(status, words)

    def spent(self) -> Spending:
        spending = Spending()
        if not self.is_prompted:
            spending.add(Usage(), 0)
        elif self._usage.total or self._cost_usd:
            spending.add(self._usage, self._cost_usd)
        return spending


def _usage_in(counts: AgentEvent) -> Usage:
    """Agents differ on whether `inputTokens` holds the cached ones. The total holds each token once."""
    written = int(amount(counts.get("outputTokens", counts.get("completionTokens"))) or 0)
    read = amount(counts.get("inputTokens", counts.get("promptTokens"))) or 0
    total = int(amount(counts.get("totalTokens")) or 0)
    return Usage.cache_apart(max(total - written, read), 0, 0, written)
