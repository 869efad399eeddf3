"""The builtin agent's tools. Those on files stay inside the checkout; `bash` is as free as any shell."""

import inspect
import shutil
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from loopctl.redaction import redact
from loopctl.system.shell import Outcome, Shell
from loopctl.text import clip, plural

MAX_ANSWER = 24_000
_PAGE_LINES = 400
_SEARCH_SECONDS = 60
_JSON_TYPES = {str: "string", int: "integer"}


class ToolError(Exception):
    """The model's mistake, which it is told of."""


class Denied(ToolError):
    """Something that this role may not do."""


class Tools:
    """Each tool's docstring and signature are what the model is shown."""

    def __init__(self, shell: Shell, may_write: bool, may_run: bool = False) -> None:
        self._shell, self._root = shell, shell.cwd.resolve()
        reading: list[Callable[..., str]] = [self.read, self.search, self.list_files]
        writing: list[Callable[..., str]] = [self.edit, self.write, self.bash]
        self._known = {tool.__name__ for tool in reading + writing}
        more = writing if may_write else [self.bash] if may_run else []
        self._offered = {tool.__name__: tool for tool in (*reading, *more)}

    def declarations(self) -> list[dict[str, Any]]:
        return [_declaration(tool) for tool in self._offered.values()]

    def use(self, name: str, arguments: dict[str, Any]) -> str:
        if name not in self._offered:
            mistake = Denied if name in self._known else ToolError
            raise mistake(f"You have no tool `{name}`. Yours are {', '.join(self._offered)}.")
        tool = self._offered[name]
        try:
            signature = inspect.signature(tool)
            given = signature.bind(**{key: value for key, value in arguments.items() if value is not None})
            for key, value in given.arguments.items():
                if not isinstance(value, wanted := signature.parameters[key].annotation):
                    raise ToolError(f"`{key}` must be of type {_JSON_TYPES[wanted]}.")
            return _shortened(redact(tool(**given.arguments)))
        except (TypeError, ValueError, OSError, RuntimeError) as error:
            raise ToolError(str(error)) from error

    def read(self, path: str, first_line: int = 1) -> str:
        """Read a text file, with line numbers, a page at a time."""
        page: list[str] = []
        size = 0
        with self._file(path).open(encoding="utf-8", errors="replace") as file:
            for number, line in islice(enumerate(file, 1), max(first_line - 1, 0), None):
                if "\0" in line:
                    raise ToolError(f"{path} is not a text file.")
                shown = f"{number}\t{clip(line.rstrip(chr(10)), 2000)}"
                size += len(shown) + 1
                if len(page) == _PAGE_LINES or size > MAX_ANSWER - 100:
                    page.append(f"[there is more: read again with first_line={number}]")
                    break
                page.append(shown)
        return "\n".join(page) or "[no lines]"

    def search(self, pattern: str, path: str = ".") -> str:
        """Find the lines that match an extended regular expression, in a file or under a folder."""
        return self._git("grep", "--untracked", "--no-color", "-InE", "-e", pattern, "--", str(self._inside(path)))

    def list_files(self, path: str = ".") -> str:
        """List the files under a folder, without those that git ignores."""
        return self._git("ls-files", "--cached", "--others", "--exclude-standard", "--", str(self._inside(path)))

    def edit(self, path: str, old: str, new: str) -> str:
        """Replace text in a file. `old` must occur exactly once. Give it without line numbers."""
        file = self._file(path)
        text = file.read_bytes().decode(errors="surrogateescape")
        if "\r\n" in text and text.count("\r\n") == text.count("\n"):  # `read` showed these as plain newlines
            old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
        if (found := text.count(old) if old else 0) != 1:
            raise ToolError(f"`old` occurs {plural(found, 'time')} in {path}. Copy it exactly, with enough context.")
        file.write_bytes(text.replace(old, new).encode(errors="surrogateescape"))
        return f"Edited {path}."

    def write(self, path: str, content: str) -> str:
        """Create a file, or replace the whole of one."""
        file = self._inside(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode())
        return f"Wrote {path}."

    def bash(self, command: str, timeout_seconds: int = 300) -> str:
        """Run a shell command from the repository's root, with no input. Whatever it starts ends with it."""
        program = ["bash", "-c", command] if shutil.which("bash") else command
        return _with_exit_code(self._shell.run(program, timeout_seconds=timeout_seconds, merge_streams=True))

    def _git(self, *arguments: str) -> str:
        shell = self._shell.with_env({"GIT_LITERAL_PATHSPECS": "1"})
        outcome = shell.run(["git", "-c", "core.quotePath=false", *arguments], timeout_seconds=_SEARCH_SECONDS)
        if outcome.timed_out or outcome.exit_code not in (0, 1):
            raise ToolError(_with_exit_code(outcome))
        return outcome.stdout or "[nothing found]"

    def _inside(self, path: str) -> Path:
        target = (self._root / path).resolve()
        if not target.is_relative_to(self._root):
            raise Denied(f"{path} is outside the repository.")
        if any(part.lower() == ".git" for part in target.relative_to(self._root).parts):
            raise Denied(f"{path} belongs to git.")
        return target

    def _file(self, path: str) -> Path:
        if not (file := self._inside(path)).is_file():
            raise ToolError(f"There is no file {path}.")
        return file


def _with_exit_code(outcome: Outcome) -> str:
    return f"{outcome.output}\n[{'timed out' if outcome.timed_out else f'exit code {outcome.exit_code}'}]"


def _shortened(text: str) -> str:
    half = MAX_ANSWER // 2
    return text if len(text) <= MAX_ANSWER else f"{text[:half]}\n[the middle is left out]\n{text[-half:]}"


def _declaration(tool: Callable[..., str]) -> dict[str, Any]:
    parameters = inspect.signature(tool).parameters
    schema = {
        "type": "object",
        "properties": {name: {"type": _JSON_TYPES[parameter.annotation]} for name, parameter in parameters.items()},
        "required": [name for name, parameter in parameters.items() if parameter.default is parameter.empty],
    }
    return {"type": "function", "function": {"name": tool.__name__, "description": tool.__doc__, "parameters": schema}}
