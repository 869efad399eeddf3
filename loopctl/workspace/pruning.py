"""`git gc --prune=now` can delete new objects before a ref holds them."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from loopctl.workspace.git import GitError

Written = TypeVar("Written")


def despite_gc(write: Callable[[], Written]) -> Written:
    """`write` makes objects and then a ref to them, which git refuses if they are gone. It is then tried again."""
    for _ in range(2):
        with suppress(GitError):
            return write()
    return write()
