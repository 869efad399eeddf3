"""The text of a first spec: made from what the survey found, from a planner's tasks, or from a bundled loop."""

import json
import math
import re
import shlex
from collections.abc import Mapping, Sequence

import yaml

from loopctl.authoring.planning import Plan
from loopctl.languages.toolchain import Toolchain, ToolCommand
from loopctl.spec.agent_table import AGENT_CLIS
from loopctl.spec.build import agent_from_flag
from loopctl.text import printable
from loopctl.workspace.copying import AUTO

DEFAULT_GOAL = "Make the failing tests pass."
GOAL_WITHOUT_TESTS = "Make the checks pass."
_STARTS_LIKE_A_WORD = re.compile(r"[A-Za-z(]|\.\w*[/]")


def scalar(text: str) -> str:
    """`text` as YAML, as plain as it can be written."""
    if not text.isprintable():
        return json.dumps(text)
    try:
        is_plain = bool(_STARTS_LIKE_A_WORD.match(text)) and yaml.safe_load(f"key: {text}") == {"key": text}
    except yaml.YAMLError:
        is_plain = False
    return text if is_plain else "'" + text.replace("'", "''") + "'"


def own_spec(
    goal: str | None,
    checks: Sequence[str],
    toolchains: Sequence[Toolchain],
    agent: str | None,
    tester: str | None,
    copy: Sequence[str] = (),
) -> str:
    """`checks` take the place of the test commands that were found. `copy` are ignored paths that the checks need."""
    tests = _tests(checks, toolchains)
    lines = [f"goal: {scalar(goal or (DEFAULT_GOAL if tests else GOAL_WITHOUT_TESTS))}"]
    first, *others = AGENT_CLIS
    hint = f"# agent: {first}  # or {', '.join(others)}. Default: the first found"
    lines += _agent(agent_from_flag(agent)) if agent else [hint]
    lines += ["verification:", *(_tester(tester) if goal else []), *_checks(tests, toolchains)]
    lines += ["stop:"]
    if goal:
        lines.append("  until: done  # start though the checks pass, and end when the agent is done and they still do")
    lines += ["  max_iterations: 10", "  max_time: 1h", "  # max_cost: 5  # US dollars; without it, 25"]
    return "\n".join([*lines, *_workspace(toolchains, copy)]) + "\n"


def planned_spec(
    plan: Plan,
    request: str,
    request_file: str | None,
    checks: Sequence[str],
    toolchains: Sequence[Toolchain],
    agent: Mapping[str, str],
    tester: str | None,
) -> str:
    """A spec around a planner's tasks. As a skill, the request's file is frozen and reaches every prompt."""
    lines = _text("goal", f"{plan.goal.strip()}\n\n{request}", "")
    if plan.assumptions:
        lines.append("assumptions:")
    for it in plan.assumptions:
        lines += [f"  - question: {scalar(it.question)}", f"    assumed: {scalar(it.assumed)}"]
    if request_file:
        lines.append(f"skills: {_flow([request_file])}")
    lines += _agent(agent)
    lines.append("tasks:")
    for task in plan.tasks:
        lines.append(f"  - name: {scalar(task.name)}")
        if task.needs:
            lines.append(f"    needs: {_flow(task.needs)}")
        criteria = "".join(f"\n- {' '.join(it.split())}" for it in task.acceptance if it.strip())
        lines += _text("goal", task.goal.strip() + (criteria and f"\n\nAcceptance criteria:{criteria}"), "    ")
    tests = _tests([plan.test] if plan.test else checks, toolchains)
    lines += ["verification:", *_tester(tester, "a call for each task, and one or two at the end"), "  repairs: 2"]
    lines += [*_checks(tests, toolchains), "stop:", f"  max_iterations: {max(10, 6 * len(plan.tasks))}"]
    lines += [f"  max_time: {max(2, len(plan.tasks))}h", "  # max_cost: 20  # US dollars; without it, 25"]
    if install := plan.install:
        setup = f"if [ -f {shlex.quote(install.manifest)} ]; then {install.run}; fi"
        toolchains = [*toolchains, Toolchain("planned", setup=setup)]
    return "\n".join([*lines, *_workspace(toolchains)]) + "\n"


def fitted_params(params: Mapping[str, object], toolchains: Sequence[Toolchain]) -> dict[str, str]:
    """The repository's own commands, for those params of a bundled loop that take them."""
    found = {}
    for kind in ("test", "lint", "types"):
        commands = [each.commands[kind] for each in toolchains if kind in each.commands]
        if kind in params and commands:
            found[kind] = commands[0].run
            if kind != "test" and commands[0].count:
                found["finding"] = commands[0].count
            if kind != "test" and commands[0].exit_codes:
                found["exit_code"] = str(max(commands[0].exit_codes))
    if "pytest" in found.get("test", ""):
        found["coverage"] = f"{found['test']} --cov"
    elif found.get("test", "").startswith("go test"):
        found["coverage"] = f'out=$(mktemp) && {found["test"]} -coverprofile="$out" && go tool cover -func="$out"'
    return {name: value for name, value in found.items() if name in params}


