"""Say which checks run tests with a runner whose cases and settings loopctl does not know."""

from pathlib import Path

from loopctl.checks.runners.detect import commands_behind, runners_in
from loopctl.spec.model import Check
from loopctl.spec.runners import unknown_runner_in


def unprotected(check: Check, root: Path) -> str | None:
    if check.kind != "run" or check.is_secret or check.cases not in ("auto", "tap"):
        return None
    commands = commands_behind(check.command, root)
    if not (runner := unknown_runner_in(commands)):
        return None
    has_cases = check.junit or check.cases == "tap" or runners_in(commands)
    risk = "its settings are not protected" if has_cases else "it lists no cases, and its settings are not protected"
    recipe = "" if has_cases else "Have it write JUnit XML and name that in `junit`. "
    return (
        f"`{check.name}` runs `{runner}`, which loopctl does not know: {risk}, so an agent could switch a test off. "
        f"{recipe}List its settings, and any tests outside a test folder, in `verification.rules.protect`."
    )
