"""A conftest.py is support for the tests while it holds plain fixtures and helpers, and a plugin beyond that."""

import ast
import posixpath
import re
from collections import Counter

from loopctl.languages.base import Steering
from loopctl.languages.outline import Part, reach
from loopctl.languages.python.imports import follow_moves
from loopctl.languages.python.outline import Function, outline, parsed
from loopctl.languages.python.tests import is_fixture
from loopctl.workspace.files import parents
from loopctl.workspace.trees import TreePair

_FORCES_AN_OUTCOME = re.compile(
    r"\bpytest_(runtest_(makereport|call|protocol|logreport)|runtestloop|pyfunc_call|sessionfinish|cmdline_main"
    r"|report_teststatus|make_collect_report)\b|\b_exit\(|\bexitstatus\s*=|pytest\.exit\(|\b_pytest\.\w+\.[\w.]+\s*="
)
_READ_BY_PYTEST = re.compile(r"pytest_\w+|collect_ignore\w*")
_BUILT_IN = re.compile(
    r"cap(sys|fd)(binary)?|caplog|monkeypatch|recwarn|request|pytestconfig|tmp(_path|dir)(_factory)?"
)


def steering(path: str, trees: TreePair) -> Steering | None:
    old, new = follow_moves(path, trees) if trees.base.has(path) else b"", trees.now.read(path) or b""
    before, after = (set(_FORCES_AN_OUTCOME.findall(text.decode(errors="replace"))) for text in (old, new))
    forces = after - before
    what = _what_steers(path, old, new, trees) or ("reaches into pytest" if forces else None)
    return Steering(f"{path} sets up pytest, and the edit {what}", bool(forces)) if what else None


def _what_steers(path: str, old: bytes, new: bytes, trees: TreePair) -> str | None:
    old_module, new_module = parsed(old), parsed(new)
    if old_module is None or new_module is None:
        return "cannot be read"
    folder = posixpath.join(posixpath.dirname(path), "")
    has_old_tests = any(p.startswith(folder) and p.endswith(".py") and trees.is_test_file(p) for p in trees.base.files)
    before, after = ([part for part in outline(text) if _steers(part, has_old_tests)] for text in (old, new))
    for verb, parts, others in (("adds or changes", after, before), ("removes", before, after)):
        known = {(part.shape, part.members) for part in others}
        if unmatched := [part for part in parts if (part.shape, part.members) not in known]:
            return f"{verb} {unmatched[0].name}"
    if imported := _imported_plugins(new_module) - _imported_plugins(old_module):
        return f"imports {min(imported)}"
    if not has_old_tests:
        return None
    above = [posixpath.join(each, "conftest.py") for each in (*parents(path), "")[1:]]
    outer = {name for each in above for name in _fixtures(parsed(trees.base.read(each) or b""))}
    added = _fixtures(new_module) - _fixtures(old_module)
    if shadowed := [name for name in added if name in outer or _BUILT_IN.fullmatch(name)]:
        return f"redefines {min(shadowed)}"
    return reach(outline(old), outline(new))


def _steers(part: Part, has_old_tests: bool) -> bool:
    """A hook reaches every test. An automatic fixture, or a statement that acts, reaches those of its folder."""
    is_a_call = not part.defines and not part.members
    return any(map(_READ_BY_PYTEST.fullmatch, part.defines)) or (has_old_tests and (part.reaches_others or is_a_call))


def _imported_plugins(module: ast.Module) -> Counter[str]:
    imports = (node for node in ast.walk(module) if isinstance(node, ast.ImportFrom))
    names = ((node.module, alias.asname or alias.name) for node in imports for alias in node.names)
    return Counter(f"{name} from {origin}" for origin, name in names if name == "*" or _READ_BY_PYTEST.fullmatch(name))


def _fixtures(module: ast.Module | None) -> Counter[str]:
    if module is None:
        return Counter()
    return Counter(node.name for node in module.body if isinstance(node, Function) and is_fixture(node))
