"""A Python test file as terms."""

import ast
from collections.abc import Mapping, Sequence

from loopctl.languages.base import Span
from loopctl.languages.python.outline import Function, parsed
from loopctl.languages.terms import MOST_NESTED, NOTHING, Kind, Term, call

_OPERATORS = {
    "assertEqual": "Eq",
    "assertNotEqual": "NotEq",
    "assertIs": "Is",
    "assertIsNot": "IsNot",
    "assertIn": "In",
    "assertNotIn": "NotIn",
}


def terms(source: bytes, tests: Mapping[Span, str]) -> Term | None:
    module = parsed(source)
    return _Reader(module, tests).read(module) if module else None


class _Reader:
    def __init__(self, module: ast.Module, tests: Mapping[Span, str]) -> None:
        self._tests = tests
        self._depth = 0
        imports = (alias for node in ast.walk(module) if isinstance(node, ast.Import) for alias in node.names)
        # `calc.add` is the same as an imported `add`.
        self._owners = {"self", "cls", *(alias.asname or alias.name.partition(".")[0] for alias in imports)}

    def read(self, node: ast.AST | None) -> Term:
        if node is None or self._depth > MOST_NESTED:
            return NOTHING
        self._depth += 1
        term = self._statement(node) if isinstance(node, ast.stmt | ast.Module) else self._expression(node)
        self._depth -= 1
        if term is not NOTHING:
            term.line = getattr(node, "lineno", 0)
        return term

    def _all(self, kind: Kind, nodes: Sequence[ast.AST | None], word: str = "") -> Term:
        return Term(kind, word, [self.read(node) for node in nodes])

    def _statement(self, node: ast.stmt | ast.Module) -> Term:
        match node:
            case ast.Module() | ast.ClassDef():
                return self._all(Kind.SCOPE, node.body)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                return self._function(node)
            case ast.Expr():
                return self.read(node.value)
            case ast.Assert():
                return call("assert", [self.read(node.test)])
            case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
                return self._all(Kind.BINDING, [target, node.value])
            case ast.AugAssign():
                return self._all(Kind.BINDING, [node.target, ast.BinOp(node.target, node.op, node.value)])
            case ast.If() | ast.While():
                outcomes = [self._all(Kind.BLOCK, body) for body in (node.body, node.orelse)]
                return Term(Kind.BRANCH, "", [self.read(node.test), *outcomes])
            case ast.For() | ast.AsyncFor():
                body = self._all(Kind.BLOCK, [*node.body, *node.orelse])
                return Term(Kind.LOOP, "", [self.read(node.target), self.read(node.iter), body])
            case ast.With() | ast.AsyncWith():
                return self._with(node)
            case ast.Try():
                handlers = [self._all(Kind.BLOCK, handler.body) for handler in node.handlers]
                attempt = Term(Kind.TRY, "", [self._all(Kind.BLOCK, node.body), *handlers])
                return Term(Kind.BLOCK, "", [attempt, self._all(Kind.BLOCK, [*node.orelse, *node.finalbody])])
            case ast.Return() | ast.Break() | ast.Continue():
                return self._all(Kind.EXIT, list(ast.iter_child_nodes(node)))
            case ast.Raise():
                return self._all(Kind.RAISE, [node.exc])
        return self._expression(node)

    def _expression(self, node: ast.AST) -> Term:
        match node:
            case ast.Name():
                return Term(Kind.NAME, node.id)
            case ast.Constant(value=str(value)):
                return Term(Kind.STRING, value)
            case ast.Constant(value=int(value)):
                return Term(Kind.OTHER, f"{type(value).__name__} {value:x}")  # a huge one has no decimal form
            case ast.Constant():
                return Term(Kind.OTHER, repr(node.value))
            case ast.Attribute(value=ast.Name(id=owner)) if owner in self._owners:
                return Term(Kind.NAME, node.attr)
            case ast.Attribute():
                return self._all(Kind.MEMBER, [node.value], node.attr)
            case ast.Call(func=ast.Attribute(attr=name), args=[left, right, *_]) if name in _OPERATORS:
                parts = [self.read(left), Term(Kind.OTHER, _OPERATORS[name]), self.read(right)]
                return call("assert", [Term(Kind.OTHER, "Compare", parts)])
            case ast.Call(func=ast.Attribute(attr="assertTrue"), args=[value, *_]):
                return call("assert", [self.read(value)])
            case ast.Call(func=ast.Attribute(value=ast.Name(id="pytest"), attr="param")):
                return self._all(Kind.TABLE, node.args) if len(node.args) != 1 else self.read(node.args[0])
            case ast.Call():
                return self._all(Kind.CALL, [node.func, *node.args, *node.keywords])
            case ast.keyword():
                return self._all(Kind.PAIR, [node.value], node.arg or "**")
            case ast.List() | ast.Tuple() | ast.Set():
                return self._all(Kind.TABLE, node.elts, type(node).__name__ if isinstance(node, ast.Set) else "")
            case ast.Dict():
                pairs = zip(node.keys, node.values, strict=True)
                return Term(Kind.TABLE, "Dict", [self._all(Kind.OTHER, pair) for pair in pairs])
            case ast.Lambda():
                return Term(Kind.FUNCTION, "", [_parameters(node.args), self.read(node.body)])
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                targets = self._all(Kind.TABLE, [each.target for each in node.generators])
                return Term(Kind.FUNCTION, "", [targets, self._all(Kind.OTHER, [node.elt, *node.generators])])
        inner = [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr_context)]
        return self._all(Kind.OTHER, inner, type(node).__name__)

    def _function(self, node: Function) -> Term:
        body = self._all(Kind.BLOCK, node.body[ast.get_docstring(node) is not None :])
        name = self._tests.get((node.lineno, node.col_offset))
        if name is None:
            if len(node.body) == 1 and isinstance(node.body[0], ast.Return) and _is_literal(node.body[0].value):
                return Term(Kind.BINDING, "", [Term(Kind.NAME, node.name), body.parts[0].parts[0]])
            return Term(Kind.FUNCTION, node.name, [_parameters(node.args), body])
        # A test's parameters are fixtures, which go by their names, or the columns of its tables.
        for decorator in node.decorator_list:
            match decorator:
                case ast.Call(func=ast.Attribute(attr="parametrize"), args=[columns, table, *_]):
                    body = Term(Kind.LOOP, "", [_columns(columns), self.read(table), body])
        return Term(Kind.TEST, name, [body])

    def _with(self, node: ast.With | ast.AsyncWith) -> Term:
        body = self._all(Kind.BLOCK, node.body)
        for item in reversed(node.items):
            manager = self.read(item.context_expr)
            name = manager.parts[0].word if manager.kind is Kind.CALL else ""
            if name == "suppress":
                body = Term(Kind.TRY, "", [body, NOTHING])
            elif name in ("raises", "assertRaises", "assertRaisesRegex") and body.parts:
                # What must raise is the last statement.
                *before, last = body.parts
                manager.parts = [*manager.parts, last.parts[-1] if last.kind is Kind.BINDING else last]
                return Term(Kind.BLOCK, "", [*before, Term(Kind.BINDING, "", [self.read(item.optional_vars), manager])])
            body = Term(Kind.BLOCK, "", [Term(Kind.BINDING, "", [self.read(item.optional_vars), manager]), body])
        return body


def _parameters(arguments: ast.arguments) -> Term:
    names = [each.arg for each in (*arguments.posonlyargs, *arguments.args) if each.arg not in ("self", "cls")]
    return Term(Kind.TABLE, "", [Term(Kind.NAME, name) for name in names])


def _columns(node: ast.expr) -> Term:
    strings = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str))
    return Term(Kind.TABLE, "", [Term(Kind.NAME, name.strip()) for each in strings for name in each.split(",")])


def _is_literal(node: ast.expr | None) -> bool:
    return node is not None and not any(isinstance(inner, ast.Call | ast.Name) for inner in ast.walk(node))
