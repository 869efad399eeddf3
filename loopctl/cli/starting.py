"""Commands for a newcomer: demo, init, plan, library and doctor."""

from pathlib import Path
from typing import Annotated

import typer

from loopctl.cli.options import Directory, Json, Params, folder, repository
from loopctl.cli.run_options import Agent, Model

commands = typer.Typer()


@commands.command()
def demo(
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="A real agent, in place of the script.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="That agent's model.")] = None,
    as_json: Json = False,
) -> None:
    """Watch a run in a scratch repository, with no account or key."""
    import sys

    from loopctl.commands.demo import run_demo, what_next
    from loopctl.views.progress import Progress
    from loopctl.views.result import ending_of, exit_code, result_of
    from loopctl.views.safety import inert, inert_json

    def tell(text: str) -> None:
        print(inert(text), file=sys.stderr)

    progress = Progress()
    root, state = run_demo(agent, model, progress, tell)
    progress.finish(state)
    tell(what_next(root, scripted=not agent))
    if as_json:
        print(inert_json(result_of(state) | {"repository": str(root)}, indent=2))
    raise typer.Exit(exit_code(ending_of(state)))


@commands.command()
def init(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Where to write it. Default: .loops/NAME.yaml.")
    ] = None,
    bundled: Annotated[str | None, typer.Option("--from", metavar="NAME", help="Start from a bundled loop.")] = None,
    params: Params = None,
    goal: Annotated[str | None, typer.Option(metavar="TEXT", help="Default: make the failing tests pass.")] = None,
    checks: Annotated[
        list[str] | None, typer.Option("--check", metavar="CMD", help="A check, in place of the tests that are found.")
    ] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the first one installed.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Skip the questions.")] = False,
    directory: Directory = None,
) -> None:
    """Write a spec that fits this repository."""
    import sys

    from loopctl.commands.init import InitOptions, init
    from loopctl.views.safety import inert

    def ask(question: str, default: str | None) -> str:
        return str(typer.prompt(question, default=default, prompt_suffix=" ")).strip()

    asks = not yes and sys.stdin.isatty() and sys.stdout.isatty()
    options = InitOptions(file, bundled, params or (), goal, checks or (), agent)
    print(inert("\n".join(init(repository(directory), options, ask if asks else None))))


@commands.command()
def plan(
    request: Annotated[str, typer.Argument(metavar="TEXT|@FILE", help="What to build: a sentence, or a PRD.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: .loops/NAME.yaml.")
    ] = None,
    checks: Annotated[
        list[str] | None, typer.Option("--check", metavar="CMD", help="A check, in place of the tests that are found.")
    ] = None,
    agent: Agent = None,
    model: Model = None,
    max_cost: Annotated[float | None, typer.Option(metavar="USD", help="The cost limit of the planning.")] = None,
    max_time: Annotated[str | None, typer.Option(metavar="TIME", help="Its time limit. Default: 1h.")] = None,
    as_json: Json = False,
    directory: Directory = None,
) -> None:
    """Have an agent split a request into tasks, and write their spec."""
    import sys

    import msgspec

    from loopctl.commands.plan import PlanOptions, plan
    from loopctl.views.safety import inert, inert_json

    def tell(text: str) -> None:
        print(inert(text), file=sys.stderr)

    overrides = {"agent": agent, "model": model, "max_cost": max_cost, "max_time": max_time}
    made = plan(repository(directory), PlanOptions(request, output, checks or (), overrides), tell)
    tasks = msgspec.to_builtins(made.plan.tasks)
    result = {"spec": str(made.path.resolve()), "tasks": tasks, "agent_calls": made.calls, "cost_usd": made.cost_usd}
    print(inert_json(result, indent=2) if as_json else inert(made.text), flush=True)
    tell("\n".join(made.lines))


@commands.command()
def library(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Print this loop's spec.")] = None,
    as_json: Json = False,
    skill: Annotated[bool, typer.Option("--skill", help="Print a SKILL.md for agents that write specs.")] = False,
) -> None:
    """List the bundled loops, or show one."""
    from loopctl.commands.library import library

    print(library(name, as_json=as_json, skill=skill))


@commands.command()
def doctor(as_json: Json = False, directory: Directory = None) -> None:
    """Check git, the agents, the sandbox and this repository."""
    from dataclasses import asdict

    from loopctl.commands.doctor import as_text, examine
    from loopctl.views.safety import inert, inert_json

    findings = examine(folder(directory))
    fit = all(finding.status != "error" for finding in findings)
    report = {"ok": fit, "checks": [asdict(finding) for finding in findings]}
    print(inert_json(report, indent=2) if as_json else inert(as_text(findings)))
    raise typer.Exit(0 if fit else 1)
