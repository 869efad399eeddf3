"""Load an agent's adapter, and find which agents are installed."""

import shutil
from importlib import import_module

from loopctl.agents.base import Agent
from loopctl.errors import UsageError
from loopctl.spec.agent_table import ADAPTERS, AGENT_CLIS, AGENT_NAMES, PROGRAM_ADAPTERS
from loopctl.spec.model import AgentSpec

_ADAPTERS = ADAPTERS | PROGRAM_ADAPTERS


def agent_for(spec: AgentSpec) -> Agent:
    if spec.use not in _ADAPTERS:
        raise UsageError(f"There is no agent named `{spec.use}`.", f"Use one of {', '.join(AGENT_NAMES)}.")
    module, _, name = _ADAPTERS[spec.use].rpartition(".")
    agent: Agent = getattr(import_module(f"loopctl.agents.{module}"), name)(spec)
    return agent


def installed() -> list[str]:
    """The agent CLIs on PATH, in order of preference. `builtin` needs a model, so it is never a default."""
    return [name for name in AGENT_CLIS if shutil.which(name)]


def first_installed() -> str | None:
    return next(iter(installed()), None)
