"""Runs inside the user's pytest: turns off early exits, and records each case. PYTEST_DONT_REWRITE

It must load on Python 3.8 and pytest 6, with nothing else installed. It is imported through a link in the folder
that it writes to; session.py gives the format.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import importlib
import json
import os
import re
import socket
import sys
import threading
import time
import traceback
import warnings
from typing import Any, Generator, Iterable

import pytest

FOLDER = os.path.dirname(os.path.abspath(__file__))
SELECTION = os.path.join(FOLDER, "selection.json")
LEAD = os.path.join(FOLDER, "lead.json")
WARM = os.path.join(FOLDER, "warm")
REPLIES, REQUESTS, WAITS = 8, 9, 99  # two descriptors and an exit code of warm_pytest.py
EVERY_TEST = {
    "maxfail": 0,
    "continue_on_collection_errors": True,
    "lf": False,
    "stepwise": False,
    "stepwise_skip": False,
    "stepwise_reset": False,
    "no-testmon": True,
    "picked": None,
}
NOT_A_TEST_RUN = ("help", "markers", "showfixtures", "cacheshow", "collectonly", "setuponly")
MESSAGE_CHARS = 24000
FRAMES = 60
SLOW_SHARE, SLOW_SECONDS = 0.2, 0.3
FOUND_FAILURES = 77  # the exit code of the copy that runs the lead
INSTALLED = re.compile("/(site|dist)-packages/")
INTROSPECTION_NOISE = re.compile(r"\n \+ +(?:where|and) +<(?:function|module|class) .*|<function (\S+) at 0x\w+>")

Wrapper = Generator[None, Any, None]
last_difference: list[str] = []


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> Wrapper:
    """The record is opened before any of the project's code is loaded, which may exit."""
    if getattr(early_config.known_args_namespace, "version", 0):
        yield
        return
    recorder = Recorder(early_config)
    early_config.add_cleanup(recorder.end_on_bad_usage)
    early_config.pluginmanager.register(recorder)
    if os.path.exists(SELECTION):
        selector = Selector(recorder, SELECTION)
        early_config.pluginmanager.register(selector)
        if os.path.exists(WARM) and os.path.exists(f"/proc/self/fd/{REQUESTS}"):
            early_config.pluginmanager.register(Warm(recorder, selector))
    if os.path.exists(LEAD):
        early_config.pluginmanager.register(Lead(recorder))
    outcome = yield
    if outcome.excinfo:
        error = outcome.excinfo[1]
        recorder.write(module="", status="broken", **describe(error.__cause__ or error.__context__ or error))
        recorder.end("finished")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    vars(config.option).update(EVERY_TEST)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: Any) -> None:
    vars(session.config.option).update(EVERY_TEST)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call: Any) -> Wrapper:
    """What is put on a report travels with it from an xdist worker."""
    before = call.excinfo  # pytest is about to replace a unittest.SkipTest with a skip of its own
    report = (yield).get_result()
    if call.excinfo:
        report.loopctl = describe((before if before and report.skipped else call.excinfo).value)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report() -> Wrapper:
    report = (yield).get_result()
    excinfo = getattr(getattr(report, "call", None), "excinfo", None)
    if excinfo:
        error = excinfo.value
        report.loopctl = describe((type(error).__name__ == "CollectError" and error.__cause__) or error)


@pytest.hookimpl(tryfirst=True)
def pytest_assertrepr_compare(op: str, left: object, right: object) -> None:
    """pytest abbreviates long values, often to two that look the same. Note where they first differ."""
    last_difference.clear()
    with contextlib.suppress(Exception):
        if op == "==":
            last_difference.append(first_difference(left, right))


def first_difference(left: Any, right: Any, path: str = "") -> str:
    keys: Iterable[Any] = ()
    if type(left) is type(right) is dict:
        keys = (key for key in left if key in right)
    elif type(left) is type(right) and type(left) in (list, tuple):
        keys = range(min(len(left), len(right)))
    for key in keys:
        if left[key] != right[key]:
            return first_difference(left[key], right[key], f"{path}[{key!r}]")
    return f"First difference at {path}: {left!r:.100} != {right!r:.100}" if path else ""


