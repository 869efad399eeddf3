"""Commands that look at runs."""

import typer

commands = typer.Typer()
