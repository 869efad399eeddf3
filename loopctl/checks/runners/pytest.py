"""Get our plugin into whichever pytest a command starts."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from loopctl.checks.runners.shims import PROBES, joined, write_shim

_SETS_PYTHONPATH = re.compile(r"\bPYTHONPATH\s*:?=")
_LAUNCHERS = ("pytest", "py.test", "python", "python3", "coverage", "uv", "poetry", "pdm", "pipenv", "hatch")
_PASSED_THROUGH_TOX = ("PYTEST_PLUGINS", "PYTHONPATH", "PYTEST_ADDOPTS")
_TOX_SECTIONS = ("testenv", "env_run_base", "tool.tox.env_run_base")


def environment(folder: Path, env: Mapping[str, str], commands: str) -> dict[str, str]:
    # The folder's name cannot be guessed, so no file in the checkout can stand in for the plugin.
    (folder / f"{folder.name}.py").symlink_to(PROBES / "pytest_plugin.py")
    extra = {
        "PYTEST_PLUGINS": joined(",", env.get("PYTEST_PLUGINS"), folder.name),
        "PYTHONPATH": joined(os.pathsep, env.get("PYTHONPATH"), str(folder)),
        **_through_tox(env),
    }
    if _SETS_PYTHONPATH.search(commands):
        put_back = f'export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}"{shlex.quote(str(folder))}'
        for program in _LAUNCHERS:
            extra |= write_shim(folder, env, program, f'{put_back}\nexec {program} "$@"')
    return extra


def could_not_import_plugin(folder: Path, output: str) -> bool:
    return f"No module named '{folder.name}'" in output


def environment_without_plugin(report: Path | None, env: Mapping[str, str]) -> dict[str, str]:
    """For a Python that PYTHONPATH does not reach: pytest's own JUnit report is the next best thing."""
    options = "--maxfail=0 --continue-on-collection-errors"
    if report:
        options += f" -o junit_family=xunit1 --junitxml={shlex.quote(str(report))}"
    return {"PYTEST_ADDOPTS": joined(" ", env.get("PYTEST_ADDOPTS"), options), **_through_tox(env)}


def _through_tox(env: Mapping[str, str]) -> dict[str, str]:
    overrides = (f"{section}.pass_env+={name}" for section in _TOX_SECTIONS for name in _PASSED_THROUGH_TOX)
    return {"TOX_OVERRIDE": joined(";", env.get("TOX_OVERRIDE"), *overrides)}
