"""What is peculiar to the reports of Maven and Gradle."""

import re
from collections.abc import Mapping
from pathlib import Path

from loopctl.checks.runners.case_list import Frame

_FRAME = re.compile(r"^\s+at (?:\S*/)?((?:\w+\.)*)[\w$]+\.[^.(\n]+\((\w+\.\w+):(\d{1,9})\)", re.MULTILINE)
_CLASS_FAULTS = ("", "initializationError", "classMethod", "executionError")
_FRAMES_SEARCHED = 60


def is_class_fault(case: Mapping[str, str]) -> bool:
    """A class that could not be set up is listed as one made-up case, in place of its own."""
    name, class_name = case["name"], case.get("classname", "")
    return bool(class_name) and (name in _CLASS_FAULTS or bool(name == class_name and re.search(r"\w\.[A-Z]", name)))


def frames(stack: str, class_name: str, report: Path, root: Path) -> list[Frame]:
    """A stack names packages, and runs through libraries. The project's frames have a source near the report."""
    named = _FRAME.findall(stack.partition("\nCaused by: ")[0])[:_FRAMES_SEARCHED][::-1]
    if not named:
        return []
    modules = (folder for folder in report.parents if folder.is_relative_to(root))
    sources = [source for module in modules for form in ("src/*/*/", "src/", "test/") for source in module.glob(form)]
    paths = ((source / package.replace(".", "/") / file, line) for package, file, line in named for source in sources)
    found: list[Frame] = [(str(path), int(line)) for path, line in paths if path.is_file()]
    own_class = class_name.rpartition(".")[2].partition("$")[0]
    return found or [(file, int(line)) for _, file, line in named if Path(file).stem == own_class]
