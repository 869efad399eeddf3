"""The sides of a comparison: each a spec that delivers nothing, and the lessons that its agent is told."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from loopctl.errors import LoopError, UsageError
from loopctl.lifecycle.inputs import inputs_for, obstacle, overridden, require_work_item, require_workspace
from loopctl.lifecycle.load_spec import LoadedSpec, load_spec
from loopctl.lifecycle.new_run import read_input
from loopctl.loop.state.comparison import Comparison, Mode
from loopctl.loop.state.events import Started
from loopctl.spec.build import with_overrides
from loopctl.text import digest
from loopctl.unattended.memory.ledger import Ledger
from loopctl.unattended.memory.lessons import lessons_for_prompt
from loopctl.unattended.memory.records import best
from loopctl.workspace.repository import Repository

BY_AGENTS = ("note", "kept")


@dataclass(frozen=True)
class Request:
    references: Sequence[str]
    mode: Mode
    count: int  # of repeats or of commits
    shard: tuple[int, int]
    max_cost_usd: float | None
    params: Sequence[str]
    work_item: str
    overrides: dict[str, Any]


@dataclass(frozen=True)
class Side:
    label: str
    loaded: LoadedSpec
    started: Started  # as a run would start in the user's repository
    lessons: Sequence[str] = ()


def open_sides(repository: Repository, request: Request) -> tuple[list[Side], Comparison]:
    work_item = read_input(request.work_item)
    sides = [_side(repository, reference, request, work_item) for reference in request.references]
    first = sides[0]
    if any(side.started.base != first.started.base for side in sides):
        raise UsageError("The two specs start from different commits.", "Give them the same `workspace.base`.")
    notes: list[str] = []
    if request.mode == "lessons":
        sides, notes = _without_and_with_notes(repository, first)
    given = [
        (repr(side.loaded.spec), [skill.text for skill in side.started.skills], side.started.overlays, side.lessons)
        for side in sides
    ]
    identity = digest([request.mode, request.count, first.started.base, work_item, given])[:12]
    labels = [side.label for side in sides]
    name = first.loaded.spec.name
    return sides, Comparison(identity, request.mode, first.started.base, labels, name, notes, request.shard)


def _side(repository: Repository, reference: str, request: Request, work_item: str) -> Side:
    loaded = overridden(load_spec(reference, request.params, repository.root), request.overrides)
    spec = loaded.spec
    if any(check.is_deferred for check in spec.all_checks):
        cause = f"{reference} has a `human` or `field` check, so its runs would park instead of end."
        raise UsageError(cause, "Compare a copy without that check.")
    if request.mode == "repeat":
        require_work_item(spec, work_item)
    elif spec.tasks:
        cause = f"{reference} has `tasks` of its own, and --history gives each run a commit's message to work on."
        raise UsageError(cause, "Compare a copy without `tasks`.")
    started = inputs_for(repository, loaded).started
    started.work_item = work_item
    require_workspace(repository, spec, started.base)
    limited = replace(loaded, document=with_overrides(loaded.document, max_cost=request.max_cost_usd))
    if ending := obstacle(repository, limited.spec, started.base):
        raise LoopError(f"{reference} cannot run: {ending.reason}")
    return Side(reference, loaded, started)


def _without_and_with_notes(repository: Repository, side: Side) -> tuple[list[Side], list[str]]:
    """What people have taught the loop, both sides are told."""
    spec = side.loaded.spec
    ledger = Ledger(repository, spec)
    ledger.fetch_or_warn()
    memory = ledger.store.read()
    most = spec.memory.lessons
    notes = [key for key, lesson in best(memory.lessons, most).items() if lesson.source in BY_AGENTS]
    if not notes:
        cause = f"The loop {spec.name} is told no note of an agent's, so --lessons has nothing to test."
        raise UsageError(cause, "Lessons from people do not count. Run the loop first, so that its agent leaves some.")
    of_people = {key: lesson for key, lesson in memory.lessons.items() if lesson.source not in BY_AGENTS}
    without = lessons_for_prompt(replace(memory, lessons=of_people), most)
    return [
        replace(side, label=f"{side.label} without the notes", lessons=without),
        replace(side, label=f"{side.label} with the notes", lessons=lessons_for_prompt(memory, most)),
    ], notes
