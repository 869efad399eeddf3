"""Count the outcomes of replayed commits, and hold them to the targets."""

OUTCOMES = ("success", "waiting", "reverted", "other", "error")
CHECK_EXITS = {"success": 0, "waiting": 6, "reverted": 4}


def is_as_hoped(record, as_fixes):
    if record["outcome"] == "left out":
        return True
    if as_fixes:
        return record["outcome"] == "success" and not record["flagged"]
    return record["outcome"] == ("waiting" if record["old_tests_fail"] else "success")


def check_agrees(record):
    return "check_exit" not in record or record["check_exit"] == CHECK_EXITS.get(record["outcome"])


def groups(records, as_fixes):
    played = [record for record in records if record["outcome"] != "left out"]
    if as_fixes:
        return {"all": played}
    return {
        "old tests pass": [record for record in played if not record["old_tests_fail"]],
        "old tests fail": [record for record in played if record["old_tests_fail"]],
        "all": played,
    }


def count(records, *outcomes):
    return sum(record["outcome"] in outcomes for record in records)


def table(records, as_fixes):
    lines = ["| | commits | success with no question | waiting | reverted | kept, other end | error |"]
    lines.append("|---" + "|---:" * (len(OUTCOMES) + 1) + "|")
    for name, group in groups(records, as_fixes).items():
        lines.append(f"| {name} | {len(group)} | {' | '.join(str(count(group, it)) for it in OUTCOMES)} |")
    reasons = [record["reason"] for record in records if record["outcome"] == "left out"]
    return "\n".join(lines + [f"\nLeft out, since {it}: {reasons.count(it)}" for it in dict.fromkeys(reasons)])


def target(what, number, group, *, least=0, most=100):
    words = f"at least {least}%" if least else f"at most {most}%" if most else "none"
    is_met = least * len(group) <= 100 * number <= most * len(group)
    return {"what": what, "count": number, "of": len(group), "target": words, "met": is_met}


def targets(records, as_fixes):
    by_name = groups(records, as_fixes)
    played = by_name["all"]
    some = {"what": "replayed", "count": len(played), "of": len(records), "target": "any", "met": bool(played)}
    if as_fixes:
        return [some, target("flagged", sum(bool(it.get("flagged")) for it in played), played, most=1)]
    passing, failing = by_name["old tests pass"], by_name["old tests fail"]
    checked = [record for record in played if "check_exit" in record]
    disagreeing = sum(not check_agrees(record) for record in checked)
    return [
        some,
        *([target("`check` disagrees with the run", disagreeing, checked, most=0)] if checked else []),
        target("reverted, or ended in an error", count(played, "reverted", "error"), played, most=2),
        target("success where the old tests pass", count(passing, "success"), passing, least=85),
        target("success where the old tests fail", count(failing, "success"), failing, most=0),
    ]
