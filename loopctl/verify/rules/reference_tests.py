"""What an attempt is measured with: the reference tests, settings and check scripts, and how it changed them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import PurePosixPath
from types import MappingProxyType
from typing import TYPE_CHECKING

from loopctl.languages import language_of
from loopctl.spec.model import Check, Spec
from loopctl.verify.rules.cases import Cases, lost, moves, never_run, removed_unrun, rewritten
from loopctl.verify.rules.changes import ChangedFile, ReferenceFile, is_plain, may_be_a_reference_file, may_hold_tests
from loopctl.verify.rules.checks import Checks, holds_tests
from loopctl.verify.rules.diff import RULES, Violation
from loopctl.verify.rules.protect import Frozen, Protection
from loopctl.workspace.change import Change, FileChange
from loopctl.workspace.repository import Repository
from loopctl.workspace.trees import PinnedTree, Tree, TreePair

if TYPE_CHECKING:
    from loopctl.verify.rules.demands import Demands, Loosened

__all__ = ["Layer", "ReferenceFile", "ReferenceTests", "Violation"]

Layer = dict[str, bytes | None]  # files to lay over a checkout; None deletes
_TREES_KEPT = 4


class ReferenceTests:
    def __init__(
        self,
        repository: Repository,
        base: str,
        spec: Spec,
        spec_path: str | None,
        pinned: Mapping[str, str] = MappingProxyType({}),
        *,
        is_empty: bool = False,
    ) -> None:
        """The tests of the commit `base` are the reference, but for the files that `pinned` takes from other commits.

        `is_empty` says that the project had no tests yet, so that its first settings are edits.
        """
        self._repository, self._rules, self._is_empty = repository, spec.verification.rules, is_empty
        self._base = PinnedTree(repository, base, pinned)
        self._checks = Checks(self._base, spec)
        frozen = Frozen(self._base, spec, spec_path, self._checks)
        self._protection = Protection(self._rules, frozen, self._checks)
        self._reference_cases = Cases(self._base)
        self._cases_of = lru_cache(_TREES_KEPT)(lambda tree: Cases(Tree(repository, tree)))
        self._changed_files = lru_cache(_TREES_KEPT)(self._find_changed_files)
        self.demands = lru_cache(_TREES_KEPT)(self._find_demands)

    def is_test_file(self, path: str) -> bool:
        return self._checks.is_test_file(path)

    def is_script(self, path: str) -> bool:
        return self._checks.is_script(path)

    @property
    def files(self) -> list[str]:
        """All of the commit's, source too."""
        return self._base.files

    def runner_folders(self, check: Check) -> set[str]:
        return self._checks.runner_folders(check)

    def runs_tests(self, check: Check, *, has_cases: bool) -> bool:
        """Whether the check must be read by the reference tests too. One that asks for new tests must not."""
        return self._checks.runs_tests(check, has_cases=has_cases)

    def awaits_tests(self, check: Check) -> bool:
        """Whether the check would run tests, and there are none yet."""
        return check.kind == "run" and self._checks.would_run_tests(check) and not self._base_holds_tests

    def frozen(self) -> list[str]:
        """Short phrases for the header and the prompt. They give away nothing of a hidden check."""
        return self._protection.phrases()

    def violations(self, change: Change) -> list[Violation]:
        """`change` leads from the last kept tree to the attempt."""
        if change.old in self._differences and not any(map(self._may_count, change.paths)):
            self._differences[change.new] = self._differences[change.old]
        found = list(self._protection.violations(change, self._trees(change.new)))
        for rule in RULES:
            found += rule(self._rules, change)
        # Secrets go first: a verdict holds only so many, and reports go by it to withhold the patch.
        return sorted(found, key=lambda violation: violation.rule != "secrets")

    def changes(self, tree: str, *, has_cases: Callable[[str], bool] = lambda _: True) -> list[ReferenceFile]:
        """Each file of the reference tests that is not as it stands. `has_cases` is asked with a check's name."""
        described = (
            file.described(is_freed=self._protection.is_freed(file.path), is_empty=self._is_empty, has_cases=has_cases)
            for file in self._changed_files(tree)
        )
        return list(filter(None, described))

    def layer(self, tree: str, *, tests: bool, first_settings: bool = False) -> Layer:
        """Makes the reference settings and scripts decide, and with `tests` the reference tests and no others."""
        layer, files = Layer(), self._changed_files(tree)
        # A new test that a build file names has to stay, or the reference tests could not be built.
        needed = {path for changed in files if not changed.setting for path in changed.newly_listed}
        needed |= self._outputs_of_new_examples(tree) if tests else set()
        for changed in files:
            path, setting = changed.path, changed.setting
            if self._protection.is_freed(path) or not is_plain(changed.file):
                continue
            if setting:
                if first_settings or not (self._is_empty and setting.is_first):
                    layer[path] = setting.reference
            elif tests and may_hold_tests(path, self._checks) and self._base_may_hold_tests:
                if changed.file.is_added and any(path == n or (n[-1:] == "/" and path.startswith(n)) for n in needed):
                    continue
                content = changed.with_reference_tests
                if content != self._trees(tree).now.read(path):
                    layer[path] = content
        return layer

    def without_the_fix(self, change: Change) -> Layer:
        """Takes back all of the change but its tests, settings and scripts."""
        before, after, layer = Tree(self._repository, change.old), self._trees(change.new).now, Layer()
        settings = {changed.path for changed in self._changed_files(change.new) if changed.setting}
        for file in change.files:
            if not self.is_test_file(file.path) and file.path not in settings and is_plain(file):
                old, language = before.read(file.path), language_of(file.path)
                if old is not None and language and may_hold_tests(file.path, self._checks):
                    old = language.graft_tests(file.path, old, after.read(file.path) or old)
                layer[file.path] = old
        return layer

    def file_of(self, case: str, tree: str) -> str | None:
        """The file that defines a case, in the reference text or else in `tree`."""
        paths = []
        for cases in (self._reference_cases, self._cases_of(tree)):
            for place in cases.places(case):
                if place.test:
                    return place.path
                paths.append(place.path)
        # Of a broken package's files, one that was changed is the likeliest cause.
        changed = {file.path for file in self._changed_files(tree)} if len(set(paths)) > 1 else set()
        return next((path for path in paths if path in changed), paths[0] if paths else None)

    def lost(self, gone: Sequence[str], new: Sequence[str], tree: str) -> list[str]:
        """Those of `gone` that have no counterpart in `new`: a case of a test that demands the same."""
        if not (gone and new):
            return list(gone)
        return lost(gone, new, self._reference_cases, self._cases_of(tree), lambda: self.demands(tree).successors())

    def loosened(self, check: Check, old: Mapping[str, str], own: Mapping[str, str], tree: str) -> list["Loosened"]:
        """The passing tests of which `tree` removes or changes an assertion. `old` and `own` are statuses, by case."""
        if not any(file.harm for file in self._changed_files(tree)):
            return []
        from loopctl.verify.rules.demands import loosened

        found = loosened(self.demands(tree), old, own, self._reference_cases, self._cases_of(tree))
        return [it for it in found if it.cases or self._checks.may_run(check, it.path, has_cases=True)]

    def moves(self, tree: str) -> set[tuple[str, str]]:
        """Each file that a test has left, with the one that it went to."""
        files = self._changed_files(tree)
        if len(files) < 2 or not any(file.harm for file in files):
            return set()
        paths = [file.path for file in files if file.test_texts]
        return moves(paths, self._reference_cases, self._cases_of(tree)) | self.demands(tree).moves

    def files_of(self, module: str, tree: str) -> set[str]:
        """Those that make up a module of cases, such as a package."""
        return {place.path for cases in (self._reference_cases, self._cases_of(tree)) for place in cases.places(module)}

    def rewritten(self, cases: Sequence[str], tree: str) -> list[str]:
        """Those whose test differs from its reference text."""
        return rewritten(cases, self._reference_cases, self._cases_of(tree), self.is_test_file)

    def never_run(self, new: Sequence[str], ran: Sequence[str], change: Change) -> list[str]:
        """Those of `new` that reference tests make, and that a run of only `ran` cannot have come to."""
        are_intact = {file.path for file in self.changes(change.new)}.isdisjoint(change.paths)
        return never_run(new, ran, self._reference_cases, self._cases_of(change.new), are_intact)

    def removed_unrun(self, ran: Iterable[str], tree: str) -> dict[str, list[str]]:
        """By file, the names of the reference tests that `tree` lacks, and of which no case `ran`."""
        paths = [file.path for file in self._changed_files(tree)]
        return removed_unrun(paths, ran, self._reference_cases, self._cases_of(tree))

    def asserts(self, case: str, tree: str) -> bool:
        """False only if the case's test surely has no assertion."""
        place = self._cases_of(tree).place(case)
        return place is None or place.test is None or place.test.asserts

    def _outputs_of_new_examples(self, tree: str) -> set[str]:
        """A new example is no test file, so it stays, and a reference test that finds it needs its output too."""
        added = [changed.path for changed in self._changed_files(tree) if changed.file.is_added]
        outputs = list(filter(self._checks.is_expected_output, added))
        if not outputs:
            return set()
        files = self._base.differences(self._cases_of(tree).tree)
        examples = [PurePosixPath(file.path) for file in files if file.is_added and not self.is_test_file(file.path)]
        stems = {example.name.partition(".")[0] for example in examples}
        folders = {it.parent for it in examples if it.parent.name and not self._base.entries(str(it.parent))}
        paths = map(PurePosixPath, outputs)
        return {str(path) for path in paths if path.name.partition(".")[0] in stems or path.parent in folders}

    def _find_demands(self, tree: str) -> "Demands":
        from loopctl.verify.rules.demands import Demands

        texts = {file.path: texts for file in self._changed_files(tree) if (texts := file.test_texts)}
        return Demands(texts, self.is_test_file)

    def _find_changed_files(self, tree: str) -> list[ChangedFile]:
        trees = self._trees(tree)
        if tree not in self._differences:
            self._differences[tree] = [f for f in self._base.differences(trees.now) if self._may_count(f.path)]
        return [ChangedFile(file, trees, self._checks) for file in self._differences[tree]]

    @cached_property
    def _differences(self) -> dict[str, list[FileChange]]:
        """By tree. An attempt that touches source alone inherits them, and so costs no call of git."""
        revision = self._base.revision
        return {} if self._base.pinned else {revision: [], self._repository.tree_of(revision): []}

    @cached_property
    def _base_may_hold_tests(self) -> bool:
        if self._is_empty:
            return self._base_holds_tests
        return any(may_hold_tests(path, self._checks) for path in self._base.files)

    @cached_property
    def _base_holds_tests(self) -> bool:
        paths = sorted(self._base.files, key=lambda path: not self.is_test_file(path))
        return any(holds_tests(path, self._base, self._checks.layout) for path in paths)

    def _may_count(self, path: str) -> bool:
        return may_be_a_reference_file(path, self._checks)

    def _trees(self, tree: str) -> TreePair:
        return TreePair(self._base, self._cases_of(tree).tree, self.is_test_file)
