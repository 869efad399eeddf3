"""`cargo test`: a shim runs every target, and records each test. Stable Rust offers only text to go by."""

import os
import re
import sys
from collections import defaultdict, deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from loopctl.languages.probes import Frame, SessionWriter, relay, wrap
from loopctl.text import printable

_RUNS_NO_TESTS = {"--no-run", "--list", "--help", "-h", "--message-format", "--format"}
# These hide the tests' names, mix what tests print into the results, or stop early.
_DROPPED = {"-q", "--quiet", "--nocapture", "--no-capture", "--no-fail-fast", "--fail-fast"}
_TARGET = re.compile(
    r"\s+(?:Running (?:unittests (?P<unit>.+) \(.*?(?P<crate>\w+)-\w+\)|(?P<file>.+) \(.*\)"
    r"|`(?P<program>\S+)-\w{16}\b.*`)"
    r"|Doc-tests (?P<docs>\S+))"
)
_ANNOUNCEMENT = re.compile(r"running (\d+) tests?")
_RESULT = re.compile(r"test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. (ok$|FAILED|ignored|)")
_SUMMARY = re.compile(r"test result: (ok|FAILED)\. (\d+) passed; (\d+) failed; (\d+) ignored; (\d+) measured")
_OUTPUT_HEADING = re.compile(r"---- (.+) stdout ----")
_DOC_LINE = re.compile(r" ?\(line (\d+)\)")
_PANIC = re.compile(r"(?:panicked|did not panic as expected) at (?:'.*', )?([^\s:]+):(\d+):\d+:?")
_NOISE = re.compile(r"^(?:stack backtrace:|note: run with `RUST_BACKTRACE|failures:$)", re.MULTILINE)
_BUILD_ERROR = re.compile(r"^error(?!: could not compile|: aborting)(?:\[\w+\])?: .*(?:\n(?!error|warning).+)*", re.M)
_ARROW = re.compile(r"--> ([^\s:]+):(\d+)")
_STATUS = {"ok": "pass", "FAILED": "fail", "ignored": "skip"}
_LINES_KEPT = 300
_STOPS_EARLY = re.compile(r"\0(?:--(?:no-)?fail-fast|--n?ff|--max-fail[=\0][^\0]+)(?=\0|$)")
# A tool's settings rank below the project's, so a report that the project names keeps its name.
_SETTINGS = '[profile.default.junit]\npath = "loopctl.xml"\n'


def probes(runners: Collection[str], folder: Path, env: Mapping[str, str], commands: str) -> dict[str, str]:
    return wrap(folder, env, "cargo", "test|nextest", __name__)


def main(folder: str, arguments: list[str]) -> int:
    subcommand = next(word for word in arguments if not word.startswith(("-", "+")))
    if subcommand == "nextest":
        return _nextest(folder, arguments)
    if subcommand != "test" or any(word.partition("=")[0] in _RUNS_NO_TESTS for word in arguments):
        os.execvp("cargo", ["cargo", *arguments])
    arguments = [word for word in arguments if word not in _DROPPED]
    arguments.insert(arguments.index("test") + 1, "--no-fail-fast")
    manifest = re.search(r"--manifest-path[=\0]([^\0]+)", "\0".join(arguments))
    output = _Output(SessionWriter(Path(folder), "cargo"), Path(manifest[1] if manifest else "Cargo.toml").absolute())
    env = {**os.environ, "CARGO_TERM_QUIET": "false", "RUST_TEST_NOCAPTURE": "0"}
    code = relay(["cargo", *arguments], output.feed, env)
    output.finish(code)
    return code


@dataclass
class _Suite:
    """One test program, from its "running N tests" to its summary."""

    announced: int
    results: list[tuple[str, str]] = field(default_factory=list)
    pending: str = ""  # on one thread, a test's name is printed before it runs
    quoting: str | None = None  # once results are over: the test whose captured output is being printed
    quoted: defaultdict[str, deque[str]] = field(default_factory=lambda: defaultdict(lambda: deque(maxlen=_LINES_KEPT)))

    def feed(self, line: str) -> None:
        if self.quoting is not None:
            if heading := _OUTPUT_HEADING.fullmatch(line):
                self.quoting = heading[1]
            else:
                self.quoted[self.quoting].append(line[:2000])
        elif line in ("failures:", "successes:"):
            self.quoting = ""
        elif " ... " in line and (result := _RESULT.search(line[-4000:])):
            self.pending = "" if result[2] else result[1]
            if result[2]:
                self.results.append((result[1], _STATUS[result[2]]))
        elif self.pending and line in _STATUS:
            self.results.append((self.pending, _STATUS[line]))
            self.pending = ""
        else:
            self.quoted[""].append(line[:2000])

    def is_ended_by(self, line: str) -> bool:
        """A summary that a test merely printed is unlikely to add up."""
        summary = _SUMMARY.match(line)
        if not summary or sum(map(int, summary.groups()[1:])) != self.announced:
            return False
        return int(summary[3]) >= sum(status == "fail" for _, status in self.results)


