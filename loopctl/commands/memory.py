"""`loopctl memory`: list, add and forget."""

import json
import sys
import time
from dataclasses import replace
from typing import Any

from loopctl.commands.loop_names import NamedLoop, chosen_remote, loop_named, require_known
from loopctl.errors import LoopError, UsageError
from loopctl.journal.book import LESSON_CHARACTERS, Book, best
from loopctl.journal.memory import Shelf, fetch_memory, remembered_loops
from loopctl.triggers.brakes import pause_of
from loopctl.views.safety import inert
from loopctl.workspace.remote import Remote, RemoteError
from loopctl.workspace.repository import Repository


def show(repository: Repository, word: str | None, remote_name: str | None, as_json: bool) -> None:
    loop = loop_named(repository, word) if word else None
    remote = _fetched(repository, loop, remote_name)
    elsewhere = remembered_loops(repository, remote) if remote else []
    names = [loop.name] if loop else sorted({*remembered_loops(repository), *elsewhere})
    pauses, shelves = Shelf.of_pauses(repository), [Shelf.of_loop(repository, name) for name in names]
    for shelf in (pauses, *shelves):
        if remote:
            shelf.take_in(remote)
    held = pauses.read().pauses
    found = [_listing(name, shelf.read(), pause_of(held, name)) for name, shelf in zip(names, shelves, strict=True)]
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        print(inert("\n\n".join(map(_as_text, found)) or pause_of(held, "") or "No loop remembers anything yet."))


def add(repository: Repository, word: str, text: str, remote_name: str | None) -> None:
    if not 0 < len(" ".join(text.split())) <= LESSON_CHARACTERS:
        raise UsageError(f"A lesson has 1 to {LESSON_CHARACTERS} characters.", "Longer guidance belongs in `skills`.")
    shelf, remote = _shelf_to_change(repository, word, remote_name)
    with shelf.editing() as book:
        key = book.learn(text, "person", repository.git.maybe("config", "user.name") or "")
    _share(shelf, remote, f"Added {key}")


def forget(repository: Repository, word: str, ids: list[str], remote_name: str | None) -> None:
    """No ids means all."""
    shelf, remote = _shelf_to_change(repository, word, remote_name)
    with shelf.editing() as book:
        known = [*book.lessons, *book.dead_ends]
        parked = [run for run, entry in book.runs.items() if entry.is_parked]
        keys = {start if start in parked else _completed(start, known) for start in ids} if ids else set(known)
        for key in keys:
            if key in parked:
                book.runs[key] = replace(book.runs[key], undelivered=False, due=0.0)
            book.lessons.pop(key, None)
            book.dead_ends.pop(key, None)
    _share(shelf, remote, f"Forgot {', '.join(sorted(keys)) or 'nothing'}")


def _completed(start: str, known: list[str]) -> str:
    matches = {key for key in known if start and key.startswith(start)}
    if len(matches) != 1:
        cause = (
            f"`{start}` fits several ids." if matches else f"No lesson, dead end or parked run has the id `{start}`."
        )
        raise UsageError(cause, "`loopctl memory` lists them.")
    return matches.pop()


def _fetched(repository: Repository, loop: NamedLoop | None, flag: str | None) -> Remote | None:
    remote = chosen_remote(repository, flag, loop)
    try:
        if remote:
            fetch_memory(remote)
    except RemoteError as error:
        print(inert(f"warning: going by what this clone remembers. {error.cause}"), file=sys.stderr)
    if loop:
        require_known(repository, loop, remote)
    return remote


def _shelf_to_change(repository: Repository, word: str, flag: str | None) -> tuple[Shelf, Remote | None]:
    """The memory of a loop that shares none stays in this clone."""
    loop = loop_named(repository, word)
    shelf, remote = Shelf.of_loop(repository, loop.name), _fetched(repository, loop, flag)
    if not remote or not (flag or loop.remote or loop.name in remembered_loops(repository, remote)):
        return shelf, None
    shelf.take_in(remote)
    return shelf, remote


def _share(shelf: Shelf, remote: Remote | None, done: str) -> None:
    try:
        if remote:
            shelf.share(remote)
    except RemoteError as error:
        raise LoopError(f"{done} in this clone alone. {error.cause}", "The loop's next run here shares it.") from error
    print(inert(f"{done}, here and on {remote.name}." if remote else f"{done}."))


def _listing(name: str, book: Book, paused: str | None) -> dict[str, Any]:
    def day(moment: float) -> str:
        return time.strftime("%Y-%m-%d", time.gmtime(moment))

    return {
        "loop": name,
        "paused": paused,
        "lessons": [
            {"id": key, "text": it.text, "source": it.source, "origin": it.origin, "date": day(it.at)}
            for key, it in best(book.lessons).items()
        ],
        "dead_ends": [
            {"id": key, "text": it.idea, "why": it.why, "origin": it.run, "date": day(it.at)}
            for key, it in best(book.trimmed().dead_ends).items()
        ],
        "parked": [{"run": run, "state": it.state} for run, it in sorted(book.runs.items()) if it.is_parked],
    }


def _as_text(listing: dict[str, Any]) -> str:
    lines = [listing["paused"]] if listing["paused"] else []
    for it in listing["lessons"]:
        lines.append(f"{it['id']}  {it['source']:<9}  {it['text']}  ({_origin(it)})")
    lines += [f"{it['id']}  dead end   {it['text']}: {it['why']}  ({_origin(it)})" for it in listing["dead_ends"]]
    for it in listing["parked"]:
        lines.append(f"{it['run']}  parked: {'waiting' if it['state'] == 'waiting' else 'not delivered'}")
    return "\n  ".join([listing["loop"], *(lines or ["No lessons yet."])])


def _origin(entry: dict[str, str]) -> str:
    return ", ".join(filter(None, (entry["origin"], entry["date"])))
