"""Whether `strategy.explore` ends better than the plain loop, for the same number of calls.

    python -m benchmarks.explore [--rugged 1-18] [--smooth 1-4]

The landscapes are Kauffman's NK, with 12 bits in a ring, each in a file of its own. A bit's share of the height depends
on itself and the next K: 4 for a rugged landscape, and 0 for a smooth one. The agent is scripted: each call flips one
bit at random. A seed fixes the landscape, the start and the flips, and both loops get the same ones. Each makes 100
calls, with no repairs and no stall. A figure is the share of the way from the start to the highest point at which the
branch ends.
"""

import argparse
import random
import sys
import tempfile
from statistics import fmean, stdev

from loopctl.checks.noise import upper_tail
from tests.support.project import Project

BITS, CALLS, EXPLORE = 12, 100, 5
NEIGHBOURS = {"rugged": 4, "smooth": 0}


def landscape(chance, neighbours):
    """The height of each string of bits."""
    shares = [[chance.random() for _ in range(2 ** (neighbours + 1))] for _ in range(BITS)]
    points = (f"{number:0{BITS}b}" for number in range(2**BITS))
    return {
        point: fmean(shares[bit][int((point * 2)[bit : bit + neighbours + 1], 2)] for bit in range(BITS))
        for point in points
    }


def share_climbed(seed, neighbours, explore):
    chance = random.Random(seed)
    heights = landscape(chance, neighbours)
    start = chance.choice(sorted(heights, key=heights.get)[:-1])
    files = [f"bits/{bit:02}" for bit in range(BITS)]
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(scratch)
        table = project.tmp / "heights"
        table.write_text("".join(f"{point} {height:.9f}\n" for point, height in heights.items()))
        project.commit(dict(zip(files, start, strict=True)))
        flips = [f"printf $((1 - $(cat {file}))) > {file}" for file in chance.choices(files, k=CALLS)]
        spec = project.spec(
            {"metric": f'sed -n "s/^$(cat bits/*) //p" {table}', "direction": "max"},
            agent=project.agent(*flips),
            verification={"repairs": 0},
            stop={"max_iterations": CALLS},
            strategy={"explore": explore},
        )
        result = project.finish(project.start("run", spec, "--json"), timeout=3600).json
        assert result["agent_calls"] == CALLS, result
        end = project.git("show", *(f"{result['head'] or 'HEAD'}:{file}" for file in files))
    return (heights[end] - heights[start]) / (max(heights.values()) - heights[start])


def report(name, pairs):
    plain, exploring = (fmean(side) for side in zip(*pairs, strict=True))
    gains = [after - before for before, after in pairs]
    better, worse = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
    print(
        f"{name}: plain {plain:.1%}, explore {exploring:.1%}; better on {better} and worse on {worse} of {len(pairs)}"
    )
    if len(set(gains)) > 1:
        error = stdev(gains) / len(gains) ** 0.5
        p = 2 * upper_tail(abs(fmean(gains)) / error, len(gains) - 1)
        print(f"  the difference is {fmean(gains):+.1%}, with a standard error of {error:.1%} (paired, p = {p:.2g})")
    return exploring > plain if name == "rugged" else exploring >= 0.9 * plain


def seeds(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1) if text else ()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rugged", type=seeds, default="1-18", help="its seeds, or '' for none")
    parser.add_argument("--smooth", type=seeds, default="1-4")
    options = vars(parser.parse_args())
    holds = []
    for name, neighbours in NEIGHBOURS.items():
        pairs = []
        for seed in options[name]:
            plain, exploring = (share_climbed(seed, neighbours, explore) for explore in (0, EXPLORE))
            print(f"{name} {seed}: {plain:.4f} {exploring:.4f}", flush=True)
            pairs.append((plain, exploring))
        holds += [report(name, pairs)] if pairs else []
    return 0 if all(holds) else 1


if __name__ == "__main__":
    sys.exit(main())
