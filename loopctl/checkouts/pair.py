"""Two trees side by side, as the folders A and B of one checkout, with nothing to tell which came first."""

from collections.abc import Iterator
from contextlib import contextmanager

from loopctl.checkouts.installs import Declarations
from loopctl.checkouts.prepared import PreparedCheckout
from loopctl.checkouts.site import Site
from loopctl.spec.model import AgentSpec
from loopctl.system.shell import Shell
from loopctl.system.stopwatch import Stopwatch
from loopctl.workspace.change import Change
from loopctl.workspace.commits import tree_with_files
from loopctl.workspace.files import remove
from loopctl.workspace.git import nul_separated
from loopctl.workspace.repository import Repository
from loopctl.workspace.worktree import Worktree

SIDES = ("A", "B")


class _WithoutRefs(Worktree):
    """The loop's branch would name the older of the two."""

    def _write_refs(self, records: list[str]) -> None:
        super()._write_refs([])


class Pair(PreparedCheckout):
    sides: dict[str, str]  # the tree of each

    def agent_shell(self, agent: AgentSpec, *, may_write: bool) -> Shell:
        folders = {f"LOOP_{side}": str(self.checkout.root / side) for side in SIDES}
        return super().agent_shell(agent, may_write=may_write).with_env(folders)


@contextmanager
def side_by_side(
    site: Site, slot: int, trees: tuple[str, str], stopwatch: Stopwatch, *, with_common_files: bool
) -> Iterator[PreparedCheckout]:
    """Both lie inside it, as an agent that only reads cannot leave its folder. No setup is run."""
    name = f"pair-{slot}"
    tree = _tree_of_both(site.repository, trees, with_common_files)
    worktree = _WithoutRefs(site.repository, site.work_dir, name)
    try:
        with stopwatch.timing("setup"):
            worktree.create(commit_without_history(site.repository, tree), tree)
        for side in SIDES:
            (worktree.root / side).mkdir(exist_ok=True)  # git makes none for an empty tree
        pair = Pair(site, name, slot, worktree, stopwatch, Declarations())
        pair.sides = dict(zip(SIDES, trees, strict=True))
        yield pair
    finally:
        worktree.remove()
        remove(site.work_dir / f"{name}.side")


def commit_without_history(repository: Repository, tree: str) -> str:
    return repository.git.with_env(**repository.identity)("commit-tree", "--no-gpg-sign", "-m", "For a judge", tree)


def _tree_of_both(repository: Repository, trees: tuple[str, str], with_common_files: bool) -> str:
    entries = [f"040000 tree {tree}\t{side}" for side, tree in zip(SIDES, trees, strict=True)]
    if with_common_files:
        common = tree_with_files(repository, trees[0], dict.fromkeys(Change(repository, *trees).paths))
        listed = repository.git.records("ls-tree", "-z", common)
        entries += [entry for entry in listed if entry.partition("\t")[2].upper() not in SIDES]
    return repository.git("mktree", "-z", stdin=nul_separated(entries))
