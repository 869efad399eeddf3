"""Go, Rust and Make, whose commands hardly vary."""

import re
import shutil
from pathlib import Path

from loopctl.process.shell import Shell
from loopctl.scaffold.survey.toolchain import Toolchain, ToolCommand, read_text, read_toml

_GO_PROBLEM = r"\.go:\d+:\d+: "
_MAKE_TARGETS = re.compile(r"^([\w -]+):(?!:?=)", re.MULTILINE)


def survey_go(folder: Path) -> Toolchain | None:
    if (folder / "go.mod").is_file():
        packages = "./..."
    elif modules := re.findall(r"^\s*(?:use\s+)?(\.[\w./-]*)\s*$", read_text(folder / "go.work"), re.MULTILINE):
        packages = " ".join(f"{module.rstrip('/')}/..." for module in modules)
    else:
        return None
    has_linter = any(folder.glob(".golangci.*")) and shutil.which("golangci-lint")
    lint = ToolCommand(f"{'golangci-lint run' if has_linter else 'go vet'} {packages}", _GO_PROBLEM)
    return Toolchain("Go", ToolCommand(f"go test {packages}"), lint, missing=_missing("go"))


def survey_rust(folder: Path) -> Toolchain | None:
    if not (folder / "Cargo.toml").is_file():
        return None
    scope = " --workspace" if "workspace" in read_toml(folder / "Cargo.toml") else ""
    # rustup puts cargo-clippy on PATH whether or not the component is there. Away from the project, it fetches nothing.
    has_clippy = Shell(Path(folder.anchor)).run(["cargo", "clippy", "--version"], timeout_seconds=20).ok
    lint = ToolCommand(f"cargo clippy{scope} --message-format short", r"\.rs:\d+:\d+: (?:warning|error)")
    return Toolchain("Rust", ToolCommand(f"cargo test{scope}"), lint if has_clippy else None, missing=_missing("cargo"))


def survey_make(folder: Path) -> Toolchain | None:
    text = next(filter(None, (read_text(folder / name) for name in ("GNUmakefile", "makefile", "Makefile"))), "")
    targets = {target for line in _MAKE_TARGETS.findall(text) for target in line.split()}

    def first(*names: str) -> ToolCommand | None:
        return next((ToolCommand(f"make {name}") for name in names if name in targets), None)

    test, lint = first("test", "tests", "check"), first("lint", "vet")
    types = first("typecheck", "type-check", "types", "mypy")
    return Toolchain("Make", test, lint, types, missing=_missing("make")) if test or lint or types else None


def _missing(program: str) -> str | None:
    return None if shutil.which(program) else program
