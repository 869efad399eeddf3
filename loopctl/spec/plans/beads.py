"""The tasks of a beads file, such as `.beads/issues.jsonl`, which has one issue on each line."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from loopctl.spec.plans.entries import HAS_PARTS, Edit, Entry, UnreadablePlan, name_all
from loopctl.spec.plans.json_plan import described, priority_of, spans_in
from loopctl.text import clip, listed, one_line

_WORK = ("description", "design", "acceptance_criteria", "notes", "issue_type", "labels", "external_ref")
_PROGRESS = (
    *("status", "assignee", "notes", "comments", "comment_count", "content_hash"),
    *("started_at", "updated_at", "closed_at", "close_reason", "closed_by_session"),
)
_SET_ASIDE = ("blocked", "deferred", "pinned")
_NO_WORK = ("agent", "convoy", "decision", "event", "gate", "merge-request", "message", "molecule", "rig", "role")
_CONTEXT_CHARACTERS = 2000


@dataclass(eq=False)
class _Issue:
    fields: dict[str, Any]
    line: int
    start: int
    text: str

    @property
    def id(self) -> str:
        return str(self.fields["id"])

    @property
    def title(self) -> str:
        return f"{self.id} {self.fields.get('title', '')}".strip()

    @property
    def is_closed(self) -> bool:
        return self.fields.get("status") == "closed"

    def linked(self, *kinds: str) -> list[str]:
        links = self.fields.get("dependencies")
        found = (it for it in links if isinstance(it, dict)) if isinstance(links, list) else ()
        return [str(it.get("depends_on_id")) for it in found if it.get("type", "blocks") in kinds]

    @property
    def why_left_out(self) -> str:
        if self.fields.get("status") in _SET_ASIDE:
            return str(self.fields["status"])
        if self.fields.get("issue_type") in _NO_WORK:
            return str(self.fields["issue_type"])
        return next((key for key in ("is_template", "ephemeral", "pinned") if self.fields.get(key)), "")


def read(text: str) -> tuple[list[Entry], list[str]]:
    """The entries in the order of their priority, and notes for the person who runs it."""
    issues = {it.id: it for it in _issues(text) if it.fields.get("status") != "tombstone"}
    if not issues:
        raise UnreadablePlan("has no issue", "Add one with `bd create`, and write the file with `bd export -o FILE`.")
    unfinished = [it for it in issues.values() if not it.is_closed]
    needs = {it: _blockers(it, issues) for it in unfinished}
    for child in unfinished:
        for parent in _parents(child, issues)[:1]:
            needs.get(parent, []).append(child.id)
    left_out = {it.id: it.why_left_out for it in unfinished if it.why_left_out}
    while waiting := {
        it.id: f"needs {need}" for it in unfinished for need in needs[it] if need in left_out and it.id not in left_out
    }:
        left_out |= waiting
    entries = {it.id: _entry(it, issues) for it in issues.values() if it.id not in left_out}
    name_all(list(entries.values()))
    unknown = []
    for issue in (it for it in unfinished if it.id in entries):
        entries[issue.id].needs = [entries[it] for it in needs[issue] if it in entries and it != issue.id]
        unknown += [f"{issue.id} needs {one_line(it, 40)}" for it in needs[issue] if it not in entries]
    notes = []
    if left_out:
        notes.append(f"Left out: {listed([f'{name} ({why})' for name, why in left_out.items()])}.")
    if unknown:
        notes.append(f"These needs name no task that is read, and are ignored: {listed(unknown)}.")
    in_order = sorted(entries, key=lambda it: priority_of({"priority": 0, **issues[it].fields}))  # 0 may be left out
    return [entries[it] for it in in_order], notes


def only_ticks(before: str, after: str, entry: Entry | None) -> bool:
    """The order may differ too, since `bd` writes the whole file anew."""

    def bare(text: str) -> dict[str, dict[str, Any]]:
        found = {}
        for issue in _issues(text):
            is_free = not entry or entry.path == (issue.id,)
            found[issue.id] = {key: it for key, it in issue.fields.items() if not (is_free and key in _PROGRESS)}
        return found

    return bare(before) == bare(after)


def _issues(text: str) -> Iterator[_Issue]:
    start = 0
    for number, line in enumerate(text.split("\n"), 1):
        try:
            fields = json.loads(line, strict=False) if line.strip() else None
        except (ValueError, RecursionError) as error:
            cause = f"is not valid JSON on line {number}: {getattr(error, 'msg', error)}"
            raise UnreadablePlan(cause, "Correct it. Each line must be one issue.") from error
        if isinstance(fields, dict) and "id" in fields and fields.get("_type", "issue") == "issue":
            yield _Issue(fields, number, start, line)
        start += len(line) + 1


def _parents(issue: _Issue, issues: dict[str, _Issue]) -> list[_Issue]:
    """The nearest first."""
    found = [issue]
    for known in found:
        found += [issues[it] for it in known.linked("parent-child") if it in issues and issues[it] not in found]
    return found[1:]


def _blockers(issue: _Issue, issues: dict[str, _Issue]) -> list[str]:
    """What blocks an epic blocks its parts."""
    family = [issue, *_parents(issue, issues)]
    return [it for member in family for it in member.linked("blocks", "waits-for") if member is issue or it != issue.id]


def _entry(issue: _Issue, issues: dict[str, _Issue]) -> Entry:
    if issue.is_closed:
        return Entry(issue.title, issue.title, issue.line, True, [], path=(issue.id,))
    parts = [issue.title, _detail(issue)]
    if any(issue.id in it.linked("parent-child") for it in issues.values()):
        parts.append(HAS_PARTS)
    for parent in _parents(issue, issues):
        parts.append(f"It is part of: {parent.title}\n{clip(_detail(parent), _CONTEXT_CHARACTERS)}")
    return Entry(issue.title, "\n\n".join(filter(None, parts)), issue.line, False, _ticks(issue), path=(issue.id,))


def _detail(issue: _Issue) -> str:
    comments = issue.fields.get("comments")
    said = [it.get("text") for it in comments if isinstance(it, dict)] if isinstance(comments, list) else []
    return described({**{key: issue.fields.get(key) for key in _WORK}, "comments": said})


def _ticks(issue: _Issue) -> list[Edit]:
    """`bd` refuses a closed issue without `closed_at`, and imports only what is newer than its own copy."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    spans, edits = spans_in(issue.text), []
    for key, value in {"status": "closed", "updated_at": now, "closed_at": now}.items():
        if isinstance(issue.fields.get(key), str | None) and (key,) in spans:
            start, end = spans[key,]
            edits.append(Edit(issue.start + start, issue.start + end, f'"{value}"'))
        else:
            end = issue.start + issue.text.rindex("}")
            edits.append(Edit(end, end, f',"{key}":"{value}"'))
    return edits
