"""Turn the YAML parser's complaints into the mistake that the author made."""

import re
import unicodedata

import yaml

from loopctl.spec.findings import Span, Unreadable

MOST_LEVELS = 50
TOO_DEEP = (f"The spec is nested deeper than {MOST_LEVELS} levels.", "Flatten it.")
QUOTE_IT = "Put the whole value in quotes."
_INVISIBLE = re.compile("[\u00a0\u2000-\u200f\u202f\u2060\u3000\ufeff]")


def explained(error: yaml.MarkedYAMLError, lines: list[str]) -> Unreadable:
    problem, context = error.problem or "", error.context or ""
    started_earlier = "scanning a" in context and "tab" not in problem
    mark = (started_earlier and error.context_mark) or error.problem_mark
    row, column = (mark.line, mark.column) if mark else (0, 0)
    if error.context_mark and "flow" in context and "${{" not in _line(lines, row):
        row, column = error.context_mark.line, error.context_mark.column
    if "mapping values are not allowed" in problem and (above := _stray_line_above(lines, row)) is not None:
        row, column, problem, context = above, len(lines[above]) - len(lines[above].lstrip()), "", "simple key"
    message, fix = _cause(problem, context, _line(lines, row), column)
    return Unreadable(Span.at(min(row + 1, len(lines)), column + 1), message, fix)


def invisible_character(text: str) -> str | None:
    found = _INVISIBLE.search(text)
    return f"U+{ord(found[0]):04X} ({unicodedata.name(found[0]).lower()})" if found else None


def _line(lines: list[str], row: int) -> str:
    return lines[row] if row < len(lines) else ""


def _stray_line_above(lines: list[str], row: int) -> int | None:
    """A first line that is no key is read as the start of a text, and the parser trips only over the next key."""
    filled = [number for number in range(row) if lines[number].strip() and not lines[number].lstrip().startswith("#")]
    if not filled:
        return None
    if lines[filled[0]].lstrip().startswith(("//", "/*")):
        return filled[0]
    line = lines[filled[-1]]
    starts_a_block = len(filled) == 1 or lines[filled[-2]].rstrip().endswith((":", "---"))
    return filled[-1] if starts_a_block and not re.search(r":( |$)|^---", line) else None


def _cause(problem: str, context: str, line: str, column: int) -> tuple[str, str]:
    char = line[column : column + 1]
    if "nesting" in problem:  # the parser looks ahead, and may meet its own limit before we meet ours
        return TOO_DEEP
    if char == "\t" or re.search(r"\btab\b", problem):
        return "This line is indented with a tab, which YAML does not allow.", "Indent with spaces."
    if invisible := invisible_character(line):
        return f"This line holds the invisible character {invisible}.", "Replace it with a plain space."
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return "This is a marker of a merge conflict.", "Resolve the conflict."
    if line.startswith("```"):
        return "This is a Markdown code fence.", "Delete the lines with ```."
    if line.lstrip().startswith(("//", "/*")):
        return "Neither JSON nor YAML has this kind of comment.", "Start a comment with #, or use a key such as x-note."
    if "flow" in context and "${{" in line:
        return "Inside [...] or {...}, YAML takes the braces of ${{ ... }} for a map.", QUOTE_IT
    if "flow" in context:
        return "This [...] or {...} is not closed, or a comma is missing in it.", f"Close it. If it is text: {QUOTE_IT}"
    if "alias" in context or "anchor" in context or "tag" in context or "cannot start any token" in problem:
        return f"In YAML, a value cannot start with `{char}` unless it is quoted.", QUOTE_IT
    if "escape" in problem or "hexdecimal" in problem:
        return "In double quotes, a backslash starts a YAML escape.", "Use single quotes, or double the backslash."
    if "quoted scalar" in context:
        return "This quote is never closed.", "Close it."
    if "mapping values are not allowed" in problem:
        fix = "If it is part of a text, put the whole value in quotes. If it ends a key, check the indentation."
        return "YAML takes this colon for the end of a key, and no key can stand here.", fix
    if "simple key" in context:
        return "This line is neither `key: value` nor `- item`.", "Add the colon and a space, or indent the line."
    if "did not find expected" in problem and line[:column].strip(" -"):
        return "Text goes on after a value that YAML holds to be complete.", QUOTE_IT
    return f"This is not valid YAML: {problem}.", "Check that this line is indented like its siblings."
