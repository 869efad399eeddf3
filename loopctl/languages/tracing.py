"""The programs that a declared command comes down to, each with its folder and its variables. Nothing is run."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase

from loopctl.languages.base import option_values
from loopctl.languages.invocations import Invocation
from loopctl.languages.toolchain import Sources, is_within, relative
from loopctl.system import makefile
from loopctl.system.shell_syntax import UNKNOWN
from loopctl.system.shell_walk import RECIPE_FILES, ROOT, Scope, Walk, Words, absolute
from loopctl.workspace.trees import within

_ASSIGNMENT = re.compile(r"([A-Z][A-Z0-9_]*)=.*", re.DOTALL)
_EXPORTED = "exported "  # before a name in a scope, where no variable can be called so
_SCRIPTS = "package scripts"


def trace(sources: Sources, folder: str, text: str, variables: Mapping[str, str] | None = None) -> list[Invocation]:
    """In the order in which they would run."""
    tracer, scope = _Tracer(sources), Scope({"PWD": (absolute(ROOT, folder),)})
    _export(scope, variables or {})
    with suppress(RecursionError):
        tracer.run(text, scope)
    return tracer.found


def in_one_job(invocations: Sequence[Invocation], *, is_in_ci: bool, has_services: bool = False) -> list[Invocation]:
    has_services = has_services or any(each.is_in_a_container for each in invocations)
    return [
        replace(each, before=tuple(invocations[:at]), is_in_ci=is_in_ci, has_services=has_services)
        for at, each in enumerate(invocations[:1000])
    ]


def _export(scope: Scope, variables: Mapping[str, str]) -> None:
    for name, value in variables.items():
        scope.set(name, [value])
        scope.set(_EXPORTED + name, [name])


class _Tracer(Walk):
    def __init__(self, sources: Sources) -> None:
        super().__init__(sources, steps_with_calls=1000)
        self.found: list[Invocation] = []
        self._sources = sources
        self._scripts_run = 0

    def start(self, words: Words, scope: Scope, stdin: dict[str, str]) -> None:
        assigned = [found[1] for word in words if (found := _ASSIGNMENT.fullmatch(word))]
        if len(assigned) < len(words) and words[0] not in ("local", "readonly", "declare"):
            for name in assigned:
                scope.set(_EXPORTED + name, [name])
        at = len(self.found)
        super().start(words, scope, stdin)
        if not Invocation("", words).is_fit_for_a_check and all(it.is_fit_for_a_check for it in self.found[at:]):
            self._record(words, scope)  # with its wrappers, since `uv sync` is nothing without them

    def _program(self, words: Words, scope: Scope, stdin: dict[str, str]) -> None:
        program = posixpath.basename(words[0])
        if program == UNKNOWN and words[1:]:  # as in `$(PYTHON) -m pytest`
            return self.start(words[1:], scope, stdin)
        if program in ("make", "gmake", "just"):
            scope = scope.child()
            for name in RECIPE_FILES[program]:
                _export(scope, makefile.exports(self.files.text(within(_from_root(scope.folder), name))))
        at, scripts_run = len(self.found), self._scripts_run
        self._record(words, scope)
        is_recorded = len(self.found) > at
        if program == "nx":
            self._package_script(("turbo", *words[1:]), scope)
        elif not Invocation("", words).is_in_a_container:
            # pnpm takes /^test:.*/ for all the scripts that match.
            super()._program(tuple(re.sub(r"^/\^([\w:-]+)(\.[*+])?/$", r"\1*", word) for word in words), scope, stdin)
        if is_recorded and self._scripts_run > scripts_run and program in ("npm", "pnpm", "yarn", "bun"):
            del self.found[at]  # its scripts stand for it
        return None

    def _module(self, words: Words, scope: Scope) -> None:
        if words[:1] == ("coverage",):
            super()._module(words, scope)
        elif words:
            self._record(words, scope)

    def _file(
        self, word: str, arguments: Words, scope: Scope, is_shell: bool = False, is_sourced: bool = False
    ) -> None:
        if word.endswith(".py"):
            self._record((word, *arguments), scope)
        elif UNKNOWN not in posixpath.basename(word):
            super()._file(word, arguments, scope, is_shell, is_sourced)

    def _manifests(self, folder: str, words: Words, scope: Scope) -> list[str]:
        if folder != UNKNOWN:
            return super()._manifests(folder, words, scope)
        here = _from_root(scope.folder)
        filters = option_values(words, "--filter", "-F", "--workspace", "-w", "workspace", "--scope")
        wanted = [each for each in filters if not each.startswith("!")] or ["*"]
        unwanted = [each[1:] for each in filters if each.startswith("!")]
        chosen = (path for path in self._sources.members(here) if self._matches(path, here, wanted))
        return [f"{path}/package.json" for path in chosen if not self._matches(path, here, unwanted)]

    def _matches(self, member: str, workspace: str, filters: Sequence[str]) -> bool:
        name = str(self._sources.package_json(member).get("name"))
        names = (relative(member, workspace), name, name.rpartition("/")[2])
        return any(fnmatchcase(name, each.strip("./^{}")) for name in names for each in filters)

    def _script(self, folder: str, name: str, text: str, scope: Scope) -> None:
        self._scripts_run += 1
        scope = scope.child()
        scope.values[_SCRIPTS] = (*scope.values.get(_SCRIPTS, ()), shlex.join([folder, name]))
        super()._script(folder, name, text, scope)

    def _record(self, words: Words, scope: Scope) -> None:
        if UNKNOWN in scope.folder or not is_within(scope.folder, ROOT):
            return
        folder = _from_root(scope.folder)
        exported = [values[0] for name, values in scope.values.items() if name.startswith(_EXPORTED)]
        variables = {name: scope.values[name][0] for name in exported if len(scope.values.get(name, ())) == 1}
        scripts = tuple((each[0], each[1]) for each in map(shlex.split, scope.values.get(_SCRIPTS, ())))
        found = Invocation(folder, tuple(it.replace(ROOT, relative("", folder)) for it in words), variables, scripts)
        if found not in self.found[-1:]:
            self.found.append(found)


def _from_root(folder: str) -> str:
    return folder[len(ROOT) + 1 :]
