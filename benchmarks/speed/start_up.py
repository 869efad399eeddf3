"""`loopctl --help` against the help of an empty typer app."""

import sys

from benchmarks.speed.measure import medians_in_turn, ratio, seconds
from tests.support.project import LOOPCTL

EMPTY_APP = "import typer\napp = typer.Typer()\n@app.command()\ndef main(): pass\napp()"


def help_screen(project):
    commands = [[LOOPCTL, "--help"], [sys.executable, "-c", EMPTY_APP, "--help"]]
    ours, empty = medians_in_turn(31, *(lambda command=command: seconds(project, command) for command in commands))
    yield ratio("--help, against an empty typer app", ours, empty, 1.3)
