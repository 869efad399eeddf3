"""The tasks of a Markdown plan: one for each `Task N` heading, each phase without boxes, and each other box."""

import itertools
import re
import textwrap
from collections.abc import Iterable, Iterator

from loopctl.spec.plans import marks
from loopctl.spec.plans.entries import HAS_PARTS, Edit, Entry, name_all
from loopctl.spec.plans.outline import Item, Outline, Section, lines_of
from loopctl.spec.plans.stated_needs import Phase, link_blocking_phases, link_stated_needs
from loopctl.text import clip, listed, one_line

_NUMBER = r"([0-9]+[a-z]?(?:[.-][0-9]+[a-z]?)*|(?-i:[A-MO-Z][0-9]*|[IVX]+))\b"
_TASK = re.compile(rf"\W*(?:[0-9.]+\s+)?(?:(task|iteration|ticket)[\s#-]*{_NUMBER}|(us-?|t-?)([0-9]+)\b|task:)", re.I)
_PHASE = re.compile(rf"\W*(?:[0-9.]+\s+)?(phase|stage|milestone|sprint)\s*{_NUMBER.replace('[.-]', '[.]')}", re.I)
_STEP = re.compile(
    rf"\W*(?:(step|part|story|user story|week|day|pr)\s*#?{_NUMBER}|()([0-9]+(?:\.[0-9]+)*)[.):]?\s)", re.I
)
_STRUCK = re.compile(r"~~(?:(?!~~).)+~~[.\s]*(?:\(.*\)\.?)?", re.DOTALL)
_LOOKS_OPEN = re.compile(r"(?:^|[|>]|^\s*[-*+>0-9][^`]*?\s)\s*(?:\[ \]|[☐⬜🔲])|^\s*[-*+] \[(?![xXP])[a-zA-Z]\] ")
_CRITERIA = re.compile(r"acceptance|success criteria|definition of done|verification|validation", re.I)
_OUT_OF_SCOPE = re.compile(r"[\W0-9]*(out[- ]of[- ]scope|not in scope|non[- ]goals?|won.t (do|have|fix))\b", re.I)
_CONTEXT_CHARACTERS = 4000


def read(text: str) -> tuple[list[Entry], list[str]]:
    """The entries in the order of the file, and notes for the person who runs it."""
    reader = _Reader(Outline(text))
    return reader.entries, list(reader.notes())


def only_ticks(before: str, after: str, lines: set[int] | None) -> bool:
    """With `lines`, no other line may differ at all."""
    old, new = ([line.rstrip() for line in lines_of(text.rstrip())] for text in (before, after))
    return len(old) == len(new) and all(
        (lines is None or number in lines) and marks.without_marks(was) == marks.without_marks(now)
        for number, (was, now) in enumerate(zip(old, new, strict=True), 1)
        if was != now
    )


def _label(pattern: re.Pattern[str], title: str) -> tuple[str, str] | None:
    """Such as ("phase", "2")."""
    box = marks.box_in(title)
    found = pattern.match(box.text if box else title)
    if not found:
        return None
    parts = [part.lower().rstrip("-") for part in found.groups() if part is not None]
    return (parts[0], parts[1]) if parts else ("task", "")


