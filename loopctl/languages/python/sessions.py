"""The commands of tox's environments and nox's sessions. They are read, since running them installs a whole matrix."""

import ast
import re
import shlex
from collections.abc import Iterator
from typing import Any

from loopctl.languages.invocations import NEEDS_MORE, Invocation
from loopctl.languages.python.outline import parsed
from loopctl.languages.toolchain import Package, read_ini, read_text, read_toml, table
from loopctl.languages.tracing import in_one_job, trace
from loopctl.system.shell_syntax import UNKNOWN
from loopctl.system.shell_walk import ROOT, absolute

_Session = tuple[str, list[str], dict[str, str]]  # its name, its commands and its variables
_OF_A_GUARD = re.compile(r"lint|style|typ|mypy|ruff|flake8|pyright|check|qa")
_FOR_SOME_FACTORS = re.compile(r"[\w!{},.-]+:\s")


def session_invocations(package: Package) -> list[Invocation]:
    found: list[Invocation] = []
    for name, commands, variables in (*_tox(package), *_nox(package)):
        if not NEEDS_MORE.search(name):
            found += in_one_job(trace(package.sources, package.path, "\n".join(commands), variables), is_in_ci=False)
    return found


def _tox(package: Package) -> Iterator[_Session]:
    here = absolute(ROOT, package.path)
    sections = read_ini(package.folder / "setup.cfg") | read_ini(package.folder / "tox.ini")
    for name, section in sorted(sections.items()):
        if name == "testenv" or (name.startswith("testenv:") and _OF_A_GUARD.search(name)):
            settings = (line.partition("=") for line in _lines(section.get("setenv") or section.get("set_env")))
            variables = {key.strip(): _substituted(value.strip(), here) for key, _, value in settings}
            commands = [f"cd {folder}" for folder in _lines(section.get("changedir") or section.get("change_dir"))]
            commands += [line.lstrip("-! ") for line in _lines(section.get("commands"))]
            yield name, [_substituted(line, here) for line in commands], variables
    tox = read_toml(package.folder / "tox.toml") or table(read_toml(package.folder / "pyproject.toml"), "tool", "tox")
    guards = {name: table(tox, "env", name) for name in table(tox, "env") if _OF_A_GUARD.search(name)}
    for name, environment in {"": table(tox, "env_run_base"), **guards}.items():
        written = table(environment, "set_env")
        variables = {key: _substituted(value, here) for key, value in written.items() if isinstance(value, str)}
        lines = [
            shlex.join(_substituted(word, here) for word in _words(it)) for it in _list(environment.get("commands"))
        ]
        yield name, lines, variables


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _words(command: object) -> Iterator[str]:
    for word in _list(command):
        yield from [word] if isinstance(word, str) else map(str, _list(table(word).get("default")))


def _lines(text: str | None) -> list[str]:
    lines = (line.strip() for line in (text or "").replace("\\\n", " ").splitlines())
    return [line for line in lines if line and not _FOR_SOME_FACTORS.match(line)]


def _substituted(text: str, here: str) -> str:
    def value(found: re.Match[str]) -> str:
        name, _, rest = found[1].partition(":")
        if name == "env":
            return rest.partition(":")[2] if ":" in rest else UNKNOWN
        known = {"posargs": rest, "toxinidir": here, "toxroot": here, "envpython": "python", "/": "/", "": ":"}
        return known.get(name.replace("_", ""), UNKNOWN)

    count = 1
    while count:
        text, count = re.subn(r"\{([^{}]*)\}", value, text.replace("[]", ""))
    return text


def _nox(package: Package) -> Iterator[_Session]:
    module = parsed(read_text(package.folder / "noxfile.py"))
    if not module:
        return
    functions = [node for node in module.body if isinstance(node, ast.FunctionDef) and node.decorator_list]
    for function in functions:
        if not re.fullmatch(r"(unit_?|py)?tests?|unit", function.name) and not _OF_A_GUARD.search(function.name):
            continue
        commands = []
        for call in ast.walk(function):
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr == "run":
                given = [it.value for it in call.keywords if it.arg == "env" and isinstance(it.value, ast.Dict)]
                pairs = [pair for each in given for pair in zip(each.keys, each.values, strict=True)]
                words = [f"{_literal(key)}={_literal(value)}" for key, value in pairs if key]
                commands.append(shlex.join([*words, *map(_literal, call.args)]))
        yield function.name, commands, {}


def _literal(node: ast.expr) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else UNKNOWN
