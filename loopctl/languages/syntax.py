"""Parse code with tree-sitter, which is loaded only when a test may have been edited, and read its nodes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

from loopctl.languages import language_of
from loopctl.languages.base import Language, Span

if TYPE_CHECKING:
    import tree_sitter

Node: TypeAlias = "tree_sitter.Node"

_CLOSERS = (")", "]", "}", ">")
_RETURN = re.compile(r"return\b|if\s*\(?true\)?\s*\{?\s*return\b")
_STRING = re.compile(r"""(["'`]).*\1""", re.DOTALL)


class SyntaxLanguage(Language):
    """One that is parsed with tree-sitter."""

    grammars: Mapping[str, str]  # by suffix, the function that gives it; "" stands for any other suffix
    fully_parsed: tuple[str, ...] = ()  # the suffixes whose grammar accepts all valid code

    def explained(self, harm: str, path: str, old: bytes, new: bytes) -> str:
        if parse(path, new).has_error and not parse(path, old).has_error:
            return "leaves a syntax error, after which its tests cannot be found"
        return harm

    def parses(self, path: str, source: bytes) -> bool:
        return not (path.endswith(self.fully_parsed) and parse(path, source).has_error)


@cache
def _parser(grammar: str) -> Any:
    import tree_sitter

    package, _, function = grammar.partition(".")
    return tree_sitter.Parser(tree_sitter.Language(getattr(import_module(package), function)()))


@lru_cache(maxsize=8)
def parse(path: str, source: bytes) -> Node:
    language = language_of(path)
    assert isinstance(language, SyntaxLanguage)
    grammar = language.grammars.get(path[path.rfind(".") :]) or language.grammars[""]
    root: Node = _parser(grammar).parse(source).root_node
    return root


def text(node: "Node | None") -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def field_text(node: Node, name: str) -> str:
    return text(node.child_by_field_name(name))


def words_of(node: Node) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text(node)))


def span(node: Node) -> Span:
    return node.start_byte, node.end_byte


def is_comment(node: Node) -> bool:
    return node.type.endswith("comment")


def children(node: "Node | None") -> list[Node]:
    return [child for child in node.named_children if not is_comment(child)] if node else []


def descendants(node: Node, *types: str) -> Iterator[Node]:
    """In the order of the text, and not inside one another."""
    pending = node.named_children[::-1]
    while pending:
        if (inner := pending.pop()).type in types:
            yield inner
        else:
            pending += inner.named_children[::-1]


def shape(*nodes: Node, without: Sequence["Node | None"] = ()) -> tuple[str, ...]:
    """The code's structure and words, less what a formatter may change."""
    words: list[str] = []
    pending = list(nodes)[::-1]
    while pending:
        node = pending.pop()
        is_optional = node.type == ";" and node.parent is not None and node.parent.type != "token_tree"
        if is_comment(node) or is_optional or node in without or node.type == "use_declaration":
            continue
        if node.type == "string":
            words.append(repr(text(node)[1:-1]))
        elif node.child_count and "string" not in node.type:
            words.append(node.type)
            pending += node.children[::-1]
        else:
            if node.type in _CLOSERS and words[-1:] == [","]:
                words.pop()
            words.append(text(node).replace("\r", ""))
    return tuple(words)


def reachable(node: Node) -> Iterator[Node]:
    """The node and all inside it, less what follows a plain `return` or stands under `if false`."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        inner = children(node)
        if node.type.startswith("if_") and field_text(node, "condition").strip("()") in ("false", "0"):
            inner = [child for child in inner if child != node.child_by_field_name("consequence")]
        elif node.type in ("block", "statement_block", "statement_list"):
            ends = (at for at, child in enumerate(inner) if _RETURN.match(text(child)[:40]))
            inner = inner[: next(ends, len(inner)) + 1]
        pending += inner


def cannot_fail(arguments: Sequence[str]) -> bool:
    """Of a plain assertion, as in `assert(true, "message")` and `expect(1).toBe(1)`."""
    if len(arguments) > 1 and arguments[0] == arguments[1]:
        return "(" not in arguments[0]
    return bool(arguments) and arguments[0] == "true" and all(map(_STRING.fullmatch, arguments[1:]))
