"""Where checkouts are made, and what they are made with."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from loopctl.checkouts.logins import login_variables
from loopctl.spec.forge_table import RUNNER_FILES
from loopctl.spec.model import Spec, Workspace
from loopctl.workspace.files import files_under
from loopctl.workspace.remote import token_variables
from loopctl.workspace.repository import Repository

REFS = "refs/loopctl/runs"
TEARDOWN_SUFFIX = ".teardown"


@dataclass(frozen=True)
class Folder:
    """The logs, the lock and the refs of a run, or of a command that needs checkouts for a while."""

    path: Path

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def lock(self) -> Path:
        return self.path / "lock"

    @property
    def left_out_dir(self) -> Path:
        """For files that had to leave a checkout, and that no commit holds."""
        return self.path / "left-out"

    def prompt(self, call: int) -> Path:
        return self.path / "calls" / f"{call}.prompt.md"

    def transcript(self, call: int) -> Path:
        return self.path / "calls" / f"{call}.log"

    def log(self, occasion: str, name: str) -> Path:
        return self.path / "logs" / f"{occasion}.{_file_name(name)}.log"

    @property
    def artifacts(self) -> Path:
        """It has a folder for each tree, and one for each call."""
        return self.path / "artifacts"

    def artifact_paths(self) -> tuple[str, ...]:
        return tuple(map(str, files_under(self.artifacts)))

    def artifacts_of_check(self, tree: str, name: str) -> Path:
        """By tree, so that a reading which is not made again has those of its first time."""
        return self.artifacts / tree / f"{_file_name(name)}-{zlib.crc32(name.encode(errors='replace')):08x}"

    def artifacts_of_call(self, call: int, role: str) -> Path:
        return self.artifacts / f"{_file_name(role)}-{call}"

    def ref(self, name: str) -> str:
        return f"{REFS}/{self.id}/{name}"


@dataclass(frozen=True)
class Site:
    repository: Repository
    spec: Spec
    folder: Folder
    work_dir: Path
    name: str  # $LOOP_RUN
    base: str
    branch: str  # the one that the setup and git's hooks see
    base_branch: str | None = None
    spec_file: str | None = None
    overlays: Mapping[str, str] = field(default_factory=dict)  # the digest that each must have
    work_item: str = ""
    withheld: frozenset[str] = frozenset()  # variables that agents and checks do not get
    in_place: bool = False
    sets_up_each_tree: bool = False  # the checks read what the setup builds, so it runs for every tree and overlay
    brought_in: tuple[str, ...] = ()  # ignored paths of the user's, without which the base is red
    large_files: tuple[str, ...] = ()  # untracked ones of the user's, for which a tree may have stand-ins

    @property
    def workspace(self) -> Workspace:
        workspace = self.spec.workspace
        return replace(workspace, copy=(*workspace.copy, *self.brought_in))

    @property
    def branch_for_hooks(self) -> str:
        """Where the commits are delivered, if that is a branch for them alone."""
        delivered_to = self.spec.deliver.branch
        if delivered_to and delivered_to != self.base_branch:
            return delivered_to
        return self.branch

    @property
    def checks_take_turns(self) -> bool:
        """Side by side they could share a database or a port, and would disturb each other's timings."""
        workspace, checks = self.spec.workspace, self.spec.all_checks
        commands = [workspace.setup, *(it.run for it in workspace.services), *(it.command for it in checks)]
        has_own_resources = any(name in (text or "") for text in commands for name in ("LOOP_PORT", "LOOP_SLOT"))
        return not has_own_resources or any(check.kind == "metric" for check in checks)

    @property
    def kept_from_checks(self) -> set[str]:
        """The variables that are set, and that no check, setup or hook gets: those run code that nobody has read."""
        return {name for name in login_variables() if not any(fnmatchcase(name, it) for it in self.spec.workspace.env)}

    def teardown_file(self, slot: int) -> Path:
        return self.work_dir / f"{slot}{TEARDOWN_SUFFIX}"

    @property
    def secret_paths(self) -> list[Path]:
        """What the sandbox keeps out of sight."""
        checks = self.spec.all_checks
        paths = [self.repository.state_dir]
        paths += [overlay_dir(self.repository.root, check.overlay) for check in checks if check.overlay]
        if self.spec_file and any(check.is_secret for check in checks):
            paths.append(self.repository.root / self.spec_file)
        return paths


def _file_name(name: str) -> str:
    return "".join(letter if letter.isalnum() else "-" for letter in name).strip("-")[:60]


def withheld_from(spec: Spec) -> frozenset[str]:
    return frozenset({*RUNNER_FILES, *(token_variables() if spec.memory_remote else ())})


def overlay_dir(root: Path, overlay: str) -> Path:
    return root / Path(overlay).expanduser()
