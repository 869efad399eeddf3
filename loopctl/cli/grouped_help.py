"""List the commands by what people want to do. Typer groups them only with rich, which doubles the time to start."""

from typing import Any

from typer.core import TyperGroup

SECTIONS = {
    "Get started": ("demo", "init", "plan", "library", "doctor"),
    "Run a loop": ("run", "steer", "stop", "resume"),
    "See what it did": ("runs", "show", "diff", "report", "verify"),
    "Answer it, and get to a merge": ("review", "approve", "reject", "revise", "sync"),
    "Check any agent's work": ("check", "hook"),
    "Leave it unattended": ("watch", "ci", "follow", "pause", "unpause", "memory"),
    "Look after specs and runs": ("lint", "schema", "compare", "clean"),
}


class GroupedHelp(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(len(name) for names in SECTIONS.values() for name in names)
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names])
