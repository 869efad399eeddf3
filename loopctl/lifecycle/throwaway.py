"""Checkouts for a command that is no run. They are thrown away, with their logs and refs."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType

from loopctl.checkouts.pool import Checkouts, tear_down_all
from loopctl.checkouts.site import Folder, Site, withheld_from
from loopctl.loop.journal.runs import new_run_id
from loopctl.spec.model import Spec
from loopctl.system.family import marking
from loopctl.system.interrupts import Interrupted, interrupts_deferred
from loopctl.system.locks import is_locked, locked
from loopctl.workspace.repository import Repository
from loopctl.workspace.worktree import (
    claim_work_dir,
    find_in_work_parents,
    is_claimed_by,
    remove_work_dir,
    work_dir_for,
)

_PREFIX = "throwaway-"  # no stored run's id starts so, and so none shares its refs


@contextmanager
def throwaway_checkouts(
    repository: Repository,
    spec: Spec,
    base: str,
    *,
    spec_file: str | None = None,
    overlays: Mapping[str, str] = MappingProxyType({}),
    work_item: str = "",
    large_files: tuple[str, ...] = (),
    work_dir: Path | None = None,
) -> Iterator[Checkouts]:
    with throwaway_folder(repository, work_dir) as folder:
        site = Site(
            repository,
            spec,
            folder,
            work_dir=folder.path.parent,
            name=folder.id,
            base=base,
            branch=f"loop/{spec.name}/{folder.id}",
            spec_file=spec_file,
            overlays=overlays,
            work_item=work_item,
            large_files=large_files,
            withheld=withheld_from(spec),
        )
        base_tree = repository.tree_of(base)
        yield Checkouts(site, is_accepted=lambda tree: tree == base_tree, notice=_warn)


@contextmanager
def throwaway_folder(repository: Repository, work_dir: Path | None = None) -> Iterator[Folder]:
    """Its parent is the work folder."""
    name = f"{_PREFIX}{new_run_id()}"
    clear_up_after_killed(repository)
    folder = Folder((work_dir or work_dir_for(repository, name)) / name)
    if work_dir:
        remove_work_dir(repository, work_dir)
    claim_work_dir(repository, folder.path.parent)
    with interrupts_deferred(), locked(folder.lock):
        try:
            with marking(folder.path):
                yield folder
        except Interrupted as signal:
            raise SystemExit(signal.exit_code) from None
        finally:
            _remove(repository, folder)


def clear_up_after_killed(repository: Repository) -> None:
    for other in map(Folder, find_in_work_parents(f"*/{_PREFIX}*/")):
        if is_claimed_by(repository, other.path.parent) and other.lock.exists() and not is_locked(other.lock):
            _remove(repository, other)


def _remove(repository: Repository, folder: Folder) -> None:
    if refs := repository.refs(folder.ref("")):
        repository.set_refs(dict.fromkeys(refs))
    for failure in tear_down_all(folder.path.parent):
        _warn(failure)
    remove_work_dir(repository, folder.path.parent)


def _warn(text: str) -> None:
    print(text, file=sys.stderr)
