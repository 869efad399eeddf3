"""The comments on a loop's pull request: those that count, of people who may push, and our own replies.

In a reply, foreign text stands only in code.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache

from loopctl.loop.policy import current
from loopctl.loop.state.state import State
from loopctl.redaction import cleared
from loopctl.system.outages import retrying
from loopctl.text import code_span, one_line
from loopctl.unattended.forges.client import Client, Comment, PullRequest
from loopctl.unattended.memory.records import Following, fingerprint
from loopctl.views.summarize import ending_of

_SHORTEST_ADVICE = 16  # characters: "LGTM" and "Thanks, merged" teach nothing
# A line for a bot. Any other that begins with a slash may be about a route or a path.
_BOT_COMMAND = (
    r"^/(?:[a-z_-]+|(?:approve|lgtm|merge|rebase|close|reopen|hold|draft|ready|review|request_review|(?:re)?test|retry"
    r"|(?:re)?run|(?:un|re)?assign(?:_reviewer)?|(?:un)?cc|(?:un|re)?label|kind|area|milestone|backport|cherry-pick"
    r"|azp|gemini)(?: +\S+){1,3}) *$"
)
# A quotation may be a stranger's words, and an HTML comment is text that nobody saw. Code stays as it is.
_NOT_THEIR_OWN = re.compile(
    r"(?P<code>^(?P<fence>`{3,})[^`\n]*\n[\s\S]*?^(?P=fence))|^[ \t]*>.*$|<!--[\s\S]*?-->|" + _BOT_COMMAND,
    re.MULTILINE,
)
_OUR_MARK = re.compile(r"\A<!-- loopctl: (\w+) -->")
_PRAISE = re.compile(
    r"(?:\b(?:lgtm|sgtm|looks? (?:good|great)(?: to me)?|thanks?(?: you)?|thx|ty|nice|great|good|perfect|cool|ok(?:ay)?"
    r"|work|job|approved?|ship it|merging|merged|now|done)\b|:[\w+-]+:|\+1|\W)",
    re.IGNORECASE,
)
_MOST_SUMMARIES = 10


def _marked(key: str, text: str) -> str:
    """As we post it. The token may be a person's, so the author does not tell our comments from theirs."""
    return f"<!-- loopctl: {key} -->\n{text}"


class Reviews:
    def __init__(self, forge: Client) -> None:
        self._forge = forge
        self._can_push = cache(forge.can_push)

    def unread(self, pull_request: PullRequest, read: Collection[str]) -> list[Comment]:
        """Those that are worth a lesson."""
        return [
            replace(it, text=f"On {it.path}: {it.text}" if it.path else it.text)
            for it in self.of_maintainers(it for it in self._forge.comments(pull_request) if it.id not in read)
            if len(it.text) >= _SHORTEST_ADVICE
        ]

    def of_maintainers(self, comments: Iterable[Comment]) -> list[Comment]:
        """Their own words, unless those are mere thanks. Anyone else's must not reach a prompt."""
        theirs = [_own_words(it) for it in comments if not (it.is_bot or _OUR_MARK.match(it.text))]
        return [it for it in theirs if _PRAISE.sub("", it.text) and self._can_push(it.author)]

    def keys_posted(self, comments: Iterable[Comment]) -> set[str]:
        """Of our comments. A stranger who writes such a mark cannot keep an answer from being given."""
        marks = ((it, _OUR_MARK.match(it.text)) for it in comments)
        return {mark[1] for it, mark in marks if mark and (it.is_bot or self._can_push(it.author))}


def _own_words(comment: Comment) -> Comment:
    text = comment.text.replace("\r\n", "\n")
    return replace(comment, text=_NOT_THEIR_OWN.sub(lambda found: found["code"] or "", text).strip())


def answer_round(forge: Client, pull: PullRequest, state: State, following: Following) -> None:
    """Once in each thread, however often it is called."""
    keys = {thread: fingerprint(" ".join([state.run, thread, *following.items])) for thread in following.threads}
    _post(forge, pull, keys, _outcome(state, following))


def give_up(forge: Client, pull: PullRequest, state: State, following: Following, why: str) -> None:
    text = f"loopctl has stopped working on this pull request: {why} By hand, use `loopctl revise {state.run} TEXT`."
    _post(forge, pull, {"": fingerprint(f"{state.run} gave up {following.rounds}")}, text)


def _post(forge: Client, pull: PullRequest, keys: dict[str, str], text: str) -> None:
    retrying(lambda: _post_missing(forge, pull, keys, text))


def _post_missing(forge: Client, pull: PullRequest, keys: dict[str, str], text: str) -> None:
    comments = forge.comments(pull)
    posted = Reviews(forge).keys_posted(comments)
    threads = {comment.thread for comment in comments}
    for thread, key in keys.items():
        if key not in posted:
            forge.reply(pull, thread if thread in threads else "", _marked(key, cleared(text)))  # it may be deleted


def _outcome(state: State, following: Following) -> str:
    attempts = [attempt for attempt in state.attempts if attempt.iteration > following.iteration]
    kept = [attempt for attempt in attempts if attempt.outcome == "kept"]
    if state.head.delivered_at is not None and state.head.commit != following.head:
        what = f"pushed {state.head.commit[:12]}"
    else:
        what = "kept changes that are not pushed" if kept else "changed nothing"
    summaries = [it.summary for it in kept or attempts[-1:] if it.summary][-_MOST_SUMMARIES:]
    parts = [f"loopctl worked on {code_span(following.subject)}, and {what}."]
    if summaries:
        parts += ["The agent says:", "\n".join(f"- {code_span(one_line(it, 1000))}" for it in summaries)]
    parts.append(f"The round ended in **{ending_of(state).state}**. The description has the evidence.")
    if current.open_questions(state):
        parts.append(f"It has questions for you: `loopctl review {state.run}`.")
    return "\n\n".join(parts)
