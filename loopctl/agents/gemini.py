"""The Gemini CLI, headless."""

import re
from collections.abc import Mapping
from pathlib import Path

from loopctl.agents.base import Call
from loopctl.agents.events import AgentEvent, CallFailure, Events, Spending, refusal
from loopctl.agents.headless import HeadlessAgent, settings_folder
from loopctl.agents.prices import Usage, price, why_unpriced
from loopctl.agents.report import how_it_exited
from loopctl.agents.session_file import SessionFile
from loopctl.spec.model import AgentSpec
from loopctl.system.shell import Outcome

# No approval mode is safe alone: a model that enters and leaves plan mode is then allowed every tool.
# The shell's priority is the lowest, so that the user's own rules outrank it.
_WRITER_POLICY = """rule = [
  {toolName = "run_shell_command", decision = "allow", priority = 0, allowRedirection = true},
  {toolName = ["enter_plan_mode", "exit_plan_mode"], decision = "deny", priority = 900},
]
"""
_READER_POLICY = """rule = [
  {toolName = "*", decision = "deny", priority = 900},
  {toolName = ["read_file", "list_directory", "glob", "grep_search"], decision = "allow", priority = 901},
  {toolName = "run_shell_command", decision = "%s", priority = 901, allowRedirection = true},
]
"""
_APPROVAL_FLAGS = ("--approval-mode", "--yolo", "-y")
_DENIALS = ("policy_violation", "tool_not_registered", "path_not_in_workspace")
_HTTP_STATUS_OF_EXIT = {status % 256: status for status in (401, 402, 403, 429, 500, 502, 503, 504)}
_EXIT_NO_LOGIN, _EXIT_UNTRUSTED = 41, 55
_MAX_MESSAGE = 400_000


class GeminiEvents(Events):
    def __init__(self, spec: AgentSpec, call: Call) -> None:
        super().__init__(spec, call)
        self._running: dict[str, str] = {}  # tool names by call id
        self._error: str | None = None
        self._session: SessionFile | None = None

    def read(self, event: AgentEvent) -> None:
        match event:
            case {"type": "init", "session_id": str(session)}:
                self._session = SessionFile(_home(self.spec) / "tmp", f"*/chats/session-*-{session[:8]}.jsonl")
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self.message = (self.message + text)[-_MAX_MESSAGE:]
            case {"type": "tool_use", "tool_id": str(key), "tool_name": str(name)}:
                self.message, self._running[key] = "", name
                self.show_tool(name, event["parameters"])
            case {"type": "tool_result", "tool_id": str(key)}:
                name, error = self._running.pop(key), event.get("error") or {}
                if error.get("type") in _DENIALS or str(error.get("message")).startswith("Path not in workspace"):
                    self.denied_tools.append(name)
                if not self._running:
                    self.count_turn(self.spec.max_turns, self.call.cost_left_usd)
            case {"type": "result", "status": status}:
                if status != "success":
                    self._error = str((event.get("error") or {}).get("message") or "it failed, and gave no reason")
                self.finished = True
                for model, spent in event["stats"]["models"].items():
                    if self._session:  # the totals take its place
                        self.spending, self._session = Spending(), None
                    self._note(model, model, spent["input_tokens"], spent["cached"], spent["total_tokens"])

    def spent(self) -> Spending:
        for entry in self._session.new_entries(b'"tokens"') if self._session else ():
            match entry:
                case {"id": str(key), "model": str(model), "tokens": {"input": int(), "total": int()} as tokens}:
                    self._note(key, model, tokens["input"], tokens.get("cached"), tokens["total"])
        return self.spending

    def _note(self, key: str, model: str, whole_input: int, cached: int | None, total: int) -> None:
        """Only the total holds the tokens spent on thinking, which are billed as output."""
        usage = Usage.cache_within(whole_input, cached, 0, total - whole_input)
        self.spending.add(usage, price(model, usage), key)

    def failure_after(self, outcome: Outcome) -> CallFailure | None:
        if outcome.exit_code == _EXIT_NO_LOGIN:
            return refusal(401, self._error or outcome.stderr[-500:])
        if outcome.exit_code == _EXIT_UNTRUSTED:
            remedy = "Allow --skip-trust in its settings, or trust the folder that holds loopctl's worktrees."
            return CallFailure(f"gemini does not trust the checkout ({how_it_exited(outcome)}). {remedy}", "blocked")
        if self._error is None:
            return None
        status = _HTTP_STATUS_OF_EXIT.get(outcome.exit_code)
        if status is None and re.search(r"API key not valid|API_KEY_INVALID", self._error):  # Google answers 400
            status = 401
        return refusal(status, self._error)


def _home(spec: AgentSpec) -> Path:
    return settings_folder(spec, "GEMINI_CLI_HOME") / ".gemini"


class Gemini(HeadlessAgent):
    events = GeminiEvents
    permission_flags = (*_APPROVAL_FLAGS, "--policy", "--allowed-tools")

    def command_line(self, call: Call) -> list[str]:
        may_write = call.may_write
        policy = call.scratch / "policy.toml"
        policy.write_text(_WRITER_POLICY if may_write else _READER_POLICY % ("allow" if call.may_run else "deny"))
        line = ["gemini", "--output-format", "stream-json", "--skip-trust", "--policy", str(policy)]
        if may_write and (users := _home(self.spec) / "policies").is_dir():  # --policy takes their place
            line += ["--policy", str(users)]
        if call.pictures:
            line += ["--include-directories", str(call.pictures[0].parent)]
        if not self.sets_its_own(call.role, *_APPROVAL_FLAGS):
            line += ["--approval-mode", "auto_edit" if may_write else "default"]
        return line + self.own_arguments(call.role)

    def variables(self, call: Call) -> Mapping[str, str]:
        """On a sign of GitHub Actions it strips its shell's environment, and its test runs differ from the checks."""
        env = call.shell.env
        signs = {"GITHUB_SHA": bool(env.get("GITHUB_SHA")), "SURFACE": env.get("SURFACE") == "Github"}
        return {name: "" for name, is_there in signs.items() if is_there}

    def stdin(self, call: Call) -> str:
        """It takes each @word for a file to paste in, and respaces the text around it. A picture it then skips."""
        prompt = call.prompt
        if call.pictures:
            paths = "".join(f"- {picture}\n" for picture in call.pictures)
            prompt = f"First look at each of these pictures, with read_file:\n{paths}\n{prompt}"
        return "Below, read each \\@ as a plain at sign.\n\n" + prompt.replace("@", "\\@") if "@" in prompt else prompt

    def why_cost_is_unknown(self) -> str | None:
        """An alias such as `flash` is priced by the models that the events name."""
        model = self.spec.model or ""
        return why_unpriced(model) if model.startswith("gemini-") else None
