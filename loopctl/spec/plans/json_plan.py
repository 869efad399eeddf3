"""The tasks of a JSON plan: Ralph's `prd.json`, task-master's `tasks.json`, and lists like them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from loopctl.spec.plans.entries import Edit, Entry, UnreadablePlan, name_all
from loopctl.text import clip, listed, one_line, plural

_Path = tuple[str | int, ...]

_DEFAULT_TAG = "master"
_LISTS = ("userStories", "user_stories", "stories", "tasks", "features", "items", "phases", "epics", "milestones")
_TITLES = ("title", "name", "story", "task", "summary", "description")
_NEEDS = ("dependencies", "dependsOn", "depends_on", "needs", "blockedBy", "blocked_by")
_FLAGS = ("passes", "passed", "done", "completed", "complete")
_PROGRESS = (*_FLAGS, "status", "notes", "updatedAt", "updated", "completedAt", "lastModified")
_DONE = ("done", "completed", "complete", "passed", "passing", "closed", "implemented")
_SET_ASIDE = ("cancelled", "canceled", "deferred", "skipped", "wontfix")
_PRIORITIES = {"critical": 0, "high": 1, "medium": 2, "low": 3}
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[{}\[\],]|[^\s{}\[\],:"]+')
_CONTEXT_CHARACTERS = 2000


def read(text: str, tag: str | None) -> tuple[list[Entry], list[str]]:
    """The entries in the order of their priority, and notes for the person who runs it."""
    lists = _lists(text)
    chosen = next(it for it in (tag or "", _DEFAULT_TAG, *lists) if it in lists)
    others = {name: sum(not it.is_done for it in found.entries) for name, found in lists.items() if name != chosen}
    left = [f"{name} ({plural(count, 'open task')})" for name, count in others.items() if count]
    note = f"Only the tag {chosen} is read; `task-master use-tag` chooses another. Left out: {listed(left)}."
    entries, notes = lists[chosen].entries, lists[chosen].notes
    return entries, [*notes, note] if left else notes


def every_entry(text: str) -> list[Entry]:
    return [entry for found in _lists(text).values() for entry in found.entries]


def only_ticks(before: str, after: str, entry: Entry | None) -> bool:
    """The layout may differ too, since agents write the file back with a JSON library."""
    within = entry.path if entry else ()

    def bare(value: Any, path: _Path = ()) -> Any:
        if isinstance(value, list):
            return [bare(item, (*path, index)) for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        is_free = path[: len(within)] == within or path[-1:] == ("metadata",)
        return {key: bare(item, (*path, key)) for key, item in value.items() if not (is_free and key in _PROGRESS)}

    return bool(bare(_parsed(before)) == bare(_parsed(after)))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise UnreadablePlan(f"is not valid JSON: {error}", "Correct it.") from error


def _lists(text: str) -> dict[str, "_TaskList"]:
    """By tag. A file without tags has one list."""
    document, spans = _parsed(text), spans_in(text)
    if _groups(document):
        return {_DEFAULT_TAG: _TaskList(text, spans, document, ())}
    tags = [tag for tag, value in document.items() if _groups(value)] if isinstance(document, dict) else []
    if not tags:
        fix = "List them under `userStories` or `tasks`. For another shape, print one a line with `tasks: {from: CMD}`."
        raise UnreadablePlan("has no list of tasks", fix)
    return {tag: _TaskList(text, spans, document[tag], (tag,)) for tag in tags}


def _groups(value: Any) -> list[tuple[_Path, list[Any]]]:
    """The lists of tasks directly in it. Beside a list of objects, a list of texts is only a description."""
    if isinstance(value, list):
        return [((), value)] if value and all(isinstance(item, dict) for item in value) else []
    lists = [(key, value.get(key)) for key in _LISTS] if isinstance(value, dict) else []
    return [((key,), it) for key, it in lists if isinstance(it, list) and any(isinstance(item, dict) for item in it)]


class _TaskList:
    def __init__(self, text: str, spans: dict[_Path, tuple[int, int]], holder: Any, path: _Path) -> None:
        self._text, self._spans = text, spans
        self.notes: list[str] = []
        stories = {self._entry(*found): found[0] for found in self._stories(holder, path, "")}
        name_all(list(stories), f"{path[0]}/" if path and path != (_DEFAULT_TAG,) else "")
        aside = [it for it, story in stories.items() if _status(story) in _SET_ASIDE and not it.is_done]
        if aside:
            self.notes.append(f"Left out: {listed([f'{it.name} ({_status(stories[it])})' for it in aside])}.")
        self._link(stories, aside)
        half_done = [it.name for it, story in stories.items() if it.is_done and _open_subtasks(story)]
        if half_done:
            self.notes.append(f"These are marked as done, so their open subtasks are left out: {listed(half_done)}.")
        self.entries = sorted((it for it in stories if it not in aside), key=lambda it: priority_of(stories[it]))

    def _stories(self, holder: Any, path: _Path, context: str) -> Iterator[tuple[dict[str, Any], _Path, str]]:
        groups = _groups(holder)
        if isinstance(holder, dict):
            about = {key: it for key, it in holder.items() if key not in (*_LISTS, "metadata", "branchName")}
            context = f"{context}\n{clip(described(about), _CONTEXT_CHARACTERS)}".strip()
        for keys, items in groups:
            for index, item in enumerate(items):
                at = (*path, *keys, index)
                if not isinstance(item, dict):
                    self.notes.append(f"Left out, as it is no object: {one_line(json.dumps(item), 60)}.")
                elif _groups(item) and not any(flag in item for flag in _FLAGS):
                    yield from self._stories(item, at, context)
                else:
                    yield item, at, context

    def _entry(self, story: dict[str, Any], path: _Path, context: str) -> Entry:
        key = next((key for key in _TITLES if isinstance(story.get(key), str) and story[key].strip()), "")
        title = f"{story.get('id', '')} {story.get(key, '')}".strip()
        detail = described({name: it for name, it in story.items() if name not in (key, "id", "priority", *_FLAGS)})
        goal = "\n\n".join(filter(None, [title, detail, context and f"The plan says of the whole:\n\n{context}"]))
        parts = [(story, path), *((it, (*path, "subtasks", index)) for index, it in _open_subtasks(story))]
        ticks = [] if _is_done(story) else [edit for part in parts for edit in self._ticks(*part)]
        line = self._text.count("\n", 0, self._spans[path][0]) + 1
        return Entry(title, goal, line, _is_done(story), ticks, path=path)

    def _ticks(self, story: dict[str, Any], path: _Path) -> list[Edit]:
        values = {key: "true" for key in _FLAGS if key in story and not isinstance(story[key], dict | list)}
        if isinstance(story.get("status"), str):
            values["status"] = '"done"'
        start = self._spans[path][1]
        space = self._text[start : start + 200].removesuffix(self._text[start : start + 200].lstrip())
        added = Edit(start, start, f'{space}"passes": true' + ("," if story else ""))
        return [Edit(*self._spans[(*path, key)], value) for key, value in values.items()] or [added]

    def _link(self, stories: dict[Entry, dict[str, Any]], aside: list[Entry]) -> None:
        by_id = {str(story["id"]): entry for entry, story in stories.items() if "id" in story}
        unknown = []
        for entry, story in stories.items():
            stated = [it for key in _NEEDS if (it := story.get(key)) or it == 0]
            for wanted in (str(one) for it in stated for one in (it if isinstance(it, list) else [it])):
                need = by_id.get(wanted) or by_id.get(wanted.partition(".")[0])  # 3.2 is a subtask of 3
                if need and need is not entry and need not in aside:
                    entry.needs.append(need)
                elif need is not entry and not entry.is_done and entry not in aside:
                    unknown.append(f"{entry.name} needs {one_line(wanted, 40)}")
        if unknown:
            self.notes.append(f"These needs name no task that is read, and are ignored: {listed(unknown)}.")


def _status(story: dict[str, Any]) -> str:
    return str(story.get("status", "")).strip().lower()


def _is_done(story: dict[str, Any]) -> bool:
    flags = [story[key] for key in _FLAGS if key in story and not isinstance(story[key], dict | list)]
    return str(flags[0]).lower() == "true" if flags else _status(story) in _DONE


def _open_subtasks(story: dict[str, Any]) -> list[tuple[int, dict[str, Any]]]:
    subtasks = enumerate(story["subtasks"] if isinstance(story.get("subtasks"), list) else [])
    having = [(index, it) for index, it in subtasks if isinstance(it, dict) and it.keys() & {"status", *_FLAGS}]
    return [(index, it) for index, it in having if not _is_done(it) and _status(it) not in _SET_ASIDE]


def priority_of(story: dict[str, Any]) -> float:
    """The lowest comes first, as in Ralph and task-master."""
    given = str(story.get("priority", "")).lower()
    number = re.fullmatch(r"p?(-?[0-9]+(?:\.[0-9]+)?)", given)
    return float(number[1]) if number else _PRIORITIES.get(given, float("inf"))


def described(value: Any) -> str:
    """Every field, as indented text."""
    if isinstance(value, list):
        return "\n".join("- " + described(item).replace("\n", "\n  ") for item in value)
    if not isinstance(value, dict):
        return str(value).strip()
    texts = {key: described(item) for key, item in value.items() if item is not None}
    is_block = {key: "\n" in text or isinstance(value[key], list | dict) for key, text in texts.items()}
    return "\n".join(f"{key}:\n{text}" if is_block[key] else f"{key}: {text}" for key, text in texts.items() if text)


def spans_in(text: str) -> dict[_Path, tuple[int, int]]:
    """Where each value of valid JSON is. For an object or a list, where its opening bracket is."""
    spans: dict[_Path, tuple[int, int]] = {}
    path: list[Any] = []  # None where a key is next
    for token in _TOKEN.finditer(text):
        if token[0] in "}]":
            path.pop()
        elif token[0] == ",":
            path[-1] = path[-1] + 1 if isinstance(path[-1], int) else None
        elif path and path[-1] is None:
            path[-1] = json.loads(token[0], strict=False)
        else:
            spans[tuple(path)] = token.span()
            if token[0] in "{[":
                path.append(None if token[0] == "{" else 0)
    return spans
