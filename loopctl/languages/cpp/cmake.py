"""CMake, whose build files also list ctest's tests. They may gain tests, and change freely in all else."""

import json
import posixpath
import re
from collections import Counter

from loopctl.languages.base import Language, Steering
from loopctl.languages.cpp import runners
from loopctl.languages.layout import Layout, Scripts
from loopctl.languages.manifests import Sections, picked
from loopctl.languages.outline import Part
from loopctl.languages.toolchain import Package, Toolchain, ToolCommand, missing, read_text
from loopctl.text import one_line
from loopctl.workspace.change import FileChange
from loopctl.workspace.trees import Tree, TreePair, within

_TOKEN = re.compile(r'#\[(=*)\[.*?\]\1\]|#[^\n]*|"(?:[^"\\]|\\.)*"|[()]|[^\s()"#]+', re.DOTALL)
_LISTS_TESTS = re.compile(r"(add_test|enable_testing|gtest_\w+_tests|catch_discover_tests|set_tests_properties)\(")
_DECIDES = re.compile(
    r"\b(WILL_FAIL|DISABLED|(PASS|FAIL|SKIP)_REGULAR_EXPRESSION|SKIP_RETURN_CODE|TEST_FILTER|GTEST_FILTER|gtest_filter"
    r"|CTEST_CUSTOM_\w+|TEST_INCLUDE_FILES?|\w*TEST_LAUNCHER|\w*CROSSCOMPILING_EMULATOR)\b"
    r"|^(macro|function)\((add_test|gtest_)"
)
_TESTS_OPTION = re.compile(r"(?i)\boption\s*\(\s*(\w*?(?:(?:BUILD|ENABLE|WITH)_(?:UNIT_?)?TEST(?:S|ING)?))\s")
_LISTS_FILES = ("add_executable", "add_library", "target_sources", "target_link_libraries", "set", "list")


class CMake(Language):
    project_files = ("CMakeLists.txt",)
    lists_files = True

    def outline(self, path: str, source: bytes) -> list[Part]:
        return [_part(words) for words in _commands(source.decode("utf-8-sig", "replace"))]

    def files_listed(self, path: str, source: str) -> set[str]:
        folder, listed = posixpath.dirname(path), set()
        for name, *words in _commands(source):
            paths = (within(folder, re.sub(r"^\$\{\w+_DIR\}/", "", word.strip('"'))) for word in words)
            listed |= {f"{each}/" if name == "add_subdirectory" else each for each in paths}
        return listed

    def sections(self, path: str, source: str, layout: Layout) -> Sections:
        return picked(json.loads(source), ["testPresets"]) if layout.tools.may_run("ctest") else {}

    def add_to_layout(self, base: Tree, scripts: Scripts, layout: Layout) -> None:
        """A test program's own source may have any name, such as xmltest.cpp."""
        commands = _commands(base.text("CMakeLists.txt"))
        started = {word for words in commands if words[0] == "add_test" for word in words[1:]}
        programs = (words for words in commands if words[0] == "add_executable" and started.intersection(words[1:2]))
        sources = (word.strip('"') for words in programs for word in words[2:])
        layout.test_patterns |= {f"/{path}" for path in sources if "test" in path.lower() and base.has(path)}

    def may_be_a_setting(self, path: str, layout: Layout) -> bool:
        return path.endswith(self.row.suffixes) or super().may_be_a_setting(path, layout)

    def steering(self, file: FileChange, trees: TreePair, layout: Layout) -> Steering | None:
        path = file.path
        if path.endswith(self.row.suffixes) and layout.tools.may_run("ctest"):
            old, new = (Counter(_commands(tree.text(path))) for tree in (trees.base, trees.now))
            lost = [line for line in map(_spelled, old - new) if _LISTS_TESTS.match(line) or _DECIDES.search(line)]
            if lost:
                return Steering(f"{path} no longer has `{one_line(lost[0], 80)}`, which tells ctest what to run")
            if added := [line for line in map(_spelled, new - old) if _DECIDES.search(line)]:
                return Steering(f"{path} adds `{one_line(added[0], 80)}`, which decides how tests end", True)
        return super().steering(file, trees, layout)

    probes = staticmethod(runners.probes)

    def toolchain(self, package: Package) -> Toolchain | None:
        folder = package.folder
        text = read_text(folder / "CMakeLists.txt")
        if not re.search(r"(?i)\benable_testing\s*\(|\binclude\s*\(\s*CTest\b", text):
            return None
        switches = "".join(f" -D{name}=ON" for name in dict.fromkeys(_TESTS_OPTION.findall(text)))
        is_taken = (folder / "build").is_dir() and not (folder / "build" / "CMakeCache.txt").is_file()
        build = "_build" if is_taken else "build"
        test = f"cmake -B {build}{switches} && cmake --build {build} -j 4 && ctest --test-dir {build} --no-tests=error"
        return Toolchain("CMake", ToolCommand(test), missing=missing("cmake"))


def _commands(source: str) -> list[tuple[str, ...]]:
    """Each one's name, then its arguments."""
    found: list[list[str]] = []
    depth = 0
    for token in (each[0] for each in _TOKEN.finditer(source) if each[0][0] != "#"):
        if token in "()":
            depth = max(0, depth + (1 if token == "(" else -1))
        elif depth and found:
            found[-1].append(token)
        else:
            found.append([token.lower()])
    return list(map(tuple, found))


def _spelled(words: tuple[str, ...]) -> str:
    return f"{words[0]}({' '.join(words[1:])})"


def _part(words: tuple[str, ...]) -> Part:
    if words[0] in _LISTS_FILES:
        return Part(f"`{_spelled(words[:2])}`", words[:2], members=tuple(Part(f"`{word}`", word) for word in words[2:]))
    return Part(f"`{one_line(_spelled(words), 60)}`", words, reaches_others=words[0] == "return")
