"""The folders of runs: how one is found, how other terminals reach it, and the backup of its journal."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from loopctl.checkouts.site import REFS, Folder
from loopctl.errors import UsageError
from loopctl.redaction import redact
from loopctl.system.locks import is_locked
from loopctl.text import listed
from loopctl.workspace.git import despite_gc
from loopctl.workspace.repository import Repository


class RunDir(Folder):
    @property
    def journal(self) -> Path:
        return self.path / "journal.jsonl"

    @property
    def refusal_of_message(self) -> Path:
        """What a hook said of a commit's message, once it has asked for what only the agent can write."""
        return self.path / "commit-msg-refusal.txt"

    @property
    def is_active(self) -> bool:
        return is_locked(self.lock)


def run_dir(repository: Repository, run_id: str) -> RunDir:
    return RunDir(repository.state_dir / "runs" / run_id)


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M', time.gmtime())}-{secrets.token_hex(2)}"


def create_run(repository: Repository, parent: Path | None = None) -> RunDir:
    while True:
        run = RunDir((parent or repository.state_dir / "runs") / new_run_id())
        with suppress(FileExistsError):
            run.path.mkdir(parents=True)
            return run


def stored_runs(repository: Repository) -> list[RunDir]:
    """Oldest first. A run that was killed before its first event is none."""
    folder = repository.state_dir / "runs"
    found = []
    for entry in os.scandir(folder) if folder.is_dir() else ():
        with suppress(OSError):
            if os.stat(f"{entry.path}/journal.jsonl").st_size:  # noqa: PTH116 (a Path for each run is slow)
                found.append((entry.name.rpartition("-")[0], _start_time(entry.path), entry.name))
    return [RunDir(folder / name) for *_, name in sorted(found)]


def _start_time(folder: str) -> bytes:
    """Ids tell only the minute. The time that opens the first event orders the runs within it."""
    with open(f"{folder}/journal.jsonl", "rb", buffering=0) as file:  # noqa: PTH123
        return file.read(64).partition(b'"at":')[2].partition(b",")[0]


def find_run(repository: Repository, name: str | None) -> RunDir:
    """The run with this id, or the only one whose id has this in it. None, or `latest`, is the newest."""
    runs = stored_runs(repository)
    if not runs:
        raise UsageError("This repository has no runs yet.", "Start one with `loopctl run SPEC`.")
    if name in (None, "latest"):
        return runs[-1]
    matches = [run for run in runs if run.id == name] or [run for run in runs if str(name) in run.id]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UsageError(f"`{name}` fits several runs: {listed([run.id for run in matches])}.", "Give more of the id.")
    raise UsageError(f"There is no run `{name}`.", "`loopctl runs` lists them.")


def named_or_active_run(repository: Repository, name: str | None) -> RunDir:
    active = None if name else next((run for run in reversed(stored_runs(repository)) if run.is_active), None)
    return active or find_run(repository, name)


class Inbox:
    """How other terminals reach a run. Only its driver turns a message into an event."""

    def __init__(self, run: RunDir) -> None:
        self._folder = run.path / "inbox"
        self._stop = self._folder / "stop"

    def request_stop(self) -> None:
        self._post(self._stop, "")

    def is_stop_requested(self) -> bool:
        return self._stop.exists()

    def forget_stop(self) -> None:
        self._stop.unlink(missing_ok=True)

    def leave_note(self, text: str) -> None:
        self._post(self._folder / f"{time.time_ns()}-{os.getpid()}.note", redact(text))

    def take_notes(self) -> Iterator[str]:
        """A note is deleted only after the caller has dealt with it."""
        for path in sorted(self._folder.glob("*.note")) if self._folder.is_dir() else ():
            yield path.read_text(encoding="utf-8", errors="replace")
            path.unlink()

    def _post(self, path: Path, text: str) -> None:
        self._folder.mkdir(exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}.draft")
        draft.write_text(text, encoding="utf-8", errors="replace")
        draft.replace(path)


_NAME = "journal"


def back_up(repository: Repository, run: RunDir) -> None:
    """Under a ref, where deleting loopctl's folder does not reach it."""
    store = ("hash-object", "-w", "--no-filters", "--", str(run.journal))
    despite_gc(lambda: repository.set_refs({run.ref(_NAME): repository.git(*store)}))


def restore_missing(repository: Repository) -> None:
    for ref, blob in repository.refs(f"{REFS}/*/{_NAME}").items():
        run = run_dir(repository, ref.split("/")[-2])
        if not run.journal.exists():
            run.path.mkdir(parents=True, exist_ok=True)
            run.journal.write_bytes(repository.git.raw("cat-file", "blob", blob))
