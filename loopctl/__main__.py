"""The process: make its streams safe, run the command, and turn errors into messages and exit codes."""

import atexit
import errno
import gc
import io
import locale
import os
import sys
from pathlib import Path
from typing import Any

from loopctl.commands.app import app
from loopctl.errors import LoopError

_READER_IS_GONE = (errno.EPIPE, errno.ECONNRESET, errno.EIO, errno.EBADF)


def main() -> None:
    if sys.platform == "win32":
        _fail("loopctl does not run on Windows itself.", "Install it in WSL, and run it there.", 1)
    _restart_in_utf8_mode()
    gc.set_threshold(50_000)  # imports make many objects, and no garbage
    _prepare_streams()
    atexit.register(gc.freeze)  # Python's last collection only frees memory, and takes a tenth of a short run
    try:
        try:
            app(prog_name="loopctl")
        finally:
            sys.stdout.flush()
    except LoopError as error:
        _fail(error.cause, error.fix, error.exit_code)
    except OSError as error:
        _fail(str(error), "Check the path, its permissions and the free space on its disk.", 1)
    except Exception as error:
        _fail(f"loopctl met a bug of its own: {error!r}", f"The traceback is in {_save_traceback()}.", 1)


def _fail(cause: str, fix: str, exit_code: int) -> None:
    from loopctl.views.safety import inert

    print(inert(f"error: {cause}" + (f"\n  fix: {fix}" if fix else "")), file=sys.stderr)
    sys.exit(exit_code)


def _save_traceback() -> Path:
    import tempfile
    import traceback

    from loopctl.redaction import redact

    descriptor, name = tempfile.mkstemp(prefix="loopctl-bug-", suffix=".log")
    with os.fdopen(descriptor, "w", encoding="utf-8", errors="replace") as file:
        file.write(redact(traceback.format_exc()))
    return Path(name)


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


def _restart_in_utf8_mode() -> None:
    """In any other encoding, Python cannot pass all of a spec's text to a command or use it in a file's name."""
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def _prepare_streams() -> None:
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


if __name__ == "__main__":
    main()
