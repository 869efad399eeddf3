"""A Markdown document as sections and boxes, by line. Lines count from 0 here."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from loopctl.spec.plans.marks import Box, box_in

_TIGHT_HEADING = re.compile(r"^(#{2,6})(?=[A-Z])", re.MULTILINE)
_FENCE = re.compile(r"(\s*)(`{3,})([^`]*)$")


@dataclass(eq=False)
class Item:
    box: Box
    start: int
    end: int
    parent: "Item | None" = None
    children: list["Item"] = field(default_factory=list)

    def ancestors(self) -> Iterator["Item"]:
        if self.parent:
            yield from (self.parent, *self.parent.ancestors())


@dataclass(eq=False)
class Section:
    title: str
    level: int
    start: int  # the heading's line
    body: int  # the line after the heading
    end: int = 0
    parent: "Section | None" = None
    children: list["Section"] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)  # those before its first child, nested ones too

    @property
    def own_end(self) -> int:
        return self.children[0].start if self.children else self.end

    def walk(self) -> Iterator["Section"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def lineage(self) -> list["Section"]:
        return [*self.parent.lineage(), self] if self.parent else [self]

    def all_items(self) -> list[Item]:
        return [item for section in self.walk() for item in section.items]


def lines_of(text: str) -> list[str]:
    """With their ends. Unlike `splitlines`, it breaks only where Markdown does."""
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


class Outline:
    def __init__(self, text: str) -> None:
        from markdown_it import MarkdownIt

        self.raw_lines = lines_of(text)
        self.lines = [line.rstrip("\r\n") for line in self.raw_lines]
        self.root = Section("", 0, 0, 0, len(self.lines))
        self.comments: set[int] = set()
        self.fenced: set[int] = set()  # in a fence that is closed
        self.open_fence: int | None = None
        self._item_ends: dict[int, int] = {}
        self._block_ends: dict[int, int] = {}  # for each line of a paragraph or of HTML
        parser = MarkdownIt("commonmark", {"maxNesting": 100}).disable(["reference", "inline"])
        source = "\n".join(_with_nesting_fences(_without_front_matter(self.lines))) + "\n"
        tokens = parser.parse(_TIGHT_HEADING.sub(r"\1 ", source.replace("\N{NO-BREAK SPACE}", " ")))
        section = self.root
        for index, token in enumerate(tokens):
            start, end = token.map or (0, 0)
            if token.type == "heading_open" and token.level == 0:
                section = self._open(section, tokens[index + 1].content, int(token.tag[1]), start, end)
            elif token.type == "list_item_open":
                self._item_ends.setdefault(start, end)
            elif token.type == "fence":
                if token.content.count("\n") == end - start - 2:
                    self.fenced.update(range(start, end))
                else:
                    self.open_fence = start
            elif token.type == "html_block" and token.content.lstrip().startswith("<!--"):
                self.comments.update(range(start, end))
            elif token.type in ("inline", "html_block"):
                self._block_ends |= dict.fromkeys(range(start, end), end)
        for section in self.root.walk():
            self._find_items(section)

    def _open(self, section: Section, title: str, level: int, start: int, body: int) -> Section:
        while section.parent and section.level >= level:
            section.end, section = start, section.parent
        section.children.append(Section(" ".join(title.split()), level, start, body, len(self.lines), section))
        return section.children[-1]

    def _find_items(self, section: Section) -> None:
        """A box need not start a list item: people leave out the bullet, or indent too far."""
        enclosing: list[Item] = []
        for number in range(section.body, section.own_end):
            if number not in self._block_ends or not (box := box_in(self.lines[number])):
                continue
            while enclosing and (enclosing[-1].end <= number or enclosing[-1].start not in self._item_ends):
                ended = enclosing.pop()
                ended.end = min(ended.end, number)
            if (
                enclosing
                and number not in self._item_ends
                and self._indent(number) <= self._indent(enclosing[-1].start)
            ):
                enclosing.pop().end = number
            end = self._item_ends.get(number, self._block_ends[number])
            item = Item(box, number, end, enclosing[-1] if enclosing else None)
            if item.parent:
                item.parent.children.append(item)
            enclosing.append(item)
            section.items.append(item)

    def _indent(self, number: int) -> int:
        line = self.lines[number].expandtabs(4)
        return len(line) - len(line.lstrip())


def _without_front_matter(lines: list[str]) -> list[str]:
    has_it = lines[:1] == ["---"] and "---" in lines[1:] and re.match(r"[\w-]+:", lines[1])
    end = lines.index("---", 1) + 1 if has_it else 0
    return [""] * end + lines[end:]


def _with_nesting_fences(lines: list[str]) -> list[str]:
    """Plans quote Markdown that has fences of its own. By the standard the first of those would end the outer one."""
    changed, opened = list(lines), list[tuple[int, re.Match[str]]]()
    for number, line in enumerate(lines):
        if not (fence := _FENCE.match(line)) or (opened and len(fence[2]) < len(opened[-1][1][2])):
            continue
        if not opened or (fence[3].strip() and opened[0][1][3].strip() in ("md", "markdown")):
            opened.append((number, fence))
        elif not fence[3].strip():
            first, _ = opened.pop()
            if not opened:
                for end in (first, number):
                    changed[end] = lines[end].replace("```", "`" * 12, 1)
    return lines if opened else changed
