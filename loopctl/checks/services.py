"""Keep `workspace.services` running while the checks of one tree run, or while a tester or a judge uses them."""

import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from loopctl.checkouts.prepared import PreparedCheckout
from loopctl.errors import CannotMeasure
from loopctl.spec.model import Service
from loopctl.system import interrupts
from loopctl.system.sandbox.network import one_network
from loopctl.system.shell import CANNOT_START, Outcome, Shell
from loopctl.system.stopwatch import awake_seconds
from loopctl.text import duration, one_line, tail

_FOR_EVER_SECONDS = 2**31 - 1
_SHOWN_CHARACTERS = 2000
_LONGEST_PAUSE_SECONDS = 0.5
_ASKS_A_PORT = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]")


class ServiceFailed(CannotMeasure):
    pass


@contextmanager
def running_services(services: Sequence[Service], shell: Shell, log: Path) -> Iterator[Shell]:
    """Yields the shell from which checks reach the services."""
    with one_network(shell) as join, _started(services, join(shell), log) as started:
        yield join(shell)
        for running in started:
            running.require_alive("while the checks ran")


@contextmanager
def running_products(products: Mapping[str, PreparedCheckout], log: Path) -> Iterator[Callable[[Shell], Shell]]:
    """The services of each checkout, by the variable for its port. Yields the way to let a shell reach them.

    That one of them dies is for the agent to see, and no error.
    """
    ports = {name: prepared.shell(None).env["LOOP_PORT"] for name, prepared in products.items()}
    with one_network(next(iter(products.values())).shell(None)) as join, ExitStack() as stack:
        for prepared in products.values():
            prepared.checkout.needs_sweep = True
            stack.enter_context(_started(prepared.site.spec.workspace.services, join(prepared.shell(None)), log))
        yield lambda shell: join(shell).with_env(ports)


def how_to_reach(services: Sequence[Service], variables: Sequence[str]) -> str:
    """A section of a prompt."""
    lines = []
    for service in services:
        lines.append(f"- `{one_line(service.run, 600)}`")
        if service.ready:
            lines.append(f"  It answers `{one_line(service.ready, 600)}`.")
    ports = (
        "Your shell has its $LOOP_PORT. The checks have the product too, but a person's own test run has not. "
        "So a test is best without it. One that needs it must read that variable, and skip where it is unset."
    )
    if len(variables) > 1:
        ports = f"Each version has its own, with {' or '.join(f'${it}' for it in variables)} in place of $LOOP_PORT."
    return "\n\n".join(
        [
            "## The running product",
            "These run until you end, and have started from the files as you found them:",
            "\n".join(lines),
            f"Use the product as its users would, and do not start or stop it. {ports} "
            "Save screenshots and logs in the folder $LOOP_ARTIFACTS, where a person will find them.",
        ]
    )


@contextmanager
def _started(services: Sequence[Service], shell: Shell, log: Path) -> Iterator[list["_Started"]]:
    """Each starts once the one before it is ready."""
    with ExitStack() as stack:
        for service in services:
            _require_nobody_answers(service, shell)
        started = []
        for service in services:
            started.append(stack.enter_context(_Started(service, shell, log)))
            started[-1].wait_until_ready()
        yield started


def _require_nobody_answers(service: Service, shell: Shell) -> None:
    if service.ready and _ASKS_A_PORT.search(service.ready) and shell.run(service.ready, timeout_seconds=5).ok:
        raise ServiceFailed(
            f"`{one_line(service.ready)}` passes before the service has started, "
            "so the checks would test another server than this checkout's.",
            "Stop that server, or have the service and the checks use $LOOP_PORT.",
        )


class _Started:
    def __init__(self, service: Service, shell: Shell, log: Path) -> None:
        self._service, self._shell = service, shell
        self._ending = threading.Event()
        self._thread = ThreadPoolExecutor(1)
        self._outcome: Future[Outcome] = self._thread.submit(
            replace(shell, deadline=None, interruptible=False).run,
            # A command that puts its server in the background and exits must not end the server with it.
            f"(\n{service.run}\n) && exec sleep {_FOR_EVER_SECONDS}",
            timeout_seconds=_FOR_EVER_SECONDS,
            log=log,
            should_end=self._ending.is_set,
        )

    def __enter__(self) -> "_Started":
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self._thread.shutdown()

    def wait_until_ready(self) -> None:
        ready, seconds = self._service.ready, self._service.timeout_seconds
        limit, pause = awake_seconds() + seconds, 0.02
        while ready:
            probe = self._shell.run(
                ready, timeout_seconds=max(limit - awake_seconds(), 1), should_end=self._outcome.done
            )
            self.require_alive("before it was ready")
            if probe.ok:
                return
            said = f"`{one_line(ready)}` exits {probe.exit_code} {one_line(probe.output)}".strip()
            if probe.exit_code in CANNOT_START:
                raise self._failure(f"has a `ready` command that cannot start: {said}", "Correct `ready`.")
            if awake_seconds() >= limit:
                fix = "Check `ready`, or give the service a longer `timeout`."
                raise self._failure(f"was not ready after {duration(seconds)}: {said}", fix)
            interrupts.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)

    def require_alive(self, when: str) -> None:
        if self._outcome.done():
            what = f"ended with exit {self._outcome.result().exit_code} {when}"
            raise self._failure(what, "A service must keep running until the checks are over.")

    def _failure(self, what: str, fix: str) -> ServiceFailed:
        self._ending.set()
        output = tail(self._outcome.result().output.strip(), _SHOWN_CHARACTERS)
        shown = f"Its output:\n{output}" if output else "It printed nothing."
        return ServiceFailed(f"The service `{one_line(self._service.run)}` {what}. {shown}", fix)
