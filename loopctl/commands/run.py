"""`loopctl run`: lint, ask the trigger, then loop."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from loopctl.commands.asking import terminal_question
from loopctl.commands.load import LoadedSpec, load_inline, load_spec
from loopctl.commands.opening import Opening, opening_for, overridden, started_event
from loopctl.commands.preflight import obstacle, require_workspace
from loopctl.commands.session import new_session
from loopctl.engine import closing
from loopctl.engine.driver import drive
from loopctl.engine.run import Ports
from loopctl.engine.state import Ending, State
from loopctl.errors import UsageError
from loopctl.journal.runs import create_run
from loopctl.process.shell import Shell
from loopctl.text import one_line, tail
from loopctl.views.progress import Progress
from loopctl.workspace.repository import Repository

_WHEN_SECONDS = 600


@dataclass(frozen=True)
class RunRequest:
    spec: str | None = None
    goal: str | None = None
    checks: Sequence[str] = ()
    params: Sequence[str] = ()
    work_item: str | None = None  # text, or @FILE
    overrides: dict[str, Any] = field(default_factory=dict)
    in_place: bool = False
    include_uncommitted: bool = False


def run_loop(repository: Repository, request: RunRequest, progress: Progress) -> State:
    opening, refusal = prepare(repository, request)
    ports = Ports(progress.observe, progress.activity, terminal_question(progress))
    with progress:
        return start(repository, opening, ports, refusal)


def prepare(repository: Repository, request: RunRequest) -> tuple[Opening, Ending | None]:
    """What the run is given, and how it ends if its trigger says that it should not begin."""
    loaded = overridden(_load(repository, request), request.overrides)
    opening = opening_for(
        repository, loaded, in_place=request.in_place, include_uncommitted=request.include_uncommitted
    )
    require_workspace(repository, loaded.spec, opening.base)
    if request.work_item is not None:
        return replace(opening, work_item=read_input(request.work_item)), None
    return _ask_when(repository, opening)


def start(repository: Repository, opening: Opening, ports: Ports, refusal: Ending | None = None) -> State:
    refusal = refusal or obstacle(repository, opening.loaded.spec, opening.base)
    folder = create_run(repository)
    try:
        with new_session(repository, folder, started_event(repository, folder.id, opening), ports) as run:
            if refusal:
                closing.end(run, refusal)
            else:
                drive(run)
            return run.state
    finally:
        with suppress(OSError):  # succeeds only if the run never began
            folder.path.rmdir()


def _load(repository: Repository, request: RunRequest) -> LoadedSpec:
    if request.spec and (request.goal or request.checks):
        raise UsageError("A spec was given together with --goal or --check.", "Give one or the other.")
    if request.spec:
        return load_spec(request.spec, request.params, repository.root)
    if request.params:
        raise UsageError("-p was given without a spec.", "Name the spec whose params they are.")
    return load_inline(request.goal or "", request.checks, repository.root)


def read_input(given: str) -> str:
    if not given.startswith("@"):
        return given
    try:
        return Path(given[1:]).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        fix = "`--input @FILE` reads a file. Put text that starts with @ in one."
        raise UsageError(f"The input {given[1:]} cannot be read: {error.strerror}.", fix) from error


def _ask_when(repository: Repository, opening: Opening) -> tuple[Opening, Ending | None]:
    command = opening.loaded.spec.trigger.when
    if not command:
        return opening, None
    outcome = Shell(repository.root).run(command, timeout_seconds=_WHEN_SECONDS)
    if outcome.ok:
        return replace(opening, work_item=outcome.stdout.strip()), None
    if outcome.exit_code == 1:
        return opening, Ending("no_op", "`trigger.when` found no work")
    how = "timed out" if outcome.timed_out else f"exited {outcome.exit_code}"
    said = one_line(tail(outcome.stderr, 600), 600)
    reason = f"`trigger.when` {how}, where 0 means work and 1 means none. {said}".strip()
    return replace(opening, extra={**opening.extra, "trigger_failed": True}), Ending("error", reason)
