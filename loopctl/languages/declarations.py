"""What the languages share whose tests are methods of a class: Java, Kotlin, PHP and C++."""

import posixpath
import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from functools import lru_cache

from loopctl.languages.base import SOUNDS_LIKE_AN_ASSERTION, TestFunction
from loopctl.languages.outline import Part
from loopctl.languages.syntax import (
    Node,
    SyntaxLanguage,
    children,
    descendants,
    field_text,
    parse,
    reachable,
    shape,
    span,
    text,
    words_of,
)
from loopctl.languages.syntax_terms import terms
from loopctl.text import one_line
from loopctl.workspace.trees import Tree

_IMPORTS = ("import", "import_declaration", "namespace_use_declaration", "preproc_include", "using_declaration")
_MEMBERS = ("class_body", "declaration_list", "field_declaration_list")
_BODIES = ("block", "compound_statement", "function_body")
_GIVES_ROWS = re.compile(r"@?((Csv|Value)Source|TestWith)\b")
_LISTS = (
    "array_creation_expression",
    "element_value_array_initializer",
    "array_initializer",
    "argument_list",
    "value_arguments",
)
_ALWAYS_HOLDS = re.compile(
    r"(?i)(assert_?true|expect_true|assert) (true|1)\b"
    r"|(assert_?(equals?|same|eq)|expect_eq|expect) (\w+) (to \w+ )?\5\b"
)


def may_assert(body: Node, helpers: set[str]) -> bool:
    """A helper of the same file may assert on the test's behalf."""
    leaves = [node for node in reachable(body) if not node.named_child_count and "string" not in node.type]
    words = " ".join(text(node) for node in sorted(leaves, key=lambda node: node.start_byte))
    rest = _ALWAYS_HOLDS.sub("", words).split()
    return not helpers.isdisjoint(rest) or any(SOUNDS_LIKE_AN_ASSERTION.search(word) for word in rest)


class ClassesOfTests(SyntaxLanguage):
    reaches_others: re.Pattern[str]  # in the head of a declaration, such as a hook's

    @abstractmethod
    def test_name_of(self, function: Node, head: str) -> str | None:
        """None if the function is no test."""

    def outline(self, path: str, source: bytes) -> list[Part]:
        return self._parts(parse(path, source))

    def _parts(self, parent: Node) -> list[Part]:
        return [self._part(node) for node in children(parent) if node.type not in _IMPORTS]

    def _part(self, node: Node) -> Part:
        head, name = _head(node), _name(node)
        members = _child(node, _MEMBERS)
        test = self.test_name_of(node, head) if _child(node, _BODIES) else None
        own = (shape(node, without=[members]) or text(node), tuple(re.findall(r"@\w+.*", _doc_comment(node))))
        return Part(
            test or name or f"`{one_line(text(node), 60)}`",
            own,
            frozenset([test or name] if (test or name) and "namespace" not in node.type else []),
            tuple(self._parts(members)) if members else (),
            reaches_others=not members and bool(self.reaches_others.search(head)),
        )

    def tests(self, path: str, source: bytes) -> list[TestFunction]:
        functions = [
            (node, body, self.test_name_of(node, _head(node))) for node, body in _functions(parse(path, source))
        ]
        providers = {_name(node): body for node, body, name in functions if not name}
        helpers = set(providers)
        return [
            TestFunction(
                name,
                rf"(.*[ /])?{re.escape(name).replace(re.escape('.'), '(/[^.]*)?[.]')}([(\[ /<].*)?",
                shape(body),
                (_doc_comment(node), shape(node)),
                may_assert(body, helpers) or "expect" in _head(node),
                words_of(node) | {*re.findall(r"\w+", _doc_comment(node))},
                span(node),
                tuple(_stated(node, providers)),
            )
            for node, body, name in functions
            if name
        ]

    terms = staticmethod(terms)

    def files_of(self, module: str, name: str, tree: Tree) -> list[tuple[str, str]]:
        """A case's module is its class, which stands in a file of its name."""
        if "/" in module:
            return []
        steps = module.partition("$")[0].split(".")
        paths = [path for path in _by_stem(tree).get(steps[-1], ()) if path.endswith(self.row.suffixes)]
        paths.sort(key=lambda path: -sum(step in path.split("/") for step in steps))
        return [(path, name) for path in paths]


@lru_cache(maxsize=4)
def _by_stem(tree: Tree) -> dict[str, list[str]]:
    found = defaultdict(list)
    for path in tree.files:
        found[posixpath.splitext(posixpath.basename(path))[0]].append(path)
    return found


def _child(node: Node, types: tuple[str, ...]) -> "Node | None":
    return next((child for child in node.named_children if child.type in types), None)


def _name(node: Node) -> str:
    declarator = node.child_by_field_name("declarator")
    return field_text(node, "name").strip("`") or (_name(declarator) or text(declarator) if declarator else "")


def _doc_comment(node: Node) -> str:
    """PHPUnit reads its annotations from one."""
    before = text(node.prev_named_sibling) if node.type == "method_declaration" else ""
    return before if before.startswith("/**") and node.parent and node.parent.type == "declaration_list" else ""


def _head(node: Node) -> str:
    body = _child(node, _BODIES + _MEMBERS)
    own = (node.text or b"")[: body.start_byte - node.start_byte if body else 400]
    return _doc_comment(node) + own.decode(errors="replace")


def _stated(test: Node, providers: Mapping[str, Node]) -> Iterator[Hashable]:
    """What its annotations demand: an exception, and rows, which a function that they name may provide."""
    body, head = _child(test, _BODIES), _head(test)
    for node in children(test):
        annotations = descendants(node, "annotation", "attribute") if node != body else ()
        for annotation in annotations:
            if _GIVES_ROWS.match(text(annotation)):
                yield from map(shape, _rows(annotation))
    yield from re.findall(r"\bexpected(?:Exceptions)?\s*=\s*([\w.]+)", head)
    if re.search(r"MethodSource|[dD]ataProvider", head):
        for name in providers.keys() & set(re.findall(r"\w+", head)):
            yield from map(shape, _rows(providers[name]))


def _rows(node: Node) -> list[Node]:
    """What it yields, or else the entries of its first list."""
    if yielded := list(descendants(node, "yield_expression")):
        return yielded
    first = next(descendants(node, *_LISTS), None)
    return children(first and (first.child_by_field_name("value") or first))


def _functions(parent: Node) -> Iterator[tuple[Node, Node]]:
    pending = children(parent)[::-1]
    while pending:
        node = pending.pop()
        if "namespace" not in node.type and (body := _child(node, _BODIES)):
            yield node, body
        else:
            pending += children(node)[::-1]
