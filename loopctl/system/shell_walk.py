"""Follow a command through wrappers, interpreters, shell scripts, Makefiles, justfiles and package.json.

Nothing is run. `Flow` steps through shell text, keeping every value that a variable and the working folder may have.
`Walk` adds what each program would start, which it reads from `Files`: a git tree or a folder.
"""

import json
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice, product
from pathlib import Path
from typing import Protocol

from loopctl.system import makefile
from loopctl.system.shell_syntax import SHELLS, UNKNOWN, Command, Expansion, Word, parse

ROOT = "/__root__"  # stands for the checkout in absolute paths
SCRIPT_NAME = re.compile(r"\.(sh|bash|py|[cm]?[jt]s|rb|pl)$")

Words = tuple[str, ...]
_BREAK = "\0"  # between the words of one value
_MOST_VALUES = 64
_MOST_STEPS = 50_000
_COMPARES = re.compile(r"(?:^|[\s;&|(])(?:test|\[\[?|diff|cmp)\s")

_INTERPRETER = re.compile(r"python[\d.]*|pypy3?|node|tsx|ts-node|deno|bun|ruby|perl|php|lua|Rscript|julia|awk|bats")
_WRAPPER = re.compile(
    r"(/.*/|.*bin/)?(time|env|exec|command|nice|nohup|timeout|xvfb-run|stdbuf|taskset|sudo|setsid|xargs"
    r"|uvx?|poetry|pdm|pipenv|hatch|pixi|npx|bunx|cross-env|c8|nyc|coverage|bundle)"
)
_WRAPPER_ARGUMENT = re.compile(r"-.*|\w+\+?=.*|\d[\d.,-]*[smh]?|run", re.DOTALL)
_ONLY_READS = re.compile(r"echo|printf|[ef]?grep|rg|cat|ls|sed|git|diff|cmp|test|\[\[?|which|type|cp|mv|rm|pytest|mypy")
_OPTIONS_WITH_A_VALUE = {"-W", "-X", "-o", "--with", "--extra", "--group", "--python", "--source", "--rcfile"}
_FOLDER_OPTIONS = ("-C", "-d", "--directory", "--chdir", "--prefix", "--dir", "--cwd", "--working-directory")
_PRELOADS = {"-r", "--require", "--import", "--loader"}
RECIPE_FILES = {
    **dict.fromkeys(("make", "gmake"), ("GNUmakefile", "makefile", "Makefile")),  # in the order that make tries them
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
}
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "run-s", "run-p", "npm-run-all", "turbo", "lerna")
_PINNED_MANAGER = re.compile(r"^(npm|pnpm|yarn|bun)@[\w.^~-]+$")  # as in `npx pnpm@10 test`
_ANY_PACKAGE = re.compile(r"(--)?workspaces?(=.*)?|--filter(=.*)?|-(w|ws|r|F|-recursive)|turbo|lerna")


class Files(Protocol):
    @property
    def files(self) -> list[str]: ...
    def entries(self, folder: str) -> Iterable[str]: ...
    def has(self, path: str) -> bool: ...
    def text(self, path: str) -> str: ...
    def link_target(self, path: str) -> str | None: ...


class Folder:
    """Without a root it is empty."""

    def __init__(self, root: Path | None) -> None:
        self._root = root

    @cached_property
    def files(self) -> list[str]:
        """Only near the top, since a checkout may contain installed packages and builds."""
        top = self.entries("")
        return top + [f"{folder}/{name}" for folder in top for name in self.entries(folder)]

    def entries(self, folder: str) -> list[str]:
        with suppress(OSError, ValueError):
            return [path.name for path in (self._root / folder).iterdir()] if self._root else []
        return []

    def has(self, path: str) -> bool:
        return self._root is not None and posixpath.isfile(self._root / path)

    def text(self, path: str) -> str:
        if self._root and self.has(path):
            with suppress(OSError), (self._root / path).open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(1 << 18)
        return ""

    def link_target(self, path: str) -> None:
        """None, since reading follows links."""


def absolute(folder: str, word: str) -> str:
    """The result is relative only where its start is unknown."""
    return posixpath.normpath(word if word.startswith(UNKNOWN) else posixpath.join(folder, word))