class _Reader:
    def __init__(self, outline: Outline) -> None:
        self._outline, self._lines = outline, outline.lines
        self._offsets = [0, *itertools.accumulate(map(len, outline.raw_lines))]
        self._sections = list(outline.root.walk())
        self._struck: list[int] = []
        self._out_of_scope: list[int] = []
        self._unlinked: list[int] = []
        self._accounted: set[int] = set()  # lines that are a box, or that reach the prompt of an open task
        self._boxes: list[Item] = []
        self._contexts: dict[Section, str] = {}
        self._details = self._details_of_boxes()
        self._headed = self._headed_sections()
        self._checklists = self._checklists_beside_tasks()
        last = {it.start + 1 for it in self._checklists if _CRITERIA.search(it.title)}
        self.entries = sorted(self._entries(outline.root), key=lambda entry: entry.line in last)
        name_all(self.entries)
        self._link_stated_needs()

    def _details_of_boxes(self) -> dict[str, Section]:
        """spec-kit may list `- [ ] T001` in one place, and describe it under `### T001` in another."""
        titles = (item.box.text.lstrip("*_` ") for item in self._outline.root.all_items())
        boxes = {label for title in titles if (label := _label(_TASK, title)) and label[1]}
        return {"".join(label): it for it in self._sections if (label := _label(_TASK, it.title)) and label in boxes}

    def _headed_sections(self) -> set[Section]:
        """Those that are one task each."""
        details = set(self._details.values())
        tasks = {it for it in self._sections if _label(_TASK, it.title) or marks.box_in(it.title)} - details
        tasks = {it for it in tasks if tasks.isdisjoint(list(it.walk())[1:]) and not self._holds_numbered_tasks(it)}
        taken = {inner for it in tasks | details for inner in it.walk()}
        for pattern in (_PHASE, _STEP):
            if pattern is _STEP and (tasks or self._outline.root.all_items()):
                break
            labelled = {it: label for it in self._sections if it not in taken and (label := _label(pattern, it.title))}
            filled = {it for it in labelled if it.all_items() or not taken.isdisjoint(it.walk())}
            # A phase that is named again, as in a schedule or an example, is no further work.
            seen = {labelled[it] for it in filled}
            for section, label in labelled.items():
                is_leaf = not any(inner in labelled for inner in list(section.walk())[1:]) or pattern is _STEP
                if label not in seen and is_leaf and tasks.isdisjoint(section.lineage()):
                    tasks.add(section)
        return tasks

    def _checklists_beside_tasks(self) -> set[Section]:
        """Where a task has several boxes, so has another section, such as the criteria of the whole."""
        if not any(_label(_TASK, it.title) for it in self._headed):
            return set()
        plain = (it for it in self._sections if it.title and not it.children and not _label(_PHASE, it.title))
        apart = (it for it in plain if self._headed.isdisjoint(it.lineage()) and it not in self._details.values())
        return {it for it in apart if len(it.items) > 1 and not self._holds_numbered_tasks(it)}

    def _holds_numbered_tasks(self, section: Section) -> bool:
        return any((label := _label(_TASK, item.box.text)) and label[0] == "t" for item in section.all_items())

    def _entries(self, section: Section) -> Iterator[Entry]:
        if section.title and _STRUCK.fullmatch(section.title):
            self._strike(section.start, section.end)
        elif _OUT_OF_SCOPE.match(section.title) and section.all_items():
            self._out_of_scope.append(section.start)
            self._accounted.update(range(section.start, section.end))
        elif section in self._headed or section in self._checklists:
            yield self._headed_entry(section)
        elif section not in self._details.values():
            yield from self._box_entries(section)
            for child in section.children:
                yield from self._entries(child)

    def _strike(self, start: int, end: int) -> None:
        self._struck.append(start)
        self._accounted.update(range(start, end))

    def _live(self, items: Iterable[Item]) -> list[Item]:
        """What is nested under a struck-out item is left out with it."""
        live: dict[Item, None] = {}
        for item in items:
            self._accounted.add(item.start)
            text = self._text_of(item)
            if item.parent and item.parent not in live and self._text_of(item.parent):
                continue
            if _STRUCK.fullmatch(item.box.text) or _STRUCK.fullmatch(text):
                if not item.box.is_done:
                    self._strike(item.start, item.end)
            elif text:
                live[item] = None
        return list(live)

    def _headed_entry(self, section: Section) -> Entry:
        steps, heading = self._live(section.all_items()), self._lines[section.start]
        own_box = marks.box_in(heading)
        lines = [n for n in range(section.body, section.own_end) if n not in self._outline.fenced]
        status = next(((n, *found) for n in lines if (found := marks.status_in(self._lines[n]))), None)
        ticks = [self._edit(it.start, it.box.span, "x") for it in steps if not it.box.is_done]
        if own_box and not own_box.is_done:
            ticks.append(self._edit(section.start, own_box.span, "x"))
        is_done = not ticks
        if status and not status[1]:
            ticks.append(self._edit(status[0], status[2], "Complete"))
        if not steps and not own_box:
            is_done = bool(status and status[1]) or any(marks.title_says_done(it.title) for it in section.lineage()[2:])
            is_done |= marks.title_says_done(section.title)
            end = len(re.sub(r"\s#+$", "", heading.rstrip()))
            ticks = ticks or [self._edit(section.start, (end, end), " (done)")]
        title = own_box.text if own_box else section.title
        text = self._text(range(section.body, self._end_of_text(section)))
        goal = _paragraphs(title, text, self._context(section.parent))
        if not is_done:
            self._accounted.update(range(section.start, section.end))
        self._accounted.add(section.start)
        own = set(range(section.start + 1, section.end + 1))
        return Entry(title, goal, section.start + 1, is_done, [] if is_done else ticks, lines=own)

    def _end_of_text(self, task: Section) -> int:
        """Sections between two tasks go with the first. Their headings often come from a quoted file."""
        later = [it for it in self._sections if it.start >= task.end]
        if not _label(_TASK, task.title) or self._headed.isdisjoint(later):
            return task.end
        return next(it.start for it in later if it.all_items() or not self._headed.isdisjoint(it.walk()))

    def _box_entries(self, section: Section) -> Iterator[Entry]:
        entries: dict[Item, Entry] = {}
        items = dict.fromkeys(self._live(section.items))
        for item in items:
            has_parts = any(child in items for child in item.children)
            box, text, above = item.box, self._text_of(item), list(item.ancestors())
            label = _label(_TASK, box.text.lstrip("*_` "))
            detail = self._details.get("".join(label)) if label else None
            steps = self._live(detail.all_items()) if detail else []
            goal = _paragraphs(
                text,
                self._text(range(detail.body, detail.end)) if detail else "",
                "The plan marks this as optional." if box.is_optional else "",
                f"The plan marks this `[{box.mark}]`, so it may be begun." if box.mark and not box.is_done else "",
                HAS_PARTS if has_parts else "",
                *(f"It is part of: {clip(self._text_of(parent), _CONTEXT_CHARACTERS)}" for parent in above),
                self._context(section),
            )
            ticks = [self._edit(it.start, it.box.span, "x") for it in (item, *steps) if not it.box.is_done]
            own = {it.start + 1 for it in (item, *above, *steps)}
            entries[item] = Entry(box.text or text, goal, item.start + 1, not ticks, ticks, lines=own)
            if item.parent in entries:
                entries[item.parent].needs.append(entries[item])
            if ticks:
                self._boxes.append(item)
                self._accounted.update(_own_lines(item))
        yield from entries.values()

    def _text_of(self, item: Item) -> str:
        return f"{item.box.text}\n{self._text(_own_lines(item)[1:])}".strip()

    def _text(self, numbers: Iterable[int]) -> str:
        lines = (self._lines[n].rstrip() for n in numbers if n not in self._outline.comments)
        return textwrap.dedent("\n".join(lines)).strip("\n")

    def _context(self, section: Section | None) -> str:
        """The headings above a task, and the text under them that belongs to no task."""
        if section is None:
            return ""
        if section not in self._contexts:
            lineage = section.lineage()
            titles = " > ".join(it.title for it in lineage if it.title)
            texts = [clip(self._prose(it), _CONTEXT_CHARACTERS) for it in lineage]
            under = f"In the plan, this is under: {titles}" if titles else ""
            said = _paragraphs(*texts)
            self._contexts[section] = _paragraphs(under, said and f"The plan says there:\n\n{said}")
        return self._contexts[section]

    def _prose(self, section: Section) -> str:
        in_items = {n for item in section.items if not item.parent for n in range(item.start, item.end)}
        text = self._text(n for n in range(section.body, section.own_end) if n not in in_items)
        return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m)^[-*_]{3,}$", "", text)).strip()

    def _edit(self, line: int, span: tuple[int, int], text: str) -> Edit:
        return Edit(self._offsets[line] + span[0], self._offsets[line] + span[1], text)

    def _link_stated_needs(self) -> None:
        phases = [(label[1], it) for it in self._sections if (label := _label(_PHASE, it.title))]
        spans = [Phase(number, it.title, range(it.start + 1, it.end + 1), self._prose(it)) for number, it in phases]
        self._unlinked = [entry.line - 1 for entry in link_stated_needs(self.entries, spans)]
        link_blocking_phases(self.entries, spans, self._lines)

    def notes(self) -> Iterator[str]:
        outline = self._outline
        if begun := [it for it in self._boxes if it.box.mark and not it.box.is_done]:
            yield f"Boxes that are neither empty nor ticked count as open: {self._quoted(it.start for it in begun)}."
        if optional := [it.start for it in self._boxes if it.box.is_optional]:
            yield f"Optional tasks are worked on too; strike one out to skip it: {self._quoted(optional)}."
        open_lines = {entry.line - 1 for entry in self.entries if not entry.is_done}
        boxless = sorted(it.start for it in self._headed if not it.all_items() and it.start in open_lines)
        if boxless and outline.root.all_items() and not any(_label(_TASK, it.title) for it in self._headed):
            yield f"A phase without boxes is one task; end its heading in `(done)` to skip it: {self._quoted(boxless)}."
        if self._struck:
            yield f"What is struck out is left out: {self._quoted(self._struck)}."
        if self._out_of_scope:
            yield f"What is out of scope is left out: {self._quoted(self._out_of_scope)}."
        if self._unlinked:
            yield f"A task can only depend on an earlier one, so move these down: {self._quoted(self._unlinked)}."
        read = {(_label(_TASK, it.title)) for it in self._sections}
        missed = [
            number
            for number, line in enumerate(self._lines)
            if number not in outline.comments
            and (
                (line.startswith("##") and _label(_TASK, line) not in {None, *read} and any(read))
                if number in outline.fenced
                else number not in self._accounted and _LOOKS_OPEN.search(line)
            )
        ]
        if missed:
            yield f"These look like open work, but are not read as tasks: {self._quoted(missed)}."
        if any(line.startswith("<<<<<<< ") for n, line in enumerate(self._lines) if n not in outline.fenced):
            yield "It has the markers of a merge conflict, and both sides are read."
        if outline.open_fence is not None:
            yield f"The code fence on line {outline.open_fence + 1} is never closed, so what follows it is no task."

    def _quoted(self, numbers: Iterable[int]) -> str:
        return listed([f"line {number + 1} ({one_line(self._lines[number], 60)})" for number in numbers])


def _own_lines(item: Item) -> list[int]:
    edges = [item.start, *(edge for child in item.children for edge in (child.start, child.end)), item.end]
    return [number for start, end in zip(edges[::2], edges[1::2], strict=True) for number in range(start, end)]


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
