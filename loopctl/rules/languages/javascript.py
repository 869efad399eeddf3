"""JavaScript and TypeScript: vitest, jest, node:test, mocha and the usual linters."""

import json
import posixpath
import re
from collections.abc import Mapping
from typing import Any

from loopctl.rules.languages import javascript_imports
from loopctl.rules.languages.base import ADD_ONLY, Language, Layout, option_values, picked
from loopctl.rules.languages.javascript_imports import SUFFIXES
from loopctl.rules.languages.syntax import Node, children, field_text, parse, shape, text
from loopctl.rules.outline import Part, damage, rows
from loopctl.rules.scripts import Scripts
from loopctl.rules.trees import Tree, TreePair, within
from loopctl.text import one_line
from loopctl.workspace.change import FileChange

_KEYS = "scripts jest mocha ava tap c8 nyc babel eslintConfig eslintIgnore prettier xo config"
_RUNNER = r"@?(?:vitest|vite|jest|babel-jest|ts-jest|expect|chai|mocha|ava|tap|tape|eslint|typescript)"
_SOURCES = ("dependencies", "devDependencies", "optionalDependencies", "overrides", "pnpm.overrides", "resolutions")
_CONFIG = re.compile(r"(vite|vitest|jest)\.config\.\w+|package\.json|\.mocharc\.\w+")
_LOADED_BY_CONFIG = re.compile(
    r"\b(?:setupFiles\w*|global(?:Setup|Teardown)|reporters|testEnvironment|environment|testRunner|runner|resolver"
    r"""|snapshotSerializers|testResultsProcessor|testSequencer|preset|require)["']?\s*:\s*(\[[^\]]*\]|[^\n]*)"""
)
_GROUP = re.compile(r"[xf]?(describe|suite|context)\b|test\.describe\b")
_REACHES_OTHERS = re.compile(
    r"(await |void )?(\w+(\.\w+)*\.only\b|f(it|describe)\(|(test\.)?(before(Each|All)?|setup)\(|process\.(exit|abort)"
    r"|(jest|vi)\.(mock|doMock|setMock|spyOn|stubGlobal|unstable_mockModule|retryTimes)\b|mock\.(module|method)\b"
    r"|expect\.extend\b|Object\.(assign|definePropert)|(?!module\.exports|exports\.)[\w$.\[\]'\"]+\s*=[^=>]|throw\b"
    r"|return\b)"
)
_CALLED = re.compile(r"(?<![\w$.])([\w$]+)(?:\.[\w$]+)*\(")
_DECLARATIONS = ("function_declaration", "generator_function_declaration", "class_declaration")


