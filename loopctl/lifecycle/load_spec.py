"""Load the spec that a command is to run: find it, lint it, and check its params."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from loopctl.authoring.lint.files import SUFFIXES, ProjectFiles, read_spec_file, specs_in, specs_of
from loopctl.authoring.lint.linter import findings_in
from loopctl.authoring.lint.subject import Subject
from loopctl.bundled import bundled_files
from loopctl.errors import UsageError
from loopctl.spec.build import build_spec
from loopctl.spec.findings import did_you_mean
from loopctl.spec.model import Spec
from loopctl.spec.params import parse_assignments
from loopctl.text import listed
from loopctl.workspace.repository import Repository


@dataclass(frozen=True)
class LoadedSpec:
    document: dict[str, Any]
    params: dict[str, str]  # those given with -p
    name: str
    path: Path | None
    warnings: tuple[str, ...] = ()
    unrun: tuple[str, ...] = ()  # where the checks were found: each folder of tests that they leave out

    @cached_property
    def spec(self) -> Spec:
        return build_spec(self.document, self.params, self.name)


def load_spec(reference: str, params: Sequence[str], root: Path | None) -> LoadedSpec:
    path = _find(reference, root)
    return replace(load_content(read_spec_file(path), path, reference, params, root), path=path.resolve())


def load_content(content: bytes, path: Path, reference: str, params: Sequence[str], root: Path | None) -> LoadedSpec:
    given = parse_assignments(params)
    subject = Subject(content, ProjectFiles(root or Path()), given)
    findings = findings_in(subject, reference if path == Path(reference) else str(path))
    warnings: tuple[str, ...] = ()
    if findings:
        from loopctl.views.findings import as_line, as_text, counted

        if errors := [finding for finding in findings if finding.severity == "error"]:
            raise UsageError(f"{reference} has {counted(errors)}, so nothing ran.\n\n{as_text(findings)}")
        warnings = tuple(map(as_line, findings))
    name = build_spec(subject.document, given, path.stem).name
    return LoadedSpec(subject.document, given, name, path, warnings)


def only_spec(root: Path) -> str:
    """For a bare `run`."""
    found = [path.relative_to(root).as_posix() for path in specs_in(root / ".loops")]
    if len(found) > 1:
        raise UsageError(f"There are several specs: {listed(found, 10)}.", f"Name one: loopctl run {found[0]}")
    if not found:
        fix = 'Say what to do: loopctl run --goal "Add CSV export". Or have `loopctl init` write a spec.'
        raise UsageError("No goal was given, and .loops/ has no spec.", fix)
    return str(root / found[0])


def load_inline(goal: str, checks: Sequence[str], root: Path) -> LoadedSpec:
    """The spec of `run --goal TEXT --check CMD`."""
    if not goal.strip() or not all(command.strip() for command in checks):
        fix = 'For example: loopctl run --goal "Make the tests pass" --check "pytest -q"'
        raise UsageError("Without a spec, a run needs --goal, and neither that nor --check may be empty.", fix)
    return _linted({"goal": goal, "verification": {"checks": [{"run": command} for command in checks]}}, "inline", root)


def load_request(goal: str, repository: Repository) -> LoadedSpec:
    """The spec of `run --goal TEXT`, with the checks that `init` would find."""
    import yaml

    from loopctl.authoring import drafting, spec_file
    from loopctl.authoring.survey import survey

    found = survey(repository)
    if not found.toolchains:
        fix = "Name the command that tells good from bad with --check 'CMD' --until done, or start with `loopctl plan`."
        raise UsageError(f"No test, lint or type command was found in {repository.root}.", fix)
    drafted = yaml.safe_load(drafting.own_spec(None, (), found.toolchains, None, None))
    loaded = _linted({**drafted, "goal": goal, "stop": {"until": "done"}}, spec_file.name_for(goal), repository.root)
    warnings = [f"{it.missing} is not on PATH, and a check needs it." for it in found.toolchains if it.missing]
    if found.unrun:
        warnings.append(f"No check runs the tests in {listed(found.unrun)}. Name the checks with --check if one can.")
    return replace(loaded, warnings=(*loaded.warnings, *warnings))


def _linted(document: dict[str, Any], name: str, root: Path) -> LoadedSpec:
    findings = findings_in(Subject(json.dumps(document).encode(), ProjectFiles(root), {}), "")
    if errors := [finding for finding in findings if finding.severity == "error"]:
        raise UsageError(" ".join(f"{error.message} [{error.rule}]" for error in errors), errors[0].help)
    warnings = tuple(f"{finding.message} {finding.help} [{finding.rule}]" for finding in findings)
    return LoadedSpec(document, {}, name, None, warnings)


def _find(reference: str, root: Path | None) -> Path:
    """A file, from the current folder or the repository's root, or else a bundled loop."""
    candidates = [Path(reference), *([root / reference] if root else [])]
    if found := next((path for path in candidates if path.exists() and not path.is_dir()), None):
        return found
    bundled = bundled_files()
    if reference in bundled:
        return bundled[reference]
    if any(path.is_dir() for path in candidates):
        raise UsageError(f"{reference} is a folder.", "Name one spec file.")
    nearby = [
        *specs_of(root or Path()),
        *(path for path in Path(reference).parent.glob("*") if path.suffix in SUFFIXES),
    ]
    own = [str(path.relative_to(root) if root and path.is_relative_to(root) else path) for path in nearby]
    same_stem = next((name for name in own if Path(name).stem == Path(reference).stem), reference)
    fix = (
        did_you_mean(same_stem, [*own, *bundled]) or "`loopctl init` writes a spec; `loopctl library` lists the loops."
    )
    raise UsageError(f"There is no file or bundled loop named {reference}.", fix)
