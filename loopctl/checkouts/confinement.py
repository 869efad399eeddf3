"""The sandbox of a site: whether it has one, and what the commands in its checkouts may write, read and reach."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from loopctl.checkouts.logins import Logins, login_variables, paths_in
from loopctl.checkouts.provision import neighbours, shared_paths
from loopctl.checkouts.site import Site
from loopctl.errors import UsageError
from loopctl.spec.access_table import (
    AGENT_HOMES,
    CACHES,
    ENVIRONMENT_FOLDERS,
    OTHER_LOGINS,
    PROVIDERS,
    READ_ONLY,
    SOCKETS,
    AgentHome,
    Provider,
)
from loopctl.spec.model import Sandbox, Workspace
from loopctl.system.sandbox import means as table
from loopctl.system.sandbox.means import INSIDE, Means
from loopctl.system.sandbox.policy import Access, Network, Policy
from loopctl.system.shell import Shell
from loopctl.workspace import dependencies
from loopctl.workspace.repository import Repository
from loopctl.workspace.worktree import work_parents

Paths = dict[Path, Access]


def means_for(workspace: Workspace) -> Means | None:
    return table.strongest() if workspace.sandbox and not table.is_switched_off() else None


def shell_for_trials(folder: Path, workspace: Workspace) -> Shell:
    """Not confined, but it tells an adapter whether its calls will be."""
    means = means_for(workspace)
    return Shell(folder).with_env({INSIDE: means.name} if means else {})


def require_sandbox(workspace: Workspace) -> None:
    """Refuse a spec that asks for more than this machine has."""
    sandbox, means = workspace.sandbox, means_for(workspace)
    if not sandbox or sandbox.needs == "nothing" or table.is_switched_off():
        return
    if not means or (sandbox.needs == "a full one" and not means.is_full):
        raise UsageError(
            f"`workspace.sandbox` needs {sandbox.needs}, which this machine cannot make. {faults_of_means()}",
            "Allow user namespaces (containers and AppArmor often forbid them), or set it to `auto`. "
            f"On a throwaway machine, {table.SWITCH}=off turns it off.",
        )
    if fault := table.why_network_is_open(means, Policy(network=_network(sandbox))):
        cause = f"`workspace.sandbox.network` needs sandlock here, which does not work: {fault}"
        raise UsageError(cause, "Run the loop on Linux 6.12 or later and outside a container, or leave the key out.")


def faults_of_means() -> str:
    return " ".join(f"{it.name}: {fault.rstrip('.')}." for it in table.candidates() if (fault := table.why_not(it)))


def _network(sandbox: Sandbox) -> Network:
    if isinstance(sandbox.network, tuple):
        return "loopback"
    return "all" if sandbox.network else "none"


class Confinement:
    """That of one checkout."""

    def __init__(self, site: Site, root: Path, side_dir: Path, means: Means) -> None:
        assert site.workspace.sandbox
        self._sandbox, self._means, self._side_dir = site.workspace.sandbox, means, side_dir.resolve()
        self._paths = _of_site(site, root.resolve()) | _each("write", [root, side_dir])
        # Chromium cannot start without a place for its crash reports.
        self._moved = ("CHROME_CONFIG_HOME", *(() if root == site.repository.root else ENVIRONMENT_FOLDERS))
        self._granted = _granted_by(self._sandbox, root, self._paths)

    def around(self, shell: Shell, logins: Logins | None = None, *, may_write: bool = True) -> Shell:
        own = paths_of(logins, shell.env) if logins else {}
        policy = Policy(self._paths | own | self._granted, _network(self._sandbox))
        variables = {INSIDE: self._means.name, **self._variables(shell.env)}
        if not self._means.is_full and not self._sandbox.sockets:  # it may not close them, so clients are led away
            variables |= {"SSH_AUTH_SOCK": "", "DOCKER_HOST": f"unix://{os.devnull}"}
        if logins and not may_write:
            kept = {self._side_dir, *own}
            shut: Paths = {path: "read" for path, it in policy.paths.items() if it == "write" and path not in kept}
            policy = replace(policy, paths={**policy.paths, **shut})
            variables["TMPDIR"] = str(self._side_dir)
        if policy.network == "loopback" and INSIDE not in os.environ:
            from loopctl.system.sandbox.network import proxy_variables

            assert isinstance(self._sandbox.network, tuple)
            hosts = {"localhost", *self._sandbox.network, *(logins.hosts if logins else ())}
            variables |= proxy_variables(frozenset(hosts))
        return replace(shell.with_env(variables), wrapper=tuple(self._means.words(policy)))

    def _variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """A Gradle daemon of the user's, which a build would find by its registry, runs outside."""
        daemons = shlex.quote(f"-Dorg.gradle.daemon.registry.base={self._side_dir / 'gradle-daemons'}")
        return {
            **{name: str(self._side_dir / name.lower()) for name in self._moved},
            "GRADLE_OPTS": f"{env.get('GRADLE_OPTS', '')} {daemons}".strip(),
        }


