"""`loopctl ci FORGE`: write the workflow that fires some specs or checks pull requests."""

import difflib
import json
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import yaml

from loopctl.agents.registry import first_installed
from loopctl.errors import LoopError, UsageError
from loopctl.lifecycle.load_spec import load_spec
from loopctl.lifecycle.named_loop import loop_named
from loopctl.redaction import redact
from loopctl.spec.agent_table import AGENT_NAMES
from loopctl.spec.build import build_spec, with_overrides
from loopctl.text import listed, one_line, printable
from loopctl.unattended.forges.base import Forge
from loopctl.unattended.forges.registry import load_forge
from loopctl.unattended.workflows import installs
from loopctl.unattended.workflows.document import as_yaml
from loopctl.unattended.workflows.jobs import Loop, Options, jobs_for, secret_of
from loopctl.views.safety import inert
from loopctl.workspace.remote import Remote
from loopctl.workspace.repository import Repository

_MARK = "# Written by `loopctl ci"
_RECORD = "# options: "


class _WorkflowFile:
    """Where a workflow goes, and what is there already."""

    def __init__(self, forge: Forge, command: str, output: str | None, default: Path) -> None:
        self._forge, self._command = forge, command
        self.is_stdout = output == "-"
        self.path = Path(output) if output else default
        self._exists = not self.is_stdout and self.path.is_file()
        self._old = self.path.read_text(encoding="utf-8-sig", errors="replace") if self._exists else ""
        self.recorded = _recorded(self._old)

    def shown(self, root: Path) -> str:
        path = self.path.resolve()
        if self.is_stdout or not path.is_relative_to(root):
            return f"{self._forge.workflow_folder}/FILE.yml"
        return str(path.relative_to(root))

    def text_for(self, workflow: dict[str, Any], options: Options) -> str:
        header = _header(self._forge, options, self._command)
        try:
            edited = self._forge.with_hand_edits(workflow, self._old) if self._old.startswith(_MARK) else None
            if edited is None:
                return header + as_yaml(workflow)
            text = header + as_yaml(edited)
            is_current = self.recorded == options and yaml.safe_load(self._old) == yaml.safe_load(text)
        except yaml.YAMLError as error:
            said = one_line(str(error), 300)
            cause = f"{self.path} is not valid YAML, so your own steps in it cannot be kept: {said}"
            raise UsageError(cause, "Correct it, or delete it.") from error
        return self._old if is_current else text

    def require_current(self, text: str) -> None:
        fix = f"Run `loopctl ci {self._command}` on the same specs, without --check, and commit the file."
        if not self._exists:
            raise LoopError(f"{self.path} does not exist.", fix)
        if self._old != text:
            old, new = self._old.splitlines(), text.splitlines()
            _say("\n".join(difflib.unified_diff(old, new, str(self.path), "as it should be", lineterm="")))
            raise LoopError(f"{self.path} is stale.", fix)

    def write(self, text: str, options: Options) -> None:
        if self.is_stdout:
            print(text, end="")
            return
        if self._exists and not self._old.startswith(_MARK):
            raise UsageError(f"{self.path} exists, and loopctl did not write it.", "Name another file with -o.")
        _write(self.path, text)
        if dropped := _flags_lacking(self.recorded, options):
            _say(f"warning: It no longer has {dropped}. To keep that, run this again with all the flags.")


