"""Iteration 1,000 against iteration 10 of one run."""

import statistics

from benchmarks.speed.measure import ratio
from benchmarks.speed.overhead import AGENT, alternating_spec, commit_files
from tests.support.lamps import events


def thousand_iterations(project):
    commit_files(project, 1000)
    memory = project.tmp / "memory"
    agent = f"grep VmRSS /proc/$PPID/status >> {memory}; {AGENT}"
    running = project.start("run", alternating_spec(project, 1006, agent), "--json", "--quiet")
    result = project.finish(running, timeout=3600).json
    assert result["kept"] == 503
    starts = [event["elapsed"] for event in events(project, result["run"], "iteration_started")]
    megabytes = [int(line.split()[1]) / 1024 for line in memory.read_text().splitlines()]

    def seconds_around(iteration):
        """Pairs, since a kept iteration and a reverted one differ."""
        return statistics.median((starts[n + 2] - starts[n]) / 2 for n in range(iteration - 6, iteration + 4))

    def prompt_bytes(iteration):
        return (project.run_dir(result["run"]) / "calls" / f"{iteration}.prompt.md").stat().st_size

    yield ratio("iteration 1,000 against 10, time", seconds_around(1000), seconds_around(10), 1.2)
    yield ratio("iteration 1,000 against 10, memory", megabytes[999], megabytes[9], 1.2, "MB")
    yield ratio("iteration 1,000 against 10, prompt", prompt_bytes(1000), prompt_bytes(10), 1.2, "bytes")