def describe(error: BaseException) -> dict[str, Any]:
    if isinstance(error, pytest.skip.Exception) and type(error.__context__).__name__ == "SkipTest":
        error = error.__context__ or error
    frames = [
        [os.path.abspath(f.f_code.co_filename), line]
        for f, line in traceback.walk_tb(error.__traceback__)
        if not f.f_code.co_filename.startswith("<")
    ]
    if isinstance(error, SyntaxError) and error.filename and os.path.exists(error.filename):
        frames.append([os.path.abspath(error.filename), error.lineno])
        message = f"{type(error).__name__}: {error.msg}\n{error.text or ''}"
    elif hasattr(error, "formatrepr"):
        message = getattr(error.formatrepr(), "errorstring", "").split("\n")[0]
    elif type(error).__name__ in ("DocTestFailure", "UnexpectedException", "MultipleDoctestFailures"):
        return {}
    else:
        message = "".join(traceback.format_exception_only(type(error), error))
        for inner in getattr(error, "exceptions", ())[:5] if "ExceptionGroup" in type(error).__name__ else ():
            message += describe(inner).get("message", "")
    message = INTROSPECTION_NOISE.sub(r"\1", message[:MESSAGE_CHARS])
    if isinstance(error, AssertionError) and last_difference and "..." in message:
        headline, _, rest = message.partition("\n")
        message = f"{headline}\n{last_difference[0]}\n{rest}"
    last_difference.clear()
    if message.strip() == "AssertionError":
        message = f"AssertionError: {traceback.extract_tb(error.__traceback__)[-1].line}"
    return {"message": message, "frames": frames[-FRAMES:]}


def loaded_files() -> list[str]:
    """By the modules' own dictionaries, since to ask a lazy module would load it."""
    modules = (module for module in list(sys.modules.values()) if type(module) is type(sys))
    return not_installed(vars(module).get("__file__") for module in modules)


def not_installed(files: Iterable[object]) -> list[str]:
    library = os.path.dirname(os.__file__)
    return [it for it in files if isinstance(it, str) and not (it.startswith(library) or INSTALLED.search(it))]


class Selector:
    """Leaves out what selection.py did not ask for."""

    def __init__(self, recorder: Recorder, path: str) -> None:
        self.split = recorder.split
        self.load(path)

    def load(self, path: str) -> None:
        with open(path) as file:
            stored = json.load(file)
        self.modules = {
            os.path.realpath(os.path.join(stored["root"], module)): names and set(names)
            for module, names in stored["modules"].items()
        }

    def ignores(self, path: str) -> bool | None:
        is_module = os.path.isfile(path) and not path.endswith("__init__.py")  # which pytest 7 needs for a package
        return True if is_module and os.path.realpath(path) not in self.modules else None

    if pytest.__version__.startswith("6."):

        def pytest_ignore_collect(self, path: Any) -> bool | None:
            return self.ignores(str(path))
    else:

        def pytest_ignore_collect(self, collection_path: Any) -> bool | None:  # type: ignore[misc]
            return self.ignores(str(collection_path))

    def is_selected(self, nodeid: str) -> bool:
        module, name = self.split(nodeid)
        names = self.modules.get(os.path.realpath(module), ())
        return names is None or name in names

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if self.is_selected(item.nodeid)]

    def pytest_sessionfinish(self, session: Any) -> None:
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:  # they may be in the command's next pytest
            session.exitstatus = pytest.ExitCode.OK


