"""Make Python import a worktree's code, and keep installers away from the user's environment.

A layer is a virtual environment that holds no package of its own at first. It sees those of the environment under
it, with each editable install of the user's checkout turned to the worktree.
"""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from loopctl.errors import LoopError
from loopctl.system.shell import Shell
from loopctl.text import one_line
from loopctl.workspace.dependencies import is_venv
from loopctl.workspace.files import remove
from loopctl.workspace.relocation import Relocation
from loopctl.workspace.repository import Repository

# Lists the folders that a layer sees. Its name sorts before the files that need them.
UNDER_FILE = "00-loopctl.pth"
# Then moves those folders to the end, or an old copy there would hide an editable install in the layer.
_ORDER_FILE = "zzz-loopctl.pth"
_METADATA_PROBE = Path(__file__).parent / "probes" / "layer_metadata.py"

_SECONDS = 120
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# An editable install writes these among the sources, and the package may not import without them.
_EDITABLE_INSTALL_FILES = ("*.egg-info", "src/*.egg-info", "*/_version.py", "src/*/_version.py", "build/__editable__.*")
_EXTENSION = re.compile(r"\.(?:cpython-[^.]+|pypy[^.]+|abi3)\.so$")
# setuptools, hatchling, flit, poetry, pdm and scikit-build all leave their paths in one of these.
_EDITABLE_FILE = re.compile(r".*\.(?:pth|egg-link)|_.*editable.*\.py")
_PATH_IN_TEXT = re.compile(r"""^/[^\r\n]+|(?<=')/[^'\n]+|(?<=")/[^"\n]+""", re.MULTILINE)
_INTERPRETER = re.compile(rb"""#!(?:/bin/sh\n'''exec' ["']?([^\n]*?)["']? "\$0" "\$@"\n' '''|(/\S+)([^\n]*))\n""")
_DESCRIBE = """
import json, os, site, sys, sysconfig
sites, scripts = site.getsitepackages(), [sysconfig.get_path("scripts"), os.path.dirname(sys.executable)]
if site.ENABLE_USER_SITE:
    sites.append(site.getusersitepackages())
    scripts.insert(0, os.path.join(site.getuserbase(), "bin"))
print(json.dumps([sys.executable, [path for path in sys.path if path in sites], scripts]))
"""


class _Interpreter:
    """A Python, as it describes itself."""

    def __init__(self, program: Path, shell: Shell) -> None:
        answer = shell.run([str(program), "-c", _DESCRIBE], timeout_seconds=_SECONDS)
        executable, sites, scripts = json.loads(answer.stdout.splitlines()[-1]) if answer.ok else (program, [], [])
        self.runs = answer.ok
        self.executable = Path(executable)
        self.site_dirs = [Path(folder) for folder in sites]
        self.script_dirs = [Path(folder) for folder in dict.fromkeys(scripts)]


def variables(
    move: Relocation, own_dir: Path, shell: Shell, projects: Sequence[PurePosixPath], *, may_install: bool
) -> dict[str, str]:
    env = _installer_variables(move.target, shell)
    is_python = bool(_own(projects))
    if may_install:
        env |= _with_users_python(move.source, shell)
    return env | _layer_variables(move, own_dir, shell.with_env(env), may_install=may_install, is_python=is_python)


def _own(projects: Sequence[PurePosixPath]) -> list[PurePosixPath]:
    return [file for file in projects if file.name in _PROJECT_FILES]


def left_by_editable_installs(checkout: Path, projects: Sequence[PurePosixPath]) -> list[str]:
    folders = {checkout / file.parent for file in _own(projects)}
    found = {path for folder in folders for pattern in _EDITABLE_INSTALL_FILES for path in folder.glob(pattern)}
    return sorted(path.relative_to(checkout).as_posix() for path in found)


def _layer_variables(
    move: Relocation, layer: Path, shell: Shell, *, may_install: bool, is_python: bool
) -> dict[str, str]:
    """Lay `layer` over the Python on PATH where that is needed, and return the variables that put it to use."""
    folders = [Path(entry) for entry in shell.env.get("PATH", "").split(os.pathsep)]
    program = next(filter(None, (_python_in(folder) for folder in folders if folder.is_absolute())), None)
    if not program:
        return {}
    if program.is_relative_to(move.target):
        if may_install and is_venv(program.parent.parent) and program.parent.resolve().is_relative_to(move.target):
            _add_pip(program.parent, shell)
        return {}
    # Starting Python takes longer than all the rest of a plain checkout's provision.
    if not (may_install or is_python or _leads_to_user(_venv_sites(program.parent.parent), move)):
        return {}
    python = _Interpreter(program, shell)
    if not python.runs or not (may_install or _leads_to_user(python.site_dirs, move)):
        return {}
    _build_layer(python, layer, move, shell)
    first = next(index for index, folder in enumerate(folders) if folder in (program.parent, *python.script_dirs))
    folders.insert(first, layer / "bin")
    return {"PATH": os.pathsep.join(map(str, folders)), "VIRTUAL_ENV": str(layer)}


