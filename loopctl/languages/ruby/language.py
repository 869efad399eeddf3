"""Ruby as a `Language`."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING

from loopctl.languages.base import Steering, TestFunction, option_values
from loopctl.languages.declarations import may_assert
from loopctl.languages.layout import Layout, Scripts
from loopctl.languages.outline import Part
from loopctl.languages.probes import joined, link_probe
from loopctl.languages.ruby.toolchain import survey_ruby
from loopctl.languages.syntax import (
    Node,
    SyntaxLanguage,
    children,
    descendants,
    field_text,
    parse,
    shape,
    span,
    text,
    words_of,
)
from loopctl.languages.syntax_terms import terms
from loopctl.text import one_line
from loopctl.workspace.change import FileChange
from loopctl.workspace.trees import Tree, TreePair, within

if TYPE_CHECKING:
    from loopctl.languages.install import Install

_GROUP = re.compile(r"[xf]?(describe|context|feature)|shared_(examples(_for)?|context)|each(_\w+)?")
_EXAMPLE = re.compile(r"[xf]?(it|specify|example|scenario)|test")
_IMPORT = re.compile(r"require(_relative)?\b")
_REACHES_OTHERS = re.compile(
    r"(RSpec\.)?(f(it|describe|context)|before|around|prepend_before|setup|skip|pending|exit!?|abort|at_exit|return"
    r"|include|prepend|extend|include_context)\b|def (setup|before_setup|run|skip|assert\w*|refute\w*|expect)\b"
    r"|.*(:focus\b|\bfocus: true)|__END__"
)
_STEERS = re.compile(
    r"^[^#\n]*\b((?:filter_run\w*|(?:in|ex)clusion_filter|exclude_pattern|config\.pattern|define_derived_metadata"
    r"|(?:failure|error)_exit_code|dry_run|(?:module|class) (?:::)?(?:RSpec|Mini[tT]est))\b.*)",
    re.MULTILINE,
)


class Ruby(SyntaxLanguage):
    grammars = MappingProxyType({"": "tree_sitter_ruby.language"})
    project_files = ("Gemfile",)

    def outline(self, path: str, source: bytes) -> list[Part]:
        return _parts(parse(path, source))

    def tests(self, path: str, source: bytes) -> list[TestFunction]:
        root = parse(path, source)
        helpers = {field_text(method, "name") for method in descendants(root, "method")}
        found = []
        for node, name, pattern in _tests(root, ()):
            body = children(_body(node))
            asserts = any(may_assert(statement, helpers) for statement in body)
            found.append(TestFunction(name, pattern, shape(*body), shape(node), asserts, words_of(node), span(node)))
        return found

    terms = staticmethod(terms)

    def add_to_layout(self, base: Tree, scripts: Scripts, layout: Layout) -> None:
        for folder, words in (("", ()), *scripts.invocations):
            specs = within(folder, "spec")
            if base.has(within(folder, ".rspec")) or any(name.endswith(".rb") for name in base.entries(specs)):
                layout.test_patterns.add(f"/{specs}/*")
            if "rspec" in words:
                layout.settings |= {within(folder, path) for path in option_values(words, "-O", "--options")}

    def steering(self, file: FileChange, trees: TreePair, layout: Layout) -> Steering | None:
        if file.path.endswith(".rb"):
            old, new = (Counter(_STEERS.findall(tree.text(file.path))) for tree in (trees.base, trees.now))
            if added := new - old:
                return Steering(f"{file.path} adds `{one_line(min(added), 60)}`, which steers the runner")
        return super().steering(file, trees, layout)

    def probes(self, runners: Collection[str], folder: Path, env: Mapping[str, str], commands: str) -> dict[str, str]:
        """Every Ruby of the command loads ours."""
        probe = folder / f"{folder.name}.rb"
        link_probe(Path(__file__).with_name("probe.rb"), probe)
        # RUBYOPT cannot hold a path with a space. A name needs RUBYLIB, which the command may set itself.
        required = probe.stem if len(str(probe).split()) > 1 else probe
        return {
            "RUBYLIB": joined(os.pathsep, env.get("RUBYLIB"), str(folder)),
            "RUBYOPT": joined(" ", env.get("RUBYOPT"), f"-r{required}"),
            "LOOPCTL_RUBY_CASES": str(folder),
        }

    def installs(self, tree: Tree) -> "list[Install]":
        from loopctl.languages.ruby.installs import installs

        return installs(tree, self.row)

    toolchain = staticmethod(survey_ruby)


def _body(node: Node) -> "Node | None":
    return (node.child_by_field_name("block") or node).child_by_field_name("body")


def _is_a_group(node: Node) -> bool:
    has_a_block = node.child_by_field_name("block") is not None
    return node.type in ("class", "module") or (has_a_block and bool(_GROUP.fullmatch(field_text(node, "method"))))


def _title(node: Node) -> str:
    first = next(iter(children(node.child_by_field_name("arguments"))), None)
    return (
        text(first)[1:-1] if first and first.type == "string" else text(first).lstrip(":") or field_text(node, "name")
    )


def _parts(parent: "Node | None") -> list[Part]:
    return [_part(node) for node in children(parent) if not _IMPORT.match(text(node)[:20])]


def _part(node: Node) -> Part:
    head, called = text(node).partition("\n")[0], field_text(node, "method")
    name, reaches = f"`{one_line(head, 60)}`", bool(_REACHES_OTHERS.match(head))
    if _is_a_group(node):
        # A block's own node is left out, since `do` and braces mean the same.
        own = shape(node, without=[node.child_by_field_name("block"), _body(node)])
        members = tuple(_parts(_body(node)))
        defines = frozenset([_title(node)] if node.type != "call" else [])
        return Part(name, own, defines, members, reaches_others=reaches)
    defined = field_text(node, "name") or field_text(node, "left")
    if called.rstrip("!") in ("let", "subject"):
        defined = _title(node) or "subject"
    return Part(defined or name, shape(node), frozenset([defined] if defined else []), reaches_others=reaches)


def _tests(parent: "Node | None", titles: tuple[str, ...]) -> Iterator[tuple[Node, str, str]]:
    """Each with its name, and the pattern of its cases' names."""
    examples = 0
    for node in children(parent):
        called, title = field_text(node, "method"), _title(node)
        if _is_a_group(node):
            yield from _tests(_body(node), titles if called.startswith("each") else (*titles, title))
        elif called == "test" or (node.type == "method" and title.startswith("test_")):
            method = "test_" + "_".join(title.split()) if called else title
            yield node, f"{'::'.join(titles)}#{method}", f".*#{re.escape(method)}"
        elif _EXAMPLE.fullmatch(called):
            examples += 1
            title = title or f"example {examples}"
            pattern = ".*".join(map(re.escape, re.split(r"#\{.*?\}", title)))
            yield node, " > ".join((*titles, title)), f".*( > |#){pattern}"
