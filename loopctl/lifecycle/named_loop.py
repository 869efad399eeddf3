"""The loop that a word on the command line means, the remote that shares its memory, and its pauses there."""

from dataclasses import dataclass
from pathlib import Path

from loopctl.authoring.lint.files import ProjectFiles, read_spec_file, specs_of
from loopctl.authoring.lint.subject import Subject
from loopctl.bundled import bundled_files
from loopctl.errors import LoopError, UsageError
from loopctl.spec.build import draft_spec
from loopctl.spec.findings import did_you_mean
from loopctl.spec.model import Spec
from loopctl.unattended.memory.store import MemoryStore, fetch_memory, remembered_loops
from loopctl.views.safety import inert
from loopctl.workspace.remote import Remote, RemoteError
from loopctl.workspace.repository import Repository


@dataclass(frozen=True)
class NamedLoop:
    name: str
    spec: Spec | None = None  # as much of it as could be read: a broken spec's loop can still be paused

    @property
    def remote(self) -> str | None:
        return self.spec.memory_remote if self.spec else None


def loop_named(repository: Repository, word: str) -> NamedLoop:
    """A spec file, or the name of a loop in the repository or the library."""
    if path := next((path for path in (Path(word), repository.root / word) if path.is_file()), None):
        return _read(repository, path)
    known = (_read(repository, path) for path in (*specs_of(repository.root), *bundled_files().values()))
    return next((loop for loop in known if loop.name == word), NamedLoop(word))


def require_known(repository: Repository, loop: NamedLoop, remote: Remote | None) -> None:
    """A misspelt name must not look like a pause that holds."""
    remembered = [*remembered_loops(repository), *(remembered_loops(repository, remote) if remote else ())]
    if not loop.spec and loop.name not in remembered:
        names = [*remembered, *(_read(repository, path).name for path in specs_of(repository.root))]
        fix = did_you_mean(loop.name, names) or "Give the path of its spec."
        raise UsageError(f"There is no loop named {loop.name}.", fix)


def chosen_remote(repository: Repository, flag: str | None, loop: NamedLoop | None) -> Remote | None:
    """The flag's, the spec's, one that memory has come from, or origin."""
    if name := flag or (loop and loop.remote):
        remote = Remote(repository, name)
        if not remote.url:
            raise UsageError(f"This repository has no remote named {name}.", "Name one with --remote.")
        return remote
    remotes = [Remote(repository, name) for name in repository.git("remote").splitlines()]
    remotes.sort(key=lambda remote: remote.name != "origin")
    used = [remote for remote in remotes if remembered_loops(repository, remote)]
    return next(iter(used or [remote for remote in remotes if remote.name == "origin"]), None)


def _read(repository: Repository, path: Path) -> NamedLoop:
    document = Subject(read_spec_file(path), ProjectFiles(repository.root), {}).document
    spec, _ = draft_spec(document, {}, path.stem)
    return NamedLoop(spec.name, spec)


def fetch_pauses(repository: Repository, word: str | None, flag: str | None) -> tuple[NamedLoop | None, Remote | None]:
    loop = loop_named(repository, word) if word else None
    remote = chosen_remote(repository, flag, loop)
    if remote:
        try:
            fetch_memory(remote)
        except RemoteError:
            pass  # the brake must work offline too; `share_pauses` says what it could not do
        else:
            MemoryStore.of_pauses(repository).take_in(remote)
    if loop:
        require_known(repository, loop, remote)
    return loop, remote


def share_pauses(store: MemoryStore, remote: Remote | None, done: str) -> None:
    try:
        if remote:
            fetch_memory(remote)
            store.share(remote)
    except RemoteError as error:
        cause = f"{done} in this clone alone. {error.cause}"
        raise LoopError(cause, "Other machines do not know. Run this again when the remote can be reached.") from error
    print(inert(f"{done}, here and on {remote.name}." if remote else f"{done} in this clone."))
