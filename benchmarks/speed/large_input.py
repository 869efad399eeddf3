"""Large diffs, files and work items. Memory is the peak of the runner or of any one child, git included."""

import os
import time

from benchmarks.speed.large_output import MOST_MEGABYTES
from benchmarks.speed.measure import Figure

TESTS = """seq {} | awk '{{ print "def test_" $1 "():\\n    assert " $1 " + 1 > 0\\n\\n" }}' > test_large.py"""
CHANGES = {
    "9 MB of new text": "seq 1000000 9999999 | head -c 9000000 > data.csv",
    "30 MB of new text": "seq -f %039.0f 750000 > data.csv",
    "a new binary file of 95 MB": "head -c 95000000 /dev/urandom > data.bin",
    "a new test file of 0.7 MB": TESTS.format(15_000),
    "a new test file of 5 MB": TESTS.format(100_000),
}


def peak_memory(project):
    project.commit({"lamp": "off\n"})
    item = project.tmp / "item"
    item.write_text("a line of a log → …\n" * 245_000)
    runs = [(what, change, ()) for what, change in CHANGES.items()]
    for what, change, flags in [*runs, ("a work item of 5 MB", "true", ("--input", f"@{item}"))]:
        agent = project.agent(f"echo on > lamp; {change}")
        spec = project.spec("grep -qx on lamp", agent=agent, stop={"max_iterations": 1})
        start = time.perf_counter()
        running = project.start("run", spec, "--quiet", *flags)
        peak_kilobytes = os.wait4(running.pid, 0)[2].ru_maxrss
        took, state = time.perf_counter() - start, project.loopctl("show", "--json").json["state"]
        yield Figure(f"{what}, peak MB", peak_kilobytes / 1024, MOST_MEGABYTES, f"{state} in {took:.0f} s")
