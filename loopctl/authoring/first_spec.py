"""Write a first spec that fits this repository."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from loopctl.agents import registry
from loopctl.authoring import drafting, spec_file
from loopctl.authoring.library import bundled_file, bundled_loop
from loopctl.authoring.survey import survey
from loopctl.authoring.web_app import WebApp, web_app
from loopctl.errors import UsageError
from loopctl.languages.toolchain import Toolchain
from loopctl.spec.build import agent_from_flag
from loopctl.spec.params import declared_params, parse_assignments, require_params
from loopctl.text import listed
from loopctl.views.findings import as_line, as_text, counted
from loopctl.workspace.repository import Repository

Ask = Callable[[str, str | None], str]  # a question and its default, to the answer
_NAMING = ".loops/NAME.yaml"


@dataclass(frozen=True)
class InitOptions:
    """What the flags say. At a terminal, the rest is asked."""

    file: Path | None = None
    bundled: str | None = None
    params: Sequence[str] = ()
    goal: str | None = None
    checks: Sequence[str] = ()
    agent: str | None = None


def init(
    repository: Repository, options: InitOptions, ask: Ask | None, files_needed: Callable[[dict[str, Any]], list[str]]
) -> list[str]:
    """Write the spec, and return the lines to show. `files_needed` names the ignored files that its checks need."""
    _require_consistent(options)
    if options.file:
        spec_file.require_free(options.file, "init", _NAMING)
    found = survey(repository)
    toolchains, app = found.toolchains, web_app(found)
    if options.bundled:
        text = _from_bundled(options.bundled, options, toolchains, app, ask)
        name = options.bundled
    else:
        options = _completed(options, toolchains, ask) if ask else options
        if not toolchains and not options.checks:
            cause = f"No test, lint or type command was found in {repository.root}."
            raise UsageError(cause, "Name the command that tells good from bad: loopctl init --check 'CMD'")
        agent = _agent(options, ask)
        draft = partial(
            drafting.own_spec, options.goal, options.checks, toolchains, agent, spec_file.other_family(agent)
        )
        text = draft()
        _lint(text, "loop.yaml", repository)
        if copy := files_needed(yaml.safe_load(text)):
            text = draft(copy)
        name = spec_file.name_for(options.goal) if options.goal else "fix-tests"
    path = options.file or spec_file.default_path(repository, name)
    spec_file.require_free(path, "init", _NAMING)
    text = spec_file.SCHEMA_LINE + text
    warnings = _lint(text, path.name, repository)
    document = yaml.safe_load(text)
    flags = [f"-p {param}=VALUE" for param, entry in declared_params(document).items() if "default" not in entry]
    if document.get("needs_input"):
        flags.append("--input TEXT")
    spec_file.write(path, text)
    if found.unrun and not options.checks:
        warnings.append(f"No check runs the tests in {listed(found.unrun)}. Add one to the spec if they can run here.")
    own = [it.test.run for it in toolchains if it.test and it.folder and it.folder == repository.started_in]
    if own and not options.checks and sum(bool(it.test) for it in toolchains) > 1:
        warnings.append(
            f"This spec is for the whole repository. For {repository.started_in} alone, "
            f"delete it and run: loopctl init --check {shlex.quote(own[0])}"
        )
    if app and not options.bundled:
        warnings.append("It is a web application. To have it used and mended: loopctl init --from find-bugs")
    elif app and "start" in declared_params(document):
        warnings.append(f"The product is started with: {declared_params(document)['start']['default']}")
    return [*_findings(toolchains, options.agent), *warnings, *spec_file.next_steps(path, flags, repository)]


def _require_consistent(options: InitOptions) -> None:
    if options.bundled and (options.goal or options.checks):
        raise UsageError("A bundled loop brings its own goal and checks.", "With --from, set its params: -p K=V.")
    if options.params and not options.bundled:
        raise UsageError("-p sets a param of a bundled loop.", "Name the loop with --from NAME.")
    if options.file and options.file.suffix not in (".yaml", ".yml"):
        cause = f"{options.file} is not the name of a YAML file."
        raise UsageError(cause, "End it in .yaml. To start from a bundled loop, use --from NAME.")


def _completed(options: InitOptions, toolchains: Sequence[Toolchain], ask: Ask) -> InitOptions:
    if not options.goal:
        goal = ask("What should the loop achieve?", drafting.DEFAULT_GOAL)
        options = replace(options, goal=None if goal == drafting.DEFAULT_GOAL else goal)
    found = [test.run for toolchain in toolchains for test in toolchain.tests]
    if not options.checks and len(found) < 2:
        check = ask("Which command runs the tests?", found[0] if found else None)
        options = replace(options, checks=[] if check in found else [check])
    return options


def _agent(options: InitOptions, ask: Ask | None) -> str | None:
    installed = registry.installed()
    agent = options.agent or next(iter(installed), None)
    if ask and not options.agent and len(installed) > 1:
        agent = ask(f"Which agent ({', '.join(installed)})?", agent)
    if agent and agent_from_flag(agent).get("use") == "builtin":
        fix = "Leave --agent out, and write `agent: {use: builtin, model: PROVIDER/NAME}` in the spec."
        raise UsageError("The builtin agent needs a model.", fix)
    return agent


def _from_bundled(
    name: str, options: InitOptions, toolchains: Sequence[Toolchain], app: WebApp | None, ask: Ask | None
) -> str:
    loop = bundled_loop(name)
    given = parse_assignments(options.params)
    require_params({"params": loop.params}, dict.fromkeys(loop.required, "") | given)
    if app and "start" in loop.params:
        given.setdefault("start", app.start)
        toolchains = [*toolchains, app.toolchain]
    for param in loop.required:
        if ask and param not in given:
            given[param] = ask(f"{loop.params[param]['description']}:", None)
    defaults = drafting.fitted_params(loop.params, toolchains) | given
    text = bundled_file(name).read_text(encoding="utf-8")
    return drafting.from_bundled(text, defaults, toolchains, _agent(options, ask))


def _lint(text: str, file_name: str, repository: Repository) -> list[str]:
    """Returns the warnings. What the user gave may be unsound, and then nothing is written."""
    findings = spec_file.findings(text, file_name, repository)
    if errors := [finding for finding in findings if finding.severity == "error"]:
        raise UsageError(f"The spec would have {counted(errors)}, so nothing was written.\n\n{as_text(errors)}")
    return [as_line(finding) for finding in findings]


def _findings(toolchains: Sequence[Toolchain], named_agent: str | None) -> list[str]:
    lines = []
    for toolchain in toolchains:
        commands = [command.run for command in (*toolchain.tests, toolchain.lint, toolchain.types) if command]
        lines.append(f"Found {toolchain.name}: {'; '.join(commands)}")
        if toolchain.missing:
            lines.append(f"  {toolchain.missing} is not on PATH. Install it before you run the loop.")
    if named_agent:
        return lines
    agents = ", ".join(registry.installed())
    lines.append(f"Found agents: {agents}" if agents else "Found no agent CLI. `loopctl doctor` says how to get one.")
    return lines
