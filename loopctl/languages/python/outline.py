"""The parts of a Python test file."""

import ast
import builtins
import re
import warnings
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

from loopctl.languages.outline import Part, rows
from loopctl.text import one_line

Function = ast.FunctionDef | ast.AsyncFunctionDef
_IMPORTS = (ast.Import, ast.ImportFrom)
_HOOK = re.compile(
    r"pytestmark|pytest_\w+|load_tests|__test__|__unittest_\w+|__getattr\w*|failureException|run|fail|assert[A-Z]\w*"
    r"|(async)?[sS]et[uU]p(_?([mM]odule|[cC]lass|method|function))?"
)
_MEDDLING_CALL = re.compile(r"(.*\.)?(_?exit|quit|skip|xfail|setattr|delattr|exec|globals|vars|patch|settrace)")


def parsed(text: bytes | str) -> ast.Module | None:
    """None also for code that needs a later Python than ours."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def line_starts(text: bytes) -> list[int]:
    """The offsets from which `ast` counts its columns."""
    starts = [0, *accumulate(map(len, text.splitlines(keepends=True)))]
    starts[0] = len(BOM_UTF8) if text.startswith(BOM_UTF8) else 0
    return starts


@lru_cache(maxsize=4)
def outline(text: bytes) -> list[Part]:
    module = parsed(text)
    if module is None:
        return []
    imported = {
        (alias.asname or alias.name) for node in module.body if isinstance(node, _IMPORTS) for alias in node.names
    }
    return _parts(module.body, frozenset(imported | set(dir(builtins))), "")


def without_imports(module: ast.Module) -> str:
    """All the rest of its code, as text to compare. The module is changed."""
    return ast.dump(_WithoutImports().generic_visit(module))


def _parts(body: Sequence[ast.stmt], outside: frozenset[str], scope: str) -> list[Part]:
    return [_part(node, outside, scope) for node in body if not _is_inert(node)]


def _is_inert(node: ast.stmt) -> bool:
    """Imports, also inside `try` or `if`, and what does nothing."""
    if isinstance(node, ast.If | ast.Try):
        handlers = [inner for handler in getattr(node, "handlers", ()) for inner in handler.body]
        return all(map(_is_inert, [*node.body, *node.orelse, *getattr(node, "finalbody", ()), *handlers]))
    return _is_docstring(node) or isinstance(node, (*_IMPORTS, ast.Pass))


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and ">>>" not in ast.dump(node)


def _part(node: ast.stmt, outside: frozenset[str], scope: str) -> Part:
    defines = frozenset(_defined(node))
    used = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)} & outside
    is_hook = any(map(_HOOK.fullmatch, defines if scope else defines - {"run", "fail"}))
    if isinstance(node, ast.ClassDef):
        head = (node.name, *map(ast.dump, [*node.decorator_list, *node.bases, *node.keywords]))
        members = tuple(_parts(node.body, frozenset(), f"{scope}{node.name}."))
        return Part(scope + node.name, head, defines, members, frozenset(used))
    if isinstance(node, Function):
        fixtures = {argument.arg for argument in node.args.args} if node.name.startswith("test") else set()
        is_automatic = any("autouse=True" in ast.unparse(decorator) for decorator in node.decorator_list)
        table = rows(scope + node.name, _take_tables(node))
        _take_hints(node)
        shape = ast.dump(_WithoutImports().generic_visit(node))
        return Part(scope + node.name, shape, defines, table, frozenset(used | fixtures), is_hook or is_automatic)
    name = scope + min(defines) if defines else f"`{one_line(ast.unparse(node), 60)}`"
    if isinstance(node, ast.If) and "__main__" in ast.unparse(node.test):
        return Part(name, ast.dump(node.test), members=tuple(_parts(node.body, outside, scope)))
    return Part(name, ast.dump(node), defines, (), frozenset(used), is_hook or _meddles(node))


def _take_tables(function: Function) -> Iterator[list[str]]:
    """Take the rows out of each `parametrize`."""
    for decorator in function.decorator_list:
        match decorator:
            case ast.Call(func=ast.Attribute(attr="parametrize"), args=[_, ast.List() | ast.Tuple() as table, *_]):
                yield [ast.dump(row) for row in table.elts]
                table.elts = []


def _take_hints(function: Function) -> None:
    """Take out its docstring and the types in its signature."""
    function.returns, function.body = None, [node for node in function.body if not _is_docstring(node)]
    for argument in ast.walk(function.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None


def _defined(node: ast.AST) -> Iterator[str]:
    if isinstance(node, Function | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load) and node.id != "_":
        yield node.id
    elif not isinstance(node, ast.comprehension | ast.Lambda):
        for child in ast.iter_child_nodes(node):
            yield from _defined(child)


def _meddles(node: ast.AST) -> bool:
    """Whether running the statement leaves the file, or alters something that is already there."""
    if isinstance(node, Function | ast.Lambda):
        return False
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return True
    if isinstance(node, ast.Raise) or (isinstance(node, ast.Call) and _MEDDLING_CALL.fullmatch(ast.unparse(node.func))):
        return True
    return any(map(_meddles, ast.iter_child_nodes(node)))


class _WithoutImports(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> ast.AST | None:
        return None if isinstance(node, _IMPORTS) else self.generic_visit(node)
