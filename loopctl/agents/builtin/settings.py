"""What the runner tells the builtin agent's process, beside the prompt."""

from dataclasses import dataclass

DEFAULT_TURNS = 50


@dataclass(frozen=True)
class CallSettings:
    model: str
    api_base: str | None
    may_write: bool
    may_run: bool
    pictures: list[str]
    max_turns: int
    timeout_seconds: float
    cost_left_usd: float | None
    tokens_left: int | None
