"""`go test`: a shim runs it with -json, records each test, and prints what it would have printed."""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from loopctl.languages.places import frames_in
from loopctl.languages.probes import Frame, Modules, SessionWriter, read_selection, relay, wrap

LINES_FOLDER = "go_lines"
MODULE_LINE = re.compile(r'^module\s+"?([^\s"]+)', re.MULTILINE)
_RUNS_NO_TESTS = {"c", "n", "h", "help", "list"}
_FRAMING = re.compile(r"\s*(=== [A-Z]+ |--- (PASS|FAIL|SKIP): )|(PASS|FAIL|ok  |exit status \d+)(\s|$)|# ")
_PANIC = re.compile(r"^(?:panic|fatal error): .*", re.MULTILINE)
_OK_LINE = re.compile(r"^ok\s", re.MULTILINE)
_LINES_KEPT = 200
_TAKES_NO_VALUE = {
    *("a", "artifacts", "asan", "benchmem", "buildvcs", "cover", "failfast", "fullpath", "json", "linkshared"),
    *("modcacherw", "msan", "race", "short", "trimpath", "v", "work", "x"),
}
_CHOOSES_FILES = {"tags", "mod", "modfile", "overlay"}
_MOST_PATTERN_CHARS = 100_000  # Linux allows an argument 128 KiB


def probes(runners: Collection[str], folder: Path, env: Mapping[str, str], commands: str) -> dict[str, str]:
    # Not GOFLAGS=-json, which would also change what `go list` prints and make `go vet` exit 0.
    return wrap(folder, env, "go", "test", __name__)


def main(folder: str, arguments: list[str]) -> int:
    start = arguments.index("test") + 1
    before, after = arguments[:start], arguments[start:]
    flags = {_flag_name(word) for word in (*after, *os.environ.get("GOFLAGS", "").split())}
    if (start > 1 and _flag_name(before[0]) != "C") or flags & _RUNS_NO_TESTS:
        os.execvp("go", ["go", *arguments])
    if after and _flag_name(after[0]) == "C":  # it must stay the first flag
        size = 1 if "=" in after[0] else 2
        before, after = [*before, *after[:size]], after[size:]
    move = [word for word in before if word != "test"]
    ours = ["-json", "-failfast=false", *([] if "count" in flags else ["-count=1"])]  # a cached pass is no evidence
    cwd = Path(move[-1].removeprefix("-C=") if move else ".").absolute()
    profile, counting = _to_count_lines(Path(folder) / LINES_FOLDER, after, cwd)
    session = SessionWriter(Path(folder), "go")
    if selection := read_selection(Path(folder)):
        chosen, packages = _narrowed(after, cwd, *selection, has_filter="run" in flags)
        session.write(selected=packages)
        if chosen is None:
            session.finish()
            return 0
        after = chosen
    events = _Events(session, flags)
    theirs = [word for word in after if _flag_name(word) != "failfast"]
    code = relay(["go", *before, *ours, *counting, *theirs], events.feed)
    events.finish(code, cwd)
    if profile and profile.is_file():
        (Path(folder) / LINES_FOLDER / f"{os.getpid()}.profile").write_bytes(profile.read_bytes())
    return code


def _to_count_lines(folder: Path, arguments: list[str], cwd: Path) -> tuple[Path | None, list[str]]:
    """Where a profile will be, if any, and the flags to add. The command's own coverage keeps its figures."""
    if not folder.exists():
        return None, []
    flags, _ = _split([*os.environ.get("GOFLAGS", "").split(), *arguments])
    given = {_flag_name(flag[0]): flag[1] if flag[1:] else flag[0].partition("=")[2] for flag in flags}
    if not any(name.startswith("cover") for name in given):
        return None, [] if "overlay" in given else [f"-overlay={folder / 'overlay.json'}"]
    if "coverpkg" not in given:
        (folder / "by_package").touch()
    if "coverprofile" in given:
        return cwd / given.get("outputdir", "") / given["coverprofile"], []
    profile = folder / f"{os.getpid()}.out"
    return profile, [f"-coverprofile={profile}"]


