"""Which agents there are, and which of them are installed."""

import shutil

from loopctl.agents.base import Agent
from loopctl.agents.command import CommandAgent
from loopctl.errors import UsageError
from loopctl.spec.model import AgentSpec

PROGRAMS = ("claude", "codex", "gemini", "opencode")


def agent_for(spec: AgentSpec) -> Agent:
    if spec.command is None:
        raise UsageError(f"There is no agent named `{spec.use}`.", "Give `agent` a `command`.")
    return CommandAgent(spec)


def installed() -> list[str]:
    """The agent CLIs on PATH, in order of preference. `builtin` needs a model, so it is never a default."""
    return [name for name in PROGRAMS if shutil.which(name)]


def first_installed() -> str | None:
    return next(iter(installed()), None)
