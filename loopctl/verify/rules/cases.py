"""From the id of a case to the test that it came from."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from loopctl.checks.reading import module_of
from loopctl.languages import language_of, load
from loopctl.languages.base import TestFunction
from loopctl.languages.outline import damaged_names
from loopctl.spec.language_table import LANGUAGES, LanguageRow, row_of
from loopctl.workspace.trees import Tree

_COPY = re.compile(r"\[#(\d+)\]$")  # what makes the id of a namesake unique
_WORD = re.compile(r"\w+")
_FIXED_WORD = re.compile(r"(?<![\w*\\])\w+(?!\w|\.\*)")  # of a pattern: no wildcard touches it

TestName = tuple[str, str]  # its file, and its name there


@dataclass(frozen=True)
class Place:
    path: str
    test: TestFunction | None  # None for a whole module, or a test that is generated or cannot be read


_Places = dict[str, Place | None]  # by case
_Likeness = Callable[[str, Place | None], Hashable]


class _Index:
    """The tests of one file. Each is filed under a word that all of its cases have, so few patterns are tried."""

    def __init__(self, tests: list[TestFunction]) -> None:
        self.tests = tests
        fixed = [set(_FIXED_WORD.findall(test.pattern)) & set(_WORD.findall(test.name)) for test in tests]
        times = Counter(word for words in fixed for word in words)
        self.words: dict[str, str] = {}  # by a test's name; empty if it has none
        self._by_name: dict[str, list[TestFunction]] = defaultdict(list)
        self._by_word: dict[str, list[TestFunction]] = defaultdict(list)
        for test, words in zip(tests, fixed, strict=True):
            self.words[test.name] = min(sorted(words), key=times.__getitem__, default="")
            self._by_name[test.name].append(test)
            self._by_word[self.words[test.name]].append(test)

    def test_of(self, name: str, copy: int) -> TestFunction | None:
        if namesakes := self._by_name.get(name):
            return namesakes[min(copy, len(namesakes)) - 1]
        likely = (test for word in ("", *_WORD.findall(name)) for test in self._by_word.get(word, ()))
        matches = (test for test in likely if re.fullmatch(test.pattern, name, re.DOTALL))
        return max(matches, key=lambda test: (name.startswith(test.name), len(test.pattern)), default=None)


@lru_cache(4096)
def _index_of(path: str, source: bytes) -> _Index:
    """Most files are the same in every tree, and slow to parse."""
    language = language_of(path)
    return _Index(language.tests(path, source) if language else [])


class Cases:
    """Those of one tree."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.places = cache(self._places)

    def place(self, case: str) -> Place | None:
        places = self.places(case)
        return next((place for place in places if place.test), places[0] if places else None)

    def _places(self, case: str) -> list[Place]:
        """Each file that could define it, the likeliest first."""
        copy = _COPY.search(case)
        module, _, name = _COPY.sub("", case).partition("::")
        for row in self._languages(module):
            if found := load(row).files_of(module, name, self.tree):
                return [Place(path, self._test(path, local, int(copy[1]) if copy else 1)) for path, local in found]
        return [Place(module, None)] if self.tree.has(module) else []

    def _languages(self, module: str) -> Iterator[LanguageRow]:
        """Those that may know the module. The tree is listed only if the module is no code file."""
        own = row_of(module)
        if own and self.tree.has(module):
            yield own
            return
        yield from self._languages_in_tree

    @cached_property
    def _languages_in_tree(self) -> list[LanguageRow]:
        return [row for row in LANGUAGES if any(path.endswith(row.suffixes) for path in self.tree.files)]

    def tests_in(self, path: str) -> list[TestFunction]:
        return self._index(path).tests

    def _test(self, path: str, name: str, copy: int) -> TestFunction | None:
        return self._index(path).test_of(name, copy) if name else None

    def _index(self, path: str) -> _Index:
        return _index_of(path, (self.tree.read(path) or b"") if language_of(path) else b"")

    def by_test(self, tests: Collection[TestName], cases: Iterable[str]) -> dict[TestName, list[str]]:
        """The cases of each of these tests. No other file is parsed for that, unless it has a namesake."""
        words = {self._index(path).words.get(name, "") for path, name in tests}
        found = defaultdict(list)
        for case in cases:
            if "" in words or not words.isdisjoint(_WORD.findall(case)):
                place = self.place(case)
                if place and place.test and (place.path, place.test.name) in tests:
                    found[place.path, place.test.name].append(case)
        return dict(found)


def lost(
    gone: Sequence[str],
    new: Sequence[str],
    reference: Cases,
    now: Cases,
    successors: Callable[[], Mapping[TestName, TestName]],
) -> list[str]:
    """`successors` gives the test that demands all that an old one did."""
    before = {case: reference.place(case) or now.place(case) for case in gone}
    after = {case: now.place(case) for case in new}
    _strike_pairs(before, after, _function, _function)
    _strike_pairs(before, after, _body, _body)
    if before and after:
        heirs = successors()
        _strike_pairs(
            before,
            after,
            lambda case, place: (heirs.get(_function(case, place)), _row(case)),
            lambda case, place: (_function(case, place), _row(case)),
        )
    return list(before)