def _installer_variables(checkout: Path, shell: Shell) -> dict[str, str]:
    """Undo the settings that would aim an installer past the checkout's own environment."""
    variables = {name: "0" for name in ("UV_SYSTEM_PYTHON", "PIP_USER") if name in shell.env}
    if Path(shell.env.get("UV_PROJECT_ENVIRONMENT", "")).is_absolute():
        variables["UV_PROJECT_ENVIRONMENT"] = str(checkout / ".venv")
    return variables


def _with_users_python(users_checkout: Path, shell: Shell) -> dict[str, str]:
    """An installer that makes a new environment must find the Python that the user's was made from."""
    folders = shell.env.get("PATH", "").split(os.pathsep)
    for venv in filter(is_venv, (users_checkout / ".venv", users_checkout / "venv")):
        python = _python_in(venv / "bin")
        if python and str(python.resolve().parent) not in folders:
            return {"PATH": os.pathsep.join([*folders, str(python.resolve().parent)])}
    return {}


def relocate_venv(place: Path, within: Relocation, move: Relocation) -> None:
    """Make a copied environment start its own Python and import the worktree's code."""
    if not is_venv(place):
        return
    for script in (place / "bin").glob("*"):
        if script.is_symlink() or not script.is_file():
            continue
        if interpreter := _interpreter_of(script):
            if interpreter.parent.resolve() == within.source / "bin":
                _write_script(script, script, place / "bin" / interpreter.name, move)
        elif script.name.startswith("activate"):
            script.write_bytes(within.text(script.read_bytes()))
    for site in _venv_sites(place):
        for file in _editable_files(site):
            moved = _moved_paths(file, within.source / site.relative_to(place), move)
            file.unlink()  # it may be a link to a shared cache
            file.write_bytes(moved)


def link_venv(original: Path, place: Path, move: Relocation, shell: Shell) -> bool:
    python = _python_in(original / "bin") if is_venv(original) else None
    if python is None:
        return False
    _build_layer(_Interpreter(python, shell), place, move, shell)
    return True


def _python_in(folder: Path) -> Path | None:
    return next((folder / name for name in ("python3", "python") if os.access(folder / name, os.X_OK)), None)


def _venv_sites(venv: Path) -> list[Path]:
    return sorted(venv.glob("lib/*/site-packages")) if is_venv(venv) else []


def _editable_files(site: Path) -> list[Path]:
    return [site / name for name in os.listdir(site) if _EDITABLE_FILE.fullmatch(name)]  # noqa: PTH208


def _leads_to_user(sites: Iterable[Path], move: Relocation) -> bool:
    texts = (os.fsdecode(file.read_bytes()) for site in sites for file in _editable_files(site))
    return any(move.path(Path(path)) != Path(path) for text in texts for path in _PATH_IN_TEXT.findall(text))


def _moved_paths(file: Path, site: Path, move: Relocation) -> bytes:
    """The content of an editable install's file that stood in `site`, with its paths turned to the worktree."""
    text = os.fsdecode(file.read_bytes())
    if file.suffix == ".pth":
        relative_line = r"^(?!import[ \t]|[#/\s])[^\r\n]+"
        text = re.sub(relative_line, lambda line: os.path.normpath(site / line[0]), text, flags=re.MULTILINE)

    def moved(found: re.Match[str]) -> str:
        path = Path(found[0])
        counterpart = move.path(path)
        is_installed = not counterpart.exists() and any(map(is_venv, path.parents))
        return found[0] if counterpart == path or is_installed else str(counterpart)

    return os.fsencode(_PATH_IN_TEXT.sub(moved, text))


