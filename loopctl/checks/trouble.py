"""The ways in which a check's command can end that leave nothing to measure."""

from collections.abc import Sequence

from loopctl.checks.runners.case_list import PathScrubber
from loopctl.process.shell import CANNOT_START, Outcome
from loopctl.spec.model import Check
from loopctl.state.reading import Reading
from loopctl.text import duration


def unmeasured_by(
    outcome: Outcome, check: Check, scrubber: PathScrubber, exit_codes: Sequence[int] | None
) -> Reading | None:
    cannot_start = not outcome.timed_out and outcome.exit_code in CANNOT_START
    if outcome.timed_out:
        why = f"It timed out after {duration(check.timeout_seconds)}."
    elif cannot_start:
        why = f"It could not start (exit {outcome.exit_code})."
    elif exit_codes is not None and outcome.exit_code not in exit_codes:
        why = f"It {how_it_ended(outcome)}, and only exit {' or '.join(map(str, exit_codes))} gives a measurement."
    else:
        return None
    detail = explained(why, outcome, scrubber)
    return Reading(
        "unmeasured", detail=detail, cannot_start=cannot_start, lacks_program=cannot_start, seconds=outcome.seconds
    )


def how_it_ended(outcome: Outcome) -> str:
    code = outcome.exit_code
    return f"was ended by signal {-code}" if code < 0 else f"exited with {code}"


def explained(why: str, outcome: Outcome, scrubber: PathScrubber) -> str:
    return f"{why}\n{scrubber.ending(outcome.output)}".strip()
