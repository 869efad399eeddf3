"""Plan files, in Markdown, JSON or beads' lines of JSON: read their tasks, and tick them off."""

from loopctl.errors import NotText
from loopctl.spec.plans import beads, json_plan, markdown
from loopctl.spec.plans.entries import Entry, Plan, UnreadablePlan, slug, tasks_of
from loopctl.spec.plans.marks import box_in, with_box_ticked
from loopctl.spec.plans.outline import lines_of
from loopctl.text import text_of

__all__ = ["Plan", "UnreadablePlan", "only_ticks", "read_plan", "tick"]


def read_plan(content: bytes, path: str, tag: str | None = None) -> Plan:
    """`tag` chooses among the lists of a task-master file."""
    try:
        text = text_of(content)
    except NotText as fault:
        raise UnreadablePlan(str(fault), fault.fix) from fault
    if _is_beads(path):
        return tasks_of(*beads.read(text))
    entries, notes = json_plan.read(text, tag) if _is_json(path) else markdown.read(text)
    return tasks_of(entries, notes)


def tick(content: bytes, path: str, name: str, line: int) -> bytes:
    """Mark that task as done, and change no other byte."""
    text = _text(content)
    entry = _entry(text, path, name, line)
    for edit in sorted(entry.ticks if entry else (), reverse=True):
        text = text[: edit.start] + edit.text + text[edit.end :]
    if not entry and not _is_json(path) and _is_box_of(text, name, line):
        lines = lines_of(text)
        text = "".join([*lines[: line - 1], with_box_ticked(lines[line - 1]), *lines[line:]])
    return content[: len(content) - len(content.removeprefix(b"\xef\xbb\xbf"))] + text.encode(errors="surrogateescape")


def only_ticks(before: bytes, after: bytes, path: str, task: tuple[str, int] | None = None) -> bool:
    """Whether the two differ only in what is marked as done. With a name and a line: only for that task."""
    old, new = _text(before), _text(after)
    try:
        entry = _entry(old, path, *task) if task else None
        if _is_json(path):
            compare = beads.only_ticks if _is_beads(path) else json_plan.only_ticks
            return not (task and not entry) and compare(old, new, entry)
    except UnreadablePlan:
        return False
    if not task:
        return markdown.only_ticks(old, new, None)
    _, line = task
    return markdown.only_ticks(old, new, entry.lines if entry else {line})


def _is_json(path: str) -> bool:
    return ".json" in path.rpartition("/")[2].lower() and not path.lower().endswith(".md")


def _is_beads(path: str) -> bool:
    return path.lower().endswith(".jsonl")


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="surrogateescape")


def _entry(text: str, path: str, name: str, line: int) -> Entry | None:
    """A merge may have moved the task. An older run may have a task for what is now one step of a task."""
    if _is_beads(path):
        entries = beads.read(text)[0]
    else:
        entries = json_plan.every_entry(text) if _is_json(path) else markdown.read(text)[0]
    entry = next((it for it in entries if it.name == name), None)
    has_moved = entry and entry.line != line
    return None if has_moved and not _is_json(path) and _is_box_of(text, name, line) else entry


def _is_box_of(text: str, name: str, line: int) -> bool:
    box = box_in("".join(lines_of(text)[line - 1 : line]))
    return bool(box and name.startswith(slug(box.text)))
