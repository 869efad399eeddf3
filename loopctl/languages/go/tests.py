"""The tests of a Go file, and whether each may assert anything."""

import re

from loopctl.languages.base import SOUNDS_LIKE_AN_ASSERTION, TestFunction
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

_TEST = re.compile(r"(Test|Example|Fuzz)(?![a-z])\w*")
_ASSERTS_NOTHING = re.compile(r"Logf?|Helper|Parallel|Skip\w*|Cleanup|TempDir|Setenv|Name|Context")
_PLAIN_ASSERTION = re.compile(r"(assert|require)\.(True|Equal)")


def tests(path: str, source: bytes) -> list[TestFunction]:
    functions = [node for node in children(parse(path, source)) if node.type == "function_declaration"]
    named = {field_text(function, "name"): function for function in functions}
    return [_test(name, function) for name, function in named.items() if _TEST.fullmatch(name) and name != "TestMain"]


def _test(name: str, function: Node) -> TestFunction:
    code = text(function)
    output = " ".join("".join(re.findall(r"(?is)//\s*(?:unordered )?output:.*", code)).split())
    body = (shape(function.child_by_field_name("body") or function), output)
    contexts = set(re.findall(r"(\w+) \*?testing\.T", code))
    asserts = not name.startswith("Test") or any(_asserts(node, contexts) for node in reachable(function))
    stated = (output,) if output and name.startswith("Example") else ()
    return TestFunction(name, f"{name}(/.*)?", body, body, asserts, words_of(function), span(function), stated)


def _asserts(node: Node, contexts: set[str]) -> bool:
    """Whatever gets hold of `t` can fail the test."""
    if node.type != "call_expression":
        return node.type in ("literal_element", "expression_list") and text(node) in contexts and not _is_dropped(node)
    called, arguments = field_text(node, "function"), children(node.child_by_field_name("arguments"))
    receiver, _, method = called.rpartition(".")
    if receiver in contexts:
        is_written_out = method == "Run" and bool(arguments) and arguments[-1].type == "func_literal"
        return not is_written_out and not _ASSERTS_NOTHING.fullmatch(method)
    if _PLAIN_ASSERTION.fullmatch(called):
        return not cannot_fail([text(each) for each in arguments[1:]])
    is_named_so = SOUNDS_LIKE_AN_ASSERTION.search(called) or re.search(r"panic|Fatal|Exit", called)
    return bool(contexts & {*map(text, arguments)}) or bool(is_named_so and not called.startswith("func"))


def _is_dropped(value: Node) -> bool:
    return text(value.parent).startswith("_ =")
