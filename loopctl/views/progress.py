"""A run's progress on stderr, a line for each thing that happens."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from loopctl.engine.evidence import describe
from loopctl.engine.state import State
from loopctl.engine.stopping import iteration_limit
from loopctl.journal.log import Event
from loopctl.spec.model import RUNGS
from loopctl.text import dollars, duration
from loopctl.views.safety import inert


class Progress:
    def __init__(self, *, quiet: bool = False, verbose: bool = False) -> None:
        self._quiet, self._verbose = quiet, verbose

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    @contextmanager
    def paused(self) -> Iterator[None]:
        yield

    def observe(self, event: Event, state: State) -> None:
        for line in () if self._quiet else _lines(event, state):
            print(inert(line), file=sys.stderr)

    def activity(self, text: str) -> None:
        if self._verbose:
            print(inert(f"  {text}"), file=sys.stderr)

    def finish(self, state: State) -> None:
        """The last screen."""
        assert state.ending
        print(inert(f"{state.ending.state}: {state.ending.reason}"), file=sys.stderr)
        if state.commits and not state.started["in_place"]:
            print(f"merge it: git merge {state.branch}", file=sys.stderr)
        if state.ending.state not in ("success", "no_op"):
            print(f"go on: loopctl resume {state.run}", file=sys.stderr)


def _lines(event: Event, state: State) -> Iterator[str]:
    spec, stop = state.spec, state.spec.stop
    match event["type"]:
        case "started" | "resumed":
            yield f"{spec.name} {state.run}: agent {spec.agent and spec.agent.label}, {RUNGS[spec.level]}"
            cost = f", {dollars(stop.max_cost_usd)}" if stop.max_cost_usd else ""
            yield f"limits: {iteration_limit(state)} iterations, {duration(stop.max_seconds)}{cost}"
            yield f"frozen: {'; '.join(state.started['frozen'])}"
            yield from (f"note: {text}" for text in state.notices)
        case "notice":
            yield f"note: {event['text']}"
        case "salvaged" if event["ref"]:
            yield f"note: {state.notices[-1]}"
        case "measured":
            yield from (f"baseline {name}: {describe(reading)}" for name, reading in state.head.readings.items())
        case "settled":
            attempts = (attempt for attempt in state.attempts[-50:] if attempt.iteration == state.iteration)
            yield from (f"{a.name} {a.outcome}: {a.summary} ({a.reason})" for a in attempts)
        case "confirmed":
            yield "confirmed in a fresh checkout" if event["ok"] else f"not confirmed: {event['reason']}"
