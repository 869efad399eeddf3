"""`loopctl report`: gather a run's journal, diffs and prompts, and write them as one file."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from loopctl.commands.options import Directory, RunName, repository


def command(
    run: RunName = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write an HTML page, or Markdown if FILE ends in .md."),
    ] = None,
    directory: Directory = None,
) -> None:
    from loopctl.lifecycle.run_report import report_of, write_report
    from loopctl.lifecycle.stored_run import stored_run
    from loopctl.views.report.markdown import as_markdown

    here = repository(directory)
    content = report_of(here, stored_run(here, run))
    if output:
        write_report(content, output)
        print(f"Wrote {output}.", file=sys.stderr)
    else:
        print(as_markdown(content), end="")
