"""A Go module's commands, with the tags and the packages that the project names."""

import posixpath
import re
import shlex
import shutil
from collections.abc import Sequence
from itertools import takewhile

from loopctl.languages.base import option_values
from loopctl.languages.invocations import NEEDS_MORE, Invocation
from loopctl.languages.toolchain import Package, Toolchain, ToolCommand, missing, read_text
from loopctl.system.shell_syntax import UNKNOWN
from loopctl.system.shell_walk import Words
from loopctl.workspace.trees import within

_GO_PROBLEM = r"\.go:\d+:\d+: "


def survey_go(package: Package) -> Toolchain | None:
    folder = package.folder
    if (folder / "go.mod").is_file():
        modules = ["."]
    else:
        modules = re.findall(r"^\s*(?:use\s+)?(\.[\w./-]*)\s*$", read_text(folder / "go.work"), re.MULTILINE)
    if not modules:
        return None
    everything = [f"{module.rstrip('/')}/..." for module in modules]
    has_linter = any(folder.glob(".golangci.*")) and shutil.which("golangci-lint")
    lint = ToolCommand(f"{'golangci-lint run' if has_linter else 'go vet'} {' '.join(everything)}", _GO_PROBLEM)
    has_tests = not package.path or any(file.endswith("_test.go") for file in package.files)
    return Toolchain("Go", _test(package, everything) if has_tests else None, lint, missing=missing("go"))


def _test(package: Package, everything: Sequence[str]) -> ToolCommand:
    declared = [each for each in package.running("go test|gotestsum") if _is_the_usual_run(each)]
    options: list[str] = []
    targets = everything
    if declared:
        words = declared[0].words
        if "-short" in words:
            options.append("-short")
        for option in ("-tags", "-skip", "-p"):
            values = option_values(words, option, f"-{option}")
            options += [f"{option}={value}" for value in values[:1] if UNKNOWN not in value]
        named = [_targets(each) for each in declared]
        if all(named) and not any("./..." in each for each in named):
            targets = list(dict.fromkeys(target for each in named for target in each))
    covers = tuple(within(package.path, target.removesuffix("...")) for target in targets)
    skips = tuple(path for path in package.inner_paths if path not in covers)  # `./...` stops at another module
    run = shlex.join(["go", "test", *options, *targets])
    if declared and (filters := _filters(declared[0])):
        listing = " | ".join(map(shlex.join, [("go", "list", *targets), *filters]))
        run = f"{shlex.join(['go', 'test', *options])} $({listing})"
        folders = {posixpath.dirname(file) for file in package.files if file.endswith("_test.go")}
        names = [name for words in filters for name in re.findall(r"[\w/-]+", words[-1])]
        skips += tuple(within(package.path, it) for it in folders if any(name in f"/{it}" for name in names))
    return ToolCommand(run, declared=next(iter(declared), None), covers=covers, skips=skips)


def _is_the_usual_run(invocation: Invocation) -> bool:
    chosen = [*option_values(invocation.words, "-tags", "--tags"), *_targets(invocation)]
    return not NEEDS_MORE.search(" ".join(chosen)) and not re.search(r" --?(run|bench|fuzz|c)\b", invocation.line)


def _filters(invocation: Invocation) -> list[Words]:
    """Of `go test $(go list ./... | grep -v /e2e)`, whose inner commands come just before it."""
    if UNKNOWN not in invocation.words:
        return []
    greps = takewhile(lambda step: step.program == "grep", reversed(invocation.before))
    return [step.words for step in greps if re.search(r" -E?v", step.line) and UNKNOWN not in step.line]


def _targets(invocation: Invocation) -> list[str]:
    return [word for word in invocation.words if re.fullmatch(r"\./([\w./-]+/)?\.\.\.", word)]
