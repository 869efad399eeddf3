"""What a project's recipes and CI workflows run, and what a command taken from them has to bring along."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import yaml

from loopctl.languages.invocations import NEEDS_MORE, Invocation
from loopctl.languages.toolchain import Sources, relative, table
from loopctl.languages.tracing import in_one_job, trace
from loopctl.redaction import secret_pattern
from loopctl.system import makefile
from loopctl.system.shell_syntax import UNKNOWN
from loopctl.system.shell_walk import RECIPE_FILES, ROOT
from loopctl.workspace.trees import within

RECIPE_PROGRAMS = ("make", "just")
TARGETS = {
    "test": ("test", "tests", "test-unit", "unit-test", "unit-tests", "unittest", "unit", "pytest", "check"),
    "lint": ("lint", "vet"),
    "types": ("typecheck", "type-check", "types", "mypy"),
}
_TEST_OF_A_PART = re.compile(r"tests?[-_](back|front|api|server|client|web|py|go|js).*|(back|front)end[-_]tests?")
_WORKFLOW = re.compile(r"\.(github|gitea|forgejo)/workflows/[^/]+\.ya?ml")
_NO_TEST_READS = re.compile(r"\.(github|gitea|forgejo|gitlab).*|.*\.(md|rst|lock|png|jpe?g|gif|svg|woff2?)")
_ON_A_CHANGE = {"push", "pull_request", "merge_group", "workflow_call"}
_EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}", re.DOTALL)
# These steer the CI's machine, its installers or its reports, or make warnings of another version fatal.
_NOT_FOR_THE_TESTS = re.compile(
    r"(.*_)?(PATH|HOME|VERSION|VER|COLORS?|CACHE|TOKEN|PROXY)|CI|TERM|SHELL|TMPDIR|VIRTUAL_ENV|PYTHON|PYTHONWARNINGS"
    r"|PYTHON(DEVMODE|UNBUFFERED|DONTWRITEBYTECODE|_GIL)|GO(PATH|BIN|ROOT|OS|ARCH|PROXY|FLAGS|TOOLCHAIN|\w*CACHE)"
    r"|RUST\w*|CC|CXX|(COV|TOX|NOX|PIP|UV_|POETRY|PDM_|PYTEST_|GITHUB_|GH_|CODECOV|TURBO_|NX_|CARGO_|NPM_|BUNDLE_).*"
    r"|(ACTIONS_|FORCE_JAVASCRIPT_|HUSKY|SONAR|DOCKER_BUILDKIT|GIT_(DEPTH|STRATEGY|SUBMODULE)).*"
)
# The CI's database is not on this machine, and one at the same address may be the user's own.
_NAMES_A_SERVICE = re.compile(
    r"(?i)(^|_)(DB|DATABASE|POSTGRES\w*|MYSQL|MARIADB|REDIS|MONGO\w*|BROKER|AMQP|ELASTIC\w*|SQL\w*)(_|$)|^PG"
)
_SERVICE_ADDRESS = re.compile(r"(?i)\b(postgres\w*|mysql|mariadb|rediss?|mongodb|amqp)\b")


def declared_invocations(sources: Sources, folders: Sequence[str]) -> list[Invocation]:
    """The recipes come first, since they are written for a developer's machine."""
    found: list[Invocation] = []
    known = [name for names in TARGETS.values() for name in names]
    for folder in folders:
        for program in RECIPE_PROGRAMS:
            present = targets(sources, folder, program)
            for target in [*(name for name in known if name in present), *filter(_TEST_OF_A_PART.fullmatch, present)]:
                if not NEEDS_MORE.search(target):
                    found += in_one_job(trace(sources, folder, shlex.join([program, target])), is_in_ci=False)
    jobs = [job for path in filter(_WORKFLOW.fullmatch, sources.files) for job in _github_jobs(sources, path)]
    jobs += _gitlab_jobs(sources)
    # The plainest job first: the others tend to try another version or another build.
    return found + [each for job in sorted(jobs, key=len) for each in job]


def targets(sources: Sources, folder: str, program: str) -> list[str]:
    text = next(filter(None, (sources.text(within(folder, name)) for name in RECIPE_FILES[program])), "")
    lines = re.findall(r"(?m)^([\w -]+):(?!:?=)", makefile.from_justfile(text) if program == "just" else text)
    return [target for line in lines for target in line.split()]


