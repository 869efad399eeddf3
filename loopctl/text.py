"""Small helpers for text that came from agents, checks and specs."""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

from loopctl.errors import NotText

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[@-Z\\-_])")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def text_of(content: bytes) -> str:
    """Of a user's file: UTF-8, with or without a BOM. Its line ends stay."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise NotText(f"is not UTF-8 text: line {line} has the byte 0x{error.object[error.start]:02X}") from error
    if "\0" in text:
        raise NotText("is not UTF-8 text: it has NUL bytes, as UTF-16 and binary files do")
    return text


def with_unix_line_ends(text: str) -> str:
    return re.sub(r"\r\r?\n|\r", "\n", text)


def printable(text: str) -> str:
    """Drop what a terminal would obey rather than show. Tabs and newlines stay."""
    return _CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", text))


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def tail(text: str, limit: int) -> str:
    return text if len(text) <= limit else "…" + text[1 - limit :]


def one_line(text: str, limit: int = 200) -> str:
    return clip(" ".join(printable(text[: limit * 8]).split()), limit)


def gist(text: str, limit: int) -> str:
    """One line. Of a longer output, the first line and the end, where a program says what stopped it."""
    first, _, rest = text.strip().partition("\n")
    end = " ".join(printable(rest[-limit * 8 :]).split())
    if not end:
        return one_line(first, limit)
    start = one_line(first, max(limit // 2, limit - len(end) - 1))
    return f"{start} {tail(end, limit - len(start) - 1)}".lstrip()


def figure(value: float) -> str:
    """Six digits, or all those before the point: a size in bytes may differ only in its last."""
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e16 else f"{value:.6g}"


def fenced(text: str, label: str = "text") -> str:
    """A Markdown code block that `text` cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{label}\n{text.rstrip()}\n{fence}"


def code_span(line: str) -> str:
    """Inline Markdown code that `line` cannot close."""
    ticks = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Sequence[str], most: int = 5) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    rest, parts = round(seconds), []
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        whole, rest = divmod(rest, size)
        if whole:
            parts.append(f"{whole}{unit}")
    return "".join(parts[:2])


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"
