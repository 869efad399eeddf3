"""Put a question to the person at the terminal, if there is one."""

import os
import select
import sys
import time

from loopctl.agents.roles import Assumption
from loopctl.loop.run import Decision
from loopctl.loop.state.state import State
from loopctl.spec.forge_table import in_ci
from loopctl.spec.model import Check
from loopctl.system.interrupts import TICK_SECONDS, raise_if_interrupted
from loopctl.views.progress import Progress
from loopctl.views.safety import inert

_PATIENCE_SECONDS = 600
_YES_OR_NO = "Approve? [y]es, [n]o, or Enter to decide later: "


def ask_at_the_terminal(progress: Progress, check: Check, state: State) -> Decision | None:
    if not is_person_here():
        return None
    with progress.paused():
        print(inert(f"\n{check.question}\nSee the change with `loopctl diff {state.run}`."), file=sys.stderr)
        answer = ask_yes_or_no()
    return Decision(state.head.tree, *answer) if answer else None


def is_person_here() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()) and not in_ci()


def ask_yes_or_no() -> tuple[bool, str] | None:
    """Whether it is approved, and if not, why. None puts it off."""
    while (answer := _read_line(_YES_OR_NO).lower()) not in ("y", "yes", "n", "no", ""):
        print("That is not one of the answers.", file=sys.stderr)
    if answer in ("y", "yes"):
        return True, ""
    if answer in ("n", "no") and (reason := _read_line("What is wrong? The agent will read this: ")):
        return False, reason
    return None


def ask_for_words() -> tuple[bool, str] | None:
    words = _read_line("Your answer, which the agent will read, or Enter to answer later: ")
    return (True, words) if words else None


def ask_instead_of_assuming(guess: Assumption) -> str:
    """Empty if the guess is to stand."""
    print(inert(f"\n{guess.question}\nThe planner assumes: {guess.assumed}"), file=sys.stderr)
    return _read_line("Your answer, or Enter to assume that: ")


def _read_line(prompt: str) -> str:
    """Empty if nobody answers, so that a run left overnight parks."""
    while select.select([sys.stdin], [], [], 0)[0] and os.read(sys.stdin.fileno(), 4096):
        pass  # what was typed before the question is no answer to it
    print(prompt, end="", file=sys.stderr, flush=True)
    limit = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < limit:
        raise_if_interrupted()
        if select.select([sys.stdin], [], [], TICK_SECONDS)[0]:
            return os.read(sys.stdin.fileno(), 4096).decode(errors="replace").strip()
    return ""
