"""`protect`: the user's patterns first, and then what `auto` freezes."""

import json
from collections.abc import Iterator

from loopctl.rules.auto import Auto
from loopctl.rules.patterns import freeing_pattern, last_match
from loopctl.rules.trees import TreePair
from loopctl.rules.violation import Violation
from loopctl.spec.model import Rules
from loopctl.workspace.change import Change, FileChange


class Protection:
    def __init__(self, rules: Rules, auto: Auto) -> None:
        self.patterns = [pattern for pattern in rules.protect if pattern != "auto"]
        self.is_automatic = "auto" in rules.protect
        self._auto = auto

    def is_left_to_auto(self, path: str) -> bool:
        return self.is_automatic and last_match(self.patterns, path) is None

    def violations(self, change: Change, trees: TreePair) -> Iterator[Violation]:
        objections = {file.path: self._objection(file, trees) for file in change.files}
        for path, exits in self._auto.exits_on_import(change, trees):
            objections[path] = objections.get(path) or (exits if self.is_left_to_auto(path) else None)
        for path, objection in objections.items():
            if objection:
                pattern = json.dumps(freeing_pattern(path), ensure_ascii=False)
                where = "after auto in" if self.is_automatic and not self.patterns else "at the end of"
                remedy = f"To free the file, the loop's owner can put {pattern} {where} rules.protect."
                yield Violation("protect", path, f"{objection}. {remedy}")

    def _objection(self, file: FileChange, trees: TreePair) -> str | None:
        pattern = last_match(self.patterns, file.path)
        if pattern is None:
            return self._auto.objection(file, trees) if self.is_automatic else None
        return None if pattern.startswith("!") else f"{file.path} is protected by the pattern `{pattern}`"