def named_by(files: Files, folder: str, word: str) -> list[str]:
    """Paths from the root. A wildcard or an unknown part gives all files that match, and a path outside gives none."""
    path = absolute(folder, word)
    if not path.startswith("/"):
        path = f"{ROOT}{UNKNOWN}/" + re.sub(r"^(\$\?/|\.\./)+", "", path)
    if not path.startswith(ROOT):
        return []
    pattern = path.removeprefix(ROOT)
    if not re.search(r"[*?]", pattern):
        return [pattern[1:]]
    if UNKNOWN in pattern:
        return [each for each in files.files if fnmatchcase(f"/{each}", pattern.replace(UNKNOWN, "*"))]
    found = [""]
    for part in pattern[1:].split("/"):
        found = [
            posixpath.join(each, name) for each in found for name in files.entries(each) if fnmatchcase(name, part)
        ]
    return found


@dataclass(frozen=True)
class Scope:
    values: dict[str, Words]  # PWD is the working folder
    is_doubtful: bool = False  # whether a program that starts here is more likely under test than part of the check
    compares: bool = False  # whether the text has a command that compares saved output
    prints_the_score: bool = False

    @property
    def folder(self) -> str:
        return self.values["PWD"][0]

    def child(self, folder: str = "", is_doubtful: bool = False) -> "Scope":
        """Of a new process."""
        return Scope({**self.values, "PWD": (folder or self.folder,)}, is_doubtful)

    def set(self, name: str, values: Iterable[str]) -> None:
        kept = tuple(dict.fromkeys(value[:2000] for value in values))
        self.values[name] = (kept if len(kept) <= _MOST_VALUES else (*kept[:_MOST_VALUES], UNKNOWN)) or (UNKNOWN,)

    def set_arguments(self, arguments: Words) -> None:
        self.values.update({str(n): (value,) for n, value in enumerate((*arguments, *[""] * 9)[:9], 1)})
        self.values["@"] = self.values["*"] = (_BREAK.join(arguments),)


