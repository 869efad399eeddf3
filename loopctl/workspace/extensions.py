"""Notice compiled code that a setup builds, so that it is built again when its source changes."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from loopctl.workspace.dependencies import PYTHON_PROJECT_FILES, project_files
from loopctl.workspace.files import is_folder, remove
from loopctl.workspace.repository import Repository

_SOURCE = re.compile(
    r"""\.(?:c|cc|cpp|cxx|h|hh|hpp|hxx|inc|inl|m|mm|cu|cuh|pyx|pxd|pxi|rs|f|f90|i|zig|go|gypi?|cmake)(?:\.in|\.tp)?$
      | (?:^|/)(?:CMakeLists\.txt|meson\.build|extconf\.rb)$""",
    re.VERBOSE | re.IGNORECASE,
)
_PYTHON_EXTENSION = re.compile(r"\.(?:cpython-[^.]+|pypy[^.]+|abi3)\.so$")
_NATIVE_CODE = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<ar", b"\0asm")


def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path))


@dataclass(frozen=True)
class Compiled:
    """What a setup has compiled from a checkout's own sources."""

    root: Path
    files: tuple[Path, ...]

    @classmethod
    def by_setup(cls, root: Path, untracked: Iterable[str], dependencies: Collection[str], layer: Path) -> "Compiled":
        in_tree = filter(_is_native, _files_in(root, untracked, dependencies))
        environments = [layer, *(root / path for path in dependencies)]
        return cls(root, (*in_tree, *(file for venv in environments for file in _installed_from(root, venv))))

    @classmethod
    def in_users_checkout(cls, repository: Repository) -> "Compiled | None":
        files = tuple(repository.root / path for path in built_in_place(repository))
        return cls(repository.root, files) if files else None

    def invalidate(self) -> None:
        """A build that fails must not leave the old module. And uv builds again only if a project's file is new."""
        for file in self.files:
            if _PYTHON_EXTENSION.search(file.name):
                remove(file)
        for project in project_files(self.root):
            if project.name in PYTHON_PROJECT_FILES:
                with suppress(OSError):
                    os.utime(self.root / project, follow_symlinks=False)


def built_in_place(repository: Repository) -> list[str]:
    """The Python extensions that the user has built among their sources."""
    if not any(file.name in PYTHON_PROJECT_FILES for file in project_files(repository.root)):
        return []
    return list(filter(_PYTHON_EXTENSION.search, repository.git.records("ls-files", "-z", "-o", "--directory")))


def _files_in(root: Path, paths: Iterable[str], besides: Collection[str]) -> Iterator[Path]:
    for path in (path for path in paths if path not in besides):
        if not is_folder(root / path):
            yield root / path
        elif os.access(root / path, os.R_OK | os.X_OK):
            yield from _files_in(root, [f"{path}/{child.name}" for child in (root / path).iterdir()], besides)


def _is_native(file: Path) -> bool:
    with suppress(OSError):
        if file.is_file() and not file.is_symlink():
            with file.open("rb") as content:
                return content.read(4) in _NATIVE_CODE
    return False


def _installed_from(root: Path, venv: Path) -> Iterator[Path]:
    for origin in venv.glob("lib/*/site-packages/*.dist-info/direct_url.json"):
        with suppress(OSError):
            if f"file://{root}" in unquote(origin.read_text(errors="replace")):
                lines = origin.with_name("RECORD").read_text(errors="replace").splitlines()
                names = (line.rsplit(",", 2)[0] for line in lines)
                yield from (origin.parent.parent / name for name in names if name.endswith(".so"))
