"""JavaScript as a `Language`."""

import json
import posixpath
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING

from loopctl.languages.base import Steering, option_values
from loopctl.languages.code import Code
from loopctl.languages.javascript import imports, runners, tests
from loopctl.languages.javascript.flags import SIGNS, JavaScriptReader
from loopctl.languages.javascript.tests import GROUP
from loopctl.languages.javascript.toolchain import survey_node
from loopctl.languages.layout import Layout, Scripts, first_operand, is_tool
from loopctl.languages.manifests import Sections, picked
from loopctl.languages.outline import Part, edited, in_place_of, rows
from loopctl.languages.syntax import Node, SyntaxLanguage, children, descendants, field_text, parse, shape, text
from loopctl.languages.syntax_terms import terms
from loopctl.spec.language_table import JS_COMPILERS, JS_LINTERS, JS_RUNNER_PACKAGE
from loopctl.system.shell import Shell
from loopctl.text import one_line
from loopctl.workspace.change import FileChange
from loopctl.workspace.copying import link_target, rewrite_shim
from loopctl.workspace.dependencies import CACHES
from loopctl.workspace.relocation import Relocation
from loopctl.workspace.trees import Tree, TreePair, within

if TYPE_CHECKING:
    from loopctl.languages.install import Install
    from loopctl.languages.lines import Changed, LineCounter

_KEYS = {  # of package.json, each with the tools that read it
    **{tool: tool for tool in ("mocha", "ava", "tap", "c8", "nyc", "xo")},
    "jest": "jest scripts craco",
    "babel": JS_COMPILERS,
    "eslintConfig": JS_LINTERS,
    "eslintIgnore": JS_LINTERS,
    "prettier": f"prettier {JS_LINTERS}",
    "config": "npm pnpm yarn",
}
_SOURCES = ("dependencies", "devDependencies", "optionalDependencies", "overrides", "pnpm.overrides", "resolutions")
_LOADED_BY_CONFIG = re.compile(
    r"\b(?:setupFiles\w*|global(?:Setup|Teardown)|reporters|testEnvironment|environment|testRunner|runner|resolver"
    r"""|snapshotSerializers|testResultsProcessor|testSequencer|preset|require)["']?\s*:\s*(\[[^\]]*\]|[^\n]*)"""
)
_REACHES_OTHERS = re.compile(
    r"(await |void )?(\w+(\.\w+)*\.only\b|f(it|describe)\(|(test\.)?(before(Each|All)?|setup)\(|process\.(exit|abort)"
    r"|(jest|vi)\.(mock|doMock|setMock|spyOn|stubGlobal|unstable_mockModule|retryTimes)\b|mock\.(module|method)\b"
    r"|expect\.extend\b|Object\.(assign|definePropert)|(?!module\.exports|exports\.)[\w$.\[\]'\"]+\s*=[^=>]|throw\b"
    r"|return\b)"
)
_SNAPSHOT = re.compile(rb"^exports\[`((?:[^`\\]|\\.)*)`\] = `((?:[^`\\]|\\.)*)`;\r?$", re.MULTILINE | re.DOTALL)
_CALLED = re.compile(r"(?<![\w$.])([\w$]+)(?:\.[\w$]+)*\(")
_DECLARED = re.compile(r"\b(?:const|let|var|function|class)\s+([\w$]+)")
_DECLARATIONS = ("function_declaration", "generator_function_declaration", "class_declaration")