class Warm:
    """Waits before the collection, and lets a copy of this process go on for each selection that it is sent."""

    def __init__(self, recorder: Recorder, selector: Selector) -> None:
        self.recorder, self.selector = recorder, selector
        self.has_reached_out = False
        self.read: list[object] = []  # files, also those that are no module
        sys.addaudithook(self.on_event)

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in {"open", "exec"}:
            self.read.append(getattr(arguments[0], "co_filename", arguments[0]))
        elif event in {"subprocess.Popen", "os.system", "os.posix_spawn", "socket.connect"}:
            self.has_reached_out = True

    def may_wait(self, config: Any) -> bool:
        """Not if the project has set up something for the session, which would clash with the next pytest's."""
        hooks = (config.hook.pytest_sessionstart, config.hook.pytest_sessionfinish, config.hook.pytest_unconfigure)
        own = set(loaded_files()) - {__file__}
        files = (getattr(it.plugin, "__file__", None) for hook in hooks for it in hook.get_hookimpls())
        is_plain = self.recorder.descriptor is not None and not self.has_reached_out and own.isdisjoint(files)
        return is_plain and can_be_copied()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: Any) -> None:
        if not self.may_wait(session.config):
            return
        self.recorder.end("not a test run")
        with open(WARM) as told, open(os.path.join(FOLDER, "loaded.json"), "w") as file:
            mark = told.read()
            json.dump([*loaded_files(), *not_installed(self.read)], file)
        gc.freeze()
        sys.stdout.flush()
        os.write(REPLIES, f"\n{mark} {WAITS}\n".encode())
        with open(REQUESTS) as requests:
            for line in requests:
                child = fork()
                if not child:
                    self.go_on(session, json.loads(line))
                    return
                status = os.waitpid(child, 0)[1]
                os.write(REPLIES, f"\n{mark} {os.WEXITSTATUS(status) if os.WIFEXITED(status) else 1}\n".encode())
        os._exit(0)

    def go_on(self, session: Any, request: dict[str, Any]) -> None:
        def leave() -> None:
            sys.stdout.flush()
            os._exit(int(session.exitstatus))

        os.close(REPLIES)
        os.environ.update(request["variables"])
        importlib.invalidate_caches()
        atexit._clear()  # the next copy needs what those would remove
        atexit.register(leave)
        self.recorder.begin(request["folder"])
        self.selector.load(os.path.join(request["folder"], "selection.json"))


