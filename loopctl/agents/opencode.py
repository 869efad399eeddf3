"""opencode, through `opencode run`."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from loopctl.agents.base import Call
from loopctl.agents.events import AgentEvent, Events, refusal
from loopctl.agents.headless import HeadlessAgent
from loopctl.agents.prices import Usage, price
from loopctl.agents.report import amount
from loopctl.errors import LoopError
from loopctl.system.shell import Shell

_SETTINGS = "OPENCODE_CONFIG_CONTENT"
_PROFILE = "loopctl"
_DENIAL = re.compile(r"The user (has specified a rule|rejected permission)|Model tried to call unavailable tool")
_CONFIG_FILES = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
_MADE_FILES = (".gitignore", "package.json", "package-lock.json", "bun.lock")
_ADDED_SCHEMA = re.compile(rb'\A\{\n  "\$schema": "https://opencode\.ai/config\.json",')


class OpencodeEvents(Events):
    linger_seconds = 60.0  # no event closes a call: after a last step it may still sum up its context and go on

    def read(self, event: AgentEvent) -> None:
        match event:
            case {"type": "step_start"}:
                self.message, self.finished = "", False
            case {"type": "text", "part": {"text": str(text)}}:
                self.message = text
                self.show(text)
            case {"type": "tool_use", "part": {"tool": str(tool), "state": state}}:
                if _DENIAL.match(state.get("error") or ""):
                    self.denied_tools.append(tool)
                self.show_tool(tool, state["input"])
            case {"type": "step_finish", "part": step}:
                self._read_step(step)
            case {"type": "error", "error": error}:
                data = error.get("data") or {}
                self.failure = refusal(
                    401 if error.get("name") == "ProviderAuthError" else data.get("statusCode"),
                    str(data.get("message") or error.get("name")),
                    body=str(data.get("responseBody")),
                    retry_after=(data.get("responseHeaders") or {}).get("retry-after"),
                )

    def _read_step(self, step: AgentEvent) -> None:
        tokens = step["tokens"]
        output = tokens["output"] + tokens.get("reasoning", 0)
        usage = Usage.cache_apart(tokens["input"], tokens["cache"]["read"], tokens["cache"]["write"], output)
        cost = amount(step.get("cost")) or price(self.spec.model, usage) or None  # it writes 0 for "no price"
        self.spending.add(usage, cost, key=step.get("id"))
        if step.get("reason") == "tool-calls":
            self.count_turn(self.spec.max_turns, self.call.cost_left_usd)
        else:
            self.finished, self.failure = True, None


class Opencode(HeadlessAgent):
    events = OpencodeEvents
    permission_flags = ("--agent", "--auto")

    def require_ready(self, shell: Shell) -> None:
        super().require_ready(shell)
        _inline_settings(shell.with_env(self.spec.env))

    def command_line(self, call: Call) -> list[str]:
        line = ["opencode", "run", "--format", "json", "--title", _PROFILE, "--dir", str(call.shell.cwd)]
        line += [f"--file={picture}" for picture in call.pictures]
        if not self.sets_its_own(call.role, "--agent"):
            line += ["--agent", _PROFILE]
        return line + self.own_arguments(call.role)

    def why_no_pictures(self, call: Call) -> str | None:
        """It would put a line of text in the place of each, and go on."""
        provider, model = (self.spec.model or "").partition("/")[0], self.spec.model
        if not model:
            return None
        shell = call.shell.with_env(self.variables(call))
        lines: list[str] = []
        shell.run(["opencode", "models", provider, "--verbose"], timeout_seconds=120, on_stdout=lines.append)
        with suppress(ValueError, LookupError, TypeError):
            entry, _ = json.JSONDecoder().raw_decode("\n".join(lines[lines.index(model) + 1 :]))
            if not entry["capabilities"]["input"]["image"]:
                return f"opencode's entry for `{model}` has no `image` among its input `modalities`"
        return None

    def variables(self, call: Call) -> Mapping[str, str]:
        permission = {"*": "deny", "read": "allow", "glob": "allow", "grep": "allow"}
        permission |= {"edit": "allow" if call.may_write else "deny", "bash": "allow" if call.may_run else "deny"}
        settings = {"snapshot": False, **_inline_settings(call.shell)}  # every attempt is in git as it is
        ours = {_PROFILE: {"mode": "primary", "permission": permission}, "title": {"disable": True}}
        settings |= {"agent": settings.get("agent", {}) | ours, "default_agent": _PROFILE}  # ACP has no --agent
        # A checkout's own settings can load plugins, which run commands.
        apart = {} if call.may_write else {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
        return {_SETTINGS: json.dumps(settings), **apart}

    @contextmanager
    def own_edits_undone(self, checkout: Path) -> Iterator[None]:
        """It adds `$schema` to a checkout's settings and installs packages there. Neither is the agent's work."""
        configs = {path: path.read_bytes() for name in _CONFIG_FILES if (path := checkout / name).is_file()}
        absent = [path for name in _MADE_FILES if not (path := checkout / ".opencode" / name).exists()]
        had_packages = (checkout / ".opencode/node_modules").exists()
        try:
            yield
        finally:
            for path, before in configs.items():
                if b'"$schema"' not in before and path.is_file() and not path.is_symlink():
                    opening = before[: before.find(b"{") + 1]  # the space before the brace is lost too
                    if added := _ADDED_SCHEMA.match(after := path.read_bytes()):
                        path.write_bytes(opening + after[added.end() :])
            if (checkout / ".opencode").is_dir() and not (checkout / ".opencode").is_symlink():
                for path in absent:
                    with suppress(OSError):
                        path.unlink()
                if not had_packages:
                    shutil.rmtree(checkout / ".opencode/node_modules", ignore_errors=True)

    def own_files(self) -> tuple[str, ...]:
        return (*_CONFIG_FILES, *(f".opencode/{name}" for name in _MADE_FILES))


def _inline_settings(shell: Shell) -> dict[str, Any]:
    with suppress(ValueError):
        settings = json.loads(shell.env.get(_SETTINGS) or "{}")
        if isinstance(settings, dict) and isinstance(settings.get("agent", {}), dict):
            return settings
    raise LoopError(
        f"${_SETTINGS} is not a plain JSON object, so loopctl cannot add its permissions to it.",
        "Remove its comments and trailing commas, or move it to opencode's settings file.",
    )
