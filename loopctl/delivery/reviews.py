"""Pick out the comments on a loop's pull request that are worth a lesson."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache

from loopctl.delivery.forge import Comment, Forge, PullRequest

_SHORTEST_ADVICE = 16  # characters: "LGTM" and "Thanks, merged" teach nothing
# A quotation may be a stranger's words, and an HTML comment is text that nobody saw.
_NOT_THEIR_OWN = re.compile(r"^[ \t]*>.*$|<!--[\s\S]*?-->|^/[a-z_-]+(?: .*)?$", re.MULTILINE)


class Reviews:
    def __init__(self, forge: Forge) -> None:
        self._forge = forge
        self._can_push = cache(forge.can_push)

    def unread(self, pull_request: PullRequest, read: Collection[str]) -> list[Comment]:
        """Only from those who can push: anyone else's words must not reach the prompt of a later run."""
        advice = []
        for comment in self._forge.comments(pull_request):
            text = _NOT_THEIR_OWN.sub("", comment.text).strip()
            if comment.id not in read and len(text) >= _SHORTEST_ADVICE and self._can_push(comment.author):
                advice.append(replace(comment, text=f"On {comment.path}: {text}" if comment.path else text))
        return advice
