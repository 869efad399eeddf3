"""What the probes share, which sit inside or around a test runner: how they get there, what to run, and their record.

A probe writes one file for each session of its runner, named `<time>-<pid>.<runner>.jsonl`. Each line is one of:

    {"planned": [[module, name], ...]}       the cases that are about to run
    {"module", "name", "status", "message", "frames"}   a case; a "broken" module has no name
    {"selected": [module, ...]}              those that the files of a selection belong to
    {"failing_in_lead": [[module, name], ...]}   of the cases that were tried first. The others were not run
    {"loaded": [file, ...]}                  code that was loaded, and is no installed package
    {"slow": [module, ...]}                  those that took a large share of the time
    {"end": "finished" | "not a test run"}
    {"report": path}                         in place of all these: the JUnit report that the runner was asked for

The `frames` of a skipped case say where the skip was raised.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Frame = tuple[str, int | None]  # a file and a line; lists of them run from the caller to the place of the fault
Modules = dict[str, list[str] | None]  # the names to run in each; None for all of them

_SELECTION_FILE = "selection.json"
LEAD_FILE = "lead.json"  # a selection to try before the whole suite
_COPY_NUMBER = re.compile(r"\[#\d+\]$")
_LINE_BYTES = 1 << 20

# Takes the folder of shims off PATH, so that the program's own name now finds the real one.
# Its first line is system/shell.py's, which a shim cannot import: it runs without installed packages.
_PRELUDE = """#!/bin/sh
eval "${{LOOPCTL_DYLD-}}"
shims={shims} path_with_shims=$PATH PATH=:$PATH:
while [ "${{PATH#*"$shims"}}" != "$PATH" ]; do PATH=${{PATH%%"$shims"*}}:${{PATH#*"$shims"}}; done
PATH=${{PATH#:}}; PATH=${{PATH%:}}
"""


def joined(separator: str, *parts: str | None) -> str:
    return separator.join(part for part in parts if part)


def link_probe(probe: Path, place: Path) -> None:
    place.unlink(missing_ok=True)  # a command that is run again is given its probes again
    place.symlink_to(probe)


def write_shim(folder: Path, env: Mapping[str, str], program: str, script: str) -> dict[str, str]:
    """Run `script` in place of `program`, if that is installed. Returns the variables that bring this about."""
    shims, path = folder / "bin", env.get("PATH", os.defpath)
    if not shutil.which(program, path=path):
        return {}
    shims.mkdir(exist_ok=True)
    (shims / program).write_text(_PRELUDE.format(shims=shlex.quote(f":{shims}:")) + script + "\n")
    (shims / program).chmod(0o755)
    return {"PATH": path if path.startswith(f"{shims}{os.pathsep}") else joined(os.pathsep, str(shims), path)}


def wrap(folder: Path, env: Mapping[str, str], program: str, word: str, module: str) -> dict[str, str]:
    """Hand each call of `program` with an argument that matches `word`, a shell pattern, to our `module`'s `main`.

    Whatever that call starts sees no shim, so a runner that the tests themselves start is not recorded.
    """
    find_us = f"import sys; sys.path.append({str(Path(__file__).parents[2])!r})"
    code = f"{find_us}; from {module} import main; sys.exit(main(sys.argv[1], sys.argv[2:]))"
    python = shlex.join([sys.executable, "-I", "-S", "-c", code, str(folder)])
    script = (
        f'for argument in "$@" ""; do case $argument in {word}) exec {python} "$@";; esac; done\n'
        f'real=$(command -v {program}); PATH=$path_with_shims; exec "$real" "$@"'
    )
    return write_shim(folder, env, program, script)


def relay(command: Sequence[str], receive: Callable[[str], None], env: Mapping[str, str] | None = None) -> int:
    """In a shim: run the real program, hand on each line of its two streams, and return its exit code."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)  # type: ignore[union-attr]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        while child.stdout and (line := child.stdout.readline(_LINE_BYTES)):
            receive(line.decode(errors="replace"))
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


@dataclass(frozen=True)
class Selection:
    """Which part of a suite to run. A runner may run more, but never what the command itself leaves out."""

    cases: Collection[str] = ()  # by id; that of a module stands for all its cases
    files: Collection[str] = ()

    def write(self, folder: Path, root: Path, file: str = _SELECTION_FILE) -> None:
        modules: Modules = {}
        for module, _, name in (case.partition("::") for case in self.cases):
            if not name:
                modules[module] = None
            elif (names := modules.setdefault(module, [])) is not None:
                names.append(_COPY_NUMBER.sub("", name))
        modules |= dict.fromkeys(self.files)
        (folder / file).write_text(json.dumps({"root": os.path.realpath(root), "modules": modules}))


def read_selection(folder: Path) -> tuple[Path, Modules] | None:
    """In a shim: the root of the checkout, and what to run."""
    if not (folder / _SELECTION_FILE).exists():
        return None
    stored = json.loads((folder / _SELECTION_FILE).read_text())
    return Path(stored["root"]), stored["modules"]


class SessionWriter:
    def __init__(self, folder: Path, runner: str) -> None:
        self._file = (folder / f"{time.time_ns()}-{os.getpid()}.{runner}.jsonl").open("w", encoding="utf-8")

    def write(self, **record: object) -> None:
        self._file.write(json.dumps(record) + "\n")

    def finish(self) -> None:
        with self._file:
            self.write(end="finished")