def policy_of(site: Site) -> Policy:
    """What holds in all of its checkouts."""
    sandbox, paths = site.workspace.sandbox or Sandbox(), _of_site(site, site.work_dir)
    return Policy(paths | _each("write", [site.work_dir]) | _granted_by(sandbox, None, paths), _network(sandbox))


def _of_site(site: Site, root: Path) -> Paths:
    repository = site.repository
    paths = of_machine(passed_on=frozenset(login_variables() - site.kept_from_checks))
    beside = [repository.root / path for path in neighbours(repository, site.base, site.spec)]
    read_only = [*of_repository(repository), *beside, site.work_dir.parent, *map(Path, filter(None, [site.spec_file]))]
    paths |= _each("read", (repository.root / path for path in read_only))
    if repository.present:
        paths |= _without_later_commits(site, repository.present)
    if root == repository.root.resolve():
        paths = {path: access for path, access in paths.items() if access != "read" or root not in path.parents}
        paths |= _each("write", [repository.common_dir])
        paths |= _each("read", [repository.common_dir / "config", repository.common_dir / "hooks"])
    else:
        paths |= _each("write", shared_paths(repository, site.workspace))
    return paths | _of_signing(repository) | _each("hidden", site.secret_paths)


@cache
def _of_signing(repository: Repository) -> Paths:
    """An SSH key may lie anywhere. Git may be given its public half, beside which ssh-keygen finds the other."""
    if not repository.signs_commits:
        return {}
    names = ("user.signingKey", "gpg.ssh.allowedSignersFile", "gpg.ssh.revocationFile")
    key, *lists = (repository.git.maybe("config", "--type=path", name) or "" for name in names)
    files: Paths = {repository.root / path: "read" for path in lists}
    files[repository.root / key.removesuffix(".pub")] = "hidden"
    return {path.resolve(): access for path, access in files.items() if os.path.isfile(path)}  # noqa: PTH113


def _without_later_commits(site: Site, present: Repository) -> Paths:
    """Other work folders hold them too. The user's dependencies stay in sight, and so do programs on PATH."""
    stores = present.git("count-objects", "-v").splitlines()
    borrowed = [Path(line.removeprefix("alternate: ")).parent for line in stores if line.startswith("alternate: ")]
    lenders = [git_dir.parent if git_dir.name == ".git" else git_dir for git_dir in borrowed]
    root = present.root
    on_path = [os.path.relpath(folder, root) for folder in os.get_exec_path() if root in Path(folder).parents]
    installed = dependencies.installed(root, dependencies.project_files(present.git))
    shown = [root / path for path in dependencies.untracked(present.git, [*installed, *on_path])]
    shown += [*_environments(), present.common_dir / "modules", site.repository.common_dir, site.work_dir]
    return _each("hidden", [*of_repository(present), *lenders, *work_parents()]) | _each("read", shown)


