"""Commands for loops that run unattended."""

import typer

commands = typer.Typer()