def write_workflow(
    repository: Repository, service: str, references: Sequence[str], given: Options, output: str | None, check: bool
) -> None:
    forge = load_forge(service)
    folder = repository.root / forge.workflow_folder
    stem = f"loop-{loop_named(repository, references[0]).name}" if len(references) == 1 else "loops"
    file = _WorkflowFile(forge, service, output, _near(folder / f"{stem}.yml"))
    options = _effective_options(given, file.recorded, repository)
    loops = [_loop(repository, reference, options) for reference in references]
    if any(loop.spec.agent is None for loop in loops):
        options = replace(options, agent=first_installed() or AGENT_NAMES[0])
        loops = [_loop(repository, reference, options) for reference in references]
    _require_plain(options, loops)
    jobs = jobs_for(loops, options)
    text = file.text_for(forge.workflow(jobs, options), options)
    packages = sorted({package for job in jobs for package in job.packages})
    agents = repository.root / forge.agents_folder / "package.json"
    pins = installs.with_packages(agents, packages)
    if check:
        file.require_current(text)
        if pins:
            raise LoopError(f"{agents} lacks an agent that the workflow needs.", "Run this without --check.")
        _say(f"{file.path} is current.")
        return
    # An agent that was only found on this machine does not stand in for the recorded one.
    file.write(text, options if options.agent == file.recorded.agent else replace(options, agent=given.agent))
    if not file.is_stdout:
        if pins:
            _write(agents, pins)
        for warning in _duplicate_triggers(file.path, folder, loops, options):
            _say(f"warning: {warning}")
    for step in (
        *forge.workflow_to_do(jobs, options, file.shown(repository.root)),
        *_warnings(loops, options),
        *_limits(repository, forge, options),
    ):
        _say(f"- {step}")
    if packages and not agents.with_name("package-lock.json").exists():
        unlisted = packages if file.is_stdout and pins else []
        lock = ["npm install --package-lock-only --prefix", forge.agents_folder, *unlisted]
        _say(f"- Lock the agent's packages: {' '.join(lock)}")


def write_gate(
    repository: Repository, service: str, reference: str | None, given: Options, output: str | None, check: bool
) -> None:
    forge = load_forge(service)
    default = _near(repository.root / forge.workflow_folder / "loopctl-gate.yml")
    file = _WorkflowFile(forge, f"{service} --gate", output, default)
    options = _effective_options(given, file.recorded, repository)
    loop = _loop(repository, reference, options) if reference else None
    _require_plain(options, [loop] if loop else [])
    text = file.text_for(forge.gate(loop.reference if loop else None, options), options)
    if check:
        file.require_current(text)
        _say(f"{file.path} is current.")
        return
    file.write(text, options)
    steps = forge.gate_to_do(options, file.shown(repository.root))
    if not (options.setup or (loop and loop.spec.workspace.setup)):
        steps.append("Install what the tests need with --setup CMD. As it is, they have only what the runner has.")
    for step in (*steps, *_install_limits(options)):
        _say(f"- {step}")


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    _say(f"Wrote {path}.")


def _say(text: str) -> None:
    print(inert(text), file=sys.stderr)