def _agent(agent: Mapping[str, str]) -> list[str]:
    keys = [f"  {key}: {scalar(value)}" for key, value in agent.items()]
    return [f"agent: {agent['use']}"] if list(agent) == ["use"] else ["agent:", *keys]


def from_bundled(text: str, defaults: Mapping[str, str], toolchains: Sequence[Toolchain], agent: str | None) -> str:
    """A bundled loop with new defaults. The text is edited, so that its comments and layout stay."""
    for name, value in defaults.items():
        declaration = re.search(rf"^params:\n(?: .*\n)*?  {re.escape(name)}:\n((?:    default: .*\n)?)", text, re.M)
        assert declaration, name
        text = f"{text[: declaration.start(1)]}    default: {scalar(value)}\n{text[declaration.end(1) :]}"
    if agent:
        text = text.replace("\nverification:\n", "\n".join(["", *_agent(agent_from_flag(agent)), "verification:\n"]))
    workspace = "".join(f"{line}\n" for line in _workspace(toolchains))
    if "\nworkspace:\n" not in text:
        return text + workspace
    return text.replace("\nworkspace:\n  services:", f"\n{workspace}  services:") if workspace else text


def _text(key: str, text: str, indent: str) -> list[str]:
    """A block, which is easy to read and to edit."""
    lines = [line.rstrip() for line in printable(text).strip().split("\n")]
    return [f"{indent}{key}: |", *(f"{indent}  {line}" if line else "" for line in lines)]


def _flow(items: Sequence[str]) -> str:
    return yaml.safe_dump(list(items), default_flow_style=True, allow_unicode=True, width=math.inf).strip()


def _tester(tester: str | None, cost: str = "two or three more calls") -> list[str]:
    setting = f"{{by: {tester}}}" if tester else "true"
    return [f"  tester: {setting}  # a second agent writes tests that the work must pass; {cost}"]


def _tests(checks: Sequence[str], toolchains: Sequence[Toolchain]) -> list[tuple[str | None, ToolCommand]]:
    return [(None, ToolCommand(check)) for check in checks] or _named("tests", "test", toolchains)


def _checks(tests: Sequence[tuple[str | None, ToolCommand]], toolchains: Sequence[Toolchain]) -> list[str]:
    rules = [*_named("lint", "lint", toolchains), *_named("types", "types", toolchains)]
    lines = ["  checks:", "    # An attempt is committed only if these show that nothing got worse."]
    for name, command in tests:
        lines += _check(name, command)
    if tests and rules:
        lines.append("    # A guard need not pass. Take its `role` away to have the loop clear its findings too.")
    for name, command in rules:
        lines += [*_check(name, command), "      level: 2", *(["      role: guard"] if tests else [])]
    return lines


def _named(name: str, kind: str, toolchains: Sequence[Toolchain]) -> list[tuple[str | None, ToolCommand]]:
    having = [toolchain for toolchain in toolchains if kind in toolchain.commands]
    found: list[tuple[str | None, ToolCommand]] = []
    for each in having:
        label = f"{name} ({each.name})" if len(having) > 1 else name
        found.append((label, each.commands[kind]))
        if kind == "test":
            found += [(f"{label} {number}", test) for number, test in enumerate(each.more_tests, 2)]
    return found


def _check(name: str | None, command: ToolCommand) -> list[str]:
    keys = [f"name: {scalar(name)}"] if name else []
    keys.append(f"run: {scalar(command.run)}")
    if command.count:
        keys.append(f"count: {scalar(command.count)}")
    if command.exit_codes:
        keys.append(f"exit_codes: {list(command.exit_codes)}")
    return [f"    - {keys[0]}", *(f"      {key}" for key in keys[1:])]


def _workspace(toolchains: Sequence[Toolchain], copy: Sequence[str] = ()) -> list[str]:
    lines = []
    if setups := [toolchain.setup for toolchain in toolchains if toolchain.setup]:
        lines.append("  # Runs in each new worktree. It leaves your own environment as it is.")
        lines.append(f"  setup: {scalar(' && '.join(dict.fromkeys(setups)))}")
        # With a setup, nothing is copied unless it is named.
        copy = [*(path for toolchain in toolchains for path in toolchain.installed), *copy]
    elif copy:
        copy = [AUTO, *copy]
    if copy:
        lines.append(f"  copy: {json.dumps(list(dict.fromkeys(copy)))}")
    return ["workspace:", *lines] if lines else []
