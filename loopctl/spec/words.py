"""Words for messages about a spec."""

from collections.abc import Iterable, Mapping
from typing import Any

from loopctl.redaction import redact
from loopctl.spec.model import KeyPath
from loopctl.spec.secrets import masked
from loopctl.spec.values import spelling
from loopctl.text import one_line


def nearest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    from difflib import get_close_matches
    from unicodedata import normalize

    by_lower = {candidate.lower(): candidate for candidate in known}
    typed = normalize("NFKC", word[:100]).lower()
    close = get_close_matches(typed, by_lower, n=1, cutoff=cutoff)
    close = close or [other for other in by_lower if sorted(other) == sorted(typed)]  # swapped letters in a short word
    return by_lower[close[0]] if close else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    return f"Did you mean `{close}`?" if (close := nearest(word, known)) else ""


def dotted(path: KeyPath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{one_line(part, 60)}" for part in path).lstrip(".")


def shown(value: Any) -> str:
    if isinstance(value, Mapping):
        return "a map"
    if isinstance(value, list):
        return "a list" if value else "an empty list"
    written = "" if value is None else one_line(masked(redact(spelling(value))), 60)  # a cut key would slip past
    return f"`{written}`" if written else "empty"


def either(words: Iterable[str]) -> str:
    *first, last = [f"`{word}`" for word in words]
    return f"{', '.join(first)} or {last}" if first else last
