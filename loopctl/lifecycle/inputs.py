"""What a run is given, and whether it can start on that.

All of it goes into the run's first event, so that nothing edited later can change it.
"""

import math
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import structs

from loopctl.agents.registry import agent_for, first_installed
from loopctl.checkouts.compiled import built_in_place
from loopctl.checkouts.confinement import means_for, require_sandbox, shell_for_trials
from loopctl.checkouts.provision import is_linkable, neighbours
from loopctl.errors import LoopError, NotText, UsageError
from loopctl.lifecycle.load_spec import LoadedSpec, load_spec
from loopctl.lifecycle.spec_facts import leaks, overlay_digests, path_inside, weak_spots
from loopctl.loop.policy.stopping import cost_limits
from loopctl.loop.state.events import FORMAT, Respecified, Skill, Started, StoredSpec
from loopctl.loop.state.records import Ending
from loopctl.loop.state.state import State
from loopctl.redaction import restore_json
from loopctl.spec.agent_table import AGENT_CLIS
from loopctl.spec.build import with_overrides
from loopctl.spec.forge_table import forge_of_this_job
from loopctl.spec.model import Spec
from loopctl.system.stopwatch import TimeSpent
from loopctl.text import clip, listed, text_of, with_unix_line_ends
from loopctl.verify.rules.checks import is_named_like_a_test
from loopctl.verify.rules.diff import secrets
from loopctl.verify.rules.reference_tests import ReferenceTests
from loopctl.workspace.change import Change
from loopctl.workspace.commits import commit_for_branch, tree_with_files, uncommitted_paths, working_tree
from loopctl.workspace.copying import INCLUDE_FILE, included_paths, overlap, require_checkout_possible
from loopctl.workspace.in_place import require_clean_branch
from loopctl.workspace.merging import require_merging
from loopctl.workspace.repository import Repository
from loopctl.workspace.secret_files import note_secret_files
from loopctl.workspace.worktree import require_lfs, work_dir_for

_MAX_SKILL_CHARACTERS = 100_000
_AGENT_FILES = (
    "CLAUDE.md",
    "CLAUDE.local.md",
    ".claude/settings.local.json",
    "AGENTS.md",
    "AGENTS.override.md",
    "GEMINI.md",
)
_BUILDS = re.compile(r"\b(?:build_ext|install|develop|make|tox|nox|uv run|hatch|pixi|spin)\b")


@dataclass(frozen=True)
class RunInputs:
    loaded: LoadedSpec
    started: Started  # filled in as the run is admitted