def of_machine(passed_on: frozenset[str] = frozenset()) -> Paths:
    """A file that one of the variables `passed_on` names is not hidden."""
    env = dict(os.environ)
    temporary = _each("write", map(Path, (tempfile.gettempdir(), "/tmp", "/var/tmp")))
    if sys.platform == "darwin":  # beside the user's temporary folder lie the compilers' caches
        temporary |= {path.parent: "write" for path in temporary if path.is_relative_to("/private/var/folders")}
    paths = _each("read", [*paths_in(READ_ONLY, env), *_environments()])
    for program, templates in CACHES.items():
        for cache_dir in paths_in(templates, env):
            if program and not os.path.lexists(cache_dir) and shutil.which(program):
                _make(cache_dir)
            paths.setdefault(cache_dir, "write")

    logins = [*OTHER_LOGINS, *_templates(AGENT_HOMES.values(), PROVIDERS)]
    pointers = {name: value for name, value in env.items() if name not in passed_on}
    shut: Paths = dict.fromkeys(paths_in(logins, pointers), "hidden")
    shut |= dict.fromkeys(paths_in(logins, {"HOME": str(Path.home())}), "hidden")
    shut |= dict.fromkeys(paths_in(SOCKETS, env), "closed")
    needed = {place for path in (*temporary, Path.home().resolve()) for place in (path, *path.parents)}
    shut = {path: access for path, access in shut.items() if path not in needed and path != Path(os.devnull)}
    return paths | shut | _programs_among(shut) | temporary


def _environments() -> list[Path]:
    """Python's, on PATH, and the one that loopctl itself runs from."""
    on_path = [Path(folder).parent for folder in os.get_exec_path() if Path(folder).is_absolute()]
    venvs = [folder for folder in on_path if os.access(folder / "pyvenv.cfg", os.F_OK)]
    return [*venvs, Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[1]]


def _programs_among(shut: Paths) -> Paths:
    """A folder on PATH stays in sight, with what lies beside it: fnm keeps its own in $XDG_RUNTIME_DIR."""
    found: Paths = {}
    for folder in map(Path, os.get_exec_path()):
        for inner in (folder, *folder.parents):
            if inner.parent in shut:
                found[inner] = "read"
    return found


@cache
def of_repository(repository: Repository) -> list[Path]:
    """The user's checkouts, their git folder and environment, and the remotes that lie on this disk."""
    root, common_dir = repository.root, repository.common_dir
    found = [root, common_dir, root / ".venv", root / "venv", root / "node_modules"]
    found += [common_dir.parent] if common_dir.name == ".git" else []
    for note in common_dir.glob("worktrees/*/gitdir"):
        with suppress(OSError):
            found.append((note.parent / os.fsdecode(note.read_bytes()).strip()).parent)
    for line in repository.git("remote", "-v").splitlines():
        url = line.partition("\t")[2].rpartition(" (")[0].removesuffix(" (fetch)").removeprefix("file://")
        found += [root / os.path.expanduser(url + ending) for ending in ("", ".git") if url]  # noqa: PTH111
    return found


def paths_of(logins: Logins, env: Mapping[str, str]) -> Paths:
    """An agent renews its login, so that is writable."""
    templates = _templates(logins.homes, logins.providers)
    for folder in paths_in([it for it in templates if it.endswith("/")], env):
        _make(folder)
    settings = paths_in([path for home in logins.homes for path in home.settings], env)
    return _each("write", paths_in(templates, env)) | _each("read", settings)


def _granted_by(sandbox: Sandbox, root: Path | None, others: Paths) -> Paths:
    """What the spec opens. To open a folder does not open a login that lies inside it."""
    readable, writable, sockets = (
        paths_in(it, os.environ, root) for it in (sandbox.readable, sandbox.writable, sandbox.sockets)
    )
    for path in writable:
        if path not in others and not path.suffix:
            _make(path)
    hidden = Policy(others)
    shown = [path for path in readable if hidden.access(path) in ("hidden", "closed")]
    return _each("read", shown) | _each("write", [*writable, *sockets])


def _templates(homes: Iterable[AgentHome], providers: Iterable[Provider]) -> list[str]:
    return [*(path for home in homes for path in home.paths), *(path for it in providers for path in it.paths)]


def _each(access: Access, paths: Iterable[Path]) -> Paths:
    return {Path(os.path.realpath(path)): access for path in paths}


def _make(folder: Path) -> None:
    with suppress(OSError):  # it is a file, or may not be made. A command that needs it says so
        folder.mkdir(parents=True, exist_ok=True)
