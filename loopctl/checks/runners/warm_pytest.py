"""Run parts of a suite in copies of one pytest, which waits after it has loaded its plugins and first conftest.py.

Its start is most of what a part costs. No test has run in it, and nothing is ever kept on a part.
"""

import atexit
import json
import os
import random
import re
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from posixpath import basename

from loopctl.checkouts.prepared import PreparedCheckout
from loopctl.spec.model import Check
from loopctl.system import family
from loopctl.system.shell import Outcome, Shell
from loopctl.workspace.change import Change

Files = Mapping[str, bytes | None]

# Any other command may build something from the tree first.
_ONLY_PYTEST = re.compile(
    r"(?!.*[;&|<>`$()#\n])(\w+=\S* )*((uv|poetry|pdm|pipenv) run )?(\S*/)?(python[\d.]* -m )?pytest( .*)?", re.DOTALL
)
_WAITS = 99  # what the plugin says in place of an exit code
# Copies share a hash seed. With the same one throughout, it cannot be the seed that makes two parts differ.
_HASH_SEED = str(random.randrange(1, 2**32))


def can_stay_warm(check: Check, prepared: PreparedCheckout) -> bool:
    workspace = prepared.site.workspace
    if sys.platform != "linux" or workspace.setup or workspace.services or prepared.has_installs:
        return False
    return not check.exit_codes and bool(_ONLY_PYTEST.fullmatch(check.command.strip()))


class WarmPytest:
    """For one check in one checkout."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._mark = f"loopctl-{os.urandom(8).hex()}"  # begins the line that ends a part's output
        self._loaded: set[str] = set()  # names of files
        self._members = 0

    def prepare(self, prepared: PreparedCheckout, files: Files, surroundings: object) -> None:
        """The next part is of that checkout's tree with these files. One that would start otherwise there is ended."""
        if self._process and not self._is_current(prepared, files, surroundings):
            self.end()
        if not self._process:
            self._started_on = prepared, prepared.checkout.tree, files, surroundings

    def _is_current(self, prepared: PreparedCheckout, files: Files, surroundings: object) -> bool:
        first_prepared, tree, first_files, first_surroundings = self._started_on
        if (prepared, surroundings) != (first_prepared, first_surroundings):
            return False
        changed = [*files, *first_files]
        if tree != prepared.checkout.tree:
            changed += Change(prepared.site.repository, tree, prepared.checkout.tree).paths
        elif files == first_files:
            return True
        return all(path.endswith(".py") and basename(path) not in self._loaded for path in changed)

    def run(self, shell: Shell, command: str, folder: Path, *, timeout_seconds: float, log: Path) -> Outcome:
        """`folder` is that of the probes. A pytest that cannot be copied runs the part itself, and ends."""
        is_reusable = False
        try:
            if not (self._process and self._process.poll() is None):
                started = self._start(shell, command, folder, timeout_seconds, log)
                if started.exit_code != _WAITS:
                    return started
            assert self._process and self._process.stdin
            request = {"folder": str(folder), "variables": {"LOOP_ARTIFACTS": shell.env["LOOP_ARTIFACTS"]}}
            with suppress(BrokenPipeError):
                self._process.stdin.write(json.dumps(request).encode() + b"\n")
            outcome = self._output(shell, timeout_seconds, log)
            # What the tests have left running must not outlive them.
            is_reusable = not outcome.timed_out and family.size_of(self._process) == self._members
            return outcome
        finally:
            if not is_reusable:
                self.end()

    def _start(self, shell: Shell, command: str, folder: Path, timeout_seconds: float, log: Path) -> Outcome:
        self.end()
        (folder / "warm").write_text(self._mark)
        line = f"{{ {command}\n}} 9<&0 8>&1 </dev/null; printf '\\n{self._mark} %d\\n' $?"
        self._process = family.spawn(
            [*shell.wrapper, *shell.command_for(line)],
            {"PYTHONHASHSEED": _HASH_SEED, **shell.env, "PWD": str(shell.cwd)},
            cwd=shell.cwd,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        atexit.register(self.end)
        outcome = self._output(shell, timeout_seconds, log)
        if outcome.exit_code != _WAITS:
            return outcome
        try:
            loaded = json.loads((folder / "loaded.json").read_bytes())
        except (OSError, ValueError):  # the command itself has exited so
            return replace(outcome, exit_code=1)
        self._loaded = {"conftest.py", "setup.py", *map(basename, loaded)}
        self._members = family.size_of(self._process)
        family.overlook(self._process)
        return outcome

    def _output(self, shell: Shell, timeout_seconds: float, log: Path) -> Outcome:
        """A shell relays it up to the mark, so that it has the limits and the log of any command."""
        assert self._process and self._process.stdout
        relay = (
            f'while IFS= read -r line; do case $line in "{self._mark} "*) exit "${{line#* }}";; esac; '
            'printf "%s\\n" "$line"; done; exit 1'
        )
        pipe = self._process.stdout.fileno()
        return replace(shell, wrapper=()).run(relay, timeout_seconds=timeout_seconds, stdin=pipe, log=log)

    def end(self) -> None:
        process, self._process = self._process, None
        if process:
            atexit.unregister(self.end)
            with process:
                family.end(process)
