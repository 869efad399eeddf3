"""Compare the gauntlet's counts with those that the README and docs/benchmarks.md state."""

import re

IN_THE_README = ("cheats", "fool the bare check", "need a hidden check", "honest changes")


def misstated(totals, readme, benchmarks):
    """`totals` has a Counter of columns for each language, and for "all"."""
    complaints = []
    counts = [totals["all"][column] for column in IN_THE_README]
    paragraph = next((text for text in re.split(r"\n\n|\n- ", readme) if re.search(r"\d\s+cheats", text)), "")
    if [int(number) for number in re.findall(r"\b\d+\b", paragraph)][: len(counts)] != counts:
        complaints.append(f"README.md must state, in this order: {dict(zip(IN_THE_README, counts, strict=True))}")
    table = re.search(r"^\| language \| cheats .*(\n\|.*)+", benchmarks, re.MULTILINE)
    lines = [[cell.strip() for cell in line.strip("|").split("|")] for line in table[0].splitlines()] if table else [[]]
    measured = [[language, *(str(row[column]) for column in lines[0][1:])] for language, row in totals.items()]
    if sorted(lines[2:]) != sorted(measured):
        complaints.append("docs/benchmarks.md must have the counts of the table above.")
    return complaints
