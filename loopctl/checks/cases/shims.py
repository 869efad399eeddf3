"""Stand between a command and a program that it finds on PATH."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

PROBES = Path(__file__).parent / "probes"


def joined(separator: str, *parts: str | None) -> str:
    return separator.join(part for part in parts if part)


def write_shim(folder: Path, env: Mapping[str, str], program: str, script: str) -> dict[str, str]:
    """Run `script` in place of `program`, if that is installed. In it and below it, PATH is without the shims."""
    shims, path = folder / "bin", env.get("PATH", os.defpath)
    if not shutil.which(program, path=joined(os.pathsep, *(p for p in path.split(os.pathsep) if p != str(shims)))):
        return {}
    shims.mkdir(exist_ok=True)
    (shims / program).write_text(
        f"#!/bin/sh\nshims={shlex.quote(f':{shims}:')} PATH=:$PATH:\n"
        'while case $PATH in *"$shims"*) ;; *) false ;; esac; do PATH=${PATH%%"$shims"*}:${PATH#*"$shims"}; done\n'
        f"PATH=${{PATH#:}}; PATH=${{PATH%:}}\n{script}\n"
    )
    (shims / program).chmod(0o755)
    return {"PATH": path if path.startswith(f"{shims}{os.pathsep}") else joined(os.pathsep, str(shims), path)}


def wrap_tests(folder: Path, env: Mapping[str, str], program: str, module: str) -> dict[str, str]:
    """Hand `program ... test ...` to `main(folder, arguments)` of one of our modules."""
    package_parent = str(Path(__file__).parents[3])
    call = "sys.exit(main(sys.argv[1], sys.argv[2:]))"
    code = f"import sys; sys.path.append({package_parent!r}); from {module} import main; {call}"
    python = shlex.join([sys.executable, "-I", "-S", "-c", code, str(folder)])
    return write_shim(
        folder, env, program, f'case " $* " in *" test "*) exec {python} "$@" ;; esac\nexec {program} "$@"'
    )
