"""JUnit XML reports that a command wrote, and only those."""

import glob
import re
from pathlib import Path
from xml.parsers import expat

from loopctl.checks.runners.case_list import CaseList, Frame
from loopctl.checks.runners.places import frames_in, without_stack
from loopctl.state.reading import CaseStatus

_LOOKS_LIKE_A_REPORT = re.compile(rb"<testsuites?[\s>/]")
_HEAD_BYTES = 4096
_TEXT_CHARS = 24000


class BadReport(Exception):
    pass


class Reports:
    """Made before the command runs. Old reports are removed; any other match is left alone, and ignored."""

    def __init__(self, root: Path, pattern: str) -> None:
        self._root, self._pattern = root, pattern
        self._old: dict[Path, tuple[int, int]] = {}
        for path in self._matches():
            with path.open("rb") as file:
                is_report = _LOOKS_LIKE_A_REPORT.search(file.read(_HEAD_BYTES))
            if is_report and path.resolve().is_relative_to(root.resolve()):
                path.unlink()
            else:
                self._old[path] = _stamp(path)

    def read(self, found: CaseList) -> None:
        fresh = [path for path in self._matches() if self._old.get(path) != _stamp(path)]
        if not fresh:
            raise BadReport(f"The command wrote no JUnit report that matches {self._pattern}.")
        for path in fresh:
            read_report(path, found)

    def _matches(self) -> list[Path]:
        names = glob.glob(self._pattern, root_dir=self._root, recursive=True)  # noqa: PTH207 (may be absolute)
        return sorted(path for name in names if (path := self._root / name).is_file())


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


def read_report(path: Path, found: CaseList) -> None:
    reader = _Reader(found)
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = reader.start
    parser.EndElementHandler = reader.end
    parser.CharacterDataHandler = reader.text
    parser.EntityDeclHandler = _refuse_entities
    try:
        with path.open("rb") as file:
            parser.ParseFile(file)
    except (expat.ExpatError, ValueError, LookupError, OSError) as error:
        raise BadReport(f"{found.scrubber.relative(str(path))} is not a readable JUnit report: {error}.") from error
    found.runners.append("junit")


def _refuse_entities(*_: object) -> None:
    raise ValueError("it declares XML entities, which are refused")


class _Reader:
    def __init__(self, found: CaseList) -> None:
        self._found = found
        self._suites: list[dict[str, str]] = []
        self._case: dict[str, str] | None = None
        self._status: CaseStatus = "pass"
        self._message = self._body = ""
        self._in_fault = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in ("testsuites", "testsuite"):
            self._suites.append(attributes)
        elif not self._suites:
            raise ValueError(f"it starts with <{tag}>, not <testsuite>")
        elif tag == "testcase":
            self._case, self._message, self._body = attributes, "", ""
            self._status = "skip" if attributes.get("status") in ("notrun", "skipped", "disabled") else "pass"
        elif tag in ("failure", "error") and (self._case is None or self._status != "fail"):
            self._status, self._in_fault, self._body = "fail", True, ""
            self._message = attributes.get("message", "")
        elif tag == "skipped" and self._status == "pass":
            self._status = "skip"

    def text(self, text: str) -> None:
        if self._in_fault and len(self._body) < _TEXT_CHARS:
            self._body += text

    def end(self, tag: str) -> None:
        if tag in ("testsuites", "testsuite"):
            self._suites.pop()
        elif tag == "testcase" and self._case is not None:
            self._add(self._case)
            self._case = None
        elif tag in ("failure", "error"):
            self._in_fault = False
            if self._case is None:
                self._found.add_broken(self._suites[-1].get("name", ""), self._words(), frames_in(self._body))

    def _add(self, case: dict[str, str]) -> None:
        name, suite = case.get("name", ""), self._suites[-1]
        module = case.get("classname") or suite.get("name") or "junit"
        if suite.get("name") == "pytest":  # its classname is the module's, then the class's
            module, *classes = re.split(r"\.(?=[A-Z]\w*(?:\.[A-Z]\w*)*$)", module)
            name = "::".join([*classes, name])
        if self._status != "fail":
            self._found.add(module, name, self._status)
        elif self._message == "collection failure":  # pytest's word
            self._found.add_broken(name, self._words(), self._frames(case))
        else:
            self._found.add(module, name, "fail", self._words(), self._frames(case))

    def _frames(self, case: dict[str, str]) -> list[Frame]:
        if not self._found.has_room:
            return []
        file, line = case.get("file") or self._suites[-1].get("file", ""), case.get("line", "")
        named = frames_in(self._body)
        # A JVM's stack runs through its libraries too, and only the file's name tells them apart.
        own_class = case.get("classname", "").rpartition(".")[2].partition("$")[0]
        own = [frame for frame in named if Path(frame[0]).stem == own_class]
        return [(file, int(line) if line.isdecimal() else None), *(own or named)]

    def _words(self) -> str:
        body = self._body.strip()
        if explained := re.findall(r"^E {3}(.*)", body, re.MULTILINE):
            return "\n".join(explained)
        body = without_stack(body)
        return (body if self._message in body else f"{self._message}\n{body}").strip() or "It failed."