class _Events:
    def __init__(self, session: SessionWriter, flags: set[str]) -> None:
        self._session = session
        self._wants_json = "json" in flags
        self._is_verbose = bool(flags & {"v", "bench", "fuzz"})
        self._output: defaultdict[tuple[str, str], deque[str]] = defaultdict(lambda: deque(maxlen=_LINES_KEPT))
        self._build_output: deque[str] = deque(maxlen=_LINES_KEPT)
        self._running: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._ended_well: set[str] = set()  # packages whose test program reached its own last line
        self._faults: list[tuple[str, str | None, str]] = []  # package, test (None: the package is broken), output

    def feed(self, line: str) -> None:
        try:
            event: dict[str, Any] = json.loads(line)
            action = event["Action"]
        except (ValueError, TypeError, KeyError):  # before Go 1.24, a build's errors are plain text
            self._build_output.append(line)
            sys.stderr.write(line)
            return
        if self._wants_json:
            sys.stdout.write(line)
        package, test, text = event.get("Package", ""), event.get("Test", ""), event.get("Output", "")
        if action == "build-output":
            self._build_output.append(text)
            self._show([text])
        elif action == "output":
            self._output[package, test].append(text[:2000])
            if not test and text in ("PASS\n", "FAIL\n"):
                self._ended_well.add(package)
            if self._is_verbose or (not test and text != "PASS\n"):
                self._show([text])
        elif action == "run" and not test.startswith("Benchmark"):
            self._running[package][test] = None
        elif action in ("pass", "fail", "skip") and test:
            self._end_test(package, test, action)
        elif action in ("pass", "fail"):
            self._end_package(package, action)

    def _show(self, lines: Iterable[str]) -> None:
        if not self._wants_json:
            sys.stdout.writelines(lines)

    def _end_test(self, package: str, test: str, status: str) -> None:
        self._running[package].pop(test, None)
        output = self._output.pop((package, test), deque())
        if status != "fail":
            self._session.write(module=package, name=test, status=status)
            return
        self._faults.append((package, test, "".join(output)))
        if not self._is_verbose:
            self._show(line for line in output if not line.startswith("=== "))

    def _end_package(self, package: str, action: str) -> None:
        for test in list(self._running[package]):
            self._end_test(package, test, "fail")
        output = "".join(self._output.pop((package, ""), ()))
        # Under -cover, a package without tests passes with its coverage alone. One that exits early is called "ok".
        has_no_tests = action == "pass" and not _OK_LINE.search(output)
        if package not in self._ended_well and not has_no_tests:
            self._faults.append((package, None, "" if "failed]" in output else output or "\n"))

    def finish(self, code: int, cwd: Path) -> None:
        if code and not self._faults and not self._ended_well:
            self._faults.append(("", None, ""))
        folders = _folders({package for package, _, _ in self._faults if package}, cwd)
        for package, test, output in self._faults:
            if not output and test is None:
                message, frames = _explain("".join(self._build_output), cwd, first=True)
            else:
                message, frames = _explain(output, folders.get(package, cwd), first=False)
            if test is None:
                message = message or "The package's tests ended early: a panic, or an exit."
            elif not message and not any(t and t.startswith(f"{test}/") for _, t, _ in self._faults[:_LINES_KEPT]):
                message = "It failed, and logged nothing."
            status = "broken" if test is None else "fail"
            self._session.write(module=package, name=test, status=status, message=message, frames=frames)
        self._session.finish()


def _explain(output: str, folder: Path, *, first: bool) -> tuple[str, list[Frame]]:
    """The words that matter and their place: a compiler's first error, or the last thing that a test logged."""
    if panic := _PANIC.search(output):
        message, frames = panic[0], frames_in(output[panic.end() :])[::-1]
    else:
        lines = [line.removeprefix("    ") for line in output.splitlines() if not _FRAMING.match(line)]
        message = "\n".join(lines if first else lines[-16:]).strip()
        frames = frames_in(message)[:1] if first else frames_in(message)[-1:]
    return message, [(str(folder / file), line) for file, line in frames]


def _folders(packages: set[str], cwd: Path) -> dict[str, Path]:
    """A test logs only the name of its file."""
    if not packages:
        return {}
    listed = _listed(["-f", "{{.ImportPath}} {{.Dir}}", *packages], cwd)
    return {package: cwd / folder for package, _, folder in (line.partition(" ") for line in listed)}


def _flag_name(word: str) -> str:
    return word.lstrip("-").partition("=")[0].removeprefix("test.") if word.startswith("-") else ""


def _narrowed(
    arguments: list[str], cwd: Path, root: Path, modules: Modules, *, has_filter: bool
) -> tuple[list[str] | None, list[str]]:
    """The new arguments, or None if there is nothing to run; and the packages that the selected files are in."""
    end = next((index for index, word in enumerate(arguments) if _flag_name(word) == "args"), len(arguments))
    flags, patterns = _split(arguments[:end])
    options = [word for flag in flags if _flag_name(flag[0]) in _CHOOSES_FILES for word in flag]
    folders = sorted({str((root / path).parent) for path in modules if (root / path).is_file() and path[-3:] == ".go"})
    of_files = _listed([*options, *folders], cwd) if folders else []
    asked = _listed([*options, *(patterns or ["."])], cwd)
    if not asked or any(pattern.endswith(".go") for pattern in patterns):
        return arguments, of_files
    wanted = modules | dict.fromkeys(of_files)
    if not (packages := [package for package in asked if package in wanted]):
        return None, of_files
    tests = {re.escape(name.partition("/")[0]) for package in packages for name in wanted[package] or ()}
    pattern = "|".join(sorted(tests))
    by_name = not has_filter and all(wanted[package] for package in packages) and len(pattern) < _MOST_PATTERN_CHARS
    only = [f"-run=^({pattern})$"] if by_name else []
    return [*only, *packages, *(word for flag in flags for word in flag), *arguments[end:]], of_files


def _split(arguments: list[str]) -> tuple[list[list[str]], list[str]]:
    """Each flag with its value, and the package patterns."""
    flags, patterns, words = [], [], iter(arguments)
    for word in words:
        if not word.startswith("-"):
            patterns.append(word)
        elif "=" in word or _flag_name(word) in _TAKES_NO_VALUE or (value := next(words, None)) is None:
            flags.append([word])
        else:
            flags.append([word, value])
    return flags, patterns


def _listed(arguments: list[str], cwd: Path) -> list[str]:
    command = ["go", "list", "-e", "-find", *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace", check=False)
    return done.stdout.splitlines()