def _build_layer(python: _Interpreter, layer: Path, move: Relocation, shell: Shell) -> None:
    made = shell.run(
        [str(python.executable), "-I", "-m", "venv", "--without-pip", str(layer)], timeout_seconds=_SECONDS
    )
    if not made.ok:
        cause = f"{python.executable} could not make an environment for the worktree: {one_line(made.output)}"
        raise LoopError(cause, "Put a Python 3 that has the venv module first on PATH.")
    site = _venv_sites(layer)[0]
    for under in reversed(python.site_dirs):
        for file in _editable_files(under):
            if not file.name.endswith("-nspkg.pth"):  # those work only beside their packages
                (site / file.name).write_bytes(_moved_paths(file, under, move))
    # Plain lines, so that Python does not also obey the .pth files there.
    # The file is there already when a loop runs inside another's check.
    with (site / UNDER_FILE).open("ab") as lines:
        lines.writelines(bytes(folder) + b"\n" for folder in python.site_dirs)
    last = ascii([str(folder) for folder in python.site_dirs])
    shutil.copyfile(_METADATA_PROBE, site / "_loopctl_layer.py")
    order = f"import sys; sys.path.sort(key={last}.__contains__)\n"
    probe = "import sys; sys.version_info >= (3, 8) and __import__('_loopctl_layer')\n"  # older ones have no metadata
    (site / _ORDER_FILE).write_text(order + probe, encoding="ascii")
    _add_programs(python, layer / "bin", move)
    _add_pip(layer / "bin", shell)


def _add_pip(folder: Path, shell: Shell) -> None:
    """Where an environment has none, the next pip on PATH would install into its own Python."""
    if (folder / "pip").exists() or not (pip := shutil.which("pip", path=shell.env.get("PATH"))):
        return
    command = shlex.join([pip, "--python", str(folder / "python")])
    for name in ("pip", "pip3"):
        (folder / name).unlink(missing_ok=True)
        (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
        (folder / name).chmod(0o755)


def _add_programs(python: _Interpreter, folder: Path, move: Relocation) -> None:
    """A script such as pytest names its interpreter by path, so the layer needs one of its own."""
    home = python.executable.parent.resolve()
    for program in (path for scripts in python.script_dirs for path in scripts.glob("*") if path.is_file()):
        place = folder / program.name
        if os.path.lexists(place):
            continue
        interpreter = _interpreter_of(program)
        if interpreter and interpreter.parent.resolve() == home:
            _write_script(program, place, folder / "python", move)
        elif is_venv(program.parent.parent):
            place.symlink_to(program)


def _interpreter_of(script: Path) -> Path | None:
    with suppress(OSError), script.open("rb") as file:
        if found := _INTERPRETER.match(file.read(4096)):
            interpreter = Path(os.fsdecode(found[1] or found[2]))
            return interpreter if interpreter.name.startswith(("python", "pypy")) else None
    return None


def _write_script(original: Path, place: Path, interpreter: Path, move: Relocation) -> None:
    content = original.read_bytes()
    found = _INTERPRETER.match(content)
    assert found
    options = found[3] or b""
    head = b"#!" + bytes(interpreter) + options
    if len(head) > 127 or " " in str(interpreter):  # too much for a #! line; this is both a shell and a Python line
        head = b"#!/bin/sh\n'''exec' \"" + bytes(interpreter) + b'"' + options + b" \"$0\" \"$@\"\n' '''"
    place.unlink(missing_ok=True)
    place.write_bytes(head + b"\n" + move.text(content[found.end() :]))
    place.chmod(0o755)


def extensions_in_place(repository: Repository, projects: Sequence[PurePosixPath]) -> list[str]:
    if not _own(projects):
        return []
    return list(filter(_EXTENSION.search, repository.git.records("ls-files", "-z", "-o", "--directory")))


def extensions_installed(installed: Path, root: Path) -> list[Path]:
    found: list[Path] = []
    for origin in installed.glob("lib/*/site-packages/*.dist-info/direct_url.json"):
        with suppress(OSError):
            if f"file://{root}" in unquote(origin.read_text(errors="replace")):
                lines = origin.with_name("RECORD").read_text(errors="replace").splitlines()
                names = (line.rsplit(",", 2)[0] for line in lines)
                found += [origin.parent.parent / name for name in names if name.endswith(".so")]
    return found


def discard_extensions(files: Sequence[Path], root: Path, projects: Sequence[PurePosixPath]) -> None:
    """A build that fails must not leave the old module. And uv builds again only if a project's file is new."""
    for file in files:
        if _EXTENSION.search(file.name):
            remove(file)
    for project in _own(projects):
        with suppress(OSError):
            os.utime(root / project, follow_symlinks=False)
