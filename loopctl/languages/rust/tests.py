"""The tests of a Rust file, whether each may assert anything, and the file that a case of cargo's lies in."""

import posixpath
import re
from collections.abc import Iterator

from loopctl.languages.base import SOUNDS_LIKE_AN_ASSERTION, SOUNDS_LIKE_HELPERS, TestFunction
from loopctl.languages.rust.docs import INNER, docs
from loopctl.languages.rust.items import Item, items
from loopctl.languages.syntax import (
    Node,
    cannot_fail,
    children,
    field_text,
    parse,
    reachable,
    shape,
    span,
    text,
    words_of,
)
from loopctl.workspace.trees import Tree

_MARKS_A_TEST = re.compile(r"#\[(\w+::)*(test|rstest|test_case|quickcheck)\b")
_QUIET_MACRO = re.compile(r"e?print(ln)?|dbg|vec|format")
_PLAIN_ASSERTION = re.compile(r"(debug_)?assert(_eq)?")
_DEMANDS = re.compile(r"#\[(should_panic|case|test_case)\b")
_ASSERTION = re.compile(r"assert\w*![^;]*")
_DOC_CASE = re.compile(r"doc (\S+) -\s*(.*)")


def tests(path: str, source: bytes) -> list[TestFunction]:
    if not re.search(rb"test|```", source):
        return []
    root = parse(path, source)
    functions = [(scope, item) for scope, item in _items(root, ()) if item.node.type == "function_item"]
    assertions = _Assertions(source.decode(errors="replace"), [item.node for _, item in functions])
    found = []
    for scope, item in functions:
        if any(_MARKS_A_TEST.match(text(attribute)) for attribute in item.attributes):
            body = shape(item.node.child_by_field_name("body") or item.node)
            asserts = "should_panic" in "".join(map(text, item.attributes)) or assertions.may_assert(item.node)
            name, whole = "::".join((*scope, item.name)), shape(*item.attributes, item.node)
            stated = tuple(shape(attribute) for attribute in item.attributes if _DEMANDS.match(text(attribute)))
            pattern = rf"(.*::)?{item.name}(::.*)?"
            found.append(
                TestFunction(name, pattern, body, whole, asserts, words_of(item.node), span(item.node), stated)
            )
    if b"```" not in source:
        return found
    for names, comment in docs(source).items():
        if examples := tuple(comment.examples):
            last = "[\\w:]*" if names[-1] == INNER else rf"(.*::)?{re.escape(names[-1])}(<.*>)?"
            asserted = tuple(each for _, code in examples for each in _ASSERTION.findall("".join(code.split())))
            found.append(TestFunction(f"doc {'::'.join(names)}", f"doc {last}", examples, examples, stated=asserted))
    return found


def _items(block: Node, scope: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Item]]:
    for item in items(block):
        yield scope, item
        if body := item.module_body:
            yield from _items(body, (*scope, item.name))


class _Assertions:
    def __init__(self, source: str, functions: list[Node]) -> None:
        self._own = {field_text(function, "name"): function for function in functions}
        imports = [line for line in re.findall(r"\b(?:use|mod) ([^;]*);", source) if SOUNDS_LIKE_HELPERS.search(line)]
        self._helpers = {word for line in imports for word in re.findall(r"\w+|\*", line)}

    def may_assert(self, function: Node, callers: frozenset[str] = frozenset()) -> bool:
        returns_a_result = "Result" in field_text(function, "return_type") and not callers
        return returns_a_result or any(self._asserts(node, callers) for node in reachable(function))

    def _asserts(self, node: Node, callers: frozenset[str]) -> bool:
        if node.type == "macro_invocation":
            name, arguments = field_text(node, "macro"), text(children(node)[-1])[1:-1]
            if _PLAIN_ASSERTION.fullmatch(name):
                return not cannot_fail([each.strip() for each in arguments.split(",")])
            return not _QUIET_MACRO.fullmatch(name) or "unwrap" in arguments
        called = field_text(node, "function") if node.type == "call_expression" else ""
        if called in self._own:
            return called not in callers and self.may_assert(self._own[called], callers | {called})
        is_a_helper = called.partition("::")[0] in self._helpers or ("*" in self._helpers and called.isidentifier())
        return is_a_helper or "unwrap" in called or bool(SOUNDS_LIKE_AN_ASSERTION.search(called))


def files_of(module: str, name: str, tree: Tree) -> list[tuple[str, str]]:
    """The module is a target, which cargo names from its own package, which may be any member of a workspace."""
    if doc := _DOC_CASE.fullmatch(name):
        return [(path, f"doc {doc[2]}") for path in _in_any_package(doc[1], tree)]
    if _is_a_package(module, tree):  # nextest names the package, and then the target unless that is its library
        target, _, rest = name.removeprefix("bin/").partition("::")
        crate = module.replace("-", "_")
        if name.startswith("bin/"):
            return files_of("src/main.rs", f"{crate}::{rest}", tree)
        return files_of(f"tests/{target}.rs", rest, tree) + files_of("src/lib.rs", f"{crate}::{name}", tree)
    roots = _in_any_package(module, tree) if module.endswith(".rs") else []
    steps = name.split("::")
    if module.startswith("src/"):  # a unit test's name starts with its crate
        crate, *steps = steps
        roots.sort(key=lambda root: f'"{crate}"' not in _manifest(root, module, tree).replace("-", "_"))
    found = []
    for root in roots:
        path, depth = root, 0
        for count in range(1, len(steps)):
            stem = posixpath.join(posixpath.dirname(root), *steps[:count])
            if deeper := next(filter(tree.has, (f"{stem}.rs", f"{stem}/mod.rs")), None):
                path, depth = deeper, count
        found.append((path, "::".join(steps[depth:])))
    return found


def _is_a_package(module: str, tree: Tree) -> bool:
    manifests = _in_any_package("Cargo.toml", tree) if re.fullmatch(r"[\w-]+", module) else []
    return any(re.search(rf"^name *= *.{module}.", tree.text(path), re.MULTILINE) for path in manifests)


def _in_any_package(path: str, tree: Tree) -> list[str]:
    return sorted((each for each in tree.files if f"/{each}".endswith(f"/{path}")), key=len)


def _manifest(root: str, target: str, tree: Tree) -> str:
    return tree.text(f"{root.removesuffix(target)}Cargo.toml").partition("dependencies")[0]
