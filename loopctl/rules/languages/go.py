"""Go: `go test` and its linters."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from loopctl.rules.languages.base import Language, Layout
from loopctl.rules.languages.syntax import Node, children, descendants, field_text, parse, shape, text
from loopctl.rules.outline import Edit, Part, edited, rows
from loopctl.rules.trees import Tree, TreePair
from loopctl.workspace.change import FileChange

_TEST_LIBRARY = r"(?:github\.com/(?:stretchr|onsi|google/go-cmp|matryer/is)|gotest\.tools)"
_BUILD_CONSTRAINT = re.compile(rb"^//\s*(?:go:build|\+build)\b.*", re.MULTILINE)
_TEST_MAIN = re.compile(r"^func\s+TestMain\s*\(\s*\w*\s*\*\s*(\w+\.)?M\b", re.MULTILINE)
_TABLE_TYPE = re.compile(r"(\[\.*\]|map\[string\])\*?(struct\b|\w*([tT]est|[cC]ase)\w*$)")
_PREDECLARED = frozenset({"true", "false", "nil", "len", "cap", "panic", "min", "max", "append", "recover"})


class Go(Language):
    suffixes = (".go",)
    test_name = re.compile(r"_test\.go$")
    settings_name = re.compile(r"(^|/)(go\.work|\.golangci\.\w+|staticcheck\.conf|\.?revive\.toml)$")
    uses_tree_sitter = True
    manifests = ("go.mod",)

    def outline(self, path: str, source: bytes) -> list[Part]:
        constraints = tuple(line.strip() for line in _BUILD_CONSTRAINT.findall(source))
        nodes = [node for node in children(parse(path, source)) if node.type != "import_declaration"]
        return [Part("its build tags", constraints), *(part for node in nodes for part in _parts(node))]

    def follow_moves(self, path: str, trees: TreePair) -> bytes:
        source = trees.base.read(path) or b""
        root = parse(path, source)
        before, after = _imports(root), _imports(parse(path, trees.now.read(path) or b""))
        fresh = [name for name in after if name not in before and _is_source(name, path, trees.now)]
        edits: list[Edit] = []
        for name, node in before.items():
            if name not in after and fresh and _is_source(name, path, trees.base) > _is_source(name, path, trees.now):
                successor = next((other for other in fresh if _local(after[other]) == _local(node)), fresh[0])
                fresh.remove(successor)
                edits.append((node.start_byte, node.end_byte, text(after[successor]).encode()))
                for use in descendants(root, "identifier", "package_identifier"):
                    if text(use) == _local(node) and source[use.end_byte : use.end_byte + 1] == b".":
                        edits.append((use.start_byte, use.end_byte, _local(after[successor]).encode()))
        return edited(source, edits)

    def frozen_settings(self, name: str, source: str) -> Mapping[str, Any]:
        replaced = re.findall(rf"({_TEST_LIBRARY}[^\s\"]*)[^\n]*=>\s*(\S+)", source)
        return {f"the replacement of `{library}`": target for library, target in replaced}

    def objection(self, file: FileChange, trees: TreePair, layout: Layout) -> str | None:
        path = file.path
        if path.endswith("_test.go") and _TEST_MAIN.search(trees.now.text(path)):
            folder = path.rpartition("/")[0]
            has_tests = any(name.endswith("_test.go") for name in trees.base.entries(folder))
            if has_tests and not _TEST_MAIN.search(trees.base.text(path)):
                return f"{path} adds TestMain, which would decide how the package's existing tests run"
        if re.search(rf"(^|/)vendor/{_TEST_LIBRARY}/", path) and not file.is_added:
            return f"{path} belongs to a test library, and is frozen"
        return super().objection(file, trees, layout)


def _parts(node: Node) -> list[Part]:
    if node.type == "package_clause":
        return [Part("its package clause", shape(node))]
    if node.type in ("var_declaration", "const_declaration", "type_declaration"):
        specs = descendants(node, "var_spec", "const_spec", "type_spec", "type_alias")
        return [_with_rows(Part(name := field_text(s, "name"), (), frozenset({name} - {"_"})), s) for s in specs]
    name = field_text(node, "name") or "a statement"
    # An example's comments hold the output that it expects.
    expected = [text(comment).strip() for comment in descendants(node, "comment") if name.startswith("Example")]
    defines = frozenset([name] if node.type == "function_declaration" else [])
    part = Part(name, tuple(expected), defines, relies_on=_PREDECLARED, reaches_others=name == "init")
    return [_with_rows(part, node)]


def _with_rows(part: Part, node: Node) -> Part:
    """Add the node's code to the part: the rows of its tables as members, and the rest as its shape."""
    literals = descendants(node, "composite_literal")
    tables = [one.child_by_field_name("body") for one in literals if _TABLE_TYPE.match(field_text(one, "type"))]
    members = rows(part.name, (map(shape, children(table)) for table in tables))
    return replace(part, shape=(part.shape, shape(node, without=tables)), members=members)


def _imports(root: Node) -> dict[str, Node]:
    return {field_text(spec, "path")[1:-1]: spec for spec in descendants(root, "import_spec")}


def _local(spec: Node) -> str:
    return field_text(spec, "name") or field_text(spec, "path")[1:-1].rpartition("/")[2]


def _is_source(package: str, importer: str, tree: Tree) -> bool:
    """Whether the package lies in the importer's own module."""
    steps = importer.split("/")[:-1]
    for root in ("".join(f"{step}/" for step in steps[:depth]) for depth in range(len(steps), -1, -1)):
        if module := re.search(r'^module\s+"?([^\s"]+)', tree.text(f"{root}go.mod"), re.MULTILINE):
            if not f"{package}/".startswith(f"{module[1]}/"):
                return False
            names = tree.entries((root + package[len(module[1]) + 1 :]).rstrip("/"))
            return any(name.endswith(".go") and not name.endswith("_test.go") for name in names)
    return False
