"""Test code of any language, cut down to the kinds of node that say what it asserts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

MOST_NESTED = 100  # code that lies deeper is one word


class Kind(Enum):
    NAME = auto()  # of a variable or a constant
    STRING = auto()
    MEMBER = auto()  # the word is its name, and the part is what has it
    CALL = auto()  # the callee, then the arguments
    TABLE = auto()  # a list, tuple, map or record that is written out
    PAIR = auto()  # the word is the key, and the part is its value
    BINDING = auto()  # the target, then the value
    BRANCH = auto()  # the condition, then one or more outcomes
    LOOP = auto()  # the target, what it runs over, and the body
    TRY = auto()  # the body, then the handlers
    EXIT = auto()  # return, break or continue
    RAISE = auto()
    FUNCTION = auto()  # the word is its name, if any. The parameters, then the body
    TEST = auto()  # the word is its name, and the part is its code
    SCOPE = auto()  # a file or a class, whose functions see all of its constants
    BLOCK = auto()
    OTHER = auto()


@dataclass(eq=False, slots=True)
class Term:
    kind: Kind
    word: str = ""
    parts: Sequence["Term"] = ()
    line: int = 0  # of a call or a row

    def walk(self) -> Iterator["Term"]:
        """Itself and all inside it, in the order of the text."""
        pending = [self]
        while pending:
            yield (term := pending.pop())
            pending += reversed(term.parts)


NOTHING = Term(Kind.OTHER)


def call(name: str, arguments: Sequence[Term], line: int = 0) -> Term:
    return Term(Kind.CALL, "", [Term(Kind.NAME, name), *arguments], line)
