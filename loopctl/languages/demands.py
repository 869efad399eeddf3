"""What the tests of a file demand, in a form that tidying does not change.

A name stands for what it was set to, so a renamed local is the same demand and a changed constant is another.
"""

import re
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from loopctl.languages.assertions import is_a_failure, is_an_assertion, is_one_of_a_series, links, without_message
from loopctl.languages.terms import NOTHING, Kind, Term

_LOOPS = re.compile(r"each\w*|for(_?[eE]ach)?")
_LABELS = re.compile(r"(?i)id|(test_?|case_?)?name|desc(ription)?|title|label")
_DEFINITIONS = (Kind.FUNCTION, Kind.TEST, Kind.SCOPE)


@dataclass(frozen=True)
class Demand:
    """An assertion, or a row of a table that assertions run over. Its forms are hashes, for this process alone."""

    exact: int  # each name is followed to its end, so a variable may be extracted or inlined
    near: int  # only constants are, and the values that it names itself, so the set-up may change
    conditions: frozenset[int] = frozenset()  # under which it is reached
    line: int = 0


@dataclass(frozen=True)
class Owner:
    name: str  # of a test or a helper. Empty for the code outside of both
    is_test: bool = False


@dataclass(frozen=True)
class _Form:
    exact: int
    near: int  # where the names in it give their `far`
    far: int  # where they give nothing, but for constants
    is_constant: bool = False


@dataclass(frozen=True)
class _Value:
    form: _Form
    rows: tuple[Demand, ...] | None = None  # if it is a table


@dataclass(frozen=True)
class _Place:
    names: ChainMap[str, _Value]
    owner: Owner = Owner("")
    conditions: tuple[_Form, ...] = ()
    tables: tuple[tuple[Demand, ...], ...] = ()  # of the loops around it

    def under(self, condition: _Form) -> "_Place":
        return replace(self, conditions=(*self.conditions, condition))

    def inner(self) -> "_Place":
        return replace(self, names=self.names.new_child())


def demands(file: Term) -> dict[Owner, list[Demand]]:
    reader = _Reader(file)
    reader.read(file, _Place(ChainMap()))
    return dict(reader.found)


