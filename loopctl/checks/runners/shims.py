"""Stand between a command and a program that it finds on PATH."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

PROBES = Path(__file__).parent / "probes"
_LINE_BYTES = 1 << 20

# Takes the folder of shims off PATH, so that the program's own name now finds the real one.
_PRELUDE = """#!/bin/sh
shims={shims} path_with_shims=$PATH PATH=:$PATH:
while [ "${{PATH#*"$shims"}}" != "$PATH" ]; do PATH=${{PATH%%"$shims"*}}:${{PATH#*"$shims"}}; done
PATH=${{PATH#:}}; PATH=${{PATH%:}}
"""


def joined(separator: str, *parts: str | None) -> str:
    return separator.join(part for part in parts if part)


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
    find_us = f"import sys; sys.path.append({str(Path(__file__).parents[3])!r})"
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
