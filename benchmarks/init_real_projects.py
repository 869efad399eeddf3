"""Try `loopctl init`, `lint --strict` and `run --dry-run` on real projects, with no edit in between.

    python -m benchmarks.init_real_projects ~/src/some-project ~/src/another

Each path is a git checkout. The work is done in a temporary clone, so the checkout stays as it is, and the spec has
to install the project's dependencies itself. That runs the project's own code: give it only projects that you trust.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SPEC = ".loops/fix-tests.yaml"
STEPS = (("init", "--yes", "--agent", "claude"), ("lint", "--strict", SPEC), ("run", SPEC, "--dry-run"))


def try_project(checkout: Path, verbose: bool) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", "--recurse-submodules", str(checkout), folder], check=True)
        times = []
        for step in STEPS:
            start = time.monotonic()
            done = subprocess.run([sys.executable, "-m", "loopctl", *step], cwd=folder, capture_output=True, text=True)
            times.append(f"{step[0]} {time.monotonic() - start:.1f}s")
            if step[0] == "init" and verbose and done.returncode == 0:
                print((Path(folder) / SPEC).read_text(encoding="utf-8"))
            if verbose or done.returncode:
                print(done.stderr, end="")
            if done.returncode:
                print(f"{done.stdout}FAILED  {checkout.name}: {step[0]} exited {done.returncode}", flush=True)
                return False
    print(f"ok      {checkout.name}: {', '.join(times)}", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkouts", nargs="+", type=Path)
    parser.add_argument("--verbose", action="store_true", help="show each spec and its baseline")
    options = parser.parse_args()
    worked = [try_project(checkout.resolve(), options.verbose) for checkout in options.checkouts]
    print(f"{sum(worked)} of {len(worked)} worked with no edit")
    return 0 if all(worked) else 1


if __name__ == "__main__":
    sys.exit(main())
