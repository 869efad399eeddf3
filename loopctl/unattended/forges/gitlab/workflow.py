"""The jobs for GitLab CI, in a file for .gitlab-ci.yml to include."""

import json
import shlex
from collections.abc import Sequence
from textwrap import indent
from typing import Any

from loopctl.unattended.forges.gitlab.job import SCHEDULE_PREFIXES
from loopctl.unattended.triggers.events import issue_label
from loopctl.unattended.workflows import installs
from loopctl.unattended.workflows.document import as_yaml, without_empty
from loopctl.unattended.workflows.jobs import Job, Options, as_globs, run_flags

FOLDER = ".gitlab"
AGENTS = ".gitlab/loopctl"
IMAGE = "node:22-trixie"  # Debian 13 has glab and a Python that is new enough
_PROJECT_FILE = f"{FOLDER}/project.yml"
_HOSTED_MINUTES = 180
_ARTIFACTS = "loopctl-journal"
_NOT_A_FORK = "$CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID"
_MERGE_REQUEST = f'($CI_PIPELINE_SOURCE == "merge_request_event" && {_NOT_A_FORK})'
_BRANCH_OF_A_MERGE_REQUEST = '($CI_PIPELINE_SOURCE == "push" && $CI_OPEN_MERGE_REQUESTS)'
_WEBHOOK = '$CI_PIPELINE_SOURCE == "trigger"'
_NOT_A_LOOP_BRANCH = r"$CI_COMMIT_REF_NAME !~ /^loop\//"


def loop_workflow(jobs: Sequence[Job], options: Options) -> dict[str, Any]:
    document = {}
    for job in jobs:
        name = f"loop-{job.names[0]}" + ("-and-others" if len(job.loops) > 1 else "")
        document[name] = {"stage": "test", "needs": [], "rules": _rules(job), **_body(job, options)}
        # GitLab makes no pipeline of .post jobs alone. So these only join the project's own pipelines, and
        # never make a green one that "Pipelines must succeed" could go by.
        if "pull_request" in job.events:
            rule = {"if": f"({_MERGE_REQUEST} || {_BRANCH_OF_A_MERGE_REQUEST}) && {_NOT_A_LOOP_BRANCH}"} | _changes(job)
            body = _body(job, options, {"LOOPCTL_EVENT": "pull_request"})
            document[f"{name}-on-merge-request"] = {"stage": ".post", "needs": [], "rules": [rule], **body}
        if "ci_failed" in job.events:
            causes = '($CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH) || ' + _MERGE_REQUEST
            rule = {"if": f"({causes}) && {_NOT_A_LOOP_BRANCH}", "when": "on_failure"}
            body = _body(job, options, {"LOOPCTL_EVENT": "ci_failed"})
            document[f"{name}-on-failure"] = {"stage": ".post", "dependencies": [], "rules": [rule], **body}
    return document


def workflow_to_do(jobs: Sequence[Job], options: Options, path: str) -> list[str]:
    """What only the user can set up."""
    events = {event for job in jobs for event in job.events}
    steps = [_how_to_include(path, has_webhook="issue" in events)]
    variable = "masked, unprotected variable" if events & {"pull_request", "ci_failed"} else "masked variable"
    steps += [f"Add the {variable} {name}." for name in sorted({name for job in jobs for name in job.secrets})]
    if any(job.pushes for job in jobs) or "issue" in events:
        steps.append(
            f"Add the {variable} GITLAB_TOKEN, with the api and write_repository scopes: a personal access token, "
            "best of an account made for the loop, or a project token, which on GitLab.com needs Premium."
        )
    if not options.install:
        steps.append(f"Say where loopctl comes from, in the variable {installs.VARIABLE}: git+https://HOST/PATH@COMMIT")
    for job in jobs:
        for loop in job.loops:
            run, resume = (f"the description `{SCHEDULE_PREFIXES[it]}{loop.spec.name}`" for it in ("run", "resume"))
            if job.schedule:
                steps.append(f"Add a pipeline schedule `{job.schedule}` in {job.timezone}, with {run}.")
            if job.is_hourly:
                steps.append(f"Add an hourly pipeline schedule with {resume}.")
            if "issue" in job.events:
                label = issue_label(loop.spec)
                steps.append(f"Make the label {label}, and point a webhook for issue events at a pipeline trigger.")
        if job.minutes > _HOSTED_MINUTES:
            steps.append(
                f"Lower `stop.max_time` of {job.names[0]} or use a runner of your own: GitLab.com's end after 3 hours."
            )
    steps.append(
        "To start a loop by hand or by a webhook, allow pipeline variables, which new projects forbid: "
        "Settings > CI/CD > Variables > Minimum role to use pipeline variables. Schedules need none."
    )
    return steps


