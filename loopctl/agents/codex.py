"""The Codex CLI, through `codex exec`."""

import re
import shutil
import sys
import tempfile
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from loopctl.agents.base import Call
from loopctl.agents.events import AgentEvent, CallFailure, Events, Spending, refusal
from loopctl.agents.headless import HeadlessAgent, settings_folder
from loopctl.agents.prices import Usage, price, why_blind, why_unpriced
from loopctl.agents.session_file import SessionFile
from loopctl.errors import LoopError
from loopctl.spec.model import AgentSpec
from loopctl.system.sandbox.means import INSIDE
from loopctl.system.shell import Shell
from loopctl.text import one_line

_TOOL_ITEMS = ("command_execution", "file_change", "mcp_tool_call", "web_search")
_HTTP_STATUS = re.compile(r"\bstatus:? (\d{3})\b")
_HTTP_STATUS_OF = {
    "quota exceeded": 402,
    "hit your usage limit": 429,  # before the next, since it may advise that too
    "upgrade to plus": 402,
    "rate limit": 429,
    "sign in again": 401,
    "missing environment variable": 401,
}
_NO_SANDBOX = {"danger-full-access", "--yolo", "--dangerously-bypass-approvals-and-sandbox"}
_RESET = re.compile(r"try again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)", re.IGNORECASE)


class CodexEvents(Events):
    linger_seconds = 0.5  # it idles for seconds after its last event, with nothing left to save
    _session: SessionFile | None = None

    def read(self, event: AgentEvent) -> None:
        match event:
            case {"type": "thread.started", "thread_id": str(thread)}:
                self._session = SessionFile(_home(self.spec) / "sessions", f"*/*/*/rollout-*-{thread}.jsonl")
            case {"type": "item.started", "item": {"type": "command_execution", "command": str(command)}}:
                self.show(re.sub(r"^\S*sh -l?c ", "run ", command))
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self.message = text
                self.show(text)
            case {"type": "item.completed", "item": item} if item["type"] in _TOOL_ITEMS:
                self.message = ""
                if item.get("status") == "declined":
                    self.denied_tools.append(item["type"])
                self.count_turn(self.spec.max_turns, self.call.cost_left_usd)
                for change in item.get("changes", ()):
                    self.show_tool("edit", change)
            case {"type": "turn.completed"}:
                self.finished, self._session = True, None
                self._note_total(event["usage"])
            case {"type": "turn.failed", "error": {"message": str(message)}}:  # plain `error` events can be passing
                self.failure, self.finished = _failure(message), True

    def spent(self) -> Spending:
        for entry in self._session.new_entries(b"token_count") if self._session else ():
            match entry:
                case {"payload": {"type": "token_count", "info": {"total_token_usage": dict(total)}}}:
                    self._note_total(total)
        return self.spending

    def _note_total(self, total: AgentEvent) -> None:
        names = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")
        if (usage := Usage.cache_within(*map(total.get, names))).total:
            self.spending.add(usage, price(self.spec.model, usage), key="total")


def _home(spec: AgentSpec) -> Path:
    return settings_folder(spec, "CODEX_HOME", ".codex")


def _failure(message: str) -> CallFailure:
    """The event has no code, so its wording is all there is to go by."""
    by_words = next((status for words, status in _HTTP_STATUS_OF.items() if words in message.lower()), None)
    status = int(found[1]) if (found := _HTTP_STATUS.search(message)) else by_words
    return refusal(status, message, retry_after=_seconds_until_reset(message))


def _seconds_until_reset(message: str) -> float | None:
    """It names a minute of local time, with the date unless that is today."""
    now = datetime.now()
    if found := _RESET.search(message):
        day = found[1] + found[2] if found[1] else f"{now:%b %d, %Y}"
        with suppress(ValueError):
            reset = datetime.strptime(f"{day} {found[3]}", "%b %d, %Y %I:%M %p") + timedelta(minutes=1)
            return (reset - now).total_seconds()
    return None


def _own_sandbox(call: Call) -> str:
    """Sandboxes do not nest: each of its commands would fail. Ours holds it alone, and keeps a reader from writing."""
    if INSIDE in call.shell.env:
        return "danger-full-access"
    return "workspace-write" if call.may_run else "read-only"


def require_codex_sandbox(shell: Shell) -> None:
    """Without user namespaces each of its commands and edits fails, and yet the call is paid for and exits 0."""
    if sys.platform != "linux" or INSIDE in shell.env:
        return
    has_bwrap = shutil.which("bwrap", path=shell.env.get("PATH"))
    bwrap = ["bwrap", "--unshare-user", "--unshare-net", "--ro-bind", "/", "/"]
    if shell.run([*(bwrap if has_bwrap else ["unshare", "-Urn"]), "true"], timeout_seconds=30).ok:
        return
    with tempfile.TemporaryDirectory(prefix="loopctl-") as folder:  # it may have another way, so it has the last word
        trial = Shell(Path(folder), shell.env).run(["codex", "sandbox", "--", "true"], timeout_seconds=60)
    if not trial.ok and (said := re.search(r"bwrap: .*", trial.output)):
        raise LoopError(
            f"codex cannot start its sandbox here, so it could change nothing: {one_line(said[0])}",
            "Allow user namespaces (on Ubuntu: `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`), "
            "or, in a container, give the agent `args: [--sandbox, danger-full-access]`.",
        )


class Codex(HeadlessAgent):
    events = CodexEvents
    permission_flags = (
        "--sandbox",
        "-s",
        "--full-auto",
        "--approve-for-me",
        "--yolo",
        "--dangerously-bypass-approvals-and-sandbox",
    )

    def require_ready(self, shell: Shell) -> None:
        super().require_ready(shell)
        if not _NO_SANDBOX & {word.rpartition("=")[2] for word in self.spec.args}:
            require_codex_sandbox(shell.with_env(self.spec.env))

    def command_line(self, call: Call) -> list[str]:
        line = ["codex", "exec", "--json", "--skip-git-repo-check", "-c", 'approval_policy="never"']
        line += ["-c", "allow_login_shell=false"]  # a login shell resets PATH, and so loses the checks' programs
        if not call.may_write:  # a reader takes no orders from an AGENTS.md, which the maker can edit
            line += ["-c", "project_doc_max_bytes=0"]
        if call.has_product:  # its own sandbox closes loopback too
            line += ["-c", "sandbox_workspace_write.network_access=true"]
        line += [f"--image={picture}" for picture in call.pictures]
        if not self.sets_its_own(call.role, *self.permission_flags):
            line += ["--sandbox", _own_sandbox(call)]
        return [*line, *self.own_arguments(call.role), "-"]

    def why_no_pictures(self, call: Call) -> str | None:
        return why_blind(self.spec.model) if self.spec.model else None

    def why_cost_is_unknown(self) -> str | None:
        if self.spec.model:
            return why_unpriced(self.spec.model)
        return (
            "codex reports neither its cost nor its model, so its calls cannot be priced. "
            "Set `agent.model` or pass --model, or set `stop.max_tokens` in place of a cost limit."
        )