class _Output:
    def __init__(self, session: SessionWriter, manifest: Path) -> None:
        self._session, self._manifest = session, manifest
        self._module = self._prefix = ""
        self._suite: _Suite | None = None
        self._build: list[str] = []

    def feed(self, raw: str) -> None:
        sys.stdout.write(raw)
        line, suite = (printable(raw) if "\x1b" in raw else raw).rstrip(), self._suite
        if suite and suite.is_ended_by(line):
            self._record(is_whole=len(suite.results) <= suite.announced)
        elif (not suite or suite.quoting is None) and (target := _TARGET.fullmatch(line[:4000])):
            self._record(is_whole=False)
            self._module = target["unit"] or target["file"] or target["docs"] or Path(target["program"]).name
            self._prefix = "doc " if target["docs"] else ""
            if target["crate"]:
                self._prefix = f"{target['crate']}::"
        elif suite:
            suite.feed(line)
        elif announcement := _ANNOUNCEMENT.fullmatch(line):
            self._suite = _Suite(int(announcement[1]))
        elif (self._build or line.startswith("error")) and len(self._build) < 10 * _LINES_KEPT:
            self._build.append(line[:2000])

    def _record(self, *, is_whole: bool) -> None:
        suite, self._suite = self._suite, None
        if not suite:
            return
        # A doc test's name holds its line, which any edit may move. Only their order is kept.
        for name, status in sorted(suite.results, key=lambda result: _doc_line(result[0])):
            fault = self._explain("\n".join(suite.quoted[name])) if status == "fail" else {}
            self._session.write(
                module=self._module, name=self._prefix + _DOC_LINE.sub("", name), status=status, **fault
            )
        if not is_whole:
            said = "\n".join(list(suite.quoted[""])[-10:])
            message = (
                f"It announced {suite.announced} tests, but gave {len(suite.results)} results and no summary of them."
            )
            self._session.write(module=self._module, status="broken", message=f"{message}\n{said}")

    def _explain(self, output: str) -> dict[str, object]:
        panic = _PANIC.search(output)
        words = output[panic.end() :] if panic and panic[0].endswith(":") else output
        message = _NOISE.split(words)[0].strip() or "It failed."
        return {"message": message, "frames": self._frames(panic or _ARROW.search(output))}

    def _frames(self, place: re.Match[str] | None) -> list[Frame]:
        """rustc's paths start at the workspace's root, which may be above the manifest."""
        if place is None:
            return []
        for folder in self._manifest.parents:
            if (folder / place[1]).exists():
                return [(str(folder / place[1]), int(place[2]))]
        return []

    def finish(self, code: int) -> None:
        self._record(is_whole=False)
        if code and not self._module:
            for error in _BUILD_ERROR.findall("\n".join(self._build)) or ["cargo could not build the tests."]:
                self._session.write(
                    module="", status="broken", message=error, frames=self._frames(_ARROW.search(error))
                )
        self._session.finish()


def _doc_line(name: str) -> int:
    return int(found[1]) if (found := _DOC_LINE.search(name)) else 0


def _nextest(folder: str, arguments: list[str]) -> int:
    """Turn on its JUnit report, and keep it going after a failure."""
    words = _STOPS_EARLY.sub("", "\0".join(arguments)).split("\0")
    run = next((at for at, word in enumerate(words) if word in ("run", "r")), None)
    if run is not None and "--no-run" not in words:
        settings = Path(folder, "nextest.toml")
        settings.write_text(_SETTINGS)
        ours = ["--no-fail-fast", "--tool-config-file", f"loopctl:{settings}"]
        arguments = [*words[: run + 1], *ours, *words[run + 1 :]]
    os.execvp("cargo", ["cargo", *arguments])
