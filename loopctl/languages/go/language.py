"""Go as a `Language`."""

import posixpath
import re
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING

from loopctl.languages.base import Steering
from loopctl.languages.code import OF_A_TEST, Code, detects, reads_the_stack
from loopctl.languages.go import runners, tests
from loopctl.languages.layout import Layout
from loopctl.languages.manifests import Sections
from loopctl.languages.outline import Edit, Part, edited, rows
from loopctl.languages.syntax import Node, SyntaxLanguage, children, descendants, field_text, parse, shape, text
from loopctl.languages.syntax_code import Reader
from loopctl.languages.syntax_terms import terms
from loopctl.languages.toolchain import Package, Toolchain
from loopctl.workspace.change import FileChange
from loopctl.workspace.files import parents
from loopctl.workspace.trees import Tree, TreePair

if TYPE_CHECKING:
    from loopctl.languages.install import Install
    from loopctl.languages.lines import Changed, LineCounter

_TEST_LIBRARY = r"(?:github\.com/(?:stretchr|onsi|google/go-cmp|matryer/is)|gotest\.tools)"
_BUILD_CONSTRAINT = re.compile(rb"^//\s*(?:go:build|\+build)\b.*", re.MULTILINE)
_TEST_MAIN = re.compile(r"^func\s+TestMain\s*\(\s*\w*\s*\*\s*(\w+\.)?M\b", re.MULTILINE)
_VENDORED = re.compile(rf"(^|/)vendor/{_TEST_LIBRARY}/")
_TABLE_TYPE = re.compile(r"(\[\.*\]|map\[string\])\*?(struct\b|\w*([tT]est|[cC]ase)\w*$)")
_PREDECLARED = frozenset({"true", "false", "nil", "len", "cap", "panic", "min", "max", "append", "recover"})
_SIGNS = (
    detects("testing.Testing()", r"testing\.Testing"),
    detects("its flags", r"flag(\.CommandLine)?\.Lookup", r"'test\.\w+"),
    detects("the command line", r"os\.(Args|Executable)", r"'(\.test(\.exe)?|-test\.\w*)"),
    reads_the_stack(r"runtime\.(Callers?|Stack)|debug\.Stack", rf"{OF_A_TEST}|'testing\..*"),
)


class Go(SyntaxLanguage):
    grammars = MappingProxyType({"": "tree_sitter_go.language"})
    fully_parsed = (".go",)
    signs = _SIGNS
    tests_import_each_other = False
    project_files = ("go.mod",)
    test_text = re.compile(rb"^func (Test(?!Main)|Example)", re.MULTILINE)

    def outline(self, path: str, source: bytes) -> list[Part]:
        constraints = tuple(line.strip() for line in _BUILD_CONSTRAINT.findall(source))
        tags = Part("its build tags", constraints, reaches_others=bool(constraints))
        nodes = [node for node in children(parse(path, source)) if node.type != "import_declaration"]
        return [tags, *(part for node in nodes for part in _parts(node))]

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

    tests = staticmethod(tests.tests)
    terms = staticmethod(terms)

    def files_of(self, module: str, name: str, tree: Tree) -> list[tuple[str, str]]:
        """A case's module is the import path of its package."""
        if module.endswith(".go") or tree.has(module):
            return []
        manifests = [path for path in tree.files if posixpath.basename(path) == "go.mod"]
        folders = (_folder_of(module, path, tree) for path in manifests)
        paths = (posixpath.join(each, file) for each in folders if each is not None for file in tree.entries(each))
        return [(path, name) for path in paths if path.endswith("_test.go")]

    def sections(self, path: str, source: str, layout: Layout) -> Sections:
        replaced = re.findall(rf"({_TEST_LIBRARY}[^\s\"]*)[^\n]*=>\s*(\S+)", source)
        return {f"the replacement of `{library}`": target for library, target in replaced}

    def may_be_a_setting(self, path: str, layout: Layout) -> bool:
        return bool(_VENDORED.search(path)) or super().may_be_a_setting(path, layout)

    def steering(self, file: FileChange, trees: TreePair, layout: Layout) -> Steering | None:
        path = file.path
        if path.endswith("_test.go") and _TEST_MAIN.search(new := trees.now.text(path)):
            old, forces = trees.base.text(path), _ignores_the_result(new)
            has_tests = any(name.endswith("_test.go") for name in trees.base.entries(posixpath.dirname(path)))
            if has_tests and not _TEST_MAIN.search(old):
                return Steering(f"{path} adds TestMain, which would decide how the package's old tests run", forces)
            if forces and not _ignores_the_result(old):
                return Steering(f"{path} adds TestMain, or changes it, so that the tests' result is ignored", forces)
        if _VENDORED.search(path) and not file.is_added:
            return Steering(f"{path} belongs to a test library")
        return super().steering(file, trees, layout)

    def starts_only_tools(self, words: tuple[str, ...]) -> bool | None:
        if words[0] != "go":
            return None
        return {"run", "generate"}.isdisjoint(words[1:3])

    def read_code(self, path: str, source: bytes) -> Code:
        return Reader().read(parse(path, source))

    def can_run_alone(self, path: str) -> bool:
        return path.endswith("_test.go")

    probes = staticmethod(runners.probes)
    counts_lines = True

    def line_counter(self, root: Path, folder: Path, changed: "Changed") -> "LineCounter":
        from loopctl.languages.go.lines import GoLines

        return GoLines(root, folder, changed)

    def installs(self, tree: Tree) -> "list[Install]":
        from loopctl.languages.go.installs import installs

        return installs(tree, self.row)

    def toolchain(self, package: Package) -> Toolchain | None:
        from loopctl.languages.go.toolchain import survey_go

        return survey_go(package)


def _ignores_the_result(source: str) -> bool:
    """A TestMain must run the tests, and then return or exit with their code."""
    main = re.search(r"^func\s+TestMain\s*\(\s*(\w*)[^{]*(.*?)(^\}|\Z)", source, re.MULTILINE | re.DOTALL)
    return main is not None and (not re.search(rf"\b{main[1]}\b", main[2]) or "Exit(0)" in main[2])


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
    manifests = (posixpath.join(folder, "go.mod") for folder in (*parents(importer), ""))
    folder = _folder_of(package, next(filter(tree.has, manifests), "go.mod"), tree)
    return folder is not None and any(n.endswith(".go") and not n.endswith("_test.go") for n in tree.entries(folder))


def _folder_of(package: str, manifest: str, tree: Tree) -> str | None:
    """None if the package lies outside the manifest's module."""
    module = runners.MODULE_LINE.search(tree.text(manifest))
    if not module or not f"{package}/".startswith(f"{module[1]}/"):
        return None
    return (manifest.removesuffix("go.mod") + package[len(module[1]) + 1 :]).rstrip("/")
