"""Commands for the writer of a spec."""

from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from loopctl.cli.options import Directory, folder

commands = typer.Typer()


class Format(StrEnum):
    text = auto()
    json = auto()
    github = auto()
    sarif = auto()


class SchemaName(StrEnum):
    spec = auto()
    result = auto()
    check = auto()


@commands.command()
def lint(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Specs, or folders of them. Default: loops/ and .loops/."),
    ] = None,
    output_format: Annotated[Format, typer.Option("--format", help="How to print the findings.")] = Format.text,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    explain: Annotated[str | None, typer.Option(metavar="RULE", help="Describe a rule, with an example.")] = None,
    directory: Directory = None,
) -> None:
    """Find mistakes in specs, without running them."""
    from loopctl.commands import lint as command

    if explain is not None:
        command.explain(explain)
    elif not command.lint(paths or [], folder(directory), output_format, strict=strict):
        raise typer.Exit(1)


@commands.command()
def schema(
    name: Annotated[SchemaName, typer.Argument(help="A spec, or the --json of `run` or `check`.")] = SchemaName.spec,
) -> None:
    """Print a JSON Schema."""
    from loopctl.commands.schema import print_schema

    print_schema(name)