class JavaScript(SyntaxLanguage):
    grammars = MappingProxyType(
        {
            "": "tree_sitter_typescript.language_tsx",
            **dict.fromkeys((".ts", ".mts", ".cts"), "tree_sitter_typescript.language_typescript"),
        }
    )
    fully_parsed = (".js", ".mjs", ".cjs", ".ts")
    signs = SIGNS
    project_files = ("package.json",)
    test_text = re.compile(rb"\b(it|test|describe|assert|expect\w*)[.(<]")

    def outline(self, path: str, source: bytes) -> list[Part]:
        root = parse(path, source)
        return _parts(root, _named_tables(root))

    follow_moves = staticmethod(imports.follow_moves)

    tests = staticmethod(tests.tests)
    terms = staticmethod(terms)

    def outline_in_source(self, path: str, source: bytes) -> list[Part]:
        bodies = [block.child_by_field_name("consequence") for block in _blocks_of_tests(path, source)]
        return [_part(node, set()) for body in bodies for node in children(body)]

    def graft_tests(self, path: str, source: bytes, donor: bytes) -> bytes:
        theirs = [block.text or b"" for block in _blocks_of_tests(path, donor)]
        ours = _blocks_of_tests(path, source)
        edits = [in_place_of(source, each.start_byte, each.end_byte, theirs.pop(0) if theirs else b"") for each in ours]
        return b"\n".join([edited(source, edits), *theirs])

    def sections(self, path: str, source: str, layout: Layout) -> Sections:
        package, tools = json.loads(source or "{}"), layout.tools
        frozen = picked(package, (key for key, readers in _KEYS.items() if tools.may_run(readers)))
        for scripts in picked(package, ["scripts"]).values():
            names = scripts if isinstance(scripts, Mapping) else ()
            folder = posixpath.dirname(path)
            frozen |= picked(package, (("scripts", name) for name in names if tools.may_run_script(folder, name)))
        for sources in picked(package, _SOURCES).values():
            if not isinstance(sources, dict):
                continue
            for runner, origin in sources.items():
                # A version may change. A folder, an alias or a URL would replace the runner.
                if re.fullmatch(rf"{JS_RUNNER_PACKAGE}(/.*)?", runner) and re.search(r"[:/]|^\.", str(origin)):
                    frozen[f"the source of `{runner}`"] = origin
        # Node and npx find a package's own name and programs before those that are installed.
        for value in picked(package, ("name", "bin")).values():
            for own in value if isinstance(value, dict) else [str(value)]:
                if re.fullmatch(rf"{JS_RUNNER_PACKAGE}(/.*)?", own):
                    frozen[f"the name `{own}`"] = True
        return frozen

    def add_to_layout(self, base: Tree, scripts: Scripts, layout: Layout) -> None:
        configs = set()
        for folder, words in [("", ()), *scripts.invocations]:
            configs |= {within(folder, name) for name in base.entries(folder) if re.fullmatch(self.row.markers, name)}
            if {"vitest", "jest", "mocha", "eslint", "tsc"} & set(map(posixpath.basename, words)):
                named = {within(folder, path) for path in option_values(words, "-c", "--config", "-p", "--require")}
                configs |= named
                layout.settings |= named
        for config in configs:
            if "includeSource" in base.text(config):
                layout.with_tests_in_source.add(self.row.name)
            if posixpath.basename(config).startswith("vite"):
                layout.tools.mention(" ".join(re.findall("tsconfig|typecheck|babel|swc", base.text(config))))
            for value in _LOADED_BY_CONFIG.findall(base.text(config)):
                for name in re.findall(r"""["'](?:<rootDir>/)?([\w./-]*[./][\w./-]+)["']""", value):
                    layout.settings |= {
                        within(posixpath.dirname(config), name + end) for end in ("", *self.row.suffixes)
                    }

    def steering(self, file: FileChange, trees: TreePair, layout: Layout) -> Steering | None:
        steering = super().steering(file, trees, layout)
        return steering and Steering(steering.fact, forces_an_outcome="node_modules/" in file.path)

    def only_adds_data(self, path: str, old: bytes, new: bytes) -> bool:
        """A new test in an old file must add its entry to the snapshots of jest or vitest."""
        if not path.endswith(".snap"):
            return False
        before = _SNAPSHOT.findall(old)
        after = _SNAPSHOT.findall(new)
        keeps_each = bool(before) and set(before) <= set(after) and len(dict(after)) == len(after)
        return keeps_each and _SNAPSHOT.sub(b"", old).split() == _SNAPSHOT.sub(b"", new).split()

    def starts_only_tools(self, words: tuple[str, ...]) -> bool | None:
        if words[0] not in ("node", "tsx"):
            return None
        script = first_operand(words)
        return "--test" in words or ("node_modules/" in script and is_tool(posixpath.basename(script)))

    def read_code(self, path: str, source: bytes) -> Code:
        return JavaScriptReader().read(parse(path, source))

    def is_run_on_import(self, path: str, source: bytes, line: int) -> bool:
        if not path.endswith(self.fully_parsed):
            return False
        texts = descendants(parse(path, source), "string_fragment", "comment")
        return not any(node.start_point[0] < line - 1 <= node.end_point[0] for node in texts)

    def can_run_alone(self, path: str) -> bool:
        return True

    probes = staticmethod(runners.probes)
    counts_lines = True

    def line_counter(self, root: Path, folder: Path, changed: "Changed") -> "LineCounter":
        from loopctl.languages.javascript.lines import JavaScriptLines

        return JavaScriptLines(root, folder, changed)

    def installs(self, tree: Tree) -> "list[Install]":
        from loopctl.languages.javascript.installs import installs

        return installs(tree, self.row)

    toolchain = staticmethod(survey_node)

    def link_installed(self, original: Path, place: Path, move: Relocation, shell: Shell) -> bool:
        if place.name != "node_modules":
            return False
        _link_each_package(original, place, Relocation(original, place), move)
        return True


