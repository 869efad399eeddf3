"""`loopctl schema`: print a JSON Schema."""

from enum import StrEnum, auto
from typing import Annotated

import typer

from loopctl.bundled import bundled_dir


class SchemaName(StrEnum):
    spec = auto()
    result = auto()
    check = auto()
    compare = auto()


def command(
    name: Annotated[SchemaName, typer.Argument(help="A spec, or a command's --json.")] = SchemaName.spec,
) -> None:
    print((bundled_dir("schemas") / f"{name}.schema.json").read_text(encoding="utf-8"), end="")