def _strike_pairs(before: _Places, after: _Places, old_likeness: _Likeness, new_likeness: _Likeness) -> None:
    waiting: dict[Hashable, deque[str]] = defaultdict(deque)
    for case, place in after.items():
        waiting[new_likeness(case, place)].append(case)
    for case, place in list(before.items()):
        if counterparts := waiting[old_likeness(case, place)]:
            del before[case], after[counterparts.popleft()]


def _row(case: str) -> str | None:
    row = re.search(r"\[.*\]$", _COPY.sub("", case))
    return row[0] if row else None


def _function(case: str, place: Place | None) -> TestName:
    return (place.path, place.test.name) if place and place.test else ("", re.sub(r"\[.*\]$", "", case))


def _body(case: str, place: Place | None) -> Hashable:
    """Tests over different tables may share a body, so a row must keep its id.

    Where the test cannot be read, its name in another file has to do.
    """
    return (place.test.body, _row(case)) if place and place.test else case.partition("::")[2] or case


def moves(paths: Sequence[str], reference: Cases, now: Cases) -> set[tuple[str, str]]:
    """From file to file, for each test that keeps its name or its body."""
    arrivals: dict[Hashable, str] = {}
    for path in paths:
        for test in _only_in(path, now, reference):
            arrivals |= {test.name: path, test.body: path}
    left = ((path, test) for path in paths for test in _only_in(path, reference, now))
    found = ((path, arrivals.get(test.name) or arrivals.get(test.body) or path) for path, test in left)
    return {(old, new) for old, new in found if old != new}


def _only_in(path: str, cases: Cases, other: Cases) -> list[TestFunction]:
    names = {test.name for test in other.tests_in(path)}
    return [test for test in cases.tests_in(path) if test.name not in names]


def removed_unrun(paths: Sequence[str], ran: Iterable[str], reference: Cases, now: Cases) -> dict[str, list[str]]:
    """By file, the reference tests of which no case `ran`, and that `paths` no longer hold under any name."""
    left = [(path, test) for path in paths for test in now.tests_in(path)]
    names, bodies = {(path, test.name) for path, test in left}, {test.body for _, test in left}
    gone = [(path, test.name) for path in paths for test in reference.tests_in(path) if test.body not in bodies]
    gone = [test for test in gone if test not in names]
    tests_that_ran = {_function(case, reference.place(case)) for case in ran} if gone else set()
    by_file = defaultdict(list)
    for path, name in gone:
        if (path, name) not in tests_that_ran:
            by_file[path].append(name)
    return by_file


def never_run(
    new: Sequence[str], ran: Sequence[str], reference: Cases, now: Cases, tests_are_intact: bool
) -> list[str]:
    """Those of `new` that come from a reference test of which no case `ran`, or that run such a case once more.

    Where a case's file is unknown, it is taken for a reference one only if `tests_are_intact`.
    """
    modules, ids = {module_of(case) for case in new}, set(ran)
    siblings = [case for case in ran if module_of(case) in modules]
    tests_that_ran = {_function(case, reference.place(case)) for case in siblings}
    modules_that_ran = {module_of(case) for case in siblings}

    def was_never_run(case: str) -> bool:
        old, place, is_copy = reference.place(case), now.place(case), _COPY.sub("", case) in ids
        if case in modules_that_ran or (_function(case, old) in tests_that_ran and not is_copy):
            return False
        if old is None:
            return place is None and tests_are_intact
        if old.test and not is_copy:
            return True
        is_same_file = reference.tree.read(old.path) == now.tree.read(old.path) and place == old
        return is_same_file and (is_copy or module_of(case) not in modules_that_ran)

    return list(filter(was_never_run, new))


def rewritten(cases: Sequence[str], reference: Cases, now: Cases, is_test_file: Callable[[str], bool]) -> list[str]:
    """A test is also rewritten by a change to a table or a helper of its file that it names."""
    damaged: dict[str, set[str]] = {}

    def is_untouched(path: str) -> bool:
        return reference.tree.has(path) and reference.tree.entry(path) == now.tree.entry(path)

    def is_rewritten(case: str) -> bool:
        if is_untouched(module_of(case)):
            return False
        old, new = reference.place(case), now.place(case)
        if old and new and old.path == new.path and is_untouched(old.path):
            return False
        if old is None or (old.test is None and new is not None and new.test is not None):
            return False
        text = now.tree.read(old.path) or b""
        language = language_of(old.path)
        if old.test is None or language is None:
            return reference.tree.read(old.path) != text
        if old.path not in damaged:
            outlines = (language.outline(old.path, each) for each in (reference.tree.read(old.path) or b"", text))
            damaged[old.path] = damaged_names(*outlines) if is_test_file(old.path) else set()
        if not (new and new.test and new.test.text == old.test.text):
            return True
        # Its own name is gone from its old file if it has moved.
        return bool((old.test.words & damaged[old.path]) - {old.test.name})

    return list(filter(is_rewritten, cases))
