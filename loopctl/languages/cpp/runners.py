"""`ctest`: a shim asks for its JUnit report, and finds GoogleTest's cases in what each test program printed."""

import os
import re
import subprocess
from collections.abc import Collection, Mapping
from itertools import pairwise
from pathlib import Path

from loopctl.languages.junit_xml import Entry, parse
from loopctl.languages.places import frames_in
from loopctl.languages.probes import SessionWriter, wrap
from loopctl.text import printable

_OTHER_JOBS = re.compile(r"-[NSDTMh]|-SP|--(show-only|help|version|print-labels|list-presets|build-and-test|script).*")
_OUTPUT_BYTES = str(1 << 24)
_OUTPUT_LINES = 14
_MARK = re.compile(r"\[ (RUN     |      OK| FAILED | SKIPPED) \] ([^\s,]+).*\n?")
_STATUS = {"OK": "pass", "FAILED": "fail", "SKIPPED": "skip"}
_PARAMETERS = re.compile(r"\s+# (?:GetParam\(\)|TypeParam) = .*")  # as printed, which may be an address


def probes(runners: Collection[str], folder: Path, env: Mapping[str, str], commands: str) -> dict[str, str]:
    return wrap(folder, env, "ctest", "*", __name__)


def main(folder: str, arguments: list[str]) -> int:
    if any(map(_OTHER_JOBS.fullmatch, arguments)) or not _can_report():
        os.execvp("ctest", ["ctest", *arguments])
    session, options = SessionWriter(Path(folder), "ctest"), dict(pairwise(arguments))
    report = Path(options.get("--test-dir", ""), options.get("--output-junit", f"{folder}/ctest-{os.getpid()}.xml"))
    report.unlink(missing_ok=True)
    ours = ["--test-output-size-passed", _OUTPUT_BYTES, "--test-output-size-failed", _OUTPUT_BYTES]
    if "--output-junit" not in options:
        ours += ["--output-junit", str(report)]
    command = ["ctest", *(word for word in arguments if word != "--stop-on-failure"), *ours]
    code = subprocess.run(command, check=False).returncode
    try:
        for entry in parse(report, whole_output=True):
            _record(entry, session)
    except (ValueError, OSError):
        if code:
            return code  # with the session unfinished
    session.finish()
    return code


def _can_report() -> bool:
    return b"--output-junit" in subprocess.run(["ctest", "--help"], capture_output=True, check=False).stdout


def _record(entry: Entry, session: SessionWriter) -> None:
    program, output = _PARAMETERS.sub("", entry.attributes["name"]), printable(entry.output)
    status, cases = entry.status, _googletest_cases(output)
    if entry.attributes.get("status") == "notrun" and not entry.message.startswith("SKIP_"):
        status = "fail"  # its program is missing, or its fixture failed
    faults = [text for _, inner, text in cases if inner == "fail"]
    if len(cases) == 1 and re.search(r"[./]", program):  # gtest_discover_tests gave the case a test of its own
        output, cases, faults = cases[0][2] or output, [], []
    for name, inner, text in cases:
        session.write(module="ctest", name=f"{program} > {name}", status=inner, **_fault(text, inner))
    fault = {} if faults else _fault("\n".join([*output.splitlines()[-_OUTPUT_LINES:], entry.message]), status)
    session.write(module="ctest", name=program, status=status, **fault)


def _googletest_cases(output: str) -> list[tuple[str, str, str]]:
    """Each one's name, status and output. One that started and never ended has crashed."""
    cases: list[tuple[str, str, str]] = []
    running: re.Match[str] | None = None
    for mark in _MARK.finditer(output):
        if not running and mark[1].startswith("RUN"):
            running = mark
        elif running and mark[2] == running[2] and (status := _STATUS.get(mark[1].strip())):
            cases.append((mark[2], status, output[running.end() : mark.start()]))
            running = None
    if running:
        cases.append((running[2], "fail", f"The program ended in this test.\n{output[running.end() :]}"))
    return cases


def _fault(text: str, status: str) -> dict[str, object]:
    if status != "fail":
        return {}
    failure = re.search(r"^(.+):(\d+): Failure\n", text, re.MULTILINE)
    if failure:
        return {"message": text[failure.end() :][:24000], "frames": [(failure[1], int(failure[2]))]}
    return {"message": text[-24000:].strip() or "It failed, and printed nothing.", "frames": frames_in(text)[:1]}
