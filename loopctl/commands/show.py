"""`loopctl show`: a stored run, or one that is going in another terminal."""

from __future__ import annotations

import sys
import time
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from loopctl.commands.options import Directory, Json, RunName, repository
from loopctl.views.safety import inert_json

if TYPE_CHECKING:
    from loopctl.loop.journal.runs import RunDir
    from loopctl.loop.state.state import State
    from loopctl.views.progress import Progress


_POLL_SECONDS = 0.2


def command(
    run: RunName = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Watch the run until it ends.")] = False,
    as_json: Json = False,
    directory: Directory = None,
) -> None:
    from loopctl.lifecycle.branch_status import summary_of
    from loopctl.lifecycle.stored_run import stored_run, stored_state
    from loopctl.views.diffs import IN_SHOW, Diffs
    from loopctl.views.lines import Line
    from loopctl.views.progress import Progress
    from loopctl.views.result import result_of
    from loopctl.views.screens import brief_lines, overview, print_review, screen_for
    from loopctl.views.summarize import ending_of, summarize

    here = repository(directory)
    folder = stored_run(here, run)
    if follow:
        progress = Progress()
        state = _follow(folder, progress)
        summary = summary_of(here, state)
        progress.finish(summary)
        if as_json:
            print(inert_json(result_of(summary), indent=2))
        return
    state, is_active = stored_state(folder)
    ending = ending_of(state, is_active=is_active)
    if as_json:
        print(inert_json(result_of(summarize(state, ending, artifacts=folder.artifact_paths())), indent=2))
        return
    summary = summary_of(here, state, ending, diffs=Diffs(here, IN_SHOW))
    screen = screen_for(sys.stdout)
    screen.print([*brief_lines(summary, screen), Line()])
    print_review(summary.review)
    screen.print(overview(summary))


def _follow(folder: RunDir, progress: Progress) -> State:
    """Tell the run from its start, and go on until its runner is gone. It only reads."""
    from loopctl.loop.journal.log import read_events
    from loopctl.loop.state.fold import apply, fold
    from loopctl.views.progress import shared_activity

    state = fold(islice(read_events(folder.journal), 1))
    told = 1
    size = 0
    activity = ""
    with progress:
        progress.observe(state.started, state)
        while True:
            is_active = folder.is_active
            if size != (size := folder.journal.stat().st_size):
                for event in islice(read_events(folder.journal), told, None):
                    apply(state, event)
                    progress.observe(event, state)
                    told += 1
            if not is_active:
                return state
            if activity != (activity := shared_activity(state)) and activity:
                progress.show_activity(activity)
            time.sleep(_POLL_SECONDS)
