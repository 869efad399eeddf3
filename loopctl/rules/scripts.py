"""The files that a check executes, as opposed to those that it reads or tries out."""

import json
import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from loopctl.rules import makefile
from loopctl.rules.shell_words import commands
from loopctl.rules.trees import Tree, within

_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "source", "."}
_INTERPRETER = re.compile(r"python[\d.]*|pypy3?|node|tsx|ts-node|deno|bun|ruby|perl|php|lua|Rscript|julia|awk|bats")
_WRAPPER = re.compile(
    r"if|then|else|elif|while|until|do|!|\{|time|env|exec|command|nice|nohup|timeout|xvfb-run|stdbuf|taskset"
    r"|uvx?|poetry|pdm|pipenv|hatch|pixi|npx|bunx|cross-env|c8|nyc|coverage|bundle"
    r"|-.*|\w+=.*|[\d.,]+[smh]?|run",  # their arguments
    re.DOTALL,
)
_OPTIONS_WITH_A_VALUE = {"-W", "-X", "-o", "--with", "--extra", "--group", "--python", "--source", "--rcfile"}
_PRELOADS = {"-r", "--require", "--import", "--loader"}
_SOUNDS_LIKE_A_CHECK = re.compile(
    r"test|check|bench|verif|eval|score|measure|lint|valid|grade|metric|judge|(^|/)\.?(ci|scripts|tools|hack)[/.]", re.I
)


