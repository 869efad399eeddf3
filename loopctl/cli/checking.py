"""The verdict outside a loop."""

import sys
from enum import StrEnum, auto
from typing import Annotated

import typer

from loopctl.cli.options import Directory, Json, Params, folder, repository
from loopctl.errors import UsageError

commands = typer.Typer()


class Format(StrEnum):
    text = auto()
    json = auto()
    github = auto()


@commands.command()
def check(
    spec: Annotated[str | None, typer.Argument(help="A spec, as the base has it. Default: find the tests.")] = None,
    checks: Annotated[
        list[str] | None, typer.Option("--check", metavar="CMD", help="A check, if there is no spec.")
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Compare with where HEAD left REF. Default: the default branch.")
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Compare with --base itself, wherever HEAD left it.")] = False,
    goals: Annotated[bool, typer.Option("--goals", help="Also fail unless every goal passes.")] = False,
    params: Params = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Read the base again, though it is remembered.")] = False,
    as_json: Json = False,
    output_format: Annotated[Format, typer.Option("--format", help="`github` adds annotations.")] = Format.text,
    directory: Directory = None,
) -> None:
    """Say whether the working tree made anything worse. No agent is called, and nothing is changed.

    Exits 0 if nothing got worse, 4 for a regression or a broken rule, and 6 if a change needs a person.
    """
    from loopctl.commands.check_in_run import report_from_run
    from loopctl.views import check as view

    if as_json and output_format is Format.github:
        raise UsageError("--json and --format github exclude each other.", "Give one of them.")
    report = report_from_run(folder(directory), needs_goals=goals, names_its_own=bool(spec or checks or base))
    if report is None:
        from loopctl.commands import check as command

        request = command.CheckRequest(spec, checks or (), params or (), base, goals, fresh, exact)
        report = command.check(repository(directory), request, _tell)
    if as_json or output_format is Format.json:
        print(view.as_json(report))
    else:
        print(view.as_text(report))
    if output_format is Format.github and (annotations := view.as_annotations(report)):
        print(annotations)
    raise typer.Exit(report.exit_code)


def _tell(step: str) -> None:
    if sys.stderr.isatty():
        print(f"{step}…", file=sys.stderr)
