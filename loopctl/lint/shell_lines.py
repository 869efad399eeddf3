"""Reason about a shell command without running it. Whatever is not understood is taken to be able to fail."""

import re
from functools import lru_cache
from typing import NamedTuple

from loopctl.lint import shell_tokens
from loopctl.spec.model import Check

_COMPOUND = {"if", "for", "while", "until", "case", "function", "set", "trap", "exec", "eval", ".", "source"}
_ALWAYS_SUCCEED = {"true", ":", "echo", "printf", "pwd", "date"}
_FILTERS = {"tee", "cat", "head", "tail", "wc", "sort", "uniq", "tr", "cut", "less", "more", "column", "nl", "ts"}
_SHELLS = {"sh", "bash", "dash", "zsh"}
_MOST_TOKENS = 200  # bounds the recursion


class Ending(NamedTuple):
    can_pass: bool = True
    can_fail: bool = True
    masked_by: str | None = None  # the filter at the end of a pipe that takes the place of a real exit code


class _NotUnderstood(Exception):
    pass


@lru_cache(maxsize=256)
def ending(command: str) -> Ending:
    tokens = shell_tokens.tokens(command)
    if len(tokens) > _MOST_TOKENS or re.search(r"\$\{\w+:?\?", command):  # ${NAME:?} ends the shell
        return Ending()
    try:
        return _Parser(tokens).sequence(closer=None)
    except _NotUnderstood:
        return Ending()


def is_judged_by_exit_code(check: Check) -> bool:
    """Whether nothing that the check prints or writes can fail it."""
    return (
        check.kind in ("run", "field")
        and not (check.count or check.junit)
        and check.cases in ("auto", "none", "pytest")
    )


def can_fail(check: Check) -> bool:
    if check.kind == "metric":
        constant = re.fullmatch(r"echo +(-?[0-9]+(?:\.[0-9]+)?)", check.command)
        if not constant or check.target is None:
            return True
        return float(constant[1]) > check.target if check.direction == "min" else float(constant[1]) < check.target
    return not is_judged_by_exit_code(check) or ending(check.command).can_fail


def words(command: str) -> list[str]:
    return [_unquoted(text) for kind, text in shell_tokens.tokens(command) if kind == "word"]


def _unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"" else word


class _Parser:
    def __init__(self, tokens: list[tuple[str, str]]) -> None:
        self.rest = tokens[::-1]

    def _next_is(self, *texts: str | None) -> bool:
        return (self.rest[-1][1] if self.rest else None) in texts

    def _take(self, *texts: str) -> str | None:
        return self.rest.pop()[1] if self._next_is(*texts) else None

    def _skip_blank_lines(self) -> None:
        while self._take("\n"):
            pass

    def sequence(self, closer: str | None) -> Ending:
        last = Ending(can_fail=False)
        self._skip_blank_lines()
        while not self._next_is(closer):
            last = self._and_or()
            separator = self._take(";", "\n", "&")
            if separator == "&":
                last = Ending(can_fail=False)
            elif not separator and not self._next_is(closer):
                raise _NotUnderstood
            self._skip_blank_lines()
        return last

    def _and_or(self) -> Ending:
        left = self._pipeline()
        while operator := self._take("&&", "||"):
            self._skip_blank_lines()
            right = self._pipeline()
            if operator == "&&":
                fails = left.can_fail or (left.can_pass and right.can_fail)
                left = Ending(left.can_pass and right.can_pass, fails, left.masked_by or right.masked_by)
            else:
                passes = left.can_pass or (left.can_fail and right.can_pass)
                left = Ending(passes, left.can_fail and right.can_fail, left.masked_by)
        return left

    def _pipeline(self) -> Ending:
        is_negated = self._take("!")
        _, last = self._command()
        upstream_can_fail = False
        while self._take("|"):
            self._skip_blank_lines()
            upstream_can_fail |= last.can_fail
            program, last = self._command()
            if program in _FILTERS:
                last = Ending(can_fail=False, masked_by=program if upstream_can_fail else None)
        return Ending(last.can_fail, last.can_pass) if is_negated else last

    def _command(self) -> tuple[str, Ending]:
        if opener := self._take("(", "{"):
            inner = self.sequence(closer=")" if opener == "(" else "}")
            self.rest.pop()
            self._words()
            return "", inner
        given = self._words()
        if not given:
            raise _NotUnderstood
        while given and (given[0] == "env" or re.match(r"\w+=", given[0])):
            given.pop(0)
        program, *arguments = given or [""]
        program = re.sub(r"^(/usr)?/bin/", "", program)
        return program, self._simple(program, arguments)

    def _words(self) -> list[str]:
        given = []
        while self.rest and self.rest[-1][0] != "operator":
            kind, text = self.rest.pop()
            if kind == "unknown" or (kind == "redirect" and not self.rest):
                raise _NotUnderstood
            if kind == "redirect":
                self.rest.pop()
            else:
                given.append(_unquoted(text))
        return given

    def _simple(self, program: str, arguments: list[str]) -> Ending:
        is_last = all(text in (";", "\n", ")", "}") for _, text in self.rest)
        if program in _COMPOUND or (program == "exit" and not (arguments == ["0"] and is_last)):
            raise _NotUnderstood
        if program in _SHELLS and arguments[:1] == ["-c"] and len(arguments) == 2:
            return ending(arguments[1])
        if program in _ALWAYS_SUCCEED or program == "exit" or "--exit-zero" in arguments:
            return Ending(can_fail=False)
        is_constant_test = program in ("test", "[") and re.fullmatch(
            r"(\w+)( (==?|-eq) \1)?( \])?", " ".join(arguments)
        )
        return Ending(can_fail=not is_constant_test, can_pass=program != "false")
