"""Any program as an agent: the prompt goes in on stdin, and a report may come back in a file."""

import json
import re
import shlex
import shutil
import stat
import time
from dataclasses import replace
from pathlib import Path

from loopctl.agents.base import Agent, Call, Reply
from loopctl.agents.report import as_reported, failed, how_it_exited, read_report, report_format, timed_out
from loopctl.agents.roles import AgentRole
from loopctl.errors import LoopError, NotText
from loopctl.redaction import redact
from loopctl.spec.model import AgentSpec
from loopctl.system.interrupts import TICK_SECONDS
from loopctl.system.shell import CANNOT_START, Shell
from loopctl.text import one_line, text_of

QUIET_SECONDS = 5.0  # how long a program may stay silent once its report is written
MAX_RESULT_BYTES = 1 << 20
_NAME_OR_ABSOLUTE_PATH = re.compile(r"\s*(/[\w./+-]+|\w[\w.+-]*)(?:$|\s+(?![\s(]))")


def require_program(spec: AgentSpec, shell: Shell) -> None:
    """A relative path is left to the call, since `setup` may yet make that file."""
    command, shell = spec.command or "", shell.with_env(spec.env)
    first = _NAME_OR_ABSOLUTE_PATH.match(command)
    if not first or "||" in command or shutil.which(first[1], path=shell.env.get("PATH")):
        return
    if not shell.run(f"command -v {first[1]}", timeout_seconds=30).ok:  # it may be a word of the shell's own
        raise LoopError(
            f"The agent cannot start: its program `{first[1]}` was not found.",
            f"Install it, or correct `agent.{spec.use}` in the spec.",
        )


def command_line(spec: AgentSpec) -> str:
    return f"{(spec.command or '').rstrip()} {shlex.join(spec.args)}".rstrip(" ")


class CommandAgent(Agent):
    def require_ready(self, shell: Shell) -> None:
        require_program(self.spec, shell)

    def reply_format(self, role: AgentRole) -> str:
        return report_format(role, "Last, write a JSON object of this shape to the file that $LOOP_RESULT names:")

    def call(self, call: Call) -> Reply:
        prompt, result = call.scratch / "prompt.md", call.scratch / "result.json"
        prompt.write_text(call.prompt, encoding="utf-8", errors="replace")
        result.unlink(missing_ok=True)
        settings = {"LOOP_MODEL": self.spec.model or "", "LOOP_MAX_TURNS": str(self.spec.max_turns or "")}
        files = {"LOOP_PROMPT_FILE": str(prompt), "LOOP_RESULT": str(result)}
        if call.pictures:
            files["LOOP_PICTURES"] = str(call.pictures[0].parent)
        watch = _Watch(call, result)
        outcome = call.shell.with_env({**settings, **self.spec.env, **files}).run(
            command_line(self.spec),
            timeout_seconds=call.timeout_seconds,
            stdin=prompt,
            log=call.transcript,
            on_stdout=watch.hear,
            on_stderr=watch.hear,
            should_end=watch.lingers,
        )
        reply, fault = _read_result(result)
        if reply.status in ("blocked", "rate_limited"):  # these say more than an exit code does
            return as_reported(reply)
        if outcome.timed_out:
            return failed(reply, timed_out(call.timeout_seconds))
        if outcome.exit_code and not outcome.ended_by_caller:
            never_started = outcome.exit_code in CANNOT_START and not result.exists()
            return replace(failed(reply, how_it_exited(outcome)), could_not_start=never_started)
        if fault:
            return failed(reply, f"$LOOP_RESULT {fault}")
        return as_reported(reply)


class _Watch:
    """Passes on the latest line of output, and notices a program that has reported but does not exit."""

    def __init__(self, call: Call, result: Path) -> None:
        self._call, self._result = call, result
        self._line = ""
        self._heard = False
        self._written: int | None = None
        self._quiet_since = time.monotonic()
        self._next_look = 0.0

    def hear(self, line: str) -> None:
        self._heard = True
        self._line = line or self._line

    def lingers(self) -> bool:
        if (now := time.monotonic()) < self._next_look:
            return False
        self._next_look = now + TICK_SECONDS
        if activity := one_line(redact(self._line)):
            self._call.on_activity(activity)
        written = _time_written(self._result)
        if self._heard or written is None or written != self._written:
            self._quiet_since = now
        self._line, self._heard, self._written = "", False, written
        return now - self._quiet_since > QUIET_SECONDS and not _read_result(self._result)[1]


def _time_written(path: Path) -> int | None:
    try:
        facts = path.lstat()
    except OSError:
        return None
    return facts.st_mtime_ns if facts.st_size else None


def _read_result(path: Path) -> tuple[Reply, str]:
    """The report, and what is wrong with it. No file, or an empty one, is a plain `ok`."""
    try:
        facts = path.lstat()
        if not stat.S_ISREG(facts.st_mode) or facts.st_size > MAX_RESULT_BYTES:
            return Reply(), "must be a plain file of at most 1 MB"
        report = json.loads(text_of(path.read_bytes()).strip() or "{}")
    except FileNotFoundError:
        return Reply(), ""
    except OSError as error:
        return Reply(), f"cannot be read: {error.strerror}"
    except NotText as fault:
        return Reply(), str(fault)
    except (ValueError, RecursionError) as error:
        return Reply(), f"is not valid JSON: {error}"
    if not isinstance(report, dict):
        return Reply(), "must hold a JSON object"
    reply, faults = read_report(report)
    return reply, f"is not valid: {'; '.join(faults)}" if faults else ""