class JavaScript(Language):
    suffixes = SUFFIXES
    test_name = re.compile(r"[._-](test|spec)(-d)?\.\w+$|(^|/)test(-[^/]*)?\.\w+$")
    settings_name = re.compile(
        r"(^|/)((vite|vitest|jest|babel|eslint|playwright|cypress|ava|karma|prettier)[.-]([\w-]+\.)?"
        r"(config|conf|workspace|projects|setup)(\.[\w-]+)?\.(json|[cm]?[jt]sx?)|setupTests\.\w+"
        r"|\.(babel|swc|mocha|eslint|nyc|c8|tap|prettier|npm|yarn|oxlint)rc(\.\w+)?|\.(eslint|prettier)ignore"
        r"|\.pnpmfile\.cjs|biome\.jsonc?|bunfig\.toml|[tj]sconfig(\.[\w-]+)?\.json|__mocks__/.*"
        rf"|node_modules/(\.bin|{_RUNNER}(-[\w-]+)?)(/.*|\.\w+)?)$"
    )
    uses_tree_sitter = True
    manifests = ("package.json",)

    def outline(self, path: str, source: bytes) -> list[Part]:
        return _parts(parse(path, source))

    follow_moves = staticmethod(javascript_imports.follow_moves)

    def frozen_settings(self, name: str, source: str) -> Mapping[str, Any]:
        package = json.loads(source.removeprefix("\ufeff") or "{}")
        frozen = picked(package, *_KEYS.split())
        for sources in picked(package, *_SOURCES).values():
            for runner, origin in sources.items() if isinstance(sources, dict) else ():
                # A version may change. A folder, an alias or a URL would replace the runner.
                if re.fullmatch(rf"{_RUNNER}(/.*)?", runner) and re.search(r"[:/]|^\.", str(origin)):
                    frozen[f"the source of `{runner}`"] = origin
        # Node and npx find a package's own name and programs before those that are installed.
        for value in picked(package, "name", "bin").values():
            for own in value if isinstance(value, dict) else [str(value)]:
                if re.fullmatch(rf"{_RUNNER}(/.*)?", own):
                    frozen[f"the name `{own}`"] = True
        return frozen

    def survey(self, base: Tree, scripts: Scripts, layout: Layout) -> None:
        configs = set()
        for folder, words in [("", ()), *scripts.invocations]:
            configs |= {within(folder, name) for name in base.entries(folder) if _CONFIG.fullmatch(name)}
            if {"vitest", "jest", "mocha", "eslint", "tsc"} & set(map(posixpath.basename, words)):
                named = {within(folder, path) for path in option_values(words, "-c", "--config", "-p", "--require")}
                configs |= named
                layout.settings |= named
        for config in configs:
            layout.runs_vitest_in_source |= "includeSource" in base.text(config)
            for value in _LOADED_BY_CONFIG.findall(base.text(config)):
                for name in re.findall(r"""["'](?:<rootDir>/)?([\w./-]*[./][\w./-]+)["']""", value):
                    layout.settings |= {within(posixpath.dirname(config), name + end) for end in ("", *SUFFIXES)}

    def objection(self, file: FileChange, trees: TreePair, layout: Layout) -> str | None:
        path = file.path
        if layout.runs_vitest_in_source and path.endswith(SUFFIXES) and not file.is_added:
            old, new = (_tests_in_source(path, tree) for tree in (trees.base, trees.now))
            if harm := damage(old, new):
                return f"The edit of {path} {harm}. {ADD_ONLY}"
        return super().objection(file, trees, layout)


def _tests_in_source(path: str, tree: Tree) -> list[Part]:
    """With their imports, since nothing is laid back over a source file."""
    return [
        _part(node)
        for statement in children(parse(path, tree.read(path) or b""))
        if "import.meta.vitest" in field_text(statement, "condition")
        for node in children(statement.child_by_field_name("consequence"))
    ]


def _parts(block: Node) -> list[Part]:
    inert = ("empty_statement", "hash_bang_line")
    return [
        _part(node) for node in children(block) if node.type not in inert and not javascript_imports.is_import(node)
    ]


def _part(node: Node) -> Part:
    code = text(node)
    call = next(iter(children(node)), node)
    arguments = children(call.child_by_field_name("arguments")) if call.type == "call_expression" else []
    defines = frozenset(_defined(node))
    if arguments and arguments[0].type in ("string", "template_string"):
        name = one_line(text(arguments[0]).replace("'", '"'), 80)
    else:
        name = min(defines) if defines else f"`{one_line(code.splitlines()[0] if code else '', 60)}`"
    called = frozenset(_CALLED.findall(code))
    reaches_others = bool(_REACHES_OTHERS.match(code))
    bodies = [body for argument in arguments if (body := argument.child_by_field_name("body"))]
    tables = _tables(call)
    members = rows(name, (map(shape, children(table)) for table in tables))
    if bodies and _GROUP.match(code) and bodies[-1].type == "statement_block":
        members += tuple(_parts(bodies[-1]))
        reaches_others |= bool(re.search(r"\b(it|test|describe)\.only\b", code))
        return Part(name, shape(node, without=[bodies[-1], *tables]), defines, members, called, reaches_others)
    return Part(name, shape(node, without=tables), defines, members, called, reaches_others)


def _tables(call: Node) -> list[Node]:
    """The array of `test.each([...])(...)`."""
    each = call.child_by_field_name("function")
    if each is None or not field_text(each, "function").endswith((".each", ".for")):
        return []
    return [node for node in children(each.child_by_field_name("arguments")) if node.type == "array"]


def _defined(node: Node) -> list[str]:
    if node.type == "export_statement":
        return [name for child in children(node) for name in _defined(child)]
    if node.type in _DECLARATIONS:
        return [field_text(node, "name")]
    declared = [field_text(child, "name") for child in children(node) if child.type == "variable_declarator"]
    return [name for pattern in declared for name in re.findall(r"[\w$]+(?![\w$]|\s*:)", pattern)]
