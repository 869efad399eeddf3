"""Typed access to one map of a spec's document, with params filled in on the way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from loopctl.spec import values
from loopctl.spec.model import KeyPath
from loopctl.spec.params import REFERENCE, fill
from loopctl.spec.words import dotted, shown

T = TypeVar("T")
D = TypeVar("D")


class BadValue(NamedTuple):
    path: KeyPath
    message: str
    params: tuple[str, ...] = ()  # those that the value is made from


@dataclass
class Section:
    """A value that cannot be read is noted in `bad` and gives the default, so that lint can go on to the rest."""

    content: Any
    params: Mapping[str, str]
    path: KeyPath = ()
    bad: list[BadValue] = field(default_factory=list)

    def __contains__(self, key: str) -> bool:
        return isinstance(self.content, Mapping) and self.content.get(key) is not None

    def __getitem__(self, key: str) -> "Section":
        return Section(self.content[key] if key in self else None, self.params, (*self.path, key), self.bad)

    @property
    def is_map(self) -> bool:
        return isinstance(self.content, Mapping)

    def items(self) -> list["Section"]:
        """The items of a list. One value stands for a list of one."""
        if not isinstance(self.content, list):
            return [] if self.content is None else [self]
        return [Section(item, self.params, (*self.path, index), self.bad) for index, item in enumerate(self.content)]

    def item(self, index: int) -> "Section":
        if not isinstance(self.content, list):
            return self.items()[index]
        return Section(self.content[index], self.params, (*self.path, index), self.bad)

    def read(self, reader: Callable[[Any], T], default: D, *, is_command: bool = False) -> T | D:
        value = self.content
        if value is None:
            return default
        try:
            if isinstance(value, str) and "${{" in value:
                value = fill(value, self.params, is_command=is_command)
            return reader(value)
        except ValueError as expected:
            self.refuse(f"`{dotted(self.path)}` must be {expected}, but is {shown(value)}.")
            return default

    def get(self, key: str, reader: Callable[[Any], T], default: D) -> T | D:
        return self[key].read(reader, default) if key in self else default

    def text(self, key: str) -> str | None:
        return self.get(key, values.text, None)

    def command(self, key: str) -> str | None:
        return self[key].read(values.text, None, is_command=True) if key in self else None

    def each(self, key: str, reader: Callable[[Any], T], default: tuple[T, ...] = ()) -> tuple[T, ...]:
        if key not in self:
            return default
        return tuple(value for item in self[key].items() if (value := item.read(reader, None)) is not None)

    def refuse(self, message: str) -> None:
        params = REFERENCE.findall(self.content) if isinstance(self.content, str) else ()
        self.bad.append(BadValue(self.path, message, tuple(params)))
