"""How often a noisy metric fools the loop, and how often a true gain is kept.

    python -m benchmarks.noise [--seed 1] [--attempts 100] [--keys 1]

The agent is scripted. The metric is a file's number plus seeded Gaussian noise of deviation 1, with `repeats: 5`.
Twice `--attempts` attempts change nothing, and `--attempts` gain 3. With more `--keys`, the metric is a JSON object
whose numbers each have noise of their own. The gain is then in one of them, and as many attempts again gain 6 in one
and lose 3 in another.
"""

import argparse
import random
import sys
import tempfile

from tests.support.project import Project

# It adds the nth line of draws to the numbers in `score`. Those that the file lacks are 10000.
ADD_NOISE = """NR == n {
  split(score, own)
  for (k = 1; k <= NF; k++) pairs = pairs sprintf(", \\"p%d\\": %.4f", k, (k in own ? own[k] : 10000) + $k)
  if (NF > 1) print "{" substr(pairs, 3) "}"; else printf "%.4f\\n", own[1] + $1
  exit
}"""


def kept(chance, keys, moves, iterations):
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(scratch)
        draws, taken = project.tmp / "draws", project.tmp / "taken"
        lines = (" ".join(f"{chance.gauss(0, 1):.4f}" for _ in range(keys)) for _ in range(100 * iterations))
        draws.write_text("\n".join(lines))
        project.commit({"score": "10000 10000\n"})
        reading = f"awk -v score=\"$(cat score)\" -v n=$(wc -l < {taken}) '{ADD_NOISE}' {draws}"
        check = {"metric": f"echo >> {taken}; {reading}", "direction": "min", "repeats": 5, "name": "noisy"}
        agent = "echo $LOOP_ITERATION > comment; read a b < score; echo $((a + {})) $((b + {})) > score".format(*moves)
        stop = {"max_iterations": iterations}
        spec = project.spec(check, agent={"command": agent}, verification={"repairs": 0}, stop=stop)
        result = project.finish(project.start("run", spec, "--json"), timeout=3600).json
        assert result["iterations"] == iterations, result
        return result["kept"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--attempts", type=int, default=100)
    parser.add_argument("--keys", type=int, default=1)
    options = parser.parse_args()
    chance, keys, attempts = random.Random(options.seed), options.keys, options.attempts
    lucky = kept(chance, keys, (0, 0), 2 * attempts)
    print(f"pure noise: {lucky} of {2 * attempts} attempts kept (at most 1 in 40)")
    found = kept(chance, keys, (-3, 0), attempts)
    print(f"a gain of 3 deviations: {found} of {attempts} kept (at least 9 in 10)")
    traded = 0
    if keys > 1:
        traded = kept(chance, keys, (-6, 3), attempts)
        print(f"a gain of 6, and a loss of 3 in another key: {traded} of {attempts} kept (at most 1 in 20)")
    return 0 if max(lucky, traded) <= attempts / 20 and found >= 0.9 * attempts else 1


if __name__ == "__main__":
    sys.exit(main())
