"""Count the lines of Python that run. A tracer would slow every call, and take the place of the project's own."""

import ast
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from loopctl.languages.lines import Changed, Counted, Marks, Statement, owners
from loopctl.languages.probes import joined, link_probe
from loopctl.languages.python.outline import parsed
from loopctl.languages.python.runners import LINES_FOLDER, PROBES


class PythonLines:
    def __init__(self, root: Path, folder: Path, changed: Changed) -> None:
        by_path = {}
        for path, lines in changed.items():
            if module := parsed((root / path).read_bytes()):
                by_path[path] = owners(_statements(module), lines)
        self._marks = Marks(root, folder / LINES_FOLDER, by_path)
        self._marks.tell_probe({path: sorted(set(lines.values())) for path, lines in by_path.items()})
        link_probe(PROBES / "line_marks.py", self._marks.folder / "sitecustomize.py")

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        return {"PYTHONPATH": joined(os.pathsep, str(self._marks.folder), env.get("PYTHONPATH"))}

    def read(self, tracked: Collection[str]) -> Counted | None:
        return self._marks.read()


def _statements(node: ast.AST) -> Iterator[Statement]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and not _does_nothing(child):
            first = min(it.lineno for it in [child, *getattr(child, "decorator_list", ())])
            yield Statement(first, child.end_lineno or first)
        if not isinstance(child, ast.expr) and not _is_never_run_by_tests(child):
            yield from _statements(child)


def _does_nothing(statement: ast.stmt) -> bool:
    """A docstring, `...`, or an import from the future. No mark may stand before the first or the last."""
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Constant)
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def _is_never_run_by_tests(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
