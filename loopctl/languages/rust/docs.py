"""The doc tests of a Rust file."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from loopctl.languages.outline import Edit, edited
from loopctl.languages.syntax import Node, field_text, is_comment, parse, span, text

# A fence that is never closed ends with its item's comments.
_EXAMPLE = re.compile(r"^(`{3,}|~{3,})([^\n]*)\n(.*?)(?:^\1|\Z)", re.MULTILINE | re.DOTALL)
_IS_RUN = re.compile(r"(rust|should_panic|compile_fail|no_run|edition\d+|[ ,])*")
INNER = "!"  # stands for the name of the module that `//!` describes


@dataclass(frozen=True)
class Docs:
    start: int  # of the item
    comments: tuple[Node, ...]

    @property
    def examples(self) -> list[tuple[str, str]]:
        """Those that are run, each as its kind and its code."""
        lines = (line for comment in self.comments for line in field_text(comment, "doc").splitlines())
        found = _EXAMPLE.findall("\n".join(line.strip().removeprefix("* ") for line in lines) + "\n")
        return [(kind, " ".join(code.split())) for _, kind, code in found if _IS_RUN.fullmatch(kind)]


def docs(source: bytes) -> dict[tuple[str, ...], Docs]:
    """Of each item, by the names of what it lies in and its own."""
    found: dict[tuple[str, ...], Docs] = {}
    for names, each in _docs(parse(".rs", source), ()):
        while names in found:
            names = ("", *names)
        found[names] = each
    return found


def _docs(block: Node, scope: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Docs]]:
    outer: list[Node] = []
    inner: list[Node] = []
    for node in block.named_children:
        if is_comment(node):
            if node.child_by_field_name("doc"):
                (inner if node.child_by_field_name("inner") else outer).append(node)
        elif node.type != "attribute_item":
            name = field_text(node, "name") or (field_text(node, "type") if node.type == "impl_item" else "")
            if outer or (name and node.type.endswith(("_item", "_definition"))):
                yield (*scope, name), Docs(node.start_byte, tuple(outer))
            outer = []
            if node.type != "function_item" or b"```" in (node.text or b""):
                yield from _docs(node, (*scope, name) if name else scope)
    if inner or block.parent is None:
        yield (*scope, INNER), Docs(0, tuple(inner))


def examples(source: bytes) -> Counter[tuple[str, str]]:
    if b"```" not in source and b"~~~" not in source:
        return Counter()
    return Counter(example for each in docs(source).values() for example in each.examples)


def graft(source: bytes, donor: bytes) -> bytes:
    """Each item that lacks an example of the donor's gets the donor's comments."""
    if not (missing := examples(donor) - examples(source)):
        return source
    ours = docs(source)
    edits: list[Edit] = []
    for names, theirs in docs(donor).items():
        if names in ours and missing.keys() & set(theirs.examples):
            comments = "".join(f"{text(comment).rstrip()}\n" for comment in theirs.comments).encode()
            spans = [span(each) for each in ours[names].comments]
            first, *rest = spans or [(ours[names].start, ours[names].start)]
            edits += [(*first, comments), *((start, end, b"") for start, end in rest)]
    return edited(source, edits)
