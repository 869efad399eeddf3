"""How often a noisy metric fools the loop, and how often a true gain is kept.

    python -m benchmarks.noise [--seed 1] [--gains 100]

The agent is scripted. The metric is a file's number plus seeded Gaussian noise of deviation 1, with `repeats: 5`.
"""

import argparse
import random
import sys
import tempfile

from tests.support.project import Project

ATTEMPTS = 200


def kept(chance, agent, iterations):
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(scratch)
        draws, taken = project.tmp / "draws", project.tmp / "taken"
        draws.write_text("".join(f"{chance.gauss(0, 1):.4f}\n" for _ in range(100 * iterations)))
        project.commit({"score": "10000\n"})
        reading = (
            f"awk -v s=$(cat score) -v n=$(wc -l < {taken}) 'NR == n {{printf \"%.4f\\n\", s + $1; exit}}' {draws}"
        )
        check = {"metric": f"echo >> {taken}; {reading}", "direction": "min", "repeats": 5, "name": "noisy"}
        stop = {"max_iterations": iterations}
        spec = project.spec(check, agent={"command": agent}, verification={"repairs": 0}, stop=stop)
        result = project.finish(project.start("run", spec, "--json"), timeout=3600).json
        assert result["iterations"] == iterations, result
        return result["kept"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--gains", type=int, default=100)
    options = parser.parse_args()
    chance, idle = random.Random(options.seed), "echo $LOOP_ITERATION > comment"
    gain = f"{idle}; echo $(($(cat score) - 3)) > score"
    lucky = kept(chance, idle, ATTEMPTS)
    print(f"pure noise: {lucky} of {ATTEMPTS} attempts kept (at most 5)")
    found = kept(chance, gain, options.gains)
    print(f"a gain of 3 deviations: {found} of {options.gains} kept (at least 9 in 10)")
    return 0 if lucky <= 5 and found >= 0.9 * options.gains else 1


if __name__ == "__main__":
    sys.exit(main())
