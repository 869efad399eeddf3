"""Tell the spec's `notify` command how a run ended."""

import json
import os
import tempfile
from pathlib import Path

from loopctl.errors import LoopError
from loopctl.loop.journal.runs import run_dir
from loopctl.loop.state.state import State
from loopctl.system.shell import Shell
from loopctl.text import one_line, tail
from loopctl.views.result import result_of
from loopctl.views.summarize import summarize
from loopctl.workspace.remote import token_variables
from loopctl.workspace.repository import Repository

_NOTIFY_SECONDS = 300


def notify(repository: Repository, state: State) -> None:
    if not (command := state.spec.deliver.notify):
        return
    # In place, the script is one that the agent could have edited.
    withheld = token_variables() if state.started.in_place else set()
    shell = Shell(repository.root, {name: value for name, value in os.environ.items() if name not in withheld})
    with tempfile.TemporaryDirectory(prefix="loopctl-") as folder:
        result = Path(folder) / "result.json"
        summary = summarize(state, artifacts=run_dir(repository, state.run).artifact_paths())
        result.write_text(json.dumps(result_of(summary)) + "\n")
        outcome = shell.run(command, timeout_seconds=_NOTIFY_SECONDS, stdin=result)
    if not outcome.ok:
        raise LoopError(f"`deliver.notify` {outcome.how_it_ended}.", one_line(tail(outcome.output, 600), 600))
