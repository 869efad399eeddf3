"""Read single values as people write them. A reader raises ValueError with what it expected."""

import math
import re
import warnings
from collections.abc import Callable
from typing import Any

_DECIMAL = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_NUMBER = re.compile(rf"[-+]?{_DECIMAL}(?:[eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:[,_][0-9]{3})+(?:\.[0-9]+)?")
_TIME_PART = re.compile(rf"({_DECIMAL}) ?([a-z]+) ?")
_UNIT_SECONDS = {
    unit: size
    for units, size in (
        ("ms", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
        ("w week weeks", 604800),
    )
    for unit in units.split()
}
_LONGEST_SECONDS = 100 * 365 * 86400  # clocks and dates overflow not far beyond
_LONGEST_NUMBER = 100


def spelling(value: Any) -> str:
    """A scalar as it stands in a spec."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def scalar(value: Any) -> str:
    if not isinstance(value, str | int | float):
        raise ValueError("text, a number, true or false")
    if "\0" in (written := spelling(value)):
        raise ValueError("text without a NUL character")
    return written


def text(value: Any) -> str:
    if not isinstance(value, str | int | float) or not (written := scalar(value).strip()):
        raise ValueError("text that is not empty")
    return written


def regex(value: Any) -> str:
    text(value)  # refuses an empty one; spaces at the ends of a pattern matter, so they stay
    pattern = scalar(value).removesuffix("\n")
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"a regular expression ({error})") from error
    return pattern


def boolean(value: Any) -> bool:
    if (word := _word(value)) not in ("true", "false"):
        raise ValueError("true or false")
    return word == "true"


def one_of(*words: str) -> Callable[[Any], Any]:
    def read(value: Any) -> str:
        if (word := _word(value)) not in words:
            raise ValueError(f"one of {', '.join(words)}")
        return word

    return read


def number(value: Any) -> float:
    if math.isnan(amount := _amount(_word(value))):
        raise ValueError("a finite number, such as 90 or 0.25")
    return amount


def whole(least: int, most: float, expected: str) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        amount = _amount(_word(value))
        if not (least <= amount <= most and amount.is_integer()):
            raise ValueError(expected)
        return int(amount)

    return read


positive = whole(1, math.inf, "a whole number above 0")
natural = whole(0, math.inf, "a whole number, 0 or more")
level = whole(1, 5, "a level from 1 to 5")
exit_code = whole(0, 255, "an exit code from 0 to 255")


def limit(value: Any) -> int | None:
    return None if _word(value) == "never" else whole(1, math.inf, "a whole number above 0, or `never`")(value)


def duration(value: Any) -> float:
    if not (seconds := _seconds(_word(value))) > 0:
        raise ValueError("a duration above 0, such as 90s, 15m, 1h30m or 2d")
    return seconds


def delay(value: Any) -> float:
    if not (seconds := _seconds(_word(value))) >= 0:
        raise ValueError("a duration, such as 0, 15m or 2d")
    return seconds


def dollars(value: Any) -> float:
    if not (amount := _grouped(re.sub(r"^\$ ?| ?(USD|usd|\$)$", "", _word(value)))) > 0:
        raise ValueError("an amount of US dollars above 0, such as 5 or $2.50")
    return amount


def tokens(value: Any) -> int:
    word = _word(value).removesuffix(" tokens")
    scale = {"k": 1_000, "m": 1_000_000}.get(word[-1:].lower())
    amount = round(_amount(word[:-1].rstrip()) * scale, 3) if scale else _grouped(word)
    if not (amount >= 1 and amount.is_integer()):
        raise ValueError("a number of tokens above 0, such as 500k or 2M")
    return int(amount)


def gain(value: Any) -> tuple[float, bool]:
    """The amount, and whether it is a share of the value."""
    word = _word(value)
    if not (amount := _amount(word.removesuffix("%").rstrip())) >= 0:
        raise ValueError("a number or a percentage, 0 or more, such as 0.5 or 2%")
    return (amount / 100, True) if word.endswith("%") else (amount, False)


def _word(value: Any) -> str:
    word = spelling(value).strip() if isinstance(value, str | int | float) else ""
    return word if len(word) <= _LONGEST_NUMBER else ""


def _amount(word: str) -> float:
    """NaN for anything but a finite number, so that every comparison refuses it."""
    return float(word) if _NUMBER.fullmatch(word) and math.isfinite(float(word)) else math.nan


def _grouped(word: str) -> float:
    return _amount(re.sub("[,_]", "", word) if _THOUSANDS.fullmatch(word) else word)


def _seconds(word: str) -> float:
    parts = _TIME_PART.findall(word)
    if parts and not _TIME_PART.sub("", word):
        seconds = sum(float(amount) * _UNIT_SECONDS.get(unit, math.nan) for amount, unit in parts)
    else:
        seconds = _amount(word)
    if seconds > _LONGEST_SECONDS:
        raise ValueError("a duration of at most 100 years")
    return seconds
