"""Count the lines of Go that run.

The shim gives `go test` an overlay with marks in it, since `-cover` builds each package twice and more slowly.
Where the command asks for coverage itself, its profile is read.
"""

import json
import os
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from loopctl.languages.go.runners import LINES_FOLDER, MODULE_LINE
from loopctl.languages.lines import Changed, Counted, Marks, Ran, Statement, add_up, owners, with_insertions
from loopctl.languages.syntax import Node, descendants, parse
from loopctl.workspace.files import parents

_LISTS = ("statement_list", "block", "expression_case", "type_case", "communication_case", "default_case")
_NOT_A_STEP = ("labeled_statement", "empty_statement")  # a jump to a label would pass its mark by
_STEP = re.compile(r"_statement$|var_declaration$")
# It may be called before its variable is set, through an interface. The race detector does not watch mapped memory.
_SETTER = """
var {name}Marks = {name}Open()
func {name}Open() []byte {{
	file, _ := {name}Sys.Open({path}, {name}Sys.O_RDWR, 0)
	defer {name}Sys.Close(file)
	marks, failure := {name}Sys.Mmap(file, 0, {size}, {name}Sys.PROT_READ|{name}Sys.PROT_WRITE, {name}Sys.MAP_SHARED)
	if failure != nil {{ return make([]byte, {size}) }}
	marks[0] = 1
	return marks
}}
//go:noinline
func {name}(place int) {{
	marks := {name}Marks
	if marks == nil {{ marks = {name}Open() }}
	if marks[place] == 0 {{ marks[place] = 1 }}
}}
"""
_BLOCK = re.compile(r"^(.+):(\d+)\.\d+,(\d+)\.\d+ [1-9]\d* (\d+)$", re.MULTILINE)
_BUILDS_A_PROGRAM = re.compile(r'"go",\s*"(build|run|install)"|"go (build|run|install)\b')


class GoLines:
    def __init__(self, root: Path, folder: Path, changed: Changed) -> None:
        self._root, self._folder, self._changed = root, folder / LINES_FOLDER, changed
        sources = {path: (root / path).read_bytes() for path in changed}
        trees = {path: it for path in changed if not (it := parse(path, sources[path])).has_error}
        by_path = {path: owners(map(_lines_of, _steps(trees[path])), changed[path]) for path in trees}
        self._marks = Marks(root, self._folder, by_path)
        overlay: dict[str, str] = {}
        for path, lines in by_path.items():
            marked = self._folder / f"{self._marks.offsets[path]}.go"
            marked.write_bytes(self._with_marks(path, sources[path], trees[path], set(lines.values())))
            overlay |= {str(place / path): str(marked) for place in (root.absolute(), root.resolve())}
        (self._folder / "overlay.json").write_text(json.dumps({"Replace": overlay}))

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        return {}

    def read(self, tracked: Collection[str]) -> Counted | None:
        sources = [path for path in tracked if path.endswith(".go") and not path.startswith("vendor/")]
        # A program that the tests build has no marks.
        if any(_BUILDS_A_PROGRAM.search(self._text(path)) for path in sources if path.endswith("_test.go")):
            return dict.fromkeys(self._changed)
        return add_up(self._marks.read() or {}, self._from_profiles(sources)) or None

    def _with_marks(self, path: str, source: bytes, tree: Node, lines: set[int]) -> bytes:
        name, marks = f"loopctl{self._marks.offsets[path]}", self._marks
        added = [(it.end_byte, f'; import {name}Sys "syscall"') for it in descendants(tree, "package_clause")]
        for step in _steps(tree):
            if (line := _lines_of(step).first) in lines:
                added.append((step.start_byte, f"{name}({marks.place_of(path, line)}); "))
        place = json.dumps(str(self._folder / "marks"), ensure_ascii=False)
        return with_insertions(source, [*added, (len(source), _SETTER.format(name=name, path=place, size=marks.size))])

    def _from_profiles(self, sources: list[str]) -> Counted:
        paths = {name: path for path in self._changed if (name := self._name_in_profiles(path))}
        found: dict[str, Ran] = {}
        for profile in self._folder.glob("*.profile"):
            for name, first, last, count in _BLOCK.findall(profile.read_text(errors="replace")):
                if name in paths:
                    ran = found.setdefault(paths[name], {})
                    ran |= {line: count != "0" or ran.get(line, False) for line in range(int(first), int(last) + 1)}
        if not (self._folder / "by_package").exists():
            return dict(found)
        # Without -coverpkg, a package has only the counts of its own tests.
        unsure: Counted = {}
        for source in sources:
            text, folder = self._text(source), posixpath.dirname(source)
            used = (path for name, path in paths.items() if f'"{posixpath.dirname(name)}"' in text)
            unsure |= dict.fromkeys(path for path in used if posixpath.dirname(path) != folder)
        return {**found, **unsure}

    def _name_in_profiles(self, path: str) -> str | None:
        for folder in [*parents(path), ""]:
            if module := MODULE_LINE.search(self._text(posixpath.join(folder, "go.mod"))):
                return f"{module[1]}/{os.path.relpath(path, folder or '.')}"
        return None

    def _text(self, path: str) -> str:
        file = self._root / path
        return file.read_text(errors="replace") if file.is_file() else ""


def _lines_of(node: Node) -> Statement:
    return Statement(node.start_point[0] + 1, node.end_point[0] + 1)


def _steps(root: Node) -> Iterator[Node]:
    """The statements, outer ones first."""
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type in _LISTS:
            head = node.child_by_field_name("communication")
            steps = (it for it in node.named_children if it != head and _STEP.search(it.type))
            yield from (it for it in steps if it.type not in _NOT_A_STEP)
        pending += node.named_children[::-1]