def _document(sources: Sources, path: str) -> dict[str, Any]:
    """Every scalar stays text, as a variable's value does."""
    try:
        return table(yaml.load(sources.text(path), yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError):
        return {}


def _listed(value: object) -> list[Any]:
    if isinstance(value, list | dict):
        return list(value)
    return [value] if value else []


def _github_jobs(sources: Sources, path: str) -> Iterator[list[Invocation]]:
    workflow = _document(sources, path)
    if _ON_A_CHANGE.isdisjoint(map(str, _listed(workflow.get("on")))):
        return
    for name in table(workflow, "jobs"):
        job = table(workflow, "jobs", name)
        if _is_for_more(name) or re.search("windows|macos", str(job.get("runs-on"))):
            continue
        defaults = table(workflow, "defaults", "run") | table(job, "defaults", "run")
        constants = _expanded_in(sources.text(path), table(workflow, "env") | table(job, "env"))
        found: list[Invocation] = []
        for step in map(table, _listed(job.get("steps"))):
            if not isinstance(step.get("run"), str) or _is_for_more(str(step.get("name"))):
                continue
            if re.search(r"(?i)(==\s*|startsWith\(.*)'(windows|macos)", str(step.get("if"))):
                continue
            written = table(workflow, "env") | table(job, "env") | table(step, "env")
            variables = {name: _resolved(str(value), written) for name, value in written.items()}
            folder = _resolved(str((defaults | step).get("working-directory", "")), variables)
            traced = trace(sources, folder, _resolved(step["run"], variables), variables)
            found += (replace(each, ci_constants=constants.difference(table(step, "env"))) for each in traced)
        yield in_one_job(found, is_in_ci=True, has_services="services" in job)


def _expanded_in(text: str, names: Iterable[str]) -> frozenset[str]:
    return frozenset(re.findall(r"(?:\benv\.|\$\{?)(\w+)", text)).intersection(names)


def _is_for_more(name: str) -> bool:
    return bool(NEEDS_MORE.search(name)) and "unit" not in name.lower()


def _resolved(text: str, variables: dict[str, Any]) -> str:
    known = {f"env.{name}": str(value) for name, value in variables.items() if "${{" not in str(value)}
    known["github.workspace"] = ROOT
    return _EXPRESSION.sub(lambda found: known.get(found[1], UNKNOWN), text)


def _gitlab_jobs(sources: Sources) -> Iterator[list[Invocation]]:
    pipeline = _document(sources, ".gitlab-ci.yml")
    for name in pipeline:
        job = table(pipeline, "default") | table(pipeline, name)
        if "script" not in job or name.startswith(".") or _is_for_more(name):
            continue
        lines = [*_listed(job.get("before_script", pipeline.get("before_script"))), *_listed(job["script"])]
        written = table(pipeline, "variables") | table(job, "variables")
        variables = {name: value for name, value in written.items() if isinstance(value, str)}
        found = trace(sources, "", "\n".join(line for line in lines if isinstance(line, str)), variables)
        constants = _expanded_in(sources.text(".gitlab-ci.yml"), variables)
        found = [replace(each, ci_constants=constants) for each in found]
        yield in_one_job(found, is_in_ci=True, has_services="services" in job or "services" in pipeline)


def assignments(invocation: Invocation, sources: Sources) -> list[str]:
    """Its variables that hold on any machine, as the shell words that stand before a command."""
    words = []
    for name, value in invocation.variables.items():
        if name == "PYTHONPATH":
            value = ":".join(part for part in value.split(":") if part and "$" not in part)
        if not value or not re.fullmatch(r"[A-Za-z_]\w*", name) or _NOT_FOR_THE_TESTS.fullmatch(name):
            continue
        if re.search(r"[$`\n]", value) or (value.startswith("/") and not value.startswith(ROOT)):
            continue
        if secret_pattern().search(f"{name}={value}"):
            continue  # no spec may hold one
        if " " in value and value in invocation.line:
            continue  # a list of its arguments, which are written out
        is_a_service = _SERVICE_ADDRESS.search(value) or (invocation.has_services and _NAMES_A_SERVICE.search(name))
        if is_a_service and "sqlite" not in value:
            continue
        if name in invocation.ci_constants and not _is_named_by_the_project(name, sources):
            continue
        up = relative("", invocation.folder)
        root = '"$PWD"' if up == "." else f'"$PWD"/{up}'
        words.append(f"{name}={root.join(shlex.quote(part) if part else '' for part in value.split(ROOT))}")
    return words


def _is_named_by_the_project(variable: str, sources: Sources) -> bool:
    """In any case, since a settings class may spell it as a field."""
    name = re.compile(rf"\b{variable}\b", re.IGNORECASE)
    return any(name.search(sources.text(path)) for path in sources.files if not _NO_TEST_READS.fullmatch(path))


def preparations(invocation: Invocation, sources: Sources) -> list[str]:
    """The folders that its job makes first, and the settings that it copies from a template. Nothing is overwritten."""
    steps = []
    for earlier in invocation.before:
        operands = [word for word in earlier.words[1:] if not word.startswith("-")]
        paths = [within(earlier.folder, word) for word in operands]
        if not paths or any(re.search(r"^(/|~|\.\.)|[$*]", path) for path in paths):
            continue
        words = [shlex.quote(relative(path, invocation.folder)) for path in paths]
        if earlier.program == "mkdir" and not re.search("cov|report|result|artifact|cache|bin| -m", earlier.line):
            steps.append(f"mkdir -p {' '.join(words)}")
        is_a_copy = earlier.program in ("cp", "mv") and len(paths) == 2 and not sources.under(paths[1])
        if is_a_copy and sources.has(paths[0]) and sources.under(posixpath.dirname(paths[1])):
            steps.append(f"if [ ! -e {words[1]} ]; then cp {words[0]} {words[1]}; fi")
    return list(dict.fromkeys(steps))
