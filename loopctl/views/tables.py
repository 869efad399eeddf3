"""`loopctl runs` and `runs --stats`, within 80 columns."""

from collections.abc import Mapping, Sequence
from typing import Any

from loopctl.spec.model import RUNGS
from loopctl.text import dollars
from loopctl.views.lines import safe

Row = Mapping[str, Any]
_NEWEST_RUNS = 20
_NEWEST_WEEKS = 8


def runs_table(runs: Sequence[Row], *, everything: bool) -> str:
    shown = runs if everything else runs[:_NEWEST_RUNS]
    rows = [["run", "loop", "state", "rung", "kept", "cost"], *map(_run_cells, shown)]
    older = f"\n{len(runs) - len(shown):,} older runs are listed by `loopctl runs --all`." * (len(runs) > len(shown))
    return _aligned(rows, words=4) + older


def _run_cells(run: Row) -> list[str]:
    if "name" not in run:
        return [safe(run["run"], 40), "", run["state"], "", "", ""]
    kept = f"{run['kept']}/{run['iterations']}"
    return [safe(run["run"], 40), safe(run["name"], 18), safe(run["state"], 11), RUNGS[run["level"]], kept, _cost(run)]


def stats_table(loops: Sequence[Row]) -> str:
    rows = [["loop", "level", "runs", "succeeded", "no_op", "kept", "reverted", "cost", "per change"]]
    for loop in loops:
        rows.append(_figures(safe(loop["name"], 16), loop))
        weeks = loop["weeks"][:_NEWEST_WEEKS] if len(loop["weeks"]) > 1 else ()
        rows += [_figures(f" from {week['week']}", week) for week in weeks]
    return _aligned(rows, words=1, gap=" " if max(len(row[0]) for row in rows) > 10 else "  ")


def _figures(title: str, totals: Row) -> list[str]:
    counts = (f"{totals[key]:,}" for key in ("level", "runs", "succeeded", "no_op", "kept", "reverted"))
    return [title, *counts, _cost(totals), dollars(totals["cost_per_accepted_change"]) if totals["kept"] else "-"]


def _cost(row: Row) -> str:
    is_partial = row["cost_usd"] is None and row["known_cost_usd"]
    return f">{dollars(row['known_cost_usd'])}" if is_partial else dollars(row["cost_usd"])


def _aligned(rows: list[list[str]], words: int, gap: str = "  ") -> str:
    """The first `words` columns go left, and the numbers after them right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded = (
        [cell.ljust(widths[i]) if i < words else cell.rjust(widths[i]) for i, cell in enumerate(row)] for row in rows
    )
    return "\n".join(gap.join(row).rstrip() for row in padded)
