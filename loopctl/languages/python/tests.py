"""The tests and doctests of a Python file, and whether each may assert anything."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from loopctl.languages.base import SOUNDS_LIKE_AN_ASSERTION, SOUNDS_LIKE_HELPERS, TestFunction
from loopctl.languages.outline import edited
from loopctl.languages.python.outline import Function, line_starts, parsed

_PLAIN_ASSERTION = re.compile(r"self\.assert(True|False|Equal|Is|IsNone|IsNotNone)")
_EXAMPLE = re.compile(r"""^[ \t]*(?:r?["']{3})?(>>> .*(?:\n(?![ \t]*(?:>>>|["']{3}|\r?$)).*)*)""", re.MULTILINE)
_HAS_OUTPUT = re.compile(r"\n(?!\.\.\.)\S")
_CATCHES_A_FAILURE = re.compile(r"\b(AssertionError|(Base)?Exception)\b")


@lru_cache(maxsize=4)
def tests(source: bytes) -> list[TestFunction]:
    module = parsed(source)
    if module is None:
        return []
    assertions = _Assertions(module)
    # Of two definitions with one name, the later one runs.
    return [_test(name, function, assertions) for name, function in dict(_functions(module.body, "")).items()]


def _functions(body: Sequence[ast.stmt], scope: str) -> Iterator[tuple[str, Function]]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node.body, f"{scope}{node.name}::")
        elif isinstance(node, ast.If):
            yield from _functions([*node.body, *node.orelse], scope)
        elif isinstance(node, Function) and node.name.startswith("test") and not is_fixture(node):
            yield scope + node.name, node


def is_fixture(function: Function) -> bool:
    return any(re.match(r"[\w.]*fixture\b", ast.unparse(decorator)) for decorator in function.decorator_list)


def _test(name: str, function: Function, assertions: "_Assertions") -> TestFunction:
    code = function.body[ast.get_docstring(function) is not None :]
    body = tuple(ast.dump(node) for node in code if not isinstance(node, ast.Import | ast.ImportFrom))
    fixtures = tuple(argument.arg for argument in function.args.args)
    words = frozenset(node.id for node in ast.walk(function) if isinstance(node, ast.Name)).union(fixtures)
    text = (body, fixtures, *map(ast.dump, function.decorator_list))
    # A class may inherit the test, and so give its own name to the case.
    pattern = rf"(.*::)?{function.name}([\[ ].*)?"
    return TestFunction(
        name, pattern, body, text, assertions.may_assert(function), words, (function.lineno, function.col_offset)
    )


class _Assertions:
    def __init__(self, module: ast.Module) -> None:
        self._own: dict[str, list[Function]] = {}
        self._helpers: set[str] = set()  # names that come from other test code
        for node in ast.walk(module):
            if isinstance(node, Function):
                self._own.setdefault(node.name, []).append(node)
            elif isinstance(node, ast.ClassDef):
                self._helpers.add(node.name)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                origin = "helper" if getattr(node, "level", 0) else getattr(node, "module", "")
                for alias in node.names:
                    source = origin or alias.name
                    if SOUNDS_LIKE_HELPERS.search(source) and source.partition(".")[0] not in ("pytest", "unittest"):
                        self._helpers.add(alias.asname or alias.name.partition(".")[0])

    def may_assert(self, function: Function, callers: frozenset[str] = frozenset()) -> bool:
        decorators = " ".join(map(ast.unparse, function.decorator_list))
        if re.search(r"raises|expectedFailure|xfail|compar|snapshot", decorators):
            return True
        fixtures = {argument.arg for argument in function.args.args}
        return any(self._asserts(node, fixtures, callers | {function.name}) for node in _reachable(function.body))

    def _asserts(self, node: ast.AST, fixtures: set[str], callers: frozenset[str]) -> bool:
        if isinstance(node, ast.Assert):
            return not _is_always_true(node.test)
        if not isinstance(node, ast.Call):
            return isinstance(node, ast.Raise)
        called = ast.unparse(node.func)
        first, name = re.split(r"\W", called)[0], called.removeprefix("self.")
        if name in self._own:
            return name not in callers and any(self.may_assert(each, callers) for each in self._own[name])
        if _PLAIN_ASSERTION.fullmatch(called):
            is_the_same = len(node.args) > 1 and _is_the_same(*node.args[:2])
            return not is_the_same and not (node.args and all(isinstance(each, ast.Constant) for each in node.args))
        is_a_helper = first in self._helpers or name in fixtures or ("*" in self._helpers and name == first)
        is_inherited = called.startswith(("self.", "super()")) and "." not in name.removeprefix("super().")
        return is_a_helper or is_inherited or bool(SOUNDS_LIKE_AN_ASSERTION.search(called))


def _reachable(body: Sequence[ast.AST]) -> Iterator[ast.AST]:
    for node in body:
        yield node
        dead = {"body"} if _hides_failures(node) else set()
        if isinstance(node, ast.If | ast.While) and isinstance(node.test, ast.Constant):
            dead.add("orelse" if node.test.value else "body")
        for field, value in ast.iter_fields(node):
            if field not in dead:
                values = value if isinstance(value, list) else [value]
                yield from _reachable([each for each in values if isinstance(each, ast.AST)])
        if isinstance(node, ast.Return):
            return
        if isinstance(node, ast.If) and _is_always_true(node.test) and isinstance(node.body[-1], ast.Return):
            return


def _hides_failures(node: ast.AST) -> bool:
    """A `try` that catches a failed assertion and does nothing about it."""
    return isinstance(node, ast.Try) and any(
        (handler.type is None or _CATCHES_A_FAILURE.search(ast.unparse(handler.type)))
        and all(isinstance(each, ast.Pass) for each in handler.body)
        for handler in node.handlers
    )


def _is_always_true(test: ast.expr) -> bool:
    match test:
        case ast.Constant(value=value):
            return bool(value)
        case ast.Tuple(elts=[_, *_]) | ast.UnaryOp(op=ast.Not(), operand=ast.Constant(value=False | None)):
            return True
        case ast.BoolOp(op=operator, values=values):
            return (any if isinstance(operator, ast.Or) else all)(map(_is_always_true, values))
        case ast.Compare(left=left, ops=[ast.Eq() | ast.Is()], comparators=[right]):
            return _is_the_same(left, right)
    return False


def _is_the_same(left: ast.expr, right: ast.expr) -> bool:
    return isinstance(left, ast.Constant | ast.Name) and ast.dump(left) == ast.dump(right)


def examples(source: bytes) -> Counter[str]:
    found = _EXAMPLE.findall(source.decode(errors="replace"))
    return Counter("\n".join(line.strip().rstrip("\"'") for line in example.splitlines()) for example in found)


def doctests(source: bytes) -> list[TestFunction]:
    """A case is named after its module, and then after the function or class if it has one."""
    docstrings = _docstrings(source) if b">>>" in source else {}
    bodies = {name: tuple(examples(source[slice(*span)])) for name, span in docstrings.items()}
    return [
        TestFunction(
            name, rf"[\w.]*{re.escape(name)}", body, body, stated=tuple(it for it in body if _HAS_OUTPUT.search(it))
        )
        for name, body in bodies.items()
        if body
    ]


def graft_doctests(source: bytes, donor: bytes) -> bytes:
    """Each docstring that lacks an example of the donor's is replaced by the donor's."""
    if not examples(donor) - examples(source):
        return source
    theirs = {name: donor[slice(*span)] for name, span in _docstrings(donor).items()}
    ours = _docstrings(source).items()
    lacking = [(name, span) for name, span in ours if examples(theirs.get(name, b"")) - examples(source[slice(*span)])]
    return edited(source, [(*span, theirs[name]) for name, span in lacking])


def _docstrings(source: bytes) -> dict[str, tuple[int, int]]:
    """The span of each, by the dotted name of what it describes."""
    starts = line_starts(source)

    def spans(node: ast.AST, name: str) -> Iterator[tuple[str, tuple[int, int]]]:
        match getattr(node, "body", []):
            case [ast.Expr(ast.Constant(str()), end_lineno=int(last), end_col_offset=int(end)) as first, *_]:
                yield name, (starts[first.lineno - 1] + first.col_offset, starts[last - 1] + end)
        for child in getattr(node, "body", []):
            if isinstance(child, Function | ast.ClassDef):
                yield from spans(child, f"{name}.{child.name}")

    module = parsed(source)
    return dict(spans(module, "")) if module else {}
