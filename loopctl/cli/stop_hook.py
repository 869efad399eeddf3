"""Commands for the stop hook of an interactive agent."""

from pathlib import Path
from typing import Annotated

import typer

from loopctl.cli.options import Directory, repository

commands = typer.Typer()
hook = typer.Typer(
    help="Have an interactive agent's work checked before it stops.", no_args_is_help=True, rich_markup_mode=None
)
commands.add_typer(hook, name="hook")

_DEFAULT_TRIES = 3
SpecName = Annotated[str | None, typer.Argument(metavar="[SPEC]", help="Use this spec's checks and rules.")]
Checks = Annotated[
    list[str] | None, typer.Option("--check", metavar="CMD", help="A test command. Default: the tests that are found.")
]
Tries = Annotated[int, typer.Option(min=0, max=8, metavar="N", help="Send the agent back at most N times per prompt.")]


def _add_install_command(agent: str, title: str) -> None:
    @hook.command(agent, help=f"Install the stop hook for {title}, or remove it.")
    def install(
        spec: SpecName = None,
        check: Checks = None,
        tries: Tries = _DEFAULT_TRIES,
        remove: Annotated[bool, typer.Option("--remove", help="Take the hook out again.")] = False,
        file: Annotated[
            Path | None, typer.Option("--file", metavar="FILE", help="The settings file. Default: the project's.")
        ] = None,
        only_print: Annotated[bool, typer.Option("--print", help="Print the settings, and write nothing.")] = False,
        directory: Directory = None,
    ) -> None:
        from loopctl.commands import hook

        if remove and only_print:
            raise typer.BadParameter("Give --remove or --print, not both.")
        if remove:
            hook.remove(repository(directory), agent, file)
        else:
            flags = [*_check_flags(check), *(["--tries", str(tries)] if tries != _DEFAULT_TRIES else [])]
            hook.install(repository(directory), agent, spec, flags, file, only_print)


_add_install_command("claude", "Claude Code")
_add_install_command("codex", "Codex")
_add_install_command("gemini", "Gemini CLI")


@hook.command("run")
def run(spec: SpecName = None, check: Checks = None, tries: Tries = _DEFAULT_TRIES) -> None:
    """Answer the hook event on stdin. The installed hooks call this."""
    from loopctl.commands.hook_run import run_hook

    run_hook([*([spec] if spec else []), *_check_flags(check)], tries)


def _check_flags(checks: list[str] | None) -> list[str]:
    return [word for command in checks or () for word in ("--check", command)]
