"""Time `loopctl lint` against check-jsonschema with loopctl's schema, on 1 spec and on 1,000.

    python -m benchmarks.lint_speed [--runs N]

The specs are the bundled loops, over and over, each under a name of its own. The two programs take
turns, and the figure is the median wall time. Exits 1 unless lint is the faster in every row.
"""

import argparse
import itertools
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.speed.measure import medians_in_turn
from loopctl.bundled import bundled_dir

BIN = Path(sys.executable).parent
SCHEMA = bundled_dir("schemas") / "spec.schema.json"
PROGRAMS = ([BIN / "loopctl", "lint"], [BIN / "check-jsonschema", "--schemafile", SCHEMA])


def write_specs(folder: Path, count: int, extra: str) -> list[str]:
    loops = itertools.cycle(sorted(bundled_dir("loops").glob("*.yaml")))
    names = [f"loop-{number}.yaml" for number in range(count)]
    for name, loop in zip(names, loops, strict=False):
        text = re.sub(r"(?m)^name:.*\n", "", loop.read_text())
        (folder / name).write_text(f"{text}name: {name}\n{extra}")
    return names


def seconds(command: list, folder: Path, exit_code: int) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode != exit_code:
        sys.exit(f"{command[0]} exited {done.returncode}:\n{done.stdout[-2000:]}{done.stderr}")
    return time.perf_counter() - start


def medians(count: int, is_faulty: bool, runs: int) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
        names = write_specs(folder, count, "memroy: {history: 3}\n" if is_faulty else "")
        return medians_in_turn(runs, *(partial(seconds, [*each, *names], folder, int(is_faulty)) for each in PROGRAMS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    print("| specs | loopctl lint | check-jsonschema | ratio |\n|---|---|---|---|")
    ratios = []
    for count, is_faulty in itertools.product((1, 1000), (False, True)):
        ours, theirs = medians(count, is_faulty, runs)
        ratios.append(ours / theirs)
        label = f"{count:,}, {'with a misspelt key' if is_faulty else 'sound'}"
        print(f"| {label} | {ours:.2f} s | {theirs:.2f} s | {ratios[-1]:.2f} |", flush=True)
    sys.exit(max(ratios) >= 1)


if __name__ == "__main__":
    main()
