"""Claude Code, in print mode."""

import json
import time
from collections.abc import Mapping

from loopctl.agents.base import Call, encoded
from loopctl.agents.events import AgentEvent, CallFailure, Events, Spending, refusal
from loopctl.agents.headless import HeadlessAgent
from loopctl.agents.prices import Usage, price
from loopctl.agents.report import amount

_WRITER = (
    *("--permission-mode", "acceptEdits", "--allowedTools", "Bash,Read"),
    # These would move the work out of the checkout, or past the end of the call.
    *("--disallowedTools", "EnterWorktree,CronCreate,ScheduleWakeup"),
)
# A checkout's own settings can name hooks and servers, which run commands.
_READER = ("--permission-mode", "dontAsk", "--strict-mcp-config", "--setting-sources", "user")
_HTTP_STATUS_OF = {"authentication_failed": 401, "billing_error": 402, "rate_limit": 429}
_LOGIN_RETRIES = 2  # one may renew an expired token; Claude Code would go on for most of a minute


class ClaudeEvents(Events):
    _error_kind = ""
    _resets_at: float | None = None

    def read(self, event: AgentEvent) -> None:
        match event:
            case {"type": "assistant", "message": message}:
                self.finished, self._error_kind = False, event.get("error") or ""
                self._read_reply(message)
            case {"type": "user"}:
                self.count_turn(max_turns=None)  # its own flags hold the turns and the cost
            case {"type": "system", "subtype": "permission_denied", "tool_name": str(tool)}:
                self.denied_tools.append(tool)
            case {"type": "system", "subtype": "api_retry"}:
                self.show(f"retrying after {event.get('error')}")
                if event.get("error_status") == 401 and event.get("attempt", 0) >= _LOGIN_RETRIES:
                    self.stop_for = refusal(401, "")
            case {"type": "rate_limit_event", "rate_limit_info": limit}:
                self._resets_at = amount(limit.get("resetsAt")) if limit["status"] == "rejected" else None
            case {"type": "result"}:
                self._read_result(event)

    def _read_reply(self, message: AgentEvent) -> None:
        """Replies give the spend of a call that never gets to its result. Their output counts run low."""
        names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
        usage = Usage.cache_apart(*map((message.get("usage") or {}).get, names))
        if usage.total:
            self.spending.add(usage, price(message.get("model"), usage), key=message.get("id"))
        for block in message["content"]:
            if block["type"] == "tool_use":
                self.show_tool(block["name"], block["input"])
            elif block["type"] == "text":
                self.show(block["text"])

    def _read_result(self, result: AgentEvent) -> None:
        self.message = str(result.get("result") or "")
        self.denied_tools += [str(denial["tool_name"]) for denial in result.get("permission_denials") or ()]
        self._read_totals(result)
        self.failure = self._failure_in(result)
        self.finished = True

    def _read_totals(self, result: AgentEvent) -> None:
        models = result.get("modelUsage") or {}
        if models:
            self.spending = Spending()
        elif (total := amount(result.get("total_cost_usd"))) is not None and not self.spending:
            self.spending.add(Usage(), total)
        for model, spent in models.items():
            names = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
            usage = Usage.cache_apart(*map(spent.get, names))
            is_guess = spent.get("costBasis") == "unknown"
            self.spending.add(usage, (not is_guess and amount(spent.get("costUSD"))) or price(model, usage))

    def _failure_in(self, result: AgentEvent) -> CallFailure | None:
        if result.get("subtype") == "error_max_turns":
            return CallFailure("stopped at its turn limit")
        if result.get("subtype") == "error_max_budget_usd":
            return CallFailure("stopped at the run's cost limit")
        if not result.get("is_error") and result.get("subtype", "success") == "success":
            return None
        words = self.message or "; ".join(map(str, result.get("errors") or ())) or str(result.get("subtype"))
        status = _HTTP_STATUS_OF.get(self._error_kind) or result.get("api_error_status")
        return refusal(status, words, resets_in=self._resets_at and self._resets_at - time.time())


class Claude(HeadlessAgent):
    events = ClaudeEvents
    permission_flags = (
        *("--permission-mode", "--dangerously-skip-permissions", "--tools", "--allowedTools", "--allowed-tools"),
        *("--setting-sources", "--mcp-config"),
    )

    def command_line(self, call: Call) -> list[str]:
        line = ["claude", "--print", "--output-format", "stream-json", "--verbose", "--no-session-persistence"]
        if call.may_write:
            line += _WRITER
        elif call.may_run:
            line += [*_READER, "--tools", "Read,Grep,Glob,Bash", "--allowedTools", "Bash,Read"]
        else:
            line += [*_READER, "--tools", "Read,Grep,Glob"]
        if call.pictures:
            line += ["--input-format", "stream-json"]
        if self.spec.max_turns:
            line += ["--max-turns", str(self.spec.max_turns)]
        if call.cost_left_usd is not None:
            line += ["--max-budget-usd", f"{max(call.cost_left_usd, 1e-6):.6f}"]
        return line + self.own_arguments(call.role)

    def stdin(self, call: Call) -> str:
        if not call.pictures:
            return call.prompt
        content: list[AgentEvent] = []
        for picture in call.pictures:
            media_type, data = encoded(picture)
            source = {"type": "base64", "media_type": media_type, "data": data}
            content += [{"type": "text", "text": picture.name}, {"type": "image", "source": source}]
        content.append({"type": "text", "text": call.prompt})
        return json.dumps({"type": "user", "message": {"role": "user", "content": content}}, ensure_ascii=False) + "\n"

    def variables(self, call: Call) -> Mapping[str, str]:
        # Its memory would carry a maker's words to a judge, and a background task would outlast the result.
        return {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1", "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
