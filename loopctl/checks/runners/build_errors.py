"""A build that fails before its runner starts leaves no report. The compiler's first errors stand in for one."""

import re

from loopctl.checks.runners.case_list import CaseList
from loopctl.checks.runners.places import place_in
from loopctl.text import printable

# gcc, clang and javac; Maven; Kotlin; rustc
_ERROR = re.compile(
    r"^(?:\S+:\d+:(?:\d+:)? (?:fatal )?error\b|\[ERROR\] \S+:\[\d+,|e: \S+:\d+"
    r"|error(?:\[\w+\])?: .*\n +--> ).*(?:\n +.*)*",
    re.MULTILINE,
)


def add_build_errors(output: str, found: CaseList) -> None:
    for error in dict.fromkeys(_ERROR.findall(printable(output))):
        found.add_broken("", error, [place] if (place := place_in(error)) else [])