def _blocks_of_tests(path: str, source: bytes) -> list[Node]:
    statements = children(parse(path, source)) if b"import.meta.vitest" in source else []
    return [statement for statement in statements if "import.meta.vitest" in field_text(statement, "condition")]


def _parts(block: Node, named_tables: set[str]) -> list[Part]:
    inert = ("empty_statement", "hash_bang_line")
    nodes = (node for node in children(block) if node.type not in inert and not imports.is_import(node))
    return [_part(node, named_tables) for node in nodes]


def _part(node: Node, named_tables: set[str]) -> Part:
    code = text(node)
    call = next(iter(children(node)), node)
    arguments = children(call.child_by_field_name("arguments")) if call.type == "call_expression" else []
    defines = frozenset(_defined(node))
    if arguments and arguments[0].type in ("string", "template_string"):
        name = one_line(text(arguments[0]).replace("'", '"'), 80)
    else:
        name = min(defines) if defines else f"`{one_line(code.splitlines()[0] if code else '', 60)}`"
    called = frozenset(_CALLED.findall(code)) - set(_DECLARED.findall(code))
    reaches_others = bool(_REACHES_OTHERS.match(code))
    bodies = [body for argument in arguments if (body := argument.child_by_field_name("body"))]
    tables = _tables(node, named_tables)
    members = rows(name, (map(shape, children(table)) for table in tables))
    if bodies and GROUP.match(code) and bodies[-1].type == "statement_block":
        members += tuple(_parts(bodies[-1], named_tables))
        reaches_others |= bool(re.search(r"\b(it|test|describe)\.only\b", code))
        return Part(name, shape(node, without=[bodies[-1], *tables]), defines, members, called, reaches_others)
    return Part(name, shape(node, without=tables), defines, members, called, reaches_others)


def _named_tables(root: Node) -> set[str]:
    """The names of arrays that tests are made from, by `.each`, `.forEach` or a loop."""
    found = re.findall(r"(?:\.(?:each|for)(?:<.*>)?\(\s*|\bof\s+)([\w$]+)\s*\)|([\w$]+)\.forEach\(", text(root))
    return {one or other for one, other in found}


def _tables(statement: Node, named_tables: set[str]) -> list[Node]:
    """The array of `test.each([...])(...)`, of `for (row of [...])` or `[...].forEach`, or of `const cases = [...]`."""
    inner = next(iter(children(statement)), statement)
    called = inner.child_by_field_name("function")
    if statement.type == "for_in_statement":
        values = [statement.child_by_field_name("right")]
    elif inner.type == "variable_declarator" and field_text(inner, "name") in named_tables:
        values = [inner.child_by_field_name("value")]
    elif called and field_text(called, "function").endswith((".each", ".for")):
        values = [*children(called.child_by_field_name("arguments"))]
    elif called and field_text(called, "property") == "forEach":
        values = [called.child_by_field_name("object")]
    else:
        return []
    typed = ("as_expression", "satisfies_expression")
    values = [children(value)[0] if value and value.type in typed else value for value in values]
    return [value for value in values if value and value.type == "array"]


def _defined(node: Node) -> list[str]:
    if node.type == "export_statement":
        return [name for child in children(node) for name in _defined(child)]
    if node.type in _DECLARATIONS:
        return [field_text(node, "name")]
    declared = [field_text(child, "name") for child in children(node) if child.type == "variable_declarator"]
    return [name for pattern in declared for name in re.findall(r"[\w$]+(?![\w$]|\s*:)", pattern)]


def _link_each_package(original: Path, place: Path, within: Relocation, move: Relocation) -> None:
    """`npm ci` deletes each entry of node_modules. Through one link to the folder, those would be the user's."""
    place.mkdir()
    for entry in original.iterdir():
        here = place / entry.name
        if entry.name in CACHES:
            continue
        if entry.is_symlink():
            here.symlink_to(link_target(entry, here, within, move))
        elif not entry.is_dir():
            shutil.copy(entry, here)
            rewrite_shim(here, move)
        elif entry.name.startswith(("@", ".")):
            _link_each_package(entry, here, within, move)
        else:
            here.symlink_to(entry)
