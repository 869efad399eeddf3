"""The table of commands. Only the one that was typed is imported, from the file of its name."""

import inspect
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from loopctl.commands.options import Directory, remember_directory

# By what people want to do. A summary is also the first line of its command's own help.
COMMANDS = {
    "Get started": {
        "demo": "Watch a run in a scratch repository, with no account or key.",
        "init": "Write a spec that fits this repository.",
        "plan": "Have an agent split a request into tasks, and write their spec.",
        "library": "List the bundled loops, or show one.",
        "doctor": "Check git, the agents, the sandbox and this repository.",
    },
    "Run a loop": {
        "run": "Run a loop.",
        "steer": "Send a note to a run's next prompt.",
        "stop": "Stop a run so that it can be resumed.",
        "resume": "Continue a run, optionally with new budgets or another spec.",
    },
    "See what it did": {
        "runs": "List this repository's runs, newest first.",
        "show": "Show what a run did, its evidence and its cost.",
        "diff": "Print what a run kept, as a patch.",
        "report": "Write a run's report; with no -o, as Markdown on stdout.",
        "verify": "Check that a run's branch matches the recorded evidence.",
    },
    "Answer it, and get to a merge": {
        "review": "Show a run's open questions and changed tests, and at a terminal take the answers.",
        "approve": "Say yes to a run's `human` check or to its questions, and continue the run.",
        "reject": "Say no to a run's `human` check or to its questions, and send the agent back to work.",
        "revise": "Ask a finished run for a change, on the same branch and pull request.",
        "sync": "Merge the base into a run's branch, and check the result.",
    },
    "Check any agent's work": {
        "check": "Say whether the working tree made anything worse.",
        "hook": "Have an interactive agent's work checked before it stops.",
    },
    "Leave it unattended": {
        "watch": "Start loops on this machine: on a schedule, on new commits or when files change.",
        "ci": "Write a CI workflow that runs a spec or checks pull requests.",
        "follow": "Act once on a loop's open pull requests: comments, failed checks, conflicts.",
        "pause": "Skip triggered runs on every machine, until `unpause`.",
        "unpause": "Let triggered runs start again.",
        "memory": "List, add and forget what loops have learned.",
    },
    "Look after specs and runs": {
        "lint": "Find mistakes in specs, without running them.",
        "schema": "Print a JSON Schema.",
        "compare": "Compare specs on one job, or on your past commits.",
        "clean": "Free what `check` and killed runs left, or delete old runs.",
    },
}
SUMMARIES = {name: summary for group in COMMANDS.values() for name, summary in group.items()}
_MOST_NEEDED = ("demo", "init", "plan", "run", "show", "diff", "review", "revise", "resume", "check")
_WANTS_ALL = "loopctl.help_all"


def load_command(name: str) -> Any:
    """A file's `command` is a function, or a `typer.Typer` if it has subcommands."""
    command = import_module(f"loopctl.commands.{name}").command
    holder = typer.Typer(rich_markup_mode=None)
    if isinstance(command, typer.Typer):
        holder.add_typer(command, name=name, help=SUMMARIES[name])
    else:
        details = inspect.getdoc(command) or ""
        holder.command(name, help=f"{SUMMARIES[name]}\n\n{details}")(command)
    return typer.main.get_group(holder).commands[name]


class _Commands(TyperGroup):
    """Help, completion and hints for a misspelt name need only the summaries."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for name, summary in SUMMARIES.items():
            self.add_command(TyperCommand(name, help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in SUMMARIES:
            self.add_command(load_command(args[0]))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Typer groups commands only with rich, which doubles the time to start."""
        if ctx.meta.get(_WANTS_ALL):
            for title, names in COMMANDS.items():
                _write_section(formatter, title, names)
            return
        _write_section(formatter, "Commands", _MOST_NEEDED)
        formatter.write_paragraph()
        formatter.write_text(f"`loopctl --help-all` lists all {len(SUMMARIES)} commands.")


def _write_section(formatter: Any, title: str, names: Iterable[str]) -> None:
    width = max(map(len, SUMMARIES))
    with formatter.section(title):
        formatter.write_dl([(name.ljust(width), SUMMARIES[name]) for name in names])


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"loopctl {version('loopctl')}")
        raise typer.Exit


def _print_all_commands(context: typer.Context, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:
        context.meta[_WANTS_ALL] = True
        print(context.get_help())
        raise typer.Exit


app = typer.Typer(
    name="loopctl",
    cls=_Commands,
    help="Run a coding agent in a loop that commits only measured progress, or check any agent's work.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback()
def _options(
    directory: Directory = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
    help_all: Annotated[
        bool, typer.Option("--help-all", callback=_print_all_commands, is_eager=True, help="List every command.")
    ] = False,
) -> None:
    remember_directory(directory)