def settle_agent(document: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """The overrides, with the first installed agent where none is named."""
    if document.get("agent") or overrides.get("agent"):
        return overrides
    agent = first_installed()
    return {**overrides, "agent": agent, "model": overrides.get("model") if agent else None}


def overridden(loaded: LoadedSpec, overrides: dict[str, Any]) -> LoadedSpec:
    return replace(loaded, document=with_overrides(loaded.document, **settle_agent(loaded.document, overrides)))


def inputs_for(
    repository: Repository, loaded: LoadedSpec, *, in_place: bool = False, include_uncommitted: bool = False
) -> RunInputs:
    revision = loaded.spec.workspace.base
    notices = list(loaded.warnings)
    base = _base_commit(repository, revision)
    require_lfs(repository, base)  # before any look at the user's files, which runs the filter
    is_head = revision == "HEAD" or base == repository.commit_of("HEAD")
    if in_place and include_uncommitted:
        raise UsageError("--in-place and --include-uncommitted exclude each other.", "Commit first, or drop one.")
    if (in_place or include_uncommitted) and not is_head:
        flag = "--in-place" if in_place else "--include-uncommitted"
        raise UsageError(f"{flag} starts from HEAD, but `workspace.base` is {revision}.", "Check that out first.")
    if in_place:
        return _inputs(repository, loaded, base, require_clean_branch(repository), notices, in_place=True)
    if include_uncommitted and (tree := working_tree(repository, math.inf).tree) != repository.tree_of(base):
        _require_no_secret(repository, loaded.spec, base, tree)
        base = commit_for_branch(repository, tree, base, "Uncommitted changes at the start of the loop\n")
        notices.append("Your uncommitted changes are the branch's first commit.")
    elif is_head and not include_uncommitted:
        paths = uncommitted_paths(repository, path_inside(repository, loaded))
        if paths:
            cause = f"Your uncommitted changes are left out of this run: {listed(paths, 3)}."
            notices.append(f"{cause} Add --include-uncommitted to take them in.")
    if revision == "HEAD":
        branch = repository.current_branch()
    else:
        branch = revision if repository.commit_of(f"refs/heads/{revision}") else None
    return _inputs(repository, loaded, base, branch, notices, in_place=False)


def _require_no_secret(repository: Repository, spec: Spec, base: str, tree: str) -> None:
    """Uncommitted work becomes a commit of the run's branch, and goes wherever that does."""
    note_secret_files(repository, spec.workspace)
    change = Change(repository, base, tree)
    if found := [it.path + f":{it.line}" * bool(it.line) for it in secrets(spec.verification.rules, change)]:
        cause = f"--include-uncommitted would commit what looks like a secret, in {listed(found)}."
        raise UsageError(cause, "Take it out, or have git ignore the file. If it is no secret, commit it yourself.")


def _base_commit(repository: Repository, revision: str) -> str:
    if revision == "HEAD":
        return repository.require_head()
    if commit := repository.commit_of(revision):
        return commit
    raise UsageError(f"`workspace.base` is {revision}, which names no commit here.", "Correct it, or fetch it.")


def _inputs(
    repository: Repository, loaded: LoadedSpec, base: str, branch: str | None, notices: list[str], *, in_place: bool
) -> RunInputs:
    spec = loaded.spec
    path = path_inside(repository, loaded)
    means = means_for(spec.workspace)
    tests = ReferenceTests(repository, base, spec, path)
    started = Started(
        time_spent=TimeSpent(),
        format=FORMAT,
        spec=StoredSpec(
            loaded.document, loaded.params, loaded.name, path, _allows_a_new_test(repository, spec, base, tests)
        ),
        spec_file=path or (str(loaded.path) if loaded.path else None),
        base=base,
        base_tree=repository.tree_of(base),
        base_branch=branch,
        in_place=in_place,
        skills=[_skill(repository, name) for name in (*spec.skills, *_plan_beyond_git(repository, spec, base))],
        overlays=overlay_digests(repository, spec),
        frozen=tests.frozen(),
        notices=[*notices, *weak_spots(repository, loaded, base)],
        hold_out_is_secret=not leaks(repository, loaded, base),
        sandbox=means.name if means else "none",
    )
    return RunInputs(loaded, started)


def _allows_a_new_test(repository: Repository, spec: Spec, base: str, tests: ReferenceTests) -> bool:
    """Whether the rules would take a new file beside any of the tests."""
    rules = spec.verification.rules
    if not rules.only and all(pattern == "auto" or pattern.startswith("!") for pattern in rules.protect):
        return True
    examples = {path.parent: path for path in map(PurePosixPath, filter(is_named_like_a_test, tests.files))}
    names = [it.with_name(name) for it in examples.values() for name in (f"new_{it.name}", f"{it.stem}_new{it.suffix}")]
    files = dict.fromkeys(filter(is_named_like_a_test, map(str, names)), b"")
    if not files:
        return not rules.only
    change = Change(repository, base, tree_with_files(repository, repository.tree_of(base), files))
    return bool(files.keys() - {it.path for it in tests.violations(change)})


def started_event(repository: Repository, run: str, inputs: RunInputs) -> Started:
    started = inputs.started
    branch = started.base_branch if started.in_place else f"loop/{inputs.loaded.spec.name}/{run}"
    return structs.replace(started, run=run, branch=branch, work_dir=str(work_dir_for(repository, run)))


def spec_for_stored_run(
    repository: Repository, state: State, reference: str, params: Sequence[str], overrides: dict[str, Any]
) -> LoadedSpec:
    earlier = [f"{name}={value}" for name, value in restore_json(state.started.spec.params).items()]
    loaded = load_spec(reference, params or earlier, repository.root)
    name, agent = state.spec.name, state.document.get("agent")  # its memory and its branch go by the name
    loaded = replace(
        loaded, name=name, document={**({"agent": agent} if agent else {}), **loaded.document, "name": name}
    )
    return with_undeliverable_frozen(overridden(loaded, overrides))


def respecified_event(repository: Repository, state: State, loaded: LoadedSpec) -> Respecified:
    require_workspace(repository, loaded.spec, state.head.commit)
    notice = f"The spec was changed after iteration {state.iteration}, and {state.head.commit[:12]} was measured anew."
    it = _inputs(repository, loaded, state.base, None, [notice, *loaded.warnings], in_place=False).started
    return Respecified(it.spec, it.spec_file, it.skills, it.overlays, it.frozen, it.notices, it.hold_out_is_secret)


def _plan_beyond_git(repository: Repository, spec: Spec, base: str) -> list[str]:
    """No checkout has such a plan, so the prompts quote it, as they do a skill."""
    path = spec.tasks.checklist
    if not path:
        return []
    from loopctl.loop.steps.tasks import is_beyond_git

    return [path] if is_beyond_git(repository, base, path) else []


def _skill(repository: Repository, name: str) -> Skill:
    is_folder = (repository.root / Path(name).expanduser()).is_dir()
    name = f"{name.rstrip('/')}/SKILL.md" if is_folder else name
    try:
        text = with_unix_line_ends(text_of((repository.root / Path(name).expanduser()).read_bytes()))
    except NotText as fault:
        raise UsageError(f"The skill {name} {fault}.", fault.fix) from fault
    except OSError as error:
        raise UsageError(f"The skill {name} cannot be read: {error.strerror}.", "Correct `skills`.") from error
    return Skill(name, clip(text, _MAX_SKILL_CHARACTERS))


def with_undeliverable_frozen(loaded: LoadedSpec) -> LoadedSpec:
    """Protect the files that this CI job could change but not push. The spec's own `!` patterns still win."""
    known = forge_of_this_job()
    if not known or loaded.spec.deliver.to == "branch":
        return loaded
    from loopctl.unattended.forges.registry import load_forge

    unpushable = load_forge(known.name).unpushable_paths()
    if not unpushable:
        return loaded
    verification = loaded.document.get("verification") or {}
    protect = [*unpushable, *loaded.spec.verification.rules.protect]
    rules = {**(verification.get("rules") or {}), "protect": protect}
    return replace(loaded, document={**loaded.document, "verification": {**verification, "rules": rules}})


def require_workspace(repository: Repository, spec: Spec, base: str) -> None:
    require_sandbox(spec.workspace)
    if spec.strategy.tasks_at_once > 1:
        require_merging(repository, "`strategy.tasks_at_once`")
    require_checkout_possible(repository, base, spec.workspace)
    for name in ("loop", f"loop/{spec.name}"):
        if f"refs/heads/{name}" in repository.refs(f"refs/heads/{name}"):
            cause = f"Your branch `{name}` is in the way of the run's branch, loop/{spec.name}/<run>."
            raise UsageError(cause, f"Rename it: git branch -m {name} {name}-old")


def require_work_item(spec: Spec, work_item: str) -> None:
    if spec.needs_input and not work_item.strip():
        fix = 'Add --input "what to work on", or --input @FILE.'
        raise UsageError(f"The loop {spec.name} needs a work item, and none was given.", fix)


def obstacle(repository: Repository, spec: Spec, base: str) -> Ending | None:
    """How the run must end at once, if it must."""
    agents = spec.agents
    try:
        if not spec.agent and not spec.strategy.parallel_agents:
            raise LoopError(
                f"No agent is named, and none of {', '.join(AGENT_CLIS)} is installed.",
                "Install one, or use `--agent builtin --model MODEL`, or set `agent: {command: ...}` in the spec.",
            )
        for agent in agents:
            agent_for(agent).require_ready(shell_for_trials(repository.root, spec.workspace))
        if repository.signs_commits:
            commit_for_branch(repository, repository.tree_of(base), base, "A trial of signing\n")
    except UsageError:
        raise
    except LoopError as error:
        return Ending("error", str(error))
    if spec.stop.max_cost_usd or spec.stop.max_cost_per_day_usd:
        for agent in agents:
            if why := agent_for(agent).why_cost_is_unknown():
                return Ending("blocked", f"{cost_limits(spec.stop)} cannot be enforced, so nothing was spent. {why}")
    return None


def as_typed_there(repository: Repository, goal: str, checks: Sequence[str]) -> tuple[str, Sequence[str]]:
    """A command typed in a package's folder runs in that folder, unless it names a path from the root."""
    folder = repository.started_in
    if not folder or not goal.strip() or not repository.git.maybe("ls-tree", "HEAD", "--", folder):
        return goal, checks

    def is_meant_for_root(command: str) -> bool:
        paths = (word for word in re.findall(r"[\w.@/-]+", command) if word.strip("./"))
        return any((repository.root / it).exists() and not (repository.root / folder / it).exists() for it in paths)

    if not all(map(str.strip, checks)) or any(map(is_meant_for_root, checks)):
        return goal, checks
    return f"{goal}\n\nThis was asked in the folder {folder}.", [f"cd {shlex.quote(folder)} && {it}" for it in checks]


def checkout_differences(repository: Repository, spec: Spec, base: str, *, in_place: bool) -> Iterator[str]:
    """Where a run's checkouts will differ from the one that the user stands in."""
    if folder := repository.started_in:
        commands = [check.command for check in spec.all_checks if check.command]
        if not all(folder in command for command in commands):
            yield (
                f"You are in {folder}, but agents and checks start at the repository's root. "
                f"A check that means this folder must begin with `cd {shlex.quote(folder)} &&`."
            )
    if in_place:
        return
    outside = neighbours(repository, base, spec)
    if linked := [path for path in outside if is_linkable(repository, path)]:
        yield f"The worktrees share what lies beside the repository: {listed(linked)}. No revert undoes a change there."
    if missing := [path for path in outside if path not in linked]:
        yield f"The project names {listed(missing)}, which a worktree cannot reach. If need be, use --in-place."
    workspace = spec.workspace
    if present := [name for name in _AGENT_FILES if (repository.root / name).is_file()]:
        tracked = repository.git.records("ls-tree", "-r", "-z", "--name-only", base, "--", *present)
        given = [*tracked, *workspace.copy, *workspace.link, *included_paths(repository)]
        if lacking := [name for name in present if not any(overlap(name, path) for path in given)]:
            cause = f"The agent does not get {listed(lacking)}, which git does not track."
            yield f"{cause} List ignored files in {INCLUDE_FILE}."
    is_built = workspace.setup or any(_BUILDS.search(check.command or "") for check in spec.all_checks)
    if not is_built and (extensions := built_in_place(repository)):
        yield (
            f"Nothing builds {listed(extensions, 3)} in the worktree, so no check sees an edit of its source. "
            "Add `workspace: {setup: pip install -e .}`, which runs again when that source changes."
        )
