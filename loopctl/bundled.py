"""Find the schemas and loops that ship with loopctl."""

from pathlib import Path
from typing import Literal

SCHEMA_COPY = ".spec.schema"  # `init` puts it beside a spec. Not .json, or globs and `lint` would take it for one


def bundled_dir(name: Literal["schemas", "loops"]) -> Path:
    package = Path(__file__).parent
    in_wheel = package / "_bundled" / name
    return in_wheel if in_wheel.is_dir() else package.parent / name


def bundled_files() -> dict[str, Path]:
    """The loops, by name."""
    return {path.stem: path for path in sorted(bundled_dir("loops").glob("*.yaml"))}
