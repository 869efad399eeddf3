"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from loopctl.workspace.repository import Repository

Directory = Annotated[
    Path | None, typer.Option("-C", metavar="DIR", help="Use the repository around DIR, not the current folder's.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON on stdout.")]
RunName = Annotated[
    str | None, typer.Argument(metavar="[RUN]", help="A run's id or a part of it. Default: the latest.")
]
Params = Annotated[list[str] | None, typer.Option("--param", "-p", metavar="K=V", help="Set a param of the spec.")]

_directory_before_command = [Path()]


def remember_directory(directory: Path | None) -> None:
    """-C may stand before the command, as in git, or after it."""
    _directory_before_command[0] = directory or Path()


def folder(directory: Path | None) -> Path:
    return directory or _directory_before_command[0]


def repository(directory: Path | None) -> "Repository":
    from loopctl.workspace.repository import Repository

    return Repository.around(folder(directory))
