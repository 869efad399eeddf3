"""Read YAML by the 1.2 core rules, and remember where each key and value stands."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from loopctl.spec.decoding import lines_of
from loopctl.spec.findings import Problem, Span, Unreadable
from loopctl.spec.model import KeyPath
from loopctl.spec.syntax import MOST_LEVELS, QUOTE_IT, TOO_DEEP, explained
from loopctl.spec.words import shown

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
        raise explained(error, lines_of(text)) from error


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
        value = int(text, 0) if number["based"] else int(text) if number["whole"] else float(text)
        if math.isfinite(value):  # JSON has no infinity or NaN, so those stay text, which no number key takes
            node.value = value
            node.spelling = None if number["based"] or str(value) == text else text
    return node


def _require_shallow(level: int, span: Span) -> None:
    if level > MOST_LEVELS:
        raise Unreadable(span, *TOO_DEEP)


def _span(event: Any) -> Span:
    start, end = event.start_mark, event.end_mark
    return Span(start.line + 1, start.column + 1, end.line + 1, end.column + 1)
