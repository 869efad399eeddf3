"""`loopctl run`: start a loop, or with --dry-run show how it would start."""

from typing import Annotated

import typer

from loopctl.commands.options import (
    Agent,
    Directory,
    ExitZeroOn,
    Input,
    Json,
    MaxCost,
    MaxIterations,
    MaxTime,
    MaxTokens,
    Model,
    Params,
    Quiet,
    Verbose,
    finish,
    given,
    repository,
    states,
)
from loopctl.views.safety import inert


def command(
    spec: Annotated[
        str | None, typer.Argument(help="A spec file, or a bundled loop's name. Default: the only one in .loops/.")
    ] = None,
    goal: Annotated[str | None, typer.Option(metavar="TEXT", help="What to do, in place of a spec.")] = None,
    check: Annotated[
        list[str] | None, typer.Option(metavar="CMD", help="A check for --goal. Default: those that are found.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="pass|done", help="With `done`, work though the checks pass.")
    ] = None,
    params: Params = None,
    work_item: Input = None,
    agent: Agent = None,
    model: Model = None,
    max_iterations: MaxIterations = None,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    max_time: MaxTime = None,
    in_place: Annotated[bool, typer.Option("--in-place", help="Work on the current branch and checkout.")] = False,
    include_uncommitted: Annotated[
        bool, typer.Option("--include-uncommitted", help="Make uncommitted changes the run's first commit.")
    ] = False,
    triggered: Annotated[
        bool | None,
        typer.Option("--triggered/--manual", help="Whether pauses and max_open apply.", show_default=False),
    ] = None,
    tester: Annotated[
        bool | None,
        typer.Option("--tester/--no-tester", help="Have a second agent write tests of its own.", show_default=False),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Measure the baseline and print the first prompt.")
    ] = False,
    exit_zero_on: ExitZeroOn = "",
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
    directory: Directory = None,
) -> None:
    from loopctl.lifecycle.new_run import RunRequest, run_loop
    from loopctl.views.progress import Progress

    forgiven = states(exit_zero_on)
    progress = Progress(quiet=quiet, verbose=verbose)
    budgets = given(max_iterations=max_iterations, max_cost=max_cost, max_tokens=max_tokens, max_time=max_time)
    overrides = given(agent=agent, model=model, until=until, tester=tester) | budgets
    request = RunRequest(
        spec, goal, check or (), params or (), work_item, overrides, in_place, include_uncommitted, triggered
    )
    here = repository(directory)
    if not dry_run:
        finish(here, run_loop(here, request, progress), progress, as_json, forgiven)

    from loopctl.lifecycle.dry_run import dry_run as run_without_an_agent

    dry = run_without_an_agent(here, request, progress)
    if dry.prompt and not as_json:
        typer.echo(err=True)
        print(inert(dry.prompt))
    finish(here, dry.state, progress, as_json, forgiven, {"prompt": inert(dry.prompt)})
