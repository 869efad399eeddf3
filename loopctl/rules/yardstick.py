"""What an attempt is measured with, and the rules that keep the attempt from bending it."""

from functools import cached_property

from loopctl.rules import forbid, max_changed_lines, only, secrets
from loopctl.rules.auto import Auto
from loopctl.rules.languages import language_of
from loopctl.rules.protect import Protection
from loopctl.rules.trees import Tree, TreePair
from loopctl.rules.violation import Violation
from loopctl.spec.model import Check, Spec
from loopctl.text import listed
from loopctl.workspace.change import SUBMODULE_MODE, SYMLINK_MODE, Change, FileChange
from loopctl.workspace.repository import Repository

__all__ = ["Violation", "Yardstick"]

Layer = dict[str, bytes | None]  # files to lay over a checkout; None deletes


class Yardstick:
    def __init__(self, repository: Repository, base: str, spec: Spec, spec_path: str | None) -> None:
        self._repository, self._rules = repository, spec.verification.rules
        self._base = Tree(repository, base)
        self._auto = Auto(self._base, spec, spec_path)
        self._protection = Protection(self._rules, self._auto)

    def is_test_file(self, path: str) -> bool:
        return self._auto.is_test_file(path)

    def is_decided_by_base_tests(self, check: Check, *, has_cases: bool) -> bool:
        """Whether the check must be read with `base_tests` too. One that asks for new tests must not."""
        return self._auto.is_decided_by_base_tests(check, has_cases=has_cases)

    def frozen(self) -> list[str]:
        """Short phrases for the header and the prompt. They give away nothing of a hidden check."""
        patterns = self._protection.patterns
        phrases = self._auto.phrases() if self._protection.is_automatic else []
        phrases += [pattern for pattern in patterns if not pattern.startswith("!")]
        if phrases and (freed := [pattern[1:] for pattern in patterns if pattern.startswith("!")]):
            phrases.append(f"but not {listed(freed, 12)}")
        return phrases

    def violations(self, change: Change) -> list[Violation]:
        """`change` leads from the last kept tree to the attempt."""
        if change.old in self._with_the_base_tests and not any(map(self._may_hold_tests, change.paths)):
            self._with_the_base_tests.add(change.new)
        # Secrets go first: a verdict holds only so many, and reports go by it to withhold the patch.
        found = [
            *secrets.violations(self._rules, change),
            *self._protection.violations(change, self._trees(change.new)),
        ]
        for rule in (only, max_changed_lines, forbid):
            found += rule.violations(self._rules, change)
        return found

    def base_tests(self, tree: str) -> Layer:
        """Makes the base's test files, and no others, decide the base's cases. Empty if they already do."""
        if tree in self._with_the_base_tests or not self._protection.is_automatic:
            return {}
        trees, layer = self._trees(tree), Layer()
        for file in Change(self._repository, self._base.revision, tree).files:
            if self._may_hold_tests(file.path) and self._protection.is_left_to_auto(file.path) and _is_plain(file):
                content = self._as_at_the_base(file, trees)
                if content is None or content != trees.now.read(file.path):
                    layer[file.path] = content
        layer = {path: content for path, content in layer.items() if content is not None or trees.now.has(path)}
        if layer and self._base_may_hold_tests:
            return layer
        self._with_the_base_tests.add(tree)
        return {}

    def without_the_fix(self, change: Change) -> Layer:
        """Takes back all of the change but its tests."""
        before, after, layer = Tree(self._repository, change.old), Tree(self._repository, change.new), Layer()
        for file in change.files:
            if not self.is_test_file(file.path) and _is_plain(file):
                old, language = before.read(file.path), language_of(file.path)
                if old is not None and language and language.has_tests_in_source:
                    old = language.graft_tests(old, after.read(file.path) or old)
                layer[file.path] = old
        return layer

    @cached_property
    def _with_the_base_tests(self) -> set[str]:
        """Trees that are known to need no layer."""
        return {self._base.revision, self._repository.tree_of(self._base.revision)}

    @cached_property
    def _base_may_hold_tests(self) -> bool:
        return any(map(self._may_hold_tests, self._base.files))

    def _as_at_the_base(self, file: FileChange, trees: TreePair) -> bytes | None:
        language = language_of(file.path)
        is_edited_code = language is not None and not file.is_added and not file.is_deleted
        old = language.follow_moves(file.path, trees) if language and is_edited_code else None
        if self.is_test_file(file.path):
            return None if file.is_added else old or self._base.read(file.path)
        source = trees.now.read(file.path)
        return language.graft_tests(source, old or b"") if source and language else source

    def _may_hold_tests(self, path: str) -> bool:
        language = language_of(path)
        return self.is_test_file(path) or bool(language and language.has_tests_in_source)

    def _trees(self, tree: str) -> TreePair:
        return TreePair(self._base, Tree(self._repository, tree), self.is_test_file)


def _is_plain(file: FileChange) -> bool:
    """A layer can write files and delete them, and no more."""
    return SUBMODULE_MODE not in (file.old_mode, file.new_mode) and file.old_mode != SYMLINK_MODE
