"""Make foreign text harmless on a terminal and in a CI log."""

import re

from loopctl.redaction import redact
from loopctl.text import printable

# GitHub obeys `::name::` at the start of a line and `##[name]` anywhere; Azure obeys `##vso[`.
_WORKFLOW_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(#)(?=#(?:vso)?\[)", re.MULTILINE)


def inert(text: str) -> str:
    return _WORKFLOW_COMMAND.sub(lambda found: f"{found[0]} ", redact(printable(text)))
