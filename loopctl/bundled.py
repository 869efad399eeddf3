"""Find the schemas and loops that ship with loopctl."""

from pathlib import Path
from typing import Literal


def bundled_dir(name: Literal["schemas", "loops"]) -> Path:
    package = Path(__file__).parent
    in_wheel = package / "_bundled" / name
    return in_wheel if in_wheel.is_dir() else package.parent / name
