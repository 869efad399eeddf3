"""The inputs that tests give, and the values that they expect for them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from loopctl.rules.flags.code import Code, Kind, Values, constants, is_constant, resolved, values

_TEST_CALL = re.compile(r"(it|test|specify)(\.\w+)*")
_CHECK = re.compile(r"(?i)(debug_)?assert.*|expect|to[A-Z].*|.*equals?|(error|fatal|log)f?|raises|run")


@dataclass(frozen=True)
class Example:
    function: str  # empty for a row of a table
    inputs: tuple[Values, ...]  # by argument or column
    expected: Values


def examples(file: Code, case_ids: Sequence[str]) -> list[Example]:
    """Of these cases. Where one of them cannot be found by its name, or none is given, of the whole file."""
    file = resolved(file, constants(file))
    tests = list(_tests(file))
    found = [[test for name, test in tests if _names(case_id, name)] for case_id in case_ids]
    if found and all(found):
        chosen = list(dict.fromkeys(test for named in found for test in named))
    else:
        chosen = [*(test for _, test in tests), _without(file, {test for _, test in tests})]
    return list(dict.fromkeys(example for test in chosen for example in _examples_in(test)))


def _tests(code: Code) -> Iterator[tuple[str, Code]]:
    if code.kind is Kind.FUNCTION and code.name:
        yield code.name, code
    elif code.kind is Kind.CALL and len(code.parts) > 2 and _is_test_call(code):
        yield str(code.parts[1].value or ""), code
    else:
        for part in code.parts:
            yield from _tests(part)


def _is_test_call(call: Code) -> bool:
    return _is_test_call(call.parts[0]) if call.kind is Kind.CALL else bool(_TEST_CALL.fullmatch(call.name))


def _names(case_id: str, name: str) -> bool:
    return bool(name and name in case_id and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", case_id))


def _without(code: Code, tests: set[Code]) -> Code:
    if code in tests:
        return Code(Kind.OTHER, code.line)
    return Code(code.kind, code.line, [_without(part, tests) for part in code.parts], code.name, code.value)


def _examples_in(test: Code) -> Iterator[Example]:
    for block in (code for code in test.walk() if code.kind is Kind.BLOCK or code is test):
        for position, statement in enumerate(block.parts):
            # A result that is kept in a variable is compared further down.
            is_kept = statement.kind is Kind.ASSIGN
            around = block.parts[position:][:6] if is_kept else [statement]
            if statement.kind is not Kind.BLOCK:
                yield from _examples_of(statement, around)


def _examples_of(statement: Code, around: Sequence[Code]) -> Iterator[Example]:
    nearby: Values | None = None
    for code in statement.walk(Kind.BLOCK):
        if code.kind is Kind.GROUP and len(code.parts) > 1:
            cells = tuple(_given(part.parts[1] if part.kind is Kind.PAIR else part) for part in code.parts)
            yield Example("", cells, frozenset().union(*cells))
        elif code.kind is Kind.PAIR and code.parts[0].kind is not Kind.NAME:
            yield Example("", (_given(code.parts[0]),), _given(code.parts[1]))
        elif code.kind is Kind.CALL and not _CHECK.fullmatch(code.last_name):
            arguments = tuple(map(_given, code.parts[1:]))
            if any(arguments):
                nearby = nearby or frozenset().union(*map(values, around))
                yield Example(code.last_name, arguments, nearby)


def _given(code: Code) -> Values:
    return values(code) if is_constant(code) else frozenset()
