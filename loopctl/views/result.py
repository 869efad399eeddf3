"""A run's result as the --json object of schemas/result.schema.json."""

from typing import Any

from msgspec import structs, to_builtins

from loopctl.redaction import redact_json
from loopctl.spec.model import LEVELS
from loopctl.views.summary import CheckSummary, Measurement, Summary, TaskSummary


def result_of(summary: Summary) -> dict[str, Any]:
    figures = structs.asdict(summary.totals)
    texts = {
        "reason": summary.ending.reason,
        "requirements": [structs.asdict(it) | {"cases": list(it.cases)} for it in summary.requirements],
        "findings": [{"text": it.text, "cases": list(it.cases), "status": it.status} for it in summary.findings],
        "assumptions": to_builtins(list(summary.assumptions)),
        "tester": to_builtins(list(summary.tester_words)),
        "attacks": [{"task": it.task, "outcome": it.outcome, "files": list(it.files)} for it in summary.attacks],
        "questions": [{"id": it.id, "kind": it.kind, "text": it.text, "status": it.status} for it in summary.questions],
        "test_changes": [
            {"path": it.path, "kind": it.kind, "cases": list(it.cases), "reason": it.reason}
            for it in summary.test_changes
        ],
        "overruled": [structs.asdict(it) | {"cases": list(it.cases)} for it in summary.overruled],
        "checks": [_check(check) for check in summary.checks],
        "sealed": to_builtins(list(summary.sealed)),
        "tasks": [_task(task) for task in summary.tasks],
        "flaky": list(summary.flaky),
        "unrun_lines": _unrun_lines(summary),
        "artifacts": list(summary.artifacts),
        "notices": list(summary.notices),
        "delivery": to_builtins(summary.delivery) or None,
    }
    return {
        "run": summary.run,
        "name": figures.pop("name"),
        "state": summary.ending.state,
        "reason": "",  # holds its place
        "level": figures.pop("level"),
        "rung": LEVELS[summary.totals.level],
        "completion": figures.pop("completion"),
        "confirmed": summary.is_confirmed,
        "branch": summary.branch,
        "base": summary.base,
        "head": summary.head,
        "tree": summary.tree,
        **figures,
        "seconds": round(summary.seconds, 2),
        "time_spent": to_builtins(summary.time_spent),
        "due": summary.ending.due,
        **redact_json(texts),
    }


def _unrun_lines(summary: Summary) -> dict[str, list[list[int]]] | None:
    if summary.unrun_lines is None:
        return None
    return {path: [list(span) for span in spans] for path, spans in summary.unrun_lines.items()}


def _check(row: CheckSummary) -> dict[str, Any]:
    return {
        "name": row.check.name,
        "kind": row.check.kind,
        "role": row.check.role,
        "level": row.check.level,
        "hidden": row.check.hidden,
        "before": _measurement(row.before),
        "after": _measurement(row.after),
    }


def _measurement(measurement: Measurement | None) -> dict[str, Any] | None:
    if measurement is None:
        return None
    by_key = {"values": measurement.values} if measurement.values else {}
    return {"passed": measurement.passed, "value": measurement.value, **by_key, "text": measurement.text}


def _task(task: TaskSummary) -> dict[str, Any]:
    return {
        "name": task.name,
        "state": task.state,
        "needs": list(task.needs),
        "proof": None if task.proof is None else list(task.proof),
        "agent_calls": task.agent_calls,
        "cost_usd": task.cost_usd,
        "known_cost_usd": task.known_cost_usd,
    }