class _Reader:
    def __init__(self, file: Term) -> None:
        self.found: dict[Owner, list[Demand]] = defaultdict(list)
        self._tables_taken: set[tuple[Owner, tuple[Demand, ...]]] = set()
        self._helpers: set[str] = set()  # a function that only calls a helper is none itself
        self._helpers = {term.word for term in _functions(file) if self._asserts(term)}

    def read(self, term: Term, place: _Place) -> None:
        if is_a_failure(term) or (term.kind is Kind.RAISE and place.owner.is_test and _is_an_assertion_error(term)):
            self._read_failure(term, place)
        elif is_an_assertion(term, self._helpers):
            self._read_assertion(term, place)
        elif loop := _as_a_loop(term):
            self._read_loop(loop, place)
        elif term.kind is Kind.BINDING:
            self.read(term.parts[1], place)
            _bind(term.parts[0], _value(term.parts[1], place), place)
        elif term.kind is Kind.BRANCH:
            self.read(term.parts[0], place)
            for number, outcome in enumerate(term.parts[1:]):
                self.read(outcome, place.under(_joined(f"outcome {number}", [_form(term.parts[0], place)])))
        elif term.kind is Kind.TRY:
            self._read_try(term, place)
        elif term.kind is Kind.TEST:
            self.read(term.parts[0], replace(place.inner(), owner=Owner(term.word, is_test=True)))
        elif term.kind is Kind.FUNCTION:
            self._read_function(term, place)
        elif term.kind is Kind.SCOPE:
            inner = place.inner()
            for part in sorted(term.parts, key=lambda part: part.kind in _DEFINITIONS):
                self.read(part, inner)
        else:
            self._read_in_order(term.parts, place)

    def _read_in_order(self, terms: Sequence[Term], place: _Place) -> None:
        for term in terms:
            self.read(term, place)
            if term.kind is Kind.EXIT:
                return
            branch = term.parts[-1] if term.kind is Kind.BLOCK and term.parts else term
            if branch.kind is Kind.BRANCH and _may_exit(branch) and not self._asserts(branch):
                place = place.under(_joined("unless", [_form(branch.parts[0], place)]))

    def _read_function(self, function: Term, place: _Place) -> None:
        place = place.inner()
        if function.word and not place.owner.name:
            place = replace(place, owner=Owner(function.word))
            self.found.setdefault(place.owner, [])
        parameters, body = function.parts
        _bind(parameters, _Value(_joined("parameter", [])), place)
        self.read(body, place)

    def _read_try(self, term: Term, place: _Place) -> None:
        body, *handlers = term.parts
        passes_it_on = any(inner.kind is Kind.RAISE or is_a_failure(inner) for it in handlers for inner in it.walk())
        self.read(body, place.under(_joined("caught", [])) if handlers and not passes_it_on else place)
        for handler in handlers:
            self.read(handler, place)

    def _read_loop(self, loop: Term, place: _Place) -> None:
        target, source, body = loop.parts
        table = next((term for term in source.walk() if _rows(term, place) is not None), None)
        if table:
            place = replace(place, tables=(*place.tables, _rows(table, place) or ()))
            source = _without(source, [table])
        over = _joined("each", [_form(source, place)])
        place = place.inner().under(over)
        _bind(target, _Value(over), place)
        self.read(body, place)

    def _read_failure(self, term: Term, place: _Place) -> None:
        around = replace(place, conditions=place.conditions[:-1])
        self._note(_joined("fails", place.conditions[-1:]), term.line, around)

    def _read_assertion(self, term: Term, place: _Place) -> None:
        callbacks = [inner for inner in _outermost(term, Kind.FUNCTION) if self._asserts(inner)]
        for assertion in _each_of_a_series(_without(term, callbacks)):
            assertion = without_message(assertion)
            form = _form(assertion, place)
            # Two locals may look alike from near, and `a == b` is not `a == a`.
            names = [inner.word for inner in assertion.walk() if inner.kind is Kind.NAME and inner.word in place.names]
            repeats = len(names) - len(set(names))
            self._note(replace(form, near=hash((form.near, repeats))), assertion.line, place)
        for callback in callbacks:
            self.read(callback, place)

    def _note(self, form: _Form, line: int, place: _Place) -> None:
        found = self.found[place.owner]
        found.append(Demand(form.exact, form.near, frozenset(each.near for each in place.conditions), line))
        for table in place.tables:
            if (place.owner, table) not in self._tables_taken:
                self._tables_taken.add((place.owner, table))
                found += table

    def _asserts(self, term: Term) -> bool:
        return any(is_a_failure(inner) or is_an_assertion(inner, self._helpers) for inner in term.walk())


def _functions(file: Term) -> Iterator[Term]:
    """The named ones that stand outside of any test."""
    return (term for term in _outermost(file, Kind.FUNCTION, Kind.TEST) if term.kind is Kind.FUNCTION and term.word)


def _outermost(term: Term, *kinds: Kind) -> Iterator[Term]:
    for part in term.parts:
        if part.kind in kinds:
            yield part
        else:
            yield from _outermost(part, *kinds)


def _without(term: Term, unwanted: Sequence[Term]) -> Term:
    if term in unwanted:
        return NOTHING
    return replace(term, parts=[_without(part, unwanted) for part in term.parts]) if unwanted else term


def _is_an_assertion_error(term: Term) -> bool:
    return any(inner.word == "AssertionError" for inner in term.walk())


def _may_exit(term: Term) -> bool:
    return any(inner.kind is Kind.EXIT for inner in _outermost(term, Kind.EXIT, Kind.FUNCTION))


