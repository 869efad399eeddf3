"""The items of a Rust file, and which of them are tests."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from loopctl.rules.languages.syntax import Node, children, descendants, field_text, parse, shape, text
from loopctl.rules.outline import Edit, Part, damage, edited, in_place_of
from loopctl.text import one_line

_MARKS_A_TEST = re.compile(r"#\[((\w+::)*(test|rstest|test_case|bench|quickcheck)\b|cfg\((all\((.*,)?)?test[,)])")
_DOC_TEST = re.compile(r"^```([^\n]*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_IS_RUN = re.compile(r"(rust|should_panic|compile_fail|no_run|edition\d+|[ ,])*")
_IMPORTS = ("use_declaration", "extern_crate_declaration", "empty_statement")


@dataclass(frozen=True)
class Item:
    node: Node
    attributes: tuple[Node, ...]

    @property
    def name(self) -> str:
        return field_text(self.node, "name") or f"`{one_line(text(self.node).partition('{')[0], 60)}`"

    @property
    def span(self) -> tuple[int, int]:
        return (*self.attributes, self.node)[0].start_byte, self.node.end_byte

    @property
    def module_body(self) -> "Node | None":
        return self.node.child_by_field_name("body") if self.node.type == "mod_item" else None

    @property
    def is_for_tests(self) -> bool:
        return any(_MARKS_A_TEST.match("".join(text(attribute).split())) for attribute in self.attributes)


def items(block: Node) -> Iterator[Item]:
    attributes: list[Node] = []
    for node in children(block):
        if node.type == "attribute_item":
            attributes.append(node)
        else:
            yield Item(node, tuple(attributes))
            attributes = []


def parts(block: Node) -> list[Part]:
    return [_part(item) for item in items(block) if item.node.type not in _IMPORTS]


def _part(item: Item) -> Part:
    body, name = item.module_body, field_text(item.node, "name")
    words = shape(*item.attributes, item.node, without=[body])
    # A new function in a test module wins over one that `use super::*` brings in.
    called = frozenset(re.findall(r"(?<![\w.:])(?<!fn )(\w+)!?\(", text(item.node)))
    switches_off = item.node.type == "inner_attribute_item" and "cfg" in words
    return Part(
        item.name, words, frozenset([name] if name else []), tuple(parts(body) if body else ()), called, switches_off
    )


def test_items(block: Node, scope: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Item]]:
    """Of a source file, each with the inline modules around it."""
    for item in items(block):
        if item.is_for_tests:
            yield scope, item
        elif body := item.module_body:
            yield from test_items(body, (*scope, item.name))


def harm_to_tests(old: bytes, new: bytes) -> str | None:
    """What an edit of a source file did to its tests, besides adding."""
    before, after = parse(".rs", old), parse(".rs", new)
    if lost := _doc_tests(before) - _doc_tests(after):
        return f"removes or rewrites the doc test `{one_line(min(lost)[1], 60)}`"
    return damage(_test_parts(before), _test_parts(after))


def _test_parts(root: Node) -> list[Part]:
    return [_part(item) for _, item in test_items(root) if item.node.type not in _IMPORTS]


def _doc_tests(root: Node) -> Counter[tuple[str, str]]:
    lines = [line.strip() for comment in descendants(root, "doc_comment") for line in text(comment).splitlines()]
    examples = _DOC_TEST.findall("\n".join(line.removeprefix("* ") for line in lines))
    return Counter((kind, " ".join(code.split())) for kind, code in examples if _IS_RUN.fullmatch(kind))


def graft_tests(source: bytes, donor: bytes) -> bytes:
    if b"test" not in source and b"test" not in donor:
        return source
    root = parse(".rs", source)
    wanted: dict[tuple[tuple[str, ...], str], list[bytes]] = {}
    for scope, item in test_items(parse(".rs", donor)):
        wanted.setdefault((scope, item.name), []).append(donor[slice(*item.span)])
    edits: list[Edit] = []
    for scope, item in test_items(root):
        namesakes = wanted.get((scope, item.name))
        edits.append(in_place_of(source, *item.span, namesakes.pop(0) if namesakes else b""))
    for (scope, _), left_over in wanted.items():
        end = _end_of(root, scope, len(source))
        edits += [(end, end, b"\n" + code + b"\n") for code in left_over]
    return edited(source, edits)


def _end_of(block: Node, scope: tuple[str, ...], end: int) -> int:
    for item in items(block) if scope else ():
        if item.name == scope[0] and (body := item.module_body):
            return _end_of(body, scope[1:], body.end_byte - 1)
    return end
