"""Read a spec's bytes as YAML by the 1.2 core rules: where each key and value stands, or why it cannot be read."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from loopctl.spec.findings import KeyPath, Problem, Span, Unreadable, shown
from loopctl.text import with_unix_line_ends

MOST_EXPANDED = 2_000_000  # characters once aliases are written out, with ten more for each value
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)|(?P<whole>[-+]?[0-9]+)|[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?"
)
_CORE_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)")
_SURROGATE_PAIR = re.compile(r"(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)
_TABS_BEFORE_NOTHING = re.compile(r"^ *\t[ \t]*(?=#|$)", re.MULTILINE)

MOST_BYTES = 1_000_000
_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")  # those that the YAML parser counts
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")

_MOST_LEVELS = 50
_TOO_DEEP = (f"The spec is nested deeper than {_MOST_LEVELS} levels.", "Flatten it.")
QUOTE_IT = "Put the whole value in quotes."
_INVISIBLE = re.compile("[\u00a0\u2000-\u200f\u202f\u2060\u3000\ufeff]")


@dataclass(slots=True)
class Node:
    value: Any  # a scalar, a list of nodes, or a dict of them
    span: Span
    keys: dict[str, Span] = field(default_factory=dict)
    spelling: str | None = None  # of a number that would be printed otherwise, such as 3.10 or 007
    size: int = 10
    levels: int = 0

    def plain(self, *, as_spelled: bool = False) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain(as_spelled=as_spelled) for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain(as_spelled=as_spelled) for node in self.value]
        return self.spelling if as_spelled and self.spelling else self.value

    def along(self, path: KeyPath) -> Iterator[tuple[Span, "Node"]]:
        """Each (key's span, value) on the way down `path`, as far as it exists. An item is its own key."""
        node = self
        for part in path:
            if isinstance(part, str) and part in node.keys:
                key, node = node.keys[part], node.value[part]
            elif isinstance(part, int) and isinstance(node.value, list) and part < len(node.value):
                node = node.value[part]
                key = node.span
            else:
                return
            yield key, node


@dataclass
class Parsed:
    """Keys that start with `x-` are left out of `root`."""

    root: Node
    duplicates: list[Problem]
    scalars: list[Span]  # tells a comment from a # inside a value


def parse(text: str) -> Parsed:
    if text.lstrip().startswith("{"):  # JSON writes an emoji as two escapes, and YAML as one
        text = _SURROGATE_PAIR.sub(lambda pair: "\\U" + format(ord(json.loads(f'"{pair[0]}"')), "08x"), text)
    try:
        return _Composer(text).document()
    except yaml.MarkedYAMLError as error:
        spaced = _TABS_BEFORE_NOTHING.sub(lambda tabs: " " * len(tabs[0]), text)  # YAML allows these, the parser not
        if spaced != text:
            return parse(spaced)
        raise _explained(error, lines_of(text)) from error


class _Composer:
    def __init__(self, text: str) -> None:
        self.events = yaml.parse(text, _LOADER)
        self.anchors: dict[str, Node] = {}
        self.duplicates: list[Problem] = []
        self.scalars: list[Span] = []

    def document(self) -> Parsed:
        root = Node(None, Span.at(1, 1))
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(next(self.events), 1)
                if node.value is not None and root.value is not None:
                    raise Unreadable(_span(event), "The file holds several YAML documents.", "Keep one loop in a file.")
                root = root if node.value is None else node
        return Parsed(root, self.duplicates, self.scalars)

    def _node(self, event: Any, level: int) -> Node:
        span = _span(event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                message = f"No finished anchor &{event.anchor} stands above this alias."
                raise Unreadable(span, message, f"Define it first. If this is text: {QUOTE_IT}")
            _require_shallow(level + self.anchors[event.anchor].levels - 1, span)
            return self.anchors[event.anchor]
        if event.tag and not _CORE_TAG.fullmatch(event.tag):
            raise Unreadable(span, "YAML takes a leading `!` for a tag, and a spec has no tags.", QUOTE_IT)
        if isinstance(event, yaml.ScalarEvent):
            self.scalars.append(span)
            node = _scalar(event, span)
        else:
            _require_shallow(level, span)
            node = self._list(span, level) if isinstance(event, yaml.SequenceStartEvent) else self._map(span, level)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _children(self, parent: Node, level: int) -> Iterator[tuple[Any, Node]]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            child = self._node(event, level + 1)
            parent.size += child.size
            parent.levels = max(parent.levels, child.levels + 1)
            if parent.size > MOST_EXPANDED:
                message = "With its aliases written out, the spec is larger than 2 MB."
                raise Unreadable(_span(event), message, "Use fewer aliases inside one another.")
            yield event, child
        parent.span = Span(*parent.span[:2], *_span(event)[2:])

    def _list(self, span: Span, level: int) -> Node:
        node = Node([], span, levels=1)
        node.value = [child for _, child in self._children(node, level)]
        return node

    def _map(self, span: Span, level: int) -> Node:
        node = Node({}, span, levels=1)
        merged: list[Node] = []
        children = self._children(node, level)
        for (event, key), (_, value) in zip(children, children, strict=True):
            if isinstance(key.value, dict | list):
                raise Unreadable(key.span, "A list or a map cannot be a key.", f"If this is text: {QUOTE_IT}")
            name = event.value if isinstance(event, yaml.ScalarEvent) else str(key.value)
            if name == "<<":
                merged += value.value if isinstance(value.value, list) else [value]
            elif name in node.keys:
                message = f"The key {shown(name)} is given twice, first on line {node.keys[name].line}."
                self.duplicates.append(Problem((), message, "Keep one, or merge the two.", span=key.span))
            elif not name.startswith("x-"):
                node.value[name], node.keys[name] = value, key.span
        for source in merged:
            if not isinstance(source.value, dict):
                raise Unreadable(source.span, "`<<` can merge only maps.", "Give it the alias of a map.")
            node.value, node.keys = source.value | node.value, source.keys | node.keys
        return node


def _scalar(event: Any, span: Span) -> Node:
    text = event.value
    node = Node(text, span, size=10 + len(text))
    is_text = event.tag.endswith(":str") if event.tag else bool(event.style)
    if is_text:
        return node
    if text in _WORDS:
        node.value = _WORDS[text]
    elif len(text) <= 100 and (number := _NUMBER.fullmatch(text)):
        base = 0 if number["based"] else 10
        value = int(text, base) if number["based"] or number["whole"] else float(text)
        if math.isfinite(value):  # JSON has no infinity or NaN, so those stay text, which no number key takes
            node.value = value
            node.spelling = None if number["based"] or str(value) == text else text
    return node


def _require_shallow(level: int, span: Span) -> None:
    if level > _MOST_LEVELS:
        raise Unreadable(span, *_TOO_DEEP)


def _span(event: Any) -> Span:
    start, end = event.start_mark, event.end_mark
    return Span(start.line + 1, start.column + 1, end.line + 1, end.column + 1)


def decode(content: bytes) -> str:
    """The text of a spec, however an editor saved it."""
    if len(content) > MOST_BYTES:
        raise Unreadable(Span.at(1, 1), "The file is larger than 1 MB.", "Move long text into a file under `skills`.")
    encoding = json.detect_encoding(content)  # YAML's own rule: UTF-8, 16 or 32, by the BOM or the first NUL
    try:
        text = _plain(content.decode(encoding))
    except UnicodeDecodeError as error:
        before = _plain(error.object[: error.start].decode(error.encoding, "replace"))
        message = f"The byte 0x{error.object[error.start]:02X} is not valid {error.encoding.upper()}."
        raise Unreadable(_end_of(before), message, "Save the file as UTF-8.") from error
    if found := _UNPRINTABLE.search(text):
        message = f"The control character U+{ord(found[0]):04X} is not allowed in YAML."
        raise Unreadable(_end_of(text[: found.start()]), message, "Delete it, and save the file as plain text.")
    return text


def lines_of(text: str) -> list[str]:
    return _LINE_BREAK.split(text)


def _plain(text: str) -> str:
    return with_unix_line_ends(text.lstrip("\ufeff"))


def _end_of(text: str) -> Span:
    lines = lines_of(text)
    return Span.at(len(lines), len(lines[-1]) + 1)


def _explained(error: yaml.MarkedYAMLError, lines: list[str]) -> Unreadable:
    """The mistake that the author made, in place of the parser's complaint."""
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
        return _TOO_DEEP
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
