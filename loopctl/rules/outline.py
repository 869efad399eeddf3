"""A test file as a list of parts, and whether an edit only added to them."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

Edit = tuple[int, int, bytes]  # start, end, replacement


@dataclass(frozen=True)
class Part:
    """A test, a helper, a statement or a group of them. Imports are not parts."""

    name: str
    shape: Hashable  # the same for code that differs in layout or comments alone; of a group, only its head
    defines: frozenset[str] = frozenset()
    members: tuple["Part", ...] = ()
    relies_on: frozenset[str] = frozenset()  # names from outside the file that a new definition would capture
    reaches_others: bool = False  # added beside existing tests, it changes how they run


def rows(test: str, tables: Iterable[Iterable[Hashable]]) -> tuple[Part, ...]:
    """The members of a test that runs once for each row of its tables, so that a new row is a new test."""
    return tuple(Part(f"a row of {test}", (number, row)) for number, table in enumerate(tables) for row in table)


def damage(old: Sequence[Part], new: Sequence[Part]) -> str | None:
    """What the edit did besides adding, as a verb and its object."""
    unmatched: dict[Hashable, list[Part]] = {}
    for part in new:
        unmatched.setdefault(part.shape, []).append(part)
    for part in old:
        alike = unmatched.get(part.shape)
        if not alike:
            return f"{'rewrites' if any(other.name == part.name for other in new) else 'removes'} {part.name}"
        intact = next((other for other in alike if not damage(part.members, other.members)), None)
        if intact is None:
            return damage(part.members, alike[0].members)
        alike.remove(intact)
    taken = {name for part in old for name in part.defines | part.relies_on}
    for added in (part for parts in unmatched.values() for part in parts):
        if shadowed := added.defines & taken:
            return f"redefines {min(shadowed)}"
        if added.reaches_others and old:
            return f"adds {added.name}, which changes how the existing tests run"
    return None


def edited(text: bytes, edits: Iterable[Edit]) -> bytes:
    """Of two edits that overlap, the one that starts first wins."""
    pieces, position = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
        if start >= position:
            pieces += [text[position:start], replacement]
            position = end
    return b"".join([*pieces, text[position:]])


def in_place_of(text: bytes, start: int, end: int, replacement: bytes) -> Edit:
    """An edit that leaves later lines at their numbers, so that failures still point to the right ones."""
    return start, end, replacement + b"\n" * (text.count(b"\n", start, end) - replacement.count(b"\n"))
