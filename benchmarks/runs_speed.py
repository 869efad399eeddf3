"""Time `loopctl runs` with 1,000 stored runs against its time with one.

    python -m benchmarks.runs_speed [--runs N]

One real run of ten iterations, with a scripted agent, is stored once in one repository and copied under
1,000 ids in another. The two take turns, and the figure is the median wall time. Exits 1 if a ratio is above 3.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.speed.measure import medians_in_turn

LOOPCTL = Path(sys.executable).parent / "loopctl"
STORED, TARGET = 1000, 3
FORMS = ("runs", "runs --all", "runs --stats", "runs --json")
SPEC = """\
goal: Raise the number.
agent: {command: echo $LOOP_ITERATION > number}
verification:
  checks: [{metric: cat number, direction: max, target: 10}]
  rules: {protect: []}
"""


def repository_with_one_run(root: Path) -> Path:
    root.mkdir()
    (root / "number").write_text("0\n")
    (root / "count.yaml").write_text(SPEC)
    for arguments in ("init -q", "config user.name B", "config user.email b@example.com", "add -A", "commit -qm Start"):
        subprocess.run(["git", *arguments.split()], cwd=root, check=True)
    subprocess.run([LOOPCTL, "run", "count.yaml"], cwd=root, check=True, capture_output=True)
    return root


def copy_with_many_runs(one: Path, root: Path) -> Path:
    shutil.copytree(one, root)
    (original,) = (root / ".git" / "loopctl" / "runs").iterdir()
    for hours in range(1, STORED):
        minute = time.strftime("%Y%m%d-%H%M", time.gmtime(time.time() - hours * 3600))
        shutil.copytree(original, original.with_name(f"{minute}-{hours:04x}"))
    listing = subprocess.run([LOOPCTL, "runs", "--all"], cwd=root, check=True, capture_output=True, text=True)
    assert listing.stdout.count("success") == STORED
    return root


def seconds(form: str, root: Path) -> float:
    start = time.perf_counter()
    subprocess.run([LOOPCTL, *form.split()], cwd=root, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=9)
    repeats, ratios = parser.parse_args().runs, []
    with tempfile.TemporaryDirectory() as scratch:
        one = repository_with_one_run(Path(scratch) / "one")
        many = copy_with_many_runs(one, Path(scratch) / "many")
        print(f"| command | 1 run | {STORED:,} runs | ratio |\n|---|---|---|---|")
        for form in FORMS:
            with_one, with_many = medians_in_turn(repeats, partial(seconds, form, one), partial(seconds, form, many))
            ratios.append(with_many / with_one)
            print(f"| `loopctl {form}` | {with_one:.2f} s | {with_many:.2f} s | {ratios[-1]:.2f} |", flush=True)
    sys.exit(max(ratios) > TARGET)


if __name__ == "__main__":
    main()
