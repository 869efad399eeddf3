"""Commands for a newcomer: demo, init, library and doctor."""

import typer

commands = typer.Typer()
