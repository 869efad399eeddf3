"""Commands that start a run or act on one."""

import typer

commands = typer.Typer()