class Flow:
    """Calls `start` for each simple command, once for each way to read it."""

    def __init__(self, files: Files, steps_with_calls: int) -> None:
        self.files = files
        self._steps_with_calls = steps_with_calls  # after these, a function is read only where it is defined
        self.texts: dict[str, None] = {}  # all that was read, in order
        self._functions: dict[str, list[Command]] = {}
        self._active: set[tuple[object, Words]] = set()
        self._steps = 0

    def start(self, words: Words, scope: Scope, stdin: dict[str, str]) -> None:
        raise NotImplementedError

    def run(self, text: str, scope: Scope) -> None:
        self.texts[text] = None
        self._enter(text, parse(text[: 1 << 18]), replace(scope, compares=bool(_COMPARES.search(text))))

    @property
    def _gave_up(self) -> bool:
        return self._steps > _MOST_STEPS

    def _enter(self, name: str, commands: list[Command], scope: Scope) -> None:
        if (key := (name, scope.values["PWD"])) not in self._active and len(self._active) < 30:
            self._active.add(key)
            self._sequence(commands, scope)
            self._active.remove(key)

    def _sequence(self, commands: list[Command], scope: Scope, is_certain: bool = True) -> None:
        skipped: list[dict[str, Words]] = []  # the values before each command that may not run
        before, stdin = ";", dict[str, str]()
        for command, following in zip(commands, [*commands[1:], None], strict=False):
            if before in ("&&", "||") or not is_certain:
                skipped.append(dict(scope.values))
            is_apart = before == "|" or command.then in ("|", "&") or command.kind in ("subshell", "function")
            own = replace(scope, values=dict(scope.values)) if is_apart else scope
            is_checked = command.then == "|" and following and following.texts[:1] in (["grep"], ["diff"], ["cmp"])
            is_saved = command.redirects.get(">", ["/dev/null"]) != ["/dev/null"]
            self._command(command, own, bool(is_checked or (is_saved and scope.compares)), stdin)
            before, texts = command.then, command.texts or [""]
            feeds = {"cat": "<", "echo": "<<"}.get(texts[0]) if before == "|" else None
            stdin = {feeds: " ".join(texts[1:])} if feeds else {}
            while skipped and before not in ("&&", "|"):
                for name, values in skipped.pop().items():
                    if values is not scope.values[name]:
                        scope.set(name, (*values, *scope.values[name]))

    def _command(self, command: Command, scope: Scope, is_compared: bool, stdin: dict[str, str]) -> None:
        self._steps += 1
        if self._gave_up:
            return
        readings = self._readings(command.words, scope)
        stdin = stdin | {sign: self._texts(word, scope)[0] for sign, word in command.redirects.items()}
        if command.kind == "function":
            self._functions[command.texts[0]] = command.body
            scope.set_arguments(())  # it is read here too, since a trap or a test runner may call it
        elif command.kind == "for":
            listed = [word for words in readings for word in words[1:]]
            scope.set(command.texts[0], listed or scope.values.get("@", ("",))[0].split(_BREAK))
        if command.kind != "simple":
            return self._sequence(command.body, scope, is_certain=command.kind not in ("for", "other"))
        if is_compared and not scope.prints_the_score:
            scope = replace(scope, is_doubtful=True)
        changes: dict[str, list[str]] = {}
        for words, folder in islice(product(filter(None, readings), scope.values["PWD"]), 4 * _MOST_VALUES):
            self._steps += 1
            own = replace(scope, values={**scope.values, "PWD": (folder,)})
            self._simple(words, own, stdin, must_succeed=command.then == "&&")
            for name, values in own.values.items():
                if values is not scope.values.get(name):
                    changes.setdefault(name, []).extend(values)
        for name, changed in changes.items():
            scope.set(name, changed)

    def _simple(self, words: Words, scope: Scope, stdin: dict[str, str], must_succeed: bool) -> None:
        program, *arguments = words[1:] if words[0] in ("builtin", "command") and words[1:] else words
        if program in ("cd", "pushd", "popd"):
            self._change_folder(program, [word for word in arguments if not re.match(r"-.", word)], scope, must_succeed)
        elif program in self._functions and self._steps <= self._steps_with_calls:
            callers = {name: scope.values.get(name, (UNKNOWN,)) for name in "123456789@*"}
            scope.set_arguments(words[1:])
            self._enter(f"{program}()", self._functions[program], scope)
            scope.values.update(callers)
        elif program == "shift":
            scope.set_arguments(tuple(scope.values.get("@", (UNKNOWN,))[0].split(_BREAK)[1:]))
        elif program in ("eval", "trap"):
            self.run(" ".join(arguments if program == "eval" else arguments[:1]), scope)
        else:
            assigned = [found for word in words if (found := re.fullmatch(r"(\w+)(\+?)=(.*)", word, re.DOTALL))]
            lasts = len(assigned) == len(words) or program in ("export", "local", "readonly", "declare", "typeset")
            own = scope if lasts or not assigned else replace(scope, values=dict(scope.values))
            for name, adds, value in (found.groups() for found in assigned if found[1] != "PWD"):
                own.set(name, [f"{old} {value}" for old in own.values.get(name, [""])] if adds else [value])
            self.start(words, own, stdin)

    def _change_folder(self, program: str, arguments: list[str], scope: Scope, must_succeed: bool) -> None:
        here, pushed = scope.folder, scope.values.get("DIRSTACK", ())
        if program == "popd" or arguments == ["-"]:
            scope.set("PWD", pushed if program == "popd" else scope.values.get("OLDPWD", ()))
        else:
            there = absolute(here, arguments[0] if arguments else "/")
            is_known = there.startswith("/") and UNKNOWN not in there
            exists = is_known and any(any(self.files.entries(path)) for path in named_by(self.files, here, there))
            may_stay = not exists and not (is_known and must_succeed)
            scope.set("PWD", [there if is_known else UNKNOWN, *([here] if may_stay else [])])
        scope.set("OLDPWD", [here])
        if program == "pushd":
            scope.set("DIRSTACK", (*pushed, here))

    def _readings(self, words: list[Word], scope: Scope) -> list[Words]:
        lines = islice(product(*(self._texts(word, scope) for word in words)), _MOST_VALUES)
        return [tuple(filter(None, _BREAK.join(line).split(_BREAK))) for line in lines]

    def _texts(self, word: Word, scope: Scope) -> list[str]:
        parts = ([part] if isinstance(part, str) else self._expand(part, scope) for part in word)
        texts = ["".join(each) for each in islice(product(*parts), _MOST_VALUES)]
        return [text.replace(_BREAK, " ") if re.match(r"\w+\+?=", text) else text for text in texts]

    def _expand(self, part: Expansion, scope: Scope) -> list[str]:
        if part.name:
            default = self._texts(part.default, scope) if part.default else []
            values = [*scope.values.get(part.name, () if default else (UNKNOWN,)), *default]
        else:
            values = self._output(part.commands, scope)
        return values if part.is_quoted else [re.sub(r"\s+", _BREAK, value) for value in values]

    def _output(self, commands: list[Command], scope: Scope) -> list[str]:
        """Known only for the usual ways in which a script finds a folder or a program."""
        is_doubtful = scope.is_doubtful or scope.compares
        inner = replace(scope, values=dict(scope.values), is_doubtful=is_doubtful)
        self._sequence(commands, inner)
        found: list[str] = []
        for words in self._readings(commands[-1].words, inner) if commands and not self._gave_up else []:
            program, last = (words[0], words[-1]) if words else ("", "")
            if program == "pwd":
                found += inner.values["PWD"]
            elif program == "dirname":
                found.append(UNKNOWN if last == UNKNOWN else posixpath.dirname(last) or ".")
            elif program in ("realpath", "readlink", "which", "command", "echo", "ls"):
                found.append(absolute(inner.folder, last) if program.startswith("re") else last)
            else:
                found.append(ROOT if last == "--show-toplevel" else UNKNOWN)
        return found or [UNKNOWN]