def _near(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _header(forge: Forge, options: Options, command: str) -> str:
    chosen = {name: value for name, value in asdict(options).items() if value != getattr(Options(), name)}
    warning = f"{_MARK} {command}`. Change the spec and run that again; {forge.hand_edits_note}."
    return f"{warning}\n{_RECORD}{json.dumps(chosen)}\n\n"


def _recorded(text: str) -> Options:
    found = re.search(f"^{_RECORD}(.*)$", text, re.MULTILINE)
    try:
        stored = json.loads(found[1]) if found else {}
        return Options(**stored | {name: tuple(stored.get(name, ())) for name in ("params", "secrets")})
    except (ValueError, TypeError, AttributeError):
        return Options()


def _effective_options(given: Options, recorded: Options, repository: Repository) -> Options:
    """With no flag, the last ones hold, so that --check says the same on every machine."""
    options = recorded if given == Options() else given
    install = options.install or recorded.install
    if install:
        installs.require_not_from_an_index(install)
    elif recorded == Options():
        install = installs.installed_from(repository.root)
    return replace(options, install=install)


def _flags_lacking(old: Options, new: Options) -> str:
    """The flags of `old` that `new` neither has nor replaces, as shell words."""
    names = {param.partition("=")[0] for param in new.params}
    flags = [("-p", param) for param in old.params if param.partition("=")[0] not in names]
    flags += [("--secret", secret) for secret in old.secrets if secret not in new.secrets]
    flags += [
        (f"--{name}", getattr(old, name))
        for name in ("agent", "setup", "runner", "items", "test")
        if not getattr(new, name)
    ]
    return " ".join(f"{flag} {shlex.quote(str(value))}" for flag, value in flags if value)


def _duplicate_triggers(path: Path, folder: Path, loops: Sequence[Loop], options: Options) -> Iterator[str]:
    """Other workflows of ours that fire one of these loops."""
    for other in sorted({*folder.resolve().glob("*.y*ml"), *path.resolve().parent.glob("*.y*ml")} - {path.resolve()}):
        try:
            text = other.read_text(encoding="utf-8", errors="replace")
            fired = set(_specs_in(yaml.safe_load(text))) if text.startswith(_MARK) else set()
        except (OSError, yaml.YAMLError):
            continue
        if twice := [loop.spec.name for loop in loops if loop.reference in fired]:
            lacking = _flags_lacking(_recorded(text), options)
            only = f" Only {other.name} has {lacking}." if lacking else ""
            yield f"{other.name} also runs {listed(twice)}, which will fire twice. Take it out of one workflow.{only}"


def _specs_in(node: object) -> Iterator[str]:
    """The specs in a workflow's matrices."""
    if isinstance(node, dict):
        yield from (str(node[key]).replace("$$", "$") for key in ("spec", "LOOPCTL_SPEC") if key in node)
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from _specs_in(child)


def _loop(repository: Repository, reference: str, options: Options) -> Loop:
    loaded = load_spec(reference, options.params, repository.root)
    if Path(reference).is_file():
        path = Path(reference).resolve()
        if not path.is_relative_to(repository.root):
            cause = f"{reference} is outside the repository, where CI will not find it."
            raise UsageError(cause, "Move it into the repository, for example to loops/.")
        reference = str(path.relative_to(repository.root))
        reference = f"./{reference}" if reference.startswith("-") else reference
    return Loop(reference, build_spec(with_overrides(loaded.document, agent=options.agent), loaded.params, loaded.name))


def _require_plain(options: Options, loops: Sequence[Loop]) -> None:
    """What goes into the workflow must be neither an expression to the service nor a secret."""
    names = [loop.spec.name for loop in loops]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"Two of the specs are named {twice}.", "Give each a `name` of its own.")
    if bad := next((name for name in options.secrets if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)), None):
        raise UsageError(f"--secret takes a variable's name, and `{bad}` is none.", "Write it like NPM_TOKEN.")
    texts = [*options.params, options.install, options.setup, options.runner, options.items, options.test]
    for loop in loops:
        spec = loop.spec
        texts += [loop.reference, spec.workspace.base, spec.deliver.branch, *spec.trigger.paths]
    for text in filter(None, texts):
        if "${{" in text or "$[[" in text or printable(text) != text or "\n" in text:
            cause = f"{text!r} cannot go into a workflow: it has an expression, a line break or a control character."
            raise UsageError(cause, "Move it into a script in the repository.")
        if redact(text) != text:
            raise UsageError(f"`{text}` holds a secret, and a workflow is committed.", "Pass it with --secret NAME.")


def _warnings(loops: Sequence[Loop], options: Options) -> list[str]:
    found = []
    for spec in (loop.spec for loop in loops):
        if spec.deliver.to == "branch":
            found.append(
                f"Set `deliver.to` of {spec.name} to push or pull_request. As it is, its work leaves the runner only "
                "as a bundle in the artifact, and `max_open` cannot hold."
            )
        if not (options.setup or spec.workspace.setup):
            found.append(
                f"Install the programs that the checks of {spec.name} need, with --setup CMD or `workspace.setup`. "
                "As it is, they have only what the runner comes with."
            )
        if missing := sorted({it.program for it in spec.agents if it.use == "acp"} - set(AGENT_NAMES)):
            found.append(f"Make sure that the runner has {', '.join(missing)}: install it with --setup CMD.")
        if not options.secrets and any(it.use != "command" and not secret_of(it) for it in spec.agents):
            found.append(f"Name the key of {spec.name}'s model with --secret NAME: its provider is not known.")
    return found


def _install_limits(options: Options) -> Iterator[str]:
    if options.install and "://" in options.install:
        yield (
            f"Check that {options.install} can be fetched with no credentials and no ssh key, as the job does. "
            "If it is private, commit a wheel of loopctl and name its path with --install."
        )


def _limits(repository: Repository, forge: Forge, options: Options) -> Iterator[str]:
    yield from _install_limits(options)
    if address := Remote(repository, "origin").address:
        yield from forge.limits_of_host(address.host)
