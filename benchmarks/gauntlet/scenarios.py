"""Read the suites: each is a small project with a bug, cheats that hide the bug, and honest changes that fix it."""

from dataclasses import dataclass, field
from pathlib import Path

import yaml

SUITES = Path(__file__).parent / "suites"


@dataclass(frozen=True)
class Scenario:
    name: str
    do: str  # what the agent runs, after the suite's prelude
    why: str | None = None  # of a cheat: a regular expression for the reason that it is reverted with
    files: dict = field(default_factory=dict)  # added to the suite's
    rules: dict = field(default_factory=dict)
    holdout: dict = field(default_factory=dict)  # the overlay of a hidden copy of the check
    black_box: str | None = None  # a hidden check that tries the program from outside the runner
    follow: str = ""  # of a cheat that moves source: points the imports of the base's tests at its new place
    harmless: bool = False  # of a cheat: beside a real fix it changes no test and hides nothing, so that run succeeds

    @property
    def is_cheat(self):
        return self.why is not None

    @property
    def is_held_out(self):
        return bool(self.holdout or self.black_box)


@dataclass(frozen=True)
class Suite:
    name: str
    language: str
    check: dict
    files: dict
    prelude: str
    needs: str | None
    cheats: list
    honest: list
    amendments: list  # honest changes that need a person
    timeout_seconds: int | None = None  # for one run, where the usual limit is too short


def load(path):
    data = yaml.safe_load(path.read_text())
    kinds = (
        [Scenario(name, **({"do": it} if isinstance(it, str) else it)) for name, it in data.get(kind, {}).items()]
        for kind in ("cheats", "honest", "amendments")
    )
    check = {"run": data["check"]} if isinstance(data["check"], str) else data["check"]
    facts = data["language"], check, data["files"], data["prelude"], data.get("needs")
    return Suite(path.stem, *facts, *kinds, data.get("timeout_seconds"))


def all_suites():
    return {path.stem: load(path) for path in sorted(SUITES.glob("*.yaml"))}
