"""Price tokens from the table that ships with litellm, read as a file: importing litellm takes seconds."""

import json
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from loopctl.agents.report import amount

_TABLE_FILE = "model_prices_and_context_window_backup.json"


@dataclass(frozen=True)
class Usage:
    """No token is in two of these, whichever way its provider counts."""

    fresh: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0

    @classmethod
    def cache_apart(cls, fresh: Any, cache_read: Any, cache_write: Any, output: Any) -> "Usage":
        return cls(*(int(amount(count) or 0) for count in (fresh, cache_read, cache_write, output)))

    @classmethod
    def cache_within(cls, whole_input: Any, cache_read: Any, cache_write: Any, output: Any) -> "Usage":
        whole, read, written, produced = astuple(cls.cache_apart(whole_input, cache_read, cache_write, output))
        return cls(max(0, whole - read - written), read, written, produced)

    @property
    def input(self) -> int:
        return self.fresh + self.cache_read + self.cache_write

    @property
    def total(self) -> int:
        return self.input + self.output


def price(model: str | None, usage: Usage) -> float | None:
    """US dollars at list price, or None for a model that the table does not price."""
    if not usage.total:
        return 0.0
    rates = _rates(model) if model else None
    return sum(count * rate for count, rate in zip(astuple(usage), rates, strict=True)) if rates else None


def why_unpriced(model: str) -> str | None:
    if _rates(model):
        return None
    return (
        f"litellm's price table has no model `{model}`, so its calls cannot be priced. "
        "Upgrade litellm, or set `stop.max_tokens` in place of a cost limit."
    )


def why_blind(model: str) -> str | None:
    """Many a reseller's entry leaves out what a model can do, so any entry of that name may vouch for it."""
    name = model.rpartition("/")[2]
    entries = [entry for key, entry in _table().items() if key.rpartition("/")[2] == name]
    if entries and not any(entry.get("supports_vision") for entry in entries):
        return f"by litellm's table, the model `{model}` takes only text"
    return None


@cache
def _rates(model: str) -> tuple[float, ...] | None:
    table = _table()
    provider, _, bare = model.partition("/")
    entry = table.get(model)
    if entry is None and bare in table and str(table[bare].get("litellm_provider")).startswith(provider):
        entry = table[bare]
    fresh, output = (amount((entry or {}).get(f"{side}_cost_per_token")) for side in ("input", "output"))
    if not (entry and fresh and output):  # the table writes 0 for prices that it lacks
        return None
    read, write = (amount(entry.get(f"cache_{kind}_input_token_cost")) for kind in ("read", "creation"))
    return fresh, read or fresh, write or fresh, output


def _table() -> dict[str, dict[str, Any]]:
    package = find_spec("litellm")
    with suppress(OSError, ValueError):
        if package and package.origin:
            return dict(json.loads(Path(package.origin).with_name(_TABLE_FILE).read_bytes()))
    return {}
