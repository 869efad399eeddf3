"""A second look at a red base: do its tests fail only because of the sandbox, or of a variable that is kept back?"""

from contextlib import suppress
from dataclasses import dataclass

from loopctl.checks.part import Part, is_worth_selecting
from loopctl.checks.reading import Reading, flips, red_parts
from loopctl.checks.runner import Leeway
from loopctl.errors import CannotMeasure
from loopctl.languages.probes import Selection
from loopctl.spec.model import Check
from loopctl.verify.findings import Finding
from loopctl.verify.ignored_files import mended, text_of, words_of
from loopctl.verify.reader import Reader

# Whether each further reading has the leeway. No case that alternates goes so, and few that fail by chance.
_TO_BE_SURE = (False, False, True, True, False, True, False)


@dataclass(frozen=True)
class SecondLook:
    readings: int = 0  # that it took, and that bore the first one out
    has_flakes: bool = False
    finding: Finding | None = None


def look_again(reader: Reader, check: Check, reading: Reading, *, may_leave_sandbox: bool) -> SecondLook:
    """Only the user's own code `may_leave_sandbox`. A variable is never passed to find a cause: a dummy is."""
    site = reader.runner.checkouts.site
    kept = frozenset(site.kept_from_checks - site.withheld)
    if named := sorted(kept & words_of(reading)):
        return SecondLook(finding=_unknown(check, Leeway(dummies=frozenset(named[:1]))))
    is_confined = reader.runner.prepared.is_confined
    whole = Leeway(is_outside=is_confined and may_leave_sandbox, dummies=kept)
    fix = _fix_for(reader, reading) if is_confined else ""
    if fix and not may_leave_sandbox and not reader.reference.is_for_a_run:  # a run has tried its own base
        return SecondLook(finding=_unknown(check, Leeway(is_outside=True), fix))
    if whole == Leeway():
        return SecondLook()
    second = _read_red(reader, check, reading, whole)
    green = _turned_green(reading, second)
    if not green:
        # Where other cases went differently, the red ones may have failed twice by chance.
        differs = second is None or (isinstance(second, Reading) and flips(reading, second))
        return SecondLook(readings=0 if differs else 1)
    reader.runner.distrust(check)  # so that each reading starts anew. A shared hash seed could pass for a cause
    parts = [Leeway(is_outside=whole.is_outside), *(Leeway(dummies=frozenset({name})) for name in sorted(kept))]
    parts = [part for part in parts if part != Leeway()]
    needed = next((part for part in parts if part == whole or _green(reader, check, reading, part)), whole)
    for has_leeway in _TO_BE_SURE[:1] if fix else _TO_BE_SURE:
        again = _green(reader, check, reading, needed if has_leeway else Leeway())
        green = green & again if has_leeway else green - again
        if not green:
            return SecondLook(has_flakes=True)
    return SecondLook(finding=_unknown(check, needed, _fix_for(reader, reading)))  # by now, its files are there


def _green(reader: Reader, check: Check, reading: Reading, leeway: Leeway) -> set[str]:
    return _turned_green(reading, _read_red(reader, check, reading, leeway))


def _read_red(reader: Reader, check: Check, reading: Reading, leeway: Leeway) -> Reading | Part | None:
    red = red_parts(reading)
    with suppress(CannotMeasure), reader.runner.given(leeway):  # outside, a service's port may be taken
        if all(reading.cases.get(case) == "fail" for case in red) and is_worth_selecting(len(red), reading):
            return reader.read_part(check, Selection(red))
        reader.runner.reset()
        return reader.read_with(check, {})
    return None


def _turned_green(reading: Reading, later: Reading | Part | None) -> set[str]:
    if isinstance(later, Reading):
        return mended(reading, later)
    return {case for case in red_parts(reading) if later and later.cases.get(case) == "pass"}


def _fix_for(reader: Reader, reading: Reading) -> str:
    from loopctl.checkouts.denials import fix_for

    return fix_for(text_of(reading), reader.runner.checkouts.site)


def _unknown(check: Check, needed: Leeway, fix: str = "") -> Finding:
    if needed.dummies:
        names = ", ".join(sorted(needed.dummies))
        return Finding("unknown", "needs_variable", check.name, detail=names, hidden=check.hidden)
    from loopctl.checkouts.denials import ANY_KEY

    return Finding("unknown", "needs_access", check.name, detail=fix or ANY_KEY, hidden=check.hidden)
