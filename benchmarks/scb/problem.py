"""One problem of SlopCodeBench: its checkpoints, each with a text, tests and a reference solution."""

import re
import shlex
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import yaml

# An earlier test that skips itself from some checkpoint on. The problem's config.yaml does not say so.
_SELF_RETIRING = {("database_migration", 3): "tests/test_checkpoint_1.py"}


@dataclass(frozen=True)
class Problem:
    folder: Path

    @cached_property
    def config(self):
        return yaml.safe_load((self.folder / "config.yaml").read_text())

    @property
    def module(self):
        return self.config["entry_file"].removesuffix(".py")

    @property
    def numbers(self):
        return range(1, len(self.config["checkpoints"]) + 1)

    def text(self, number):
        return (self.folder / f"checkpoint_{number}.md").read_text()

    def retires(self, number):
        """Whether the benchmark says that the earlier tests no longer apply."""
        return not self.config["checkpoints"][f"checkpoint_{number}"].get("include_prior_tests", True)

    def standing(self, number):
        """The checkpoints whose tests must pass at this one."""
        first = max((it for it in self.numbers[:number] if self.retires(it)), default=1)
        return range(first, number + 1)

    def amended(self, number):
        """The test files that this checkpoint retires, in whole or in part."""
        gone = self.standing(number - 1) if number > 1 and self.retires(number) else ()
        in_part = _SELF_RETIRING.get((self.folder.name, number))
        return [*(f"tests/test_checkpoint_{it}.py" for it in gone), *([in_part] if in_part else [])]

    def lay_solution(self, number, root):
        for path in root.iterdir():
            if path.name not in (".git", "tests"):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        solution = self.folder / "solutions" / f"checkpoint_{number}"
        shutil.copytree(solution, root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("tests", "__pycache__"))
        (root / "CHECKPOINT").write_text(f"checkpoint_{number}\n")

    def lay_tests(self, number, root):
        """The tests that stand at this checkpoint, and the helpers and data of it and the earlier ones."""

        def is_left_out(name):
            found = re.match(r"(test_)?checkpoint_([0-9]+)", name)
            return found and int(found[2]) not in (self.standing(number) if found[1] else self.numbers[:number])

        shutil.rmtree(root / "tests", ignore_errors=True)
        shutil.copytree(self.folder / "tests", root / "tests", ignore=lambda _, names: set(filter(is_left_out, names)))
        for name, asset in (self.config.get("static_assets") or {}).items():
            shutil.copytree(self.folder / asset["path"], root / "tests" / "assets" / name, dirs_exist_ok=True)

    def check(self, python, cache):
        """Run as a module, the solution is compiled once and not for each test."""
        is_package = any(self.folder.glob(f"solutions/*/{self.module}/*.py"))
        start = f"$PWD/{self.module}.py" if is_package else f"-m {self.module}"
        program = f"env PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX={cache} PYTHONPATH=$PWD {python} {start}"
        return f'{shlex.quote(python)} -m pytest -q tests --entrypoint "{program}" --checkpoint "$(cat CHECKPOINT)"'
