"""`loopctl runs` and `runs --stats`. A loop's name gives way so that a row fits the terminal."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from loopctl.text import clip, dollars, plural
from loopctl.views import wording
from loopctl.views.lines import painted, safe, takes_colour

Row = Mapping[str, Any]
_NEWEST_WEEKS = 8
_SHORTEST_NAME, _LONGEST_NAME = 11, 60
_COLOURS = {"good": "32", "bad": "31", "warning": "33", "plain": "36"}
_GAP = "  "


def runs_table(runs: Sequence[Row], older: int) -> str:
    rows = [["run", "loop", "state", "evidence", "kept", "cost"], *map(_run_cells, runs)]
    more = f"\n`loopctl runs --all` also lists {plural(older, 'older run')}." if older else ""
    return _aligned(rows, words=4) + more


def _run_cells(run: Row) -> list[str]:
    if "name" not in run:
        return [safe(run["run"], 40), "", run["state"], "", "", ""]
    words = [safe(text, _LONGEST_NAME) for text in (run["run"], run["name"], run["state"])]
    evidence = wording.short_evidence(run["state"], run["completion"], run["proof"], run["level"])
    return [*words, evidence, f"{run['kept']}/{run['iterations']}", _cost(run)]


def stats_table(loops: Sequence[Row]) -> str:
    rows = [["loop", "level", "runs", "success", "no_op", "kept", "reverted", "cost", "$/change", "$/merged"]]
    for loop in loops:
        rows.append(_figures(safe(loop["name"], _LONGEST_NAME), loop))
        if len(loop["weeks"]) > 1:
            rows += [_figures(f" {week['week']}", week) for week in loop["weeks"][:_NEWEST_WEEKS]]
    claims = [
        f"* {safe(loop['name'], _LONGEST_NAME)}: {loop['claimed']:,} claimed by the agent, not measured"
        for loop in loops
        if loop["claimed"]
    ]
    return "\n".join([_aligned(rows, words=1), *claims])


def _figures(title: str, totals: Row) -> list[str]:
    keys = ("level", "runs", "succeeded", "no_op", "kept", "reverted")
    level, runs, success, *counts = (f"{totals[key]:,}" for key in keys)
    each = dollars(totals["cost_per_accepted_change"]) if totals["kept"] else "-"
    merged = dollars(totals["cost_per_merged_change"]) if totals["merged_changes"] else "-"
    if totals["claimed"]:
        success = f"*{success}"
    return [title, level, runs, success, *counts, _cost(totals), each, merged]


def _cost(row: Row) -> str:
    is_partial = row["cost_usd"] is None and row["known_cost_usd"]
    return f">{dollars(row['known_cost_usd'])}" if is_partial else dollars(row["cost_usd"])


def _aligned(rows: list[list[str]], words: int) -> str:
    """The first `words` columns go left, and the numbers after them right."""
    titles = rows[0]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if sys.stdout.isatty():
        name = titles.index("loop")
        excess = sum(widths) + len(_GAP) * (len(widths) - 1) - shutil.get_terminal_size().columns
        widths[name] = min(widths[name], max(widths[name] - excess, _SHORTEST_NAME))
    cells = [
        [clip(cell, widths[i]).ljust(widths[i]) if i < words else cell.rjust(widths[i]) for i, cell in enumerate(row)]
        for row in rows
    ]
    if takes_colour(sys.stdout):
        cells[0] = [painted(cell, "2") for cell in cells[0]]
        if "state" in titles:
            state = titles.index("state")
            for row in cells[1:]:
                row[state] = painted(row[state], _COLOURS[wording.tone_of(row[state].strip())])
    return "\n".join(_GAP.join(row).rstrip() for row in cells)