def _how_to_include(path: str, *, has_webhook: bool) -> str:
    """An included file cannot keep other jobs out of a pipeline. Only the root file can."""
    causes = [f"$CI_PIPELINE_SCHEDULE_DESCRIPTION =~ /^({'|'.join(SCHEDULE_PREFIXES.values())})/", "$LOOPCTL_LOOP"]
    if has_webhook:
        causes.append(_WEBHOOK)
    theirs = {"local": _PROJECT_FILE, "rules": [{"if": " || ".join(causes), "when": "never"}, {"when": "always"}]}
    return (
        "First keep your other jobs out of the loop's pipelines, or each firing runs them, deploys included. "
        f"Move all that .gitlab-ci.yml holds to {_PROJECT_FILE} (with no other jobs, leave that entry out), "
        f"and put this in its place:\n{indent(as_yaml({'include': [{'local': path}, theirs]}), '  ').rstrip()}"
    )


def _rules(job: Job) -> list[dict[str, Any]]:
    chosen = [f"$LOOPCTL_LOOP == {_literal(name)}" for name in job.names]
    chosen += [
        f"$CI_PIPELINE_SCHEDULE_DESCRIPTION == {_literal(prefix + name)}"
        for name in job.names
        for prefix in SCHEDULE_PREFIXES.values()
    ]
    rules: list[dict[str, Any]] = [{"if": f"$CI_PIPELINE_SOURCE =~ /^(schedule|web|api)$/ && ({' || '.join(chosen)})"}]
    if "push" in job.events:
        branch = _literal(job.base) if job.base else "$CI_DEFAULT_BRANCH"
        rules.append({"if": f'$CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == {branch}', **_changes(job)})
    if "issue" in job.events:
        rules.append({"if": _WEBHOOK})
    return rules


def _changes(job: Job) -> dict[str, Any]:
    """`changes` has no negation, so a pattern with ! is left out and the job starts more often."""
    return without_empty({"changes": [glob for glob in as_globs(job.paths) if not glob.startswith("!")]})


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _body(job: Job, options: Options, variables: dict[str, str] | None = None) -> dict[str, Any]:
    rows = [
        {"LOOPCTL_NAME": loop.spec.name, "LOOPCTL_SPEC": loop.reference.replace("$", "$$")}
        | ({"LOOPCTL_SLOT": [str(slot) for slot in range(1, options.slots + 1)]} if options.items else {})
        for loop in job.loops
    ]
    flags = run_flags(options) + (' --slot "$LOOPCTL_SLOT"' if options.items else "")
    body = {
        "image": options.runner or IMAGE,
        "timeout": f"{job.minutes} minutes",
        "resource_group": "loopctl-$LOOPCTL_NAME" + ("-$LOOPCTL_SLOT" if options.items else ""),
        "parallel": {"matrix": rows},
        "variables": variables,
        "before_script": _installs(job, options),
        "script": [f'/tmp/loopctl/bin/loopctl ci run "$LOOPCTL_SPEC" --artifacts {_ARTIFACTS}{flags}'],
        "artifacts": {"when": "always", "access": "developer", "paths": [f"{_ARTIFACTS}/"]},
    }
    return without_empty(body) | {"interruptible": False}


def install_loopctl(options: Options, *more_debs: str) -> list[str]:
    debs = ["git", "python3-venv", *more_debs]
    origin = shlex.quote(options.install) if options.install else f'"${{{installs.VARIABLE}:?is not set}}"'
    return [
        f"apt-get update -qq && apt-get install -qq --yes {' '.join(debs)}",
        f"python3 -m venv /tmp/loopctl && /tmp/loopctl/bin/pip install --quiet {origin}",
    ]


def _installs(job: Job, options: Options) -> list[str]:
    needs_glab = job.opens_pull_requests or "issue" in job.events
    lines = install_loopctl(options, *(["glab"] if needs_glab else []), *(["bubblewrap"] if job.sandboxed else []))
    if job.packages:
        lines.append(f"cp -rT {AGENTS} /tmp/agents && (cd /tmp/agents && npm install)")
        lines.append('export PATH="/tmp/agents/node_modules/.bin:$PATH"')
    if job.base:  # the runner fetches the pipeline's commit alone
        here, there = (shlex.quote(ref) for ref in (job.base, f"+refs/heads/{job.base}:refs/remotes/origin/{job.base}"))
        lines.append(f"git fetch origin {there} && git checkout -B {here} FETCH_HEAD")
    elif job.events & {"pull_request", "ci_failed"}:  # the branch itself, not GitLab's trial merge of it
        lines.append('git checkout --detach "${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}"')
    return [*lines, *([options.setup] if options.setup else [])]
