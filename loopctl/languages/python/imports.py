"""Let the imports of a Python test file follow source that has moved."""

import ast
import posixpath
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from loopctl.languages.outline import Edit, edited
from loopctl.languages.python.outline import Function, line_starts, parsed, without_imports
from loopctl.workspace.trees import Tree, TreePair

_TAKES_A_DOTTED_NAME = re.compile(r"\b(patch|dict|setattr|delattr|import_module|importorskip)$")


@dataclass(frozen=True)
class _Import:
    module: str  # with its leading dots
    name: str | None  # None for `import module`
    alias: str | None
    node: ast.stmt = field(compare=False)

    @property
    def local(self) -> str:
        return self.alias or self.name or self.module

    @property
    def dotted(self) -> str:
        return f"{self.module}{'' if self.module.endswith('.') else '.'}{self.name}" if self.name else self.module

    def __str__(self) -> str:
        start = f"from {self.module} import {self.name}" if self.name else f"import {self.module}"
        return f"{start} as {self.alias}" if self.alias else start


def follow_moves(path: str, trees: TreePair) -> bytes:
    text = trees.base.read(path) or b""
    old, new = parsed(text), parsed(trees.now.read(path) or b"")
    if old is None or new is None:
        return text
    before, after = _imports(old), _imports(new)
    moves: dict[_Import, _Import] = {}
    for gone in (one for one in before if one not in after and _is_lost(one, path, trees)):
        candidates = [one for one in after if one not in before and _leads_to_source(one, path, trees)]
        successors = [one for one in candidates if one.local == gone.local]
        if not successors and _files(gone.dotted, path, trees.base):  # a module, now known by another name
            successors = [one for one in candidates if _is_a_new_module(one, path, trees) and one not in moves.values()]
        if successors:
            moves[gone] = successors[0]
    return edited(text, _edits(text, old, before, moves, path, trees)) if moves else text


def only_follows_moves(path: str, trees: TreePair) -> bool:
    """For a plugin, of which any other edit changes the settings."""
    old, new = trees.base.read(path), trees.now.read(path)
    if old is None or new is None:
        return False
    followed = follow_moves(path, trees)
    expected, actual = parsed(followed), parsed(new)
    if expected is None or actual is None or followed == old:
        return False
    return set(_imports(expected)) == set(_imports(actual)) and without_imports(expected) == without_imports(actual)


def _imports(module: ast.Module) -> list[_Import]:
    found = []
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            found += [_Import(alias.name, None, alias.asname, node) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            source = "." * node.level + (node.module or "")
            found += [_Import(source, alias.name, alias.asname, node) for alias in node.names]
    return found


def _files(module: str, importer: str, tree: Tree) -> list[str]:
    """Those that could be the module. The import path is not known, so any folder that is no package may be on it."""
    level = len(module) - len(module.lstrip("."))
    stem = module[level:].replace(".", "/")
    if level:
        stem = posixpath.normpath(posixpath.join(importer, *[".."] * level, stem))
        return [path for path in (f"{stem}.py", f"{stem}/__init__.py") if tree.has(path)]
    return [
        path
        for end in (f"/{stem}.py", f"/{stem}/__init__.py")
        for path in tree.files
        if f"/{path}".endswith(end) and (path == end[1:] or not tree.has(f"{path[: -len(end)]}/__init__.py"))
    ]


def _provides(tree: Tree, path: str, name: str | None) -> bool:
    if not tree.has(path) or name in (None, "*"):
        return tree.has(path)
    module = parsed(tree.read(path) or b"")
    if module is None:
        return True
    names = {one.local for one in _imports(module)}
    for node in module.body:
        if isinstance(node, Function | ast.ClassDef):
            names.add(node.name)
        else:
            names |= {getattr(inner, "name", None) or getattr(inner, "id", "") for inner in ast.walk(node)}
    return bool(names & {name, "*", "__getattr__"})


def _is_lost(one: _Import, importer: str, trees: TreePair) -> bool:
    as_a_module = _files(one.dotted, importer, trees.base)
    files, name = (as_a_module, None) if as_a_module else (_files(one.module, importer, trees.base), one.name)
    files = [path for path in files if not trees.is_test_file(path)]
    # calc.py may have become calc/__init__.py, which the same import finds.
    successors = [re.sub(r"(/__init__)?\.py$", end, path) for path in files for end in (".py", "/__init__.py")]
    had_it = any(_provides(trees.base, path, name) or not trees.now.has(path) for path in files)
    return had_it and not any(_provides(trees.now, path, name) for path in successors)


def _leads_to_source(one: _Import, importer: str, trees: TreePair) -> bool:
    files = _files(one.dotted, importer, trees.now) or _files(one.module, importer, trees.now)
    is_standard = one.module.partition(".")[0] in sys.stdlib_module_names
    return bool(files) and not is_standard and not any(map(trees.is_test_file, files))


def _is_a_new_module(one: _Import, importer: str, trees: TreePair) -> bool:
    return any(not trees.base.has(path) for path in _files(one.dotted, importer, trees.now))


def _edits(
    text: bytes, module: ast.Module, imports: list[_Import], moves: dict[_Import, _Import], path: str, trees: TreePair
) -> Iterator[Edit]:
    starts = line_starts(text)

    def replaced(node: ast.stmt | ast.expr, code: str) -> Edit:
        last = node.end_lineno or node.lineno
        return starts[node.lineno - 1] + node.col_offset, starts[last - 1] + (node.end_col_offset or 0), code.encode()

    for node in {one.node for one in imports if one in moves}:
        statements = [str(moves.get(one, one)) for one in imports if one.node is node]
        padding = " \\\n" * ((node.end_lineno or node.lineno) - node.lineno)  # later lines keep their numbers
        yield replaced(node, "; ".join(statements).replace("import ", f"import {padding}", 1))
    names = {old.local: new.local for old, new in moves.items() if old.local != new.local}
    dotted = {old.dotted: new.dotted for old, new in moves.items()}
    dotted |= {old.module: new.module for old, new in moves.items() if not _files(old.module, path, trees.now)}
    for inner in ast.walk(module):
        if names and isinstance(inner, ast.Name | ast.Attribute) and ast.unparse(inner) in names:
            yield replaced(inner, names[ast.unparse(inner)])
        elif isinstance(inner, ast.Call) and inner.args and _TAKES_A_DOTTED_NAME.search(ast.unparse(inner.func)):
            target = inner.args[0]
            if isinstance(target, ast.Constant) and isinstance(target.value, str):
                for old in (old for old in dotted if f"{target.value}.".startswith(f"{old}.")):
                    yield replaced(target, repr(dotted[old] + target.value[len(old) :]))
