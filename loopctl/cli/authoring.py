"""Commands for the writer of a spec."""

import typer

commands = typer.Typer()
