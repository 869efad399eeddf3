"""Agents, from a name or a map."""

from loopctl.spec import values
from loopctl.spec.agent_table import AGENT_NAMES, PROGRAM_ADAPTERS
from loopctl.spec.model import AgentSpec
from loopctl.spec.section import Section

_agent_name = values.one_of(*AGENT_NAMES)


def build_agent(section: Section) -> AgentSpec | None:
    if not section.is_map:
        name = section.read(_agent_name, None)
        return AgentSpec(name) if name else None
    commands = {key: command for key in PROGRAM_ADAPTERS if (command := section.command(key))}
    use = next(iter(commands), None) or section.get("use", _agent_name, None)
    if not use:
        return None
    env = section["env"]
    variables = [name for name in env.content if not name.startswith("x-")] if env.is_map else []
    return AgentSpec(
        use=use,
        command=commands.get(use),
        model=section.text("model"),
        api_base=section.text("api_base"),
        timeout_seconds=section.get("timeout", values.duration, AgentSpec.timeout_seconds),
        max_turns=section.get("max_turns", values.positive, None),
        args=section.each("args", values.scalar),
        env={name: env.get(name, values.scalar, "") for name in variables},
    )


def build_agents(section: Section) -> tuple[AgentSpec, ...]:
    return tuple(agent for item in section.items() if (agent := build_agent(item)))
