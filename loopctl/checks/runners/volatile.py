"""Take out of a case's name what differs from one run to the next: addresses, the clock and durations."""

import re
import time
from datetime import date

_DAY_SECONDS = 86400
_MAY_VARY = re.compile(r"@|0x|s\)|:\d\d:|\d{10}")  # each of the parts holds one of these, which are quicker to find
_PARTS = re.compile(
    r"(?<=[\w;]@)[0-9a-f]{4,16}(?![\w.@-])"  # Parser@1b6d3586, and no e-mail address
    r"|(?:(?<=at )|(?<=\w:)|(?<=/)|(?<=\)\())0x[0-9a-fA-F]{8,16}\b|\b0xc0[0-9a-f]{8}\b"  # Python, Ruby, Java, Go
    r"|(?<= \()\d+(?:\.\d+)? ?[mµn]?s(?=\)$)"
    r"|(?P<day>\d{4}-\d\d-\d\d)[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?"
    r"|(?<![\d.])(?P<epoch>\d{10})(?:\d{3}){0,3}(?:\.\d+)?(?!\d)"
)


def steady(name: str) -> str:
    return _PARTS.sub(_masked, name) if _MAY_VARY.search(name) else name


def _masked(part: re.Match[str]) -> str:
    """A time that is not about now was written by the test's author, and tells its cases apart."""
    now = time.time()
    if part["day"] and part["day"] not in {str(date.fromtimestamp(now + n * _DAY_SECONDS)) for n in (-1, 0, 1)}:
        return part[0]
    return part[0] if part["epoch"] and abs(int(part["epoch"]) - now) > _DAY_SECONDS else "…"
