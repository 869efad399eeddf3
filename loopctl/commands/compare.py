"""`loopctl compare`: run specs in turn, on repeats of one job or on past commits. Nothing is delivered."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loopctl.commands.options import Agent, Directory, Input, Json, Model, Params, given, repository
from loopctl.errors import UsageError
from loopctl.views.safety import inert, inert_json

if TYPE_CHECKING:
    from loopctl.loop.state.comparison import Comparison, Mode

_REPEATS = 5


def command(
    specs: Annotated[
        list[str], typer.Argument(metavar="A [B]", help="The spec as it is, and the spec with your change.")
    ],
    repeat: Annotated[
        int | None, typer.Option(min=1, metavar="N", help=f"Runs of each spec. Default: {_REPEATS}.")
    ] = None,
    history: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Redo the last N commits that changed source and tests.")
    ] = None,
    lessons: Annotated[
        bool, typer.Option("--lessons", help="Run one spec without and with its agents' notes. Retire harmful ones.")
    ] = False,
    max_cost: Annotated[
        float | None, typer.Option(metavar="USD", help="The limit on all runs together. Default: $25.")
    ] = None,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Do the Ith of N parts, oldest first.")] = "1/1",
    join: Annotated[bool, typer.Option("--join", help="The arguments are the shards' --json files.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write an HTML page.")] = None,
    params: Params = None,
    work_item: Input = None,
    agent: Agent = None,
    model: Model = None,
    as_json: Json = False,
    directory: Directory = None,
) -> None:
    from loopctl.lifecycle.comparing import progress, results
    from loopctl.lifecycle.comparing.sides import Request
    from loopctl.views.comparison import comparison_table, result_of
    from loopctl.views.summary import EXIT_CODES

    if output and (output.is_dir() or not output.parent.is_dir()):
        raise UsageError(f"The report cannot be written to {output}.", "Give -o a file in a folder that exists.")
    if join:
        if repeat or history or lessons or shard != "1/1":
            raise UsageError("--join runs nothing.", "Give it only the shards' files, and --json or -o.")
        comparison = results.join(specs)
    elif results.is_result(specs[0]):
        raise UsageError(f"{specs[0]} is a comparison's result, and no spec.", "To join shards, add --join.")
    else:
        mode = _mode(len(specs), repeat, history, lessons, work_item)
        count = history or repeat or _REPEATS
        overrides = given(agent=agent, model=model)
        request = Request(specs, mode, count, _shard(shard), max_cost, params or (), work_item or "", overrides)
        comparison = progress.compare(repository(directory), request)
    retired = results.retire_notes(repository(directory), comparison) if results.notes_do_harm(comparison) else []
    if as_json:
        print(inert_json(result_of(comparison, retired), indent=2))
    else:
        print(inert(comparison_table(comparison, retired)))
    if output:
        _write_page(comparison, retired, output)
    if comparison.due:
        raise typer.Exit(EXIT_CODES["exhausted"])
    if comparison.tasks and not comparison.scored[0]:
        raise typer.Exit(EXIT_CODES["error"])


def _mode(specs: int, repeat: int | None, history: int | None, lessons: bool, work_item: str | None) -> Mode:
    if lessons and (specs != 1 or not history):
        raise UsageError("--lessons tests one spec on past commits.", "Write: compare SPEC --history N --lessons")
    if specs > 2 or (specs == 1 and not history):
        raise UsageError("`compare` takes two specs, or one with --history N.", "For the shards' files, add --join.")
    if not history:
        return "repeat"
    if repeat or work_item:
        cause = "--history makes one run for each commit, with its message as the work item."
        raise UsageError(cause, "Leave out --repeat and --input.")
    return "lessons" if lessons else "history"


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"--shard cannot be `{text}`.", "Give I/N, with I from 1 to N, such as 2/4.")
    return int(found[1]), int(found[2])


def _write_page(comparison: Comparison, retired: list[str], path: Path) -> None:
    from loopctl.views.report.comparison import comparison_page

    try:
        path.write_text(comparison_page(comparison, retired), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"The report cannot be written to {path}: {error.strerror}.") from error
