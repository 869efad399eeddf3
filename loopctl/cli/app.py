"""The `loopctl` command, and the one place where errors become messages and exit codes."""

import atexit
import gc
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from loopctl.cli import answering, authoring, automation, checking, inspecting, running, starting, stop_hook
from loopctl.cli.grouped_help import GroupedHelp
from loopctl.cli.options import Directory, remember_directory
from loopctl.cli.streams import prepare_streams, restart_in_utf8_mode
from loopctl.errors import LoopError

app = typer.Typer(
    name="loopctl",
    cls=GroupedHelp,
    help="Run a coding agent in a loop that commits only measured progress, or check any agent's work.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for group in (running, answering, checking, stop_hook, starting, authoring, inspecting, automation):
    app.registered_commands += group.commands.registered_commands
    app.registered_groups += group.commands.registered_groups


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"loopctl {version('loopctl')}")
        raise typer.Exit


@app.callback()
def _options(
    directory: Directory = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    remember_directory(directory)


def main() -> None:
    restart_in_utf8_mode()
    prepare_streams()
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