class Walk(Flow):
    def __init__(self, files: Files, steps_with_calls: int = 10_000) -> None:
        super().__init__(files, steps_with_calls)
        self.paths: set[str] = set()  # the scripts and Makefiles that make up the check
        self.programs: set[str] = set()  # all that are executed, those under test too
        self.invocations: dict[tuple[str, Words], None] = {}  # the folder and the words of each command

    def add(self, text: str, *, prints_the_score: bool = False) -> None:
        self._steps = 0
        with suppress(RecursionError):
            self.run(text, Scope({"PWD": (ROOT,)}, prints_the_score=prints_the_score))
            if self._steps <= self._steps_with_calls:
                return
        unread = (path for path in self.files.files if path.endswith(".sh"))  # the walk was cut short
        self.paths.update(path for path in unread if self.is_part_of_the_check(path, is_doubtful=True))

    def is_part_of_the_check(self, path: str, is_doubtful: bool) -> bool:
        """Only then is an executed file followed."""
        return True

    def start(self, words: Words, scope: Scope, stdin: dict[str, str]) -> None:
        folder = scope.folder if scope.folder.startswith(ROOT) else ROOT
        up = posixpath.relpath(ROOT, folder)
        self.invocations[folder[len(ROOT) + 1 :], tuple(word.replace(ROOT, up) for word in words)] = None
        while words and (_WRAPPER.fullmatch(words[0]) or _WRAPPER_ARGUMENT.fullmatch(words[0])):
            option, _, value = words[0].partition("=")
            if option == "-m":
                return self._interpreter(("python", *words), scope, stdin)
            if words[:2] == ("command", "-v"):
                return None
            takes_next = not value and (option in _OPTIONS_WITH_A_VALUE or option in _FOLDER_OPTIONS)
            if option in _FOLDER_OPTIONS:
                scope = scope.child(absolute(scope.folder, value or "".join(words[1:2])), scope.is_doubtful)
            words = words[2 if takes_next else 1 :]
        return self._program(words, scope, stdin) if words else None

    def _program(self, words: Words, scope: Scope, stdin: dict[str, str]) -> None:
        words = tuple(_PINNED_MANAGER.sub(r"\1", word) for word in words)
        program, arguments = posixpath.basename(words[0]), words[1:]
        if program in RECIPE_FILES:
            self._recipes(program, arguments, scope)
        elif program in _PACKAGE_MANAGERS or words[:2] == ("bun", "run"):
            self._package_script(words, scope)
        elif program in ("hyperfine", "concurrently"):
            for argument in arguments:
                self.run(re.sub(r"^npm:", "npm run ", argument), scope.child(is_doubtful=program == "hyperfine"))
        elif program == "go" and arguments[:1] == ("run",):
            for name in (name for name in arguments[1:] if name.endswith(".go") or name.startswith("./")):
                self._file(name if name.endswith(".go") else f"{name}/main.go", (), scope)
        elif program in (*SHELLS, "source", ".") or _INTERPRETER.fullmatch(program):
            self._interpreter(words, scope, stdin)
        elif program == UNKNOWN:  # it may be any interpreter or wrapper
            script = next((word for word in arguments if not word.startswith("-")), "")
            if SCRIPT_NAME.search(script):
                self._file(script, arguments[1:], scope)
            self._wrapped(arguments, scope, stdin)
        elif "/" in words[0] or SCRIPT_NAME.search(program):
            self._file(words[0], arguments, scope)
        elif not _ONLY_READS.fullmatch(program):
            self._wrapped(arguments, scope, stdin)

    def _wrapped(self, arguments: Words, scope: Scope, stdin: dict[str, str]) -> None:
        """A program that is not known may start the command in its arguments, as `flock x sh check.sh` does."""
        for at, word in enumerate(arguments):
            if word in (*SHELLS, "make", "npm", "pnpm", "yarn") or _INTERPRETER.fullmatch(word):
                return self._program(tuple(each.replace("{}", UNKNOWN) for each in arguments[at:]), scope, stdin)
            if word.startswith("./") and word.endswith(".sh"):
                self._file(word, (), replace(scope, is_doubtful=True))
        return None

    def _interpreter(self, words: Words, scope: Scope, stdin: dict[str, str]) -> None:
        is_sourced = words[0] in ("source", ".")
        is_shell = is_sourced or posixpath.basename(words[0]) in SHELLS
        rest = iter(words[1:])
        for word in rest:
            if is_shell and re.fullmatch(r"-[a-z]*c[a-z]*", word):
                text, child = next((each for each in rest if not each.startswith("-")), ""), scope.child()
                child.set("0", [next(rest, UNKNOWN)])
                child.set_arguments(tuple(rest))
                return self.run(text, child)
            if word == "-n" if is_shell else word in ("-c", "-e", "-p", "--eval", "--check", "--test"):
                return None
            if word == "-m" and not is_shell:
                return self._module(tuple(rest), scope)
            if word == "-" or (is_shell and word == "-s"):
                break
            if word in _PRELOADS and not is_shell:
                self._file(next(rest, ""), (), scope.child())
            elif word in _OPTIONS_WITH_A_VALUE or (is_shell and re.fullmatch(r"[-+][a-z]*[oO]", word)):
                next(rest, "")
            elif not word.startswith(("-", "+")) and word != "run":
                if word != UNKNOWN:
                    return self._file(word, tuple(rest), scope, is_shell, is_sourced)
                self._file(word, (), scope, is_shell)  # or it is an option, and the script follows
        if "<" in stdin and "awk" not in words[0]:
            self._file(stdin["<"], (), scope, is_shell)
        return self.run(stdin["<<"], scope.child()) if is_shell and "<<" in stdin else None

    def _module(self, words: Words, scope: Scope) -> None:
        if words and words[0] in ("coverage", "cProfile"):
            return self._interpreter(("python", *words[1:]), scope, {})
        stem = "".join(words[:1]).replace(".", "/")
        for name in (f"{root}{stem}{end}" for root in ("", "src/") for end in (".py", "/__main__.py")):
            if stem != UNKNOWN and any(map(self.files.has, named_by(self.files, scope.folder, name))):
                self._file(name, (), scope)
        return None

    def _file(
        self, word: str, arguments: Words, scope: Scope, is_shell: bool = False, is_sourced: bool = False
    ) -> None:
        is_doubtful = scope.is_doubtful and not is_sourced
        if posixpath.basename(word).startswith(UNKNOWN):  # any file would match, so it must also look like a check
            is_doubtful, word = True, f"{word}.sh" if is_shell and word.endswith(UNKNOWN) else word
        if posixpath.basename(word) == UNKNOWN:
            return
        for path in filter(None, named_by(self.files, scope.folder, word)):
            self.programs.add(path)
            if not self.is_part_of_the_check(path, is_doubtful):
                continue
            self.paths.add(path)
            for _ in range(8):  # links may form a circle
                if (target := self.files.link_target(path)) and not target.startswith(("/", "../")):
                    self.paths.add(path := target)
            text = self.files.text(path)
            may_be_shell = "." not in posixpath.basename(path) or path.endswith((".sh", ".bash"))
            if is_shell or re.match(r"#!.*sh\b", text) or (may_be_shell and not re.search(r"\A#!|\0", text)):
                own = replace(scope, is_doubtful=True) if is_sourced else scope.child(is_doubtful=True)
                caller = own.values.get("BASH_SOURCE", ())
                own.set("BASH_SOURCE", [f"{ROOT}/{path}"])
                if not is_sourced:
                    own.set("0", [f"{ROOT}/{path}"])
                    own.set_arguments(arguments)
                self.run(text, own)
                own.set("BASH_SOURCE", caller)
            elif text.startswith("#!"):
                self.texts[text] = None

    def _recipes(self, program: str, arguments: Words, scope: Scope) -> None:
        folder, rest = scope.folder, iter(arguments)
        given, targets, settings = list[str](), list[str](), list[str]()
        for word in rest:
            option, value = re.findall(r"^(-[Cf]|--directory|--(?:make|just)?file|)=?(.*)", word)[0]
            if option in ("-C", "--directory"):
                folder = absolute(folder, value or next(rest, ""))
            elif option:
                given.append(value or next(rest, ""))
            elif not word.startswith("-") and not word.isdigit():
                (settings if "=" in word else targets).append(word)
        given = [name for name in given if not name.endswith(UNKNOWN)]  # as in `make -f $(MAKEFILE_LIST)`
        paths = [path for name in given or RECIPE_FILES[program] for path in named_by(self.files, folder, name)]
        self.paths.update(paths)
        for path in filter(self.files.has, paths if program != "task" else ()):
            is_known = folder.startswith("/") and not re.search(r"[*?]", folder)
            here = folder if is_known else absolute(ROOT, posixpath.dirname(path))
            read = [path]
            for each in read:
                target = self.files.link_target(each)
                if target and target not in read and not target.startswith(("/", "../")):
                    read.append(target)
                text = "\n".join([*map(self.files.text, read), *settings])
                names = (re.sub(r"\$[({].*[)}]", UNKNOWN, name) for name in makefile.includes(text))
                found = (p for name in names if not name.endswith(UNKNOWN) for p in named_by(self.files, here, name))
                read += [p for p in dict.fromkeys(found) if p not in read]
            self.paths.update(read)
            self.texts[text] = None
            known = [target for target in targets if UNKNOWN not in target]
            for line in makefile.recipe_lines(makefile.from_justfile(text) if program == "just" else text, known):
                child = scope.child(here)
                child.set("CURDIR", [here])
                self.run(line, child)

    def _package_script(self, words: Words, scope: Scope) -> None:
        folder, names, rest = scope.folder, [], iter(words[1 : words.index("--") if "--" in words else None])
        for word in rest:
            option, _, value = word.partition("=")
            if option in _FOLDER_OPTIONS:
                folder = absolute(folder, value or next(rest, ""))
            elif not word.startswith("-") and word not in ("run", "run-script"):
                names.append("test" if word == "t" else word)
        if any(map(_ANY_PACKAGE.fullmatch, words)):
            folder = UNKNOWN
        elif words[0] in ("npm", "pnpm", "yarn", "bun"):
            names = names[:1]  # the others are its arguments
        patterns = [stage + name for name in names for stage in ("pre", "", "post")]
        for path in self._manifests(folder, words, scope):
            try:
                scripts = dict(json.loads(self.files.text(path))["scripts"])
            except (ValueError, KeyError, TypeError):
                continue
            for name, script in scripts.items():
                if any(fnmatchcase(str(name), pattern) for pattern in patterns):
                    self._script(posixpath.dirname(path), str(name), str(script), scope)
        if words[0] == "bun" and SCRIPT_NAME.search("".join(names)):
            self._file(names[0], (), scope)
        self._wrapped(words[1:], scope, {})  # as in `pnpm exec tsx check.ts`

    def _manifests(self, folder: str, words: Words, scope: Scope) -> list[str]:
        """Those whose scripts the package manager's command may run."""
        return named_by(self.files, folder, "package.json")

    def _script(self, folder: str, name: str, text: str, scope: Scope) -> None:
        self.run(text, scope.child(absolute(ROOT, folder)))
