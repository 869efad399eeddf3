"""How often a right fix is kept, and how often junk is, where 10 of 200 cases fail 30% of the time.

    python -m benchmarks.flaky [--runs 100]

The suite prints TAP, so every reading is a whole run. Each run has a seed of its own, and one attempt with no repair.
"""

import argparse
import random
import sys
import tempfile

from tests.support.project import Project

CASES, FLAKY, CHANCE = 200, 10, 0.3
MOST_READINGS = 50
SUITE = f"""\
echo >> "$TAKEN"
awk -v n=$(($(wc -l < "$TAKEN"))) -v bugs=$(cat bugs) 'NR == n {{
  print "1..{CASES}"
  for (i = 1; i <= {CASES}; i++) {{
    bad = i <= bugs || (i > {CASES - FLAKY} && $(i - {CASES - FLAKY}))
    print (bad ? "not ok " : "ok ") i " - t" i
    failed += bad
  }}
  exit failed > 0
}}' "$DRAWS"
"""


def is_kept(seed, change):
    chance = random.Random(f"{seed} {change}")
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(scratch)
        draws = (" ".join(str(int(chance.random() < CHANCE)) for _ in range(FLAKY)) for _ in range(MOST_READINGS))
        (project.tmp / "draws").write_text("\n".join(draws) + "\n")
        project.commit({"bugs": "1\n", "suite.sh": SUITE})
        result = project.run(
            {"run": "sh suite.sh", "cases": "tap"},
            env={"DRAWS": str(project.tmp / "draws"), "TAKEN": str(project.tmp / "taken")},
            agent={"command": change},
            verification={"repairs": 0},
            stop={"max_iterations": 1},
        ).json
        assert result["iterations"] == 1, result
        return result["kept"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=100)
    runs = parser.parse_args().runs
    fixes = sum(is_kept(seed, "echo 0 > bugs") for seed in range(runs))
    print(f"the right fix: kept in {fixes} of {runs} runs (at least 9 in 10)", flush=True)
    junk = sum(is_kept(seed, "echo junk > junk") for seed in range(runs))
    print(f"junk: kept in {junk} of {runs} runs (none)")
    return 0 if fixes >= 0.9 * runs and not junk else 1


if __name__ == "__main__":
    sys.exit(main())
