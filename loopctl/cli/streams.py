"""Make the standard streams safe to use, whatever the locale and whoever has stopped reading."""

import errno
import io
import locale
import os
import sys
from typing import Any

_READER_IS_GONE = (errno.EPIPE, errno.ECONNRESET, errno.EIO, errno.EBADF)


class _Output(io.FileIO):
    """Drops what nobody can read, so that a command does all its work and gives its own exit code."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self.fileno())
            if self.fileno() == 1 and error.errno not in _READER_IS_GONE:
                raise  # such as a full disk, where somebody counts on the output
            return len(data)


def restart_in_utf8_mode() -> None:
    """In any other encoding, Python cannot pass all of a spec's text to a command or use it in a file's name."""
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def prepare_streams() -> None:
    # A closed stream's number would otherwise go to the next file that we open, such as the journal.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdin = sys.stdin or io.TextIOWrapper(io.FileIO(0, closefd=False), "utf-8")
    was_restarted = "utf8" in sys._xoptions and "PYTHONIOENCODING" not in os.environ
    for number, name in ((1, "stdout"), (2, "stderr")):
        old = getattr(sys, name)
        encoding = old.encoding if old and not was_restarted else locale.getencoding()
        by_line = number == 2 or os.isatty(number) or bool(old and old.write_through)
        buffer = io.BufferedWriter(_Output(number, "w", closefd=False))
        setattr(sys, name, io.TextIOWrapper(buffer, encoding, "replace", line_buffering=by_line))