def _as_a_loop(term: Term) -> Term | None:
    """A call such as `rows.forEach(f)` or `it.each(rows)(title, f)` is one too."""
    if term.kind is Kind.LOOP:
        return term
    if term.kind is not Kind.CALL or not _LOOPS.fullmatch(links(term)[0].word):
        return None
    function = next((part for part in term.parts[1:] if part.kind is Kind.FUNCTION), None)
    if function is None:
        return None
    callee = term.parts[0]
    source = callee.parts[-1] if callee.parts else NOTHING
    return Term(Kind.LOOP, "", [function.parts[0], source, function.parts[1]])


def _each_of_a_series(term: Term) -> list[Term]:
    """`a.expect(b).expect(c).end(d)` as `a.expect(b)` and `a.expect(c)`. Any other assertion as it is."""
    series, link = [], term
    while link.kind in (Kind.CALL, Kind.MEMBER):
        if is_one_of_a_series(link):
            series.append(link)
        link = link.parts[0]
    if not series:
        return [term]
    callee = series[-1].parts[0]
    # Only the last of them is given the callback that ends the test.
    values = ([it for it in each.parts[1:] if it is not NOTHING and it.word != "done"] for each in series)
    return [replace(each, parts=[callee, *arguments]) for each, arguments in zip(series, values, strict=True)]


def _bind(target: Term, value: _Value, place: _Place) -> None:
    if target.kind is Kind.NAME and target.word == "err" and not value.form.is_constant:
        # Go checks each step of its set-up. Which step gave the error is no part of the demand.
        place.names[target.word] = _Value(replace(value.form, near=0, far=0))
    elif target.kind is Kind.NAME:
        place.names[target.word] = value
    elif target.kind in (Kind.TABLE, Kind.PAIR):
        for number, part in enumerate(target.parts):
            piece = _joined(part.word if part.kind is Kind.PAIR else str(number), [value.form])
            _bind(part, _Value(piece), place)


def _value(term: Term, place: _Place) -> _Value:
    if term.kind is Kind.NAME and term.word in place.names:
        return place.names[term.word]
    return _Value(_form(term, place), _rows(term, place))


def _rows(term: Term, place: _Place) -> tuple[Demand, ...] | None:
    if term.kind is Kind.NAME and term.word in place.names:
        return place.names[term.word].rows
    if term.kind is not Kind.TABLE:
        return None
    forms = (_form(_without_labels(row), place) for row in term.parts)
    return tuple(Demand(form.exact, form.near, line=row.line) for row, form in zip(term.parts, forms, strict=True))


def _without_labels(row: Term) -> Term:
    """A row's first field may only give its case a name."""
    is_a_record = row.kind is Kind.TABLE and len(row.parts) > 2 and row.parts[0].kind is Kind.PAIR
    if is_a_record and _LABELS.fullmatch(row.parts[0].word):
        return replace(row, parts=row.parts[1:])
    return row


def _form(term: Term, place: _Place) -> _Form:
    if term.kind is Kind.NAME and (value := place.names.get(term.word)):
        form = value.form
        return form if form.is_constant else _Form(form.exact, near=form.far, far=0)
    if term.kind is Kind.BINDING:  # inside a callback
        value = _value(term.parts[1], place)
        _bind(term.parts[0], value, place)
        return value.form
    if term.kind is Kind.FUNCTION:
        place = place.inner()
        _bind(term.parts[0], _Value(_joined("parameter", [])), place)
    form = _joined(f"{term.kind.name} {term.word}", [_form(part, place) for part in term.parts])
    return replace(form, is_constant=False) if term.kind in (Kind.CALL, Kind.FUNCTION) else form


def _joined(word: str, parts: Sequence[_Form]) -> _Form:
    return _Form(
        hash((word, *(part.exact for part in parts))),
        hash((word, *(part.near for part in parts))),
        hash((word, *(part.far for part in parts))),
        all(part.is_constant for part in parts),
    )
