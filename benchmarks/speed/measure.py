"""Time commands in turn, and state a figure beside its target."""

import statistics
import subprocess
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    most: float
    detail: str

    @property
    def is_met(self):
        return self.value <= self.most

    def __str__(self):
        return f"{'ok  ' if self.is_met else 'MISS'} {self.what}: {self.value:.2f}, at most {self.most} ({self.detail})"


def ratio(what, ours, theirs, most, unit="ms"):
    scale = 1000 if unit == "ms" else 1
    return Figure(what, ours / theirs, most, f"{ours * scale:,.1f} {unit} against {theirs * scale:,.1f} {unit}")


def seconds(project, command, exit_code=0):
    """The wall time of a shell line, or of a program with arguments."""
    start = time.perf_counter()
    done = subprocess.run(
        command, shell=isinstance(command, str), cwd=project.root, env=project.env, capture_output=True, text=True
    )
    assert done.returncode == exit_code, done.stderr
    return time.perf_counter() - start


def medians_in_turn(rounds, *measurements):
    """Taking turns spreads the machine's drift over all sides."""
    samples = [[measure() for measure in measurements] for _ in range(rounds)]
    return [statistics.median(side) for side in zip(*samples, strict=True)]
