"""Turn signals and stop requests into an exception that is raised only where it is safe."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

TICK_SECONDS = 0.05

_signals: list[int] = []
_watches: list[Callable[[], bool]] = []


class Interrupted(BaseException):
    """Not an Exception, so that no handler for ordinary failures swallows it."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal.Signals(signal_number).name)
        self.exit_code = 130 if signal_number == signal.SIGINT else 143


class OutOfTime(BaseException):
    """The run's own time ended under a command, which says nothing about the command."""


@contextmanager
def interrupts_deferred(stop_requested: Callable[[], bool] = lambda: False) -> Iterator[None]:
    """Inside, a signal is only noted, however often it comes, until `raise_if_interrupted` looks."""
    is_under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    numbers = [signal.SIGINT, signal.SIGTERM, *([] if is_under_nohup else [signal.SIGHUP])]
    before = {number: signal.signal(number, lambda received, _: _signals.append(received)) for number in numbers}
    _watches.append(stop_requested)
    try:
        yield
    finally:
        _watches.remove(stop_requested)
        _signals.clear()
        for number, handler in before.items():
            signal.signal(number, handler)


def raise_if_interrupted() -> None:
    if _signals:
        raise Interrupted(_signals[0])
    if any(watch() for watch in _watches):
        raise Interrupted(signal.SIGINT)


def sleep(seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        raise_if_interrupted()
        time.sleep(min(left, TICK_SECONDS))