class Lead:
    """Tries some cases first, in a copy of this process, so that the whole suite then runs as if it had not."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.failing: list[list[str]] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool | None:
        is_selected = Selector(self.recorder, LEAD).is_selected
        items = [item for item in getattr(session, "items", ()) if is_selected(item.nodeid)]
        is_plain = self.recorder.descriptor is not None and not session.config.option.collectonly
        if not (items and is_plain and can_be_copied()) or any(map(has_costly_fixture, items)):
            return None
        child = fork()
        if not child:
            self.run_and_exit(items)
        status = os.waitpid(child, 0)[1]
        if os.WIFEXITED(status) and os.WEXITSTATUS(status) == FOUND_FAILURES:
            session.testsfailed += 1
            return True
        return None

    def run_and_exit(self, items: list[Any]) -> None:
        code = 0
        try:
            descriptor, self.recorder.descriptor = self.recorder.descriptor, None
            for number, item in enumerate(items, 1):
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=(items[number : number + 1] or [None])[0])
            if self.failing:
                self.recorder.descriptor = descriptor
                self.recorder.write(failing_in_lead=self.failing)
                code = FOUND_FAILURES
        finally:
            os._exit(code)

    def pytest_runtest_logreport(self, report: Any) -> None:
        case = self.recorder.split(report.nodeid)
        if report.failed and case not in self.failing:
            self.failing.append(case)


def fork() -> int:
    sys.stdout.flush()
    sys.stderr.flush()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of the idle thread
        return os.fork()


def can_be_copied() -> bool:
    """On Linux, with no thread that the copy would lack, and no file or connection that both would use.

    pytest-rerunfailures always has a thread, which only waits for xdist's workers.
    """
    targets = (getattr(thread, "_target", None) for thread in threading.enumerate())
    idle = sum(getattr(target, "__module__", "") == "pytest_rerunfailures" for target in targets)
    try:
        return len(os.listdir("/proc/self/task")) == 1 + idle and not any(map(is_in_use, os.listdir("/proc/self/fd")))
    except OSError:
        return False


def is_in_use(descriptor: str) -> bool:
    path = os.path.realpath(f"/proc/self/fd/{descriptor}")
    if "/socket:" not in path:
        return os.path.isfile(path) and not path.startswith(os.path.realpath(FOLDER))
    with socket.socket(fileno=os.dup(int(descriptor))) as opened:
        return not opened.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)


def has_costly_fixture(item: Any) -> bool:
    """One that is made once for the whole session, such as a database, would be made twice."""
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {}).values()
    lasting = (it for each in definitions for it in each if it.scope == "session")
    return any(not getattr(it.func, "__module__", "").startswith("_pytest") for it in lasting)


class Recorder:
    def __init__(self, config: Any) -> None:
        self.config = config
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        self.begin(FOLDER)
        self.running: dict[str, dict[str, Any]] = {}
        self.has_result: set[str] = set()  # of the running tests
        self.hidden_variables: dict[str, str] = {}
        self.has_plan = False
        self.start = time.perf_counter()
        self.seconds: dict[str, float] = {}  # by module

    def begin(self, folder: str) -> None:
        self.path = os.path.join(folder, f"{time.time_ns()}-{os.getpid()}.pytest.jsonl")
        self.descriptor: int | None = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def write(self, **record: Any) -> None:
        if self.descriptor is not None:
            os.write(self.descriptor, json.dumps(record).encode() + b"\n")

    def end(self, how: str) -> None:
        self.write(end=how)
        if self.descriptor is not None:
            os.close(self.descriptor)
            self.descriptor = None

    def end_on_bad_usage(self) -> None:
        """An unknown option leaves a session that found no test, not one that was cut short."""
        if isinstance(sys.exc_info()[1], pytest.UsageError):
            self.end("finished")

    def split(self, nodeid: str) -> list[str]:
        module, _, name = nodeid.partition("::")
        return [os.path.join(self.root, module), name]

    def plan(self, nodeids: list[str]) -> None:
        if not self.has_plan:
            self.has_plan = True
            self.write(planned=[self.split(nodeid) for nodeid in nodeids])

    def pytest_sessionstart(self) -> None:
        if hasattr(self.config, "workerinput"):  # an xdist worker, whose reports its controller gets
            self.end("not a test run")

    def pytest_collectstart(self) -> None:
        """Hide this plugin from any pytest that the tests start. An xdist controller never gets here."""
        for name, separator, ours in (("PYTEST_PLUGINS", ",", __name__), ("PYTHONPATH", os.pathsep, FOLDER)):
            if name not in self.hidden_variables and name in os.environ:
                self.hidden_variables[name] = os.environ.pop(name)
                rest = [part for part in self.hidden_variables[name].split(separator) if part != ours]
                if rest:
                    os.environ[name] = separator.join(rest)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            module = os.path.join(self.root, report.nodeid)
            self.write(module=module, status="broken" if report.failed else "skip", **self.fault(report, module))

    def pytest_collection_finish(self, session: Any) -> None:
        self.plan([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.plan(ids)

    def pytest_runtest_logreport(self, report: Any) -> None:
        module, name = self.split(report.nodeid)
        self.seconds[module] = self.seconds.get(module, 0) + getattr(report, "duration", 0)
        if report.outcome == "rerun":  # only the last try counts
            self.running.pop(report.nodeid, None)
            self.has_result.discard(report.nodeid)
            return
        if report.when == "teardown" and report.nodeid not in self.has_result:  # a plugin held this try back
            self.running.pop(report.nodeid, None)
            return
        case = self.running.setdefault(report.nodeid, {"module": module, "name": name, "status": "pass"})
        is_subtest = hasattr(report, "context")
        if not is_subtest and (report.when == "call" or not report.passed):
            self.has_result.add(report.nodeid)
        if case["status"] != "fail" and (report.failed or (report.skipped and not is_subtest)):
            case.update(status="fail" if report.failed else "skip", **self.fault(report, module))
            if report.failed and report.when in ("setup", "teardown"):
                case["message"] = f"In {report.when}: {case['message']}"
        if report.when not in ("setup", "call"):  # the teardown, or the crash of an xdist worker
            self.has_result.discard(report.nodeid)
            self.write(**self.running.pop(report.nodeid))

    def fault(self, report: Any, module: str) -> dict[str, Any]:
        fault = dict(
            getattr(report, "loopctl", None) or {"message": str(report.longrepr)[:MESSAGE_CHARS], "frames": []}
        )
        if hasattr(report, "wasxfail") and not fault["message"].startswith(("XFailed", "_pytest.outcomes.XFailed")):
            fault["frames"] = []  # a mark expected it, so it does not matter where the test failed
        if report.failed:
            line = (getattr(report, "location", None) or (None, None))[1]
            fault["frames"] = [[module, None if line is None else line + 1], *fault["frames"]]
        return fault

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        if not self.running:
            self.write(module="", status="broken", **describe(excinfo.value))

    def pytest_internalerror(self, excinfo: Any) -> None:
        self.write(module="", status="broken", **describe(excinfo.value))

    def pytest_unconfigure(self) -> None:
        os.environ.update(self.hidden_variables)
        self.write(loaded=loaded_files())
        much = max(SLOW_SHARE * (time.perf_counter() - self.start), SLOW_SECONDS)
        self.write(slow=[module for module, seconds in self.seconds.items() if seconds > much])
        if any(getattr(self.config.option, name, None) for name in NOT_A_TEST_RUN):
            os.unlink(self.path)
        self.end("finished")
