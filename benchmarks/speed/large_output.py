"""Checks with very many cases, and agents and checks that print very much."""

import shutil
import subprocess
import time

from benchmarks.speed.measure import Figure, ratio
from tests.support.project import LOOPCTL

MOST_MEGABYTES = 200
TAP = """awk -v n={count} -v bad=$(cat bad) 'BEGIN {{
    for (i = 1; i <= n; i++) print (i <= bad ? "not ok " : "ok ") i " - parser handles the input number " i
    print "1.." n; exit bad > 0 }}'"""
JUNIT = """awk -v n={count} -v bad=$(cat bad) 'BEGIN {{
    print "<testsuite>"
    for (i = 1; i <= n; i++)
        print "<testcase classname=\\"tests.test_parser\\" name=\\"test_input[" i "]\\">" \\
            (i <= bad ? "<failure message=\\"1 is not 2\\"/>" : "") "</testcase>"
    print "</testsuite>"; exit bad > 0 }}' > report.xml"""


def measured_run(project, check, agent):
    """Seconds, the runner's peak megabytes, and megabytes on disk."""
    shutil.rmtree(project.run_dir(""), ignore_errors=True)
    command = [LOOPCTL, "run", project.spec(check, agent=agent), "--quiet"]
    start, peak_kilobytes = time.perf_counter(), 0
    running = subprocess.Popen(command, cwd=project.root, env=project.env, stderr=subprocess.DEVNULL)
    while running.poll() is None:
        with open(f"/proc/{running.pid}/status") as status:  # noqa: PTH123
            peak_kilobytes = max([peak_kilobytes, *(int(line.split()[1]) for line in status if "VmHWM" in line)])
        time.sleep(0.005)
    took = time.perf_counter() - start
    assert project.loopctl("show", "--json").json["state"] == "success"
    stored = sum(path.stat().st_size for path in project.run_dir("").rglob("*") if path.is_file())
    return took, peak_kilobytes / 1024, stored / 2**20


def _figures(what, small, large):
    yield ratio(f"{what}, time against a tenth of it", large[0], small[0], 10)
    yield Figure(f"{what}, peak MB", large[1], MOST_MEGABYTES, f"{large[2]:.0f} MB on disk")


def many_cases(project):
    """Half of them fail. One attempt makes it worse, and two mend them."""
    for name, script, keys in (("TAP", TAP, {"cases": "tap"}), ("JUnit", JUNIT, {"junit": "report.xml"})):
        runs = []
        for count in (10_000, 100_000):
            project.commit({"bad": f"{count // 2}\n"})
            agent = project.agent(*(f"echo {bad} > bad" for bad in (count // 2 + 1, count // 4, 0)))
            runs.append(measured_run(project, {"run": script.format(count=count), "name": "cases", **keys}, agent))
        yield from _figures(f"100,000 {name} cases", *runs)


def a_gigabyte(project):
    project.commit({"lamp": "off\n"})

    def flood(megabytes):
        return f"yes 'a line of the kind that a chatty build prints, over and over' | head -c {megabytes}M"

    light, is_lit = "echo on > lamp", "grep -qx on lamp"
    agents = [measured_run(project, is_lit, project.agent(f"{flood(size)}; {light}")) for size in (100, 1000)]
    yield from _figures("an agent that prints 1 GB", *agents)
    checks = [measured_run(project, f"{flood(size)}; {is_lit}", project.agent(light)) for size in (100, 1000)]
    yield from _figures("a check that prints 1 GB each time", *checks)
