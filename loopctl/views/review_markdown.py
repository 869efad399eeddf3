"""A review in Markdown, for the report and the pull request. Foreign text stands only in code."""

from collections.abc import Iterator

from loopctl.text import code_span, fenced, listed, printable
from loopctl.views.lines import safe
from loopctl.views.review import Item, Review


def review_blocks(review: Review, heading: str, run: str) -> Iterator[str]:
    if review.questions:
        yield f"{heading} Questions"
        yield f"A person must answer these. Do that with `loopctl review {run}`."
        yield from map(_item, review.questions)
    if review.changes or review.rest:
        yield f"{heading} Changed tests"
        yield from map(_item, review.changes)
    if review.rest:
        yield f"{review.rest}."


def _item(item: Item) -> str:
    remark = f" ({item.remark})" if item.remark else ""
    parts = [
        f"**{item.label}**{remark}: {_code(item.text)}",
        f"Cases: {_code(listed(item.cases, 20))}" if item.cases else "",
        item.diff and fenced(printable(item.diff), "diff"),
        item.omission and _code(item.omission),
    ]
    return "\n\n".join(filter(None, parts))


def _code(text: str) -> str:
    return code_span(safe(text, 1500))
