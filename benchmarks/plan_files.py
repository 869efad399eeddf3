"""Read real plan files, and tick their tasks. From the repository's root:

    python -m benchmarks.plan_files FILE...

Each file is first reopened: its boxes are emptied, and its stories set to not passing.
"""

import re
import sys
from collections import Counter
from pathlib import Path

from loopctl.spec.plans import UnreadablePlan, only_ticks, read_plan, tick

BOX = r"(?m)^(\s*(?:[-*+]|[0-9]+\.) )\[[ xX]\]"


def reopened(text):
    text = re.sub(r'("passes":\s*)true', r"\1false", re.sub(BOX, r"\1[ ]", text))
    return re.sub(r'("status":\s*)"done"', r'\1"pending"', text)


def faults(path, totals):
    text = reopened(path.read_text(encoding="utf-8-sig"))
    content = text.encode()
    plan = read_plan(content, path.name)
    tasks = [task for task in plan.tasks if not task.ticked]
    told = "\n".join([*(task.goal for task in tasks), *plan.notes])
    boxes = [found[2].strip() for found in re.finditer(BOX + r"\\?\*? (.+)", text)]  # by a pattern, not by the parser
    totals.update(tasks=len(tasks), boxes=len(boxes))
    yield from (f"in no prompt and no note: {box}" for box in boxes if box not in told)
    for task in dict.fromkeys([*tasks[:1], *tasks[-1:]]):
        ticked = tick(content, path.name, task.name, task.line)
        left = [it.line for it in read_plan(ticked, path.name).tasks if not it.ticked]
        if len(left) != len(tasks) - 1 or not only_ticks(content, ticked, path.name, (task.name, task.line)):
            yield f"ticking {task.name} changes more or less than that task"


def main(paths):
    totals = Counter(files=len(paths), faulty=0)
    for path in paths:
        try:
            found = list(faults(path, totals))
        except UnreadablePlan as error:
            found = [error.cause]
        totals["faulty"] += bool(found)
        print(*(f"{path.name}: {fault}\n" for fault in found), sep="", end="")
    print(dict(totals))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main([Path(name) for name in sys.argv[1:]])
