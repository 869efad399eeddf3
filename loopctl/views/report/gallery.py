"""The pictures of a report: each check's on the base and on the head, then the tester's. Its size is bounded."""

from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass

from loopctl.checkouts.artifacts import Picture, pictures_under
from loopctl.loop.journal.runs import RunDir
from loopctl.loop.policy import current
from loopctl.loop.state.state import State

_MOST_BYTES = 15_000_000


@dataclass(frozen=True)
class Shown:
    source: str  # a check, or the tester
    name: str
    urls: dict[str, str | None]  # by caption. They hold the bytes, and nothing that a user has written


@dataclass(frozen=True)
class Gallery:
    shown: list[Shown]
    unlisted: int


def gallery_of(folder: RunDir, state: State) -> Gallery:
    shown, unlisted, room = [], 0, _MOST_BYTES
    for source, sides in _sources(folder, state):
        for name in sorted({name for found in sides.values() for name in found}):
            size = sum(len(found[name][0]) for found in sides.values() if name in found)
            if size > room:
                unlisted += 1
                continue
            room -= size
            urls = {caption: _url(*found[name]) if name in found else None for caption, found in sides.items()}
            if len(urls) == 2 and urls["base"] == urls["head"]:
                urls = {"base and head are the same": urls["base"]}
            shown.append(Shown(source, name, urls))
    return Gallery(shown, unlisted)


def _sources(folder: RunDir, state: State) -> Iterator[tuple[str, dict[str, dict[str, Picture]]]]:
    """A report is handed around, so it has none of a hidden check's."""
    for check in current.all_checks(state):
        if check.is_secret:
            continue
        trees = state.base_tree, state.head.tree, state.head.work_tree
        base, head, with_new_tests = (pictures_under(folder.artifacts_of_check(it, check.name)) for it in trees)
        yield check.name, {"base": base, "head": head or with_new_tests} if state.commits else {"base": base}
    for call in range(1, state.spend.calls + 1):
        yield "the tester", {f"call {call}": pictures_under(folder.artifacts_of_call(call, "tester"))}


def _url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
