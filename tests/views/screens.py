"""The installed command at a terminal of 80 columns."""

import os
import pty
import re
import select
import subprocess
import termios
from contextlib import suppress

from tests.support.project import LOOPCTL, wait_for

CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
COLOUR = re.compile(r"\x1b\[(?:\d+;)*[349][0-8][;m]")


class Screen:
    def __init__(self, project, *arguments, has_keyboard=False, **env):
        self._ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (40, 80))
        self._bytes = b""
        self.process = subprocess.Popen(
            [LOOPCTL, *arguments],
            cwd=project.root,
            env={**project.env, "TERM": "xterm-256color", **env},
            stdin=theirs if has_keyboard else subprocess.DEVNULL,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)

    @property
    def raw(self):
        with suppress(OSError):  # the other end has closed
            while select.select([self._ours], [], [], 0)[0] and (more := os.read(self._ours, 65536)):
                self._bytes += more
        return self._bytes.decode(errors="replace")

    @property
    def text(self):
        return CONTROL.sub("", self.raw).replace("\r\n", "\n").replace("\r", "\n")

    def wait_for(self, pattern):
        wait_for(lambda: re.search(pattern, self.text) or self.process.poll() is not None)
        assert re.search(pattern, self.text), self.text

    def type(self, line):
        os.write(self._ours, f"{line}\n".encode())

    def finish(self):
        wait_for(lambda: self.raw is not None and self.process.poll() is not None)
        return self.process.returncode


def facts(text):
    """Each label of a screen with the words beside it, the last time that it is there."""
    return {line[:13].strip(): line[14:] for line in text.splitlines()}
