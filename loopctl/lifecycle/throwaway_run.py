"""A run that leaves nothing: its journal, its checkouts and its refs are thrown away."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from loopctl.engine.run import Ports, Run
from loopctl.journal.log import Journal
from loopctl.journal.runs import RunDir, new_run_id
from loopctl.lifecycle.ports import withheld_from
from loopctl.process.interrupts import Interrupted, interrupts_deferred
from loopctl.state.fold import State
from loopctl.workspace.repository import Repository
from loopctl.workspace.worktree import remove_work_dir, work_dir_for


@contextmanager
def throwaway_run(repository: Repository, state: State, ports: Ports) -> Iterator[Run]:
    state.work_dir, state.started.in_place = work_dir_for(repository, new_run_id()), False
    folder = RunDir(state.work_dir / f"throwaway-{state.work_dir.name[-18:]}")  # its refs are no stored run's
    with interrupts_deferred():
        try:
            with closing(Journal(folder.journal)) as journal:
                yield Run(repository, folder, journal, state, replace(ports, withheld=withheld_from(state.spec)))
        except Interrupted as signal:
            raise SystemExit(signal.exit_code) from None
        finally:
            remove_work_dir(repository, state.work_dir)
            if refs := repository.refs(folder.ref("")):
                repository.set_refs(dict.fromkeys(refs))