class Scripts:
    """Follows commands through shell scripts, Makefiles and package.json, as the base has them."""

    def __init__(self, base: Tree) -> None:
        self._base = base
        self._followed: set[tuple[str, ...]] = set()
        self.paths: set[str] = set()  # some may not exist: creating them would take over the check
        self.programs: set[str] = set()  # all that are executed, those under test too
        self.invocations: list[tuple[str, tuple[str, ...]]] = []  # the folder and the words of each command

    def add(self, text: str, folder: str = "", *, script: str = "", prints_the_score: bool = False) -> None:
        for command in commands(text, posixpath.relpath(script, folder or ".") if script else ""):
            words = _unwrapped(command.words)
            if words[:1] == ("cd",) and len(words) > 1:
                folder = within(folder, words[-1])
            elif words:
                self.invocations.append((folder, command.words))
                # A program whose output is compared, or that a test script calls, is usually the one under test.
                doubtful = bool(script) or (command.output_is_compared and not prints_the_score)
                self._add_command(words, folder, doubtful)

    def _add_command(self, words: tuple[str, ...], folder: str, doubtful: bool) -> None:
        program, arguments = posixpath.basename(words[0]), words[1:]
        if program in ("make", "gmake"):
            self._add_make(arguments, folder)
        elif program in ("npm", "pnpm", "yarn") or (program == "bun" and arguments[:1] == ("run",)):
            self._add_package_script(arguments, folder)
        elif program == "just":
            self.paths.update(within(folder, name) for name in ("justfile", "Justfile", ".justfile"))
        elif program == "task":
            self.paths.update(within(folder, name) for name in ("Taskfile.yml", "Taskfile.yaml"))
        elif program == "hyperfine":
            for argument in arguments:
                self.add(argument, folder, script="hyperfine")
        elif program == "go" and arguments[:1] == ("run",):
            for name in (name for name in arguments[1:] if name.endswith(".go") or name.startswith("./")):
                self._add_file(within(folder, name if name.endswith(".go") else f"{name}/main.go"), folder, doubtful)
        elif words[0] in _SHELLS or program in _SHELLS or _INTERPRETER.fullmatch(program):
            self._add_interpreted(words[0] in _SHELLS or program in _SHELLS, words, folder, doubtful)
        elif "/" in words[0] or words[0].endswith(".py"):
            self._add_file(within(folder, words[0]), folder, doubtful)

    def _add_interpreted(self, is_shell: bool, words: tuple[str, ...], folder: str, doubtful: bool) -> None:
        rest = iter(words[1:])
        for word in rest:
            if is_shell and re.fullmatch(r"-[a-z]*c", word):
                return self.add(next(rest, ""), folder)
            if word == "-n" if is_shell else word in ("-c", "-e", "-p", "--eval", "--check", "--test", "-"):
                return None
            if word == "-m" and not is_shell:
                return self._add_module(tuple(rest), folder, doubtful)
            if word in _PRELOADS and not is_shell:
                self._add_file(within(folder, next(rest, "")), folder, doubtful=False)
            elif word in _OPTIONS_WITH_A_VALUE or (is_shell and re.fullmatch(r"-[a-z]+o", word)):
                next(rest, "")
            elif not word.startswith("-") and word != "run":
                is_sourced = words[0] in ("source", ".")
                return self._add_file(within(folder, word), folder, doubtful and not is_sourced, is_shell)
        return None

    def _add_module(self, words: tuple[str, ...], folder: str, doubtful: bool) -> None:
        if words and words[0] in ("coverage", "cProfile"):
            return self._add_command(("python", *words[1:]), folder, doubtful)
        stem = "".join(words[:1]).replace(".", "/")
        for path in (f"{root}{stem}{end}" for root in ("", "src/") for end in (".py", "/__main__.py")):
            if self._base.has(within(folder, path)):
                self._add_file(within(folder, path), folder, doubtful)
        return None

    def _add_file(self, path: str, folder: str, doubtful: bool, is_shell: bool = False) -> None:
        if not path or path.startswith(("/", "../")) or "$" in path or not self._is_new("file", path, str(doubtful)):
            return
        self.programs.add(path)
        if not self._base.has(path):
            # The goal may be to write this program, but never to write its own check.
            if "." in posixpath.basename(path) and _SOUNDS_LIKE_A_CHECK.search(path) and "*" not in path:
                self.paths.add(path)
        elif not doubtful or _SOUNDS_LIKE_A_CHECK.search(path):
            self.paths.add(path)
            if target := self._base.link_target(path):
                self._add_file(target, folder, False, is_shell)
            elif is_shell or ("." not in posixpath.basename(path) or path.endswith(".sh")):
                text = self._base.text(path)
                if is_shell or not text.startswith("#!") or re.match(r"#!.*sh\b", text):
                    self.add(text[:100_000], folder, script=path)

    def _add_make(self, arguments: Sequence[str], folder: str) -> None:
        names, targets, rest = list(makefile.NAMES), [], iter(arguments)
        for word in rest:
            option, value = re.findall(r"^(-[Cf]|--directory|--file|)=?(.*)", word)[0]
            if option in ("-C", "--directory"):
                folder = within(folder, value or next(rest, ""))
            elif option:
                names = [value or next(rest, "")]
            elif not word.startswith("-") and "=" not in word and not word.isdigit():
                targets.append(word)
        if not self._is_new("make", folder, *names, *targets):
            return
        paths = [within(folder, name) for name in names]
        text = next(filter(None, map(self._base.text, paths)), "")
        for pattern in makefile.includes(text):
            parent, name = posixpath.split(within(folder, pattern))
            matches = [entry for entry in self._base.entries(parent) if fnmatchcase(entry, name)] or [name]
            paths += (included := [posixpath.join(parent, entry) for entry in matches if "$" not in entry])
            text = "\n".join([text, *map(self._base.text, included)])
        self.paths.update(paths)
        for line in makefile.recipe_lines(text, targets):
            self.add(line, folder)

    def _add_package_script(self, arguments: Sequence[str], folder: str) -> None:
        words, rest = [], iter(arguments)
        for word in rest:
            if word in ("--prefix", "-C", "--dir", "--cwd"):
                folder = within(folder, next(rest, ""))
            elif not word.startswith("-") and word not in ("run", "run-script"):
                words.append("test" if word == "t" else word)
        if not words or not self._is_new("package", folder, words[0]):
            return
        try:
            scripts = dict(json.loads(self._base.text(within(folder, "package.json")))["scripts"])
        except (ValueError, KeyError, TypeError):
            return
        for stage in ("pre", "", "post"):
            self.add(str(scripts.get(stage + words[0], "")), folder)

    def _is_new(self, *key: str) -> bool:
        is_new = key not in self._followed
        self._followed.add(key)
        return is_new


def _unwrapped(words: tuple[str, ...]) -> tuple[str, ...]:
    """Without variables and the likes of `timeout 5` or `uv run` in front."""
    while words and words[0] != "." and _WRAPPER.fullmatch(words[0]):
        if words[0] == "-m":
            return ("python", *words)
        words = words[2 if words[0] in _OPTIONS_WITH_A_VALUE else 1 :]
    return words
