"""Which agents there are, and which of them are installed."""

import shutil
from importlib import import_module

from loopctl.agents.base import Agent
from loopctl.errors import UsageError
from loopctl.spec.model import AgentSpec

PROGRAMS = ("claude", "codex", "gemini", "opencode")
_AGENTS = {  # by name, so that a run imports only the adapters that it uses
    "claude": "claude.Claude",
    "codex": "codex.Codex",
    "gemini": "gemini.Gemini",
    "opencode": "opencode.Opencode",
    "builtin": "builtin.agent.Builtin",
    "command": "command.CommandAgent",
}


def agent_for(spec: AgentSpec) -> Agent:
    if spec.use not in _AGENTS:
        raise UsageError(f"There is no agent named `{spec.use}`.", f"Use {', '.join(PROGRAMS)} or builtin.")
    module, _, name = _AGENTS[spec.use].rpartition(".")
    agent: Agent = getattr(import_module(f"loopctl.agents.{module}"), name)(spec)
    return agent


def installed() -> list[str]:
    """The agent CLIs on PATH, in order of preference. `builtin` needs a model, so it is never a default."""
    return [name for name in PROGRAMS if shutil.which(name)]


def first_installed() -> str | None:
    return next(iter(installed()), None)
