"""The workflow for GitHub Actions."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

from loopctl.errors import UsageError
from loopctl.spec.model import Trigger
from loopctl.unattended.forges.github.job import DEPENDABOT
from loopctl.unattended.triggers.events import ACTIONS, EVERY_LOOP_CHOICE, HOURLY_CRON, issue_label
from loopctl.unattended.triggers.schedule import next_firing
from loopctl.unattended.workflows import installs
from loopctl.unattended.workflows.document import with_remark, without_empty
from loopctl.unattended.workflows.jobs import Job, Options, as_globs, run_flags

FOLDER = ".github/workflows"
AGENTS = ".github/loopctl"
CHECKOUT = with_remark("actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1", "v7.0.1")
_UPLOAD = with_remark("actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f", "v7.0.0")
_HOSTED_MINUTES = 360
_AGENTS = f"""cp -r {AGENTS} "$RUNNER_TEMP/agents"
(cd "$RUNNER_TEMP/agents" && npm install)
echo "$RUNNER_TEMP/agents/node_modules/.bin" >> "$GITHUB_PATH"
"""
_SANDBOX = """sudo apt-get update
sudo apt-get install --yes bubblewrap
"""
_USER_NAMESPACES = "sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0"
_HAS_ARTIFACTS = "(github.server_url == 'https://github.com' || endsWith(github.server_url, '.ghe.com'))"
_IS_HOURLY = f"github.event.schedule == '{HOURLY_CRON}'"
FOLLOWS = " (loopctl)"  # by this, a job that a review started is not taken for a check of that pull request
_RESULT_SCOPES = ("actions", "checks", "statuses")
_TOKEN_SECRET = "LOOPCTL_TOKEN"
_POSIX_FIELD = re.compile(r"(?:(?:\*|(?:\d+|[A-Z]{3})(?:-(?:\d+|[A-Z]{3}))?)(?:/\d+)?(?:,|$))+", re.IGNORECASE)
_SHORTEST_GAP_SECONDS = 300
# Its jobs get no secrets. A schedule's actor is only whoever last edited the workflow.
_NOT_DEPENDABOT = f"(github.actor != '{DEPENDABOT}' || github.event_name == 'schedule')"
_BY_A_MEMBER = """contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.review.author_association)"""
_NOT_A_FORK = "(!github.event.pull_request || github.event.pull_request.head.repo.full_name == github.repository)"
PERMISSION_REASONS = {
    "contents": "for the loop's branch and its memory",
    "pull-requests": "to open one and read its review",
    **dict.fromkeys(_RESULT_SCOPES, "to see why the pull request's checks fail"),
}
# A step of any other name is the user's.
STEP_NAMES = (
    "Check out",
    "Install loopctl",
    "Install the agent",
    "Install the sandbox",
    "Allow user namespaces",
    "Set up the project",
    "Run the loop",
    "Keep the journal",
)


def loop_workflow(jobs: Sequence[Job], options: Options) -> dict[str, Any]:
    names = [name for job in jobs for name in job.names]
    can_be_called = any("ci_failed" in job.events for job in jobs)
    return {
        "name": f"loop {names[0]}" if len(names) == 1 else "loops",
        "on": _events(jobs),
        "permissions": {},
        "jobs": {
            f"loop-{number}" if len(jobs) > 1 else "loop": _job(job, options, can_be_called)
            for number, job in enumerate(jobs, 1)
        },
    }


def workflow_to_do(jobs: Sequence[Job], options: Options, path: str) -> list[str]:
    """What only the user can set up."""
    secrets = sorted({secret for job in jobs for secret in job.secrets})
    steps = [f"Add the secret {secret}: gh secret set {secret}" for secret in secrets]
    if not options.install:
        steps.append(
            f"Say where loopctl comes from: gh variable set {installs.VARIABLE} --body git+https://HOST/PATH@COMMIT"
        )
    if any(job.opens_pull_requests for job in jobs):
        steps.append(
            f"Let Actions create pull requests (Settings > Actions > General), or add a token as {_TOKEN_SECRET}. "
            "Without such a token, your other workflows wait for an approval on the loop's pull requests."
        )
    labels = {label for job in jobs for loop in job.loops for label in loop.spec.deliver.labels}
    steps += [f"Make the label: gh label create {shlex.quote(label)}" for label in sorted(labels)]
    for job in jobs:
        if "issue" in job.events:
            steps += [f"Make the label: gh label create {shlex.quote(issue_label(loop.spec))}" for loop in job.loops]
        if job.minutes > _HOSTED_MINUTES and not options.runner:
            steps.append(f"Lower `stop.max_time` of {job.names[0]} or name a --runner: GitHub's own end after 6 hours.")
    if any("ci_failed" in job.events for job in jobs):
        permissions = {scope: level for job in sorted(jobs, key=lambda j: j.pushes) for scope, level in _scopes(job)}
        passed = "".join(f"\n      {name}: ${{{{ secrets.{name} }}}}" for name in (*secrets, _TOKEN_SECRET))
        steps.append(
            "Add this job to the workflow whose failures the loop is to mend:\n  mend:\n    needs: [YOUR_JOBS]\n"
            f"    if: failure()\n    uses: ./{path}\n"
            f"    permissions: {{{', '.join(f'{scope}: {level}' for scope, level in permissions.items())}}}\n"
            f"    secrets:{passed}"
        )
    return steps


def limits_of_host(host: str) -> list[str]:
    if re.search(r"(^|\.)github\.com(-|$)|\.ghe\.com$", host):
        return []
    return [
        f"If {host} is GitHub Enterprise Server, name a --runner. The journal is not kept there, since "
        "upload-artifact 4 and later do not run: add a step that uploads ${{ runner.temp }}/journal with v3."
    ]


def _scopes(job: Job) -> list[tuple[str, str]]:
    contents = ("contents", "write" if job.pushes else "read")
    results = [(scope, "read") for scope in _RESULT_SCOPES] if job.follows else []
    return [contents, ("pull-requests", "write"), *results] if job.opens_pull_requests else [contents]


def _job(job: Job, options: Options, can_be_called: bool) -> dict[str, Any]:
    slot = "-${{ matrix.slot }}" if options.items else ""
    matrix = {
        "loop": [{"name": loop.spec.name, "spec": loop.reference} for loop in job.loops],
        "slot": list(range(1, options.slots + 1)) if options.items else None,
    }
    # GitHub holds one waiting job in a group and drops the rest, so each issue has a group of its own.
    subject = "github.event.issue.number || github.event.inputs.run || github.ref"
    if job.follows:  # these queue up, so that a comment made during a round is seen after it
        subject = f"(github.event.review || {_IS_HOURLY}) && 'follow' || {subject}"
    return {
        "name": "${{ matrix.loop.name }}" + slot + FOLLOWS * job.follows,
        "if": _condition(job, can_be_called),
        "runs-on": options.runner or "ubuntu-latest",
        "timeout-minutes": job.minutes,
        "permissions": {
            scope: level if (scope, level) == ("contents", "read") else with_remark(level, PERMISSION_REASONS[scope])
            for scope, level in _scopes(job)
        },
        "strategy": {"fail-fast": False, "matrix": without_empty(matrix)},
        "concurrency": {
            "group": "loopctl-${{ matrix.loop.name }}" + slot + "-${{ " + subject + " }}",
            "cancel-in-progress": False,
        },
        "steps": [_checkout(job), *_installs(job, options), _run(job, options), _keep_journal()],
    }


def _checkout(job: Job) -> dict[str, Any]:
    settings: dict[str, Any] = {"persist-credentials": False}
    if job.base:
        settings |= {"ref": job.base, "fetch-depth": 0}
    else:
        # After a review, the spec and the agent's packages must not be those of the work under review.
        refs = ["github.event.review && github.event.repository.default_branch"] if job.follows else []
        if job.events & {"pull_request", "ci_failed"}:  # the branch itself, not GitHub's trial merge of it
            refs.append("github.event.pull_request.head.sha")
        if job.follows:
            refs.append("''")
        if refs:
            settings["ref"] = "${{ " + " || ".join(refs) + " }}"
    return {"name": "Check out", "uses": CHECKOUT, "with": settings}


def install_loopctl(options: Options) -> dict[str, Any]:
    return {
        "name": "Install loopctl",
        "env": {installs.VARIABLE: options.install or f"${{{{ vars.{installs.VARIABLE} }}}}"},
        "run": 'python3 -m venv "$RUNNER_TEMP/loopctl"\n'
        f'"$RUNNER_TEMP/loopctl/bin/pip" install --quiet "${{{installs.VARIABLE}:?is not set}}"\n',
    }


def _installs(job: Job, options: Options) -> list[dict[str, Any]]:
    scripts = {
        "Install the agent": _AGENTS if job.packages else None,
        "Install the sandbox": _SANDBOX if job.sandboxed else None,
        "Allow user namespaces": _USER_NAMESPACES if job.needs_user_namespaces else None,
        "Set up the project": options.setup,
    }
    return [install_loopctl(options), *({"name": name, "run": script} for name, script in scripts.items() if script)]


def _run(job: Job, options: Options) -> dict[str, Any]:
    env = {
        "LOOPCTL_SPEC": "${{ matrix.loop.spec }}",
        "LOOPCTL_SLOT": "${{ matrix.slot }}" if options.items else None,
        "LOOPCTL_EVENT": "${{ inputs.ci_failed && 'ci_failed' || '' }}" if "ci_failed" in job.events else None,
        "GH_TOKEN": f"${{{{ secrets.{_TOKEN_SECRET} || github.token }}}}" if job.pushes else "${{ github.token }}",
        **{secret: f"${{{{ secrets.{secret} }}}}" for secret in job.secrets},
    }
    flags = run_flags(options) + (' --slot "$LOOPCTL_SLOT"' if options.items else "")
    # With exec, the runner's signal on a cancel or a time-out reaches loopctl, which then saves its state.
    line = f'exec "$RUNNER_TEMP/loopctl/bin/loopctl" ci run "$LOOPCTL_SPEC" --artifacts "$RUNNER_TEMP/journal"{flags}'
    if re.search(r"[$`]", run_flags(options)):
        line = f"# shellcheck disable=SC2016\n{line}\n"
    return {"name": "Run the loop", "id": "loop", "env": without_empty(env), "run": line}


def _keep_journal() -> dict[str, Any]:
    name = "journal-${{ github.job }}-${{ strategy.job-index }}-${{ github.run_attempt }}"
    settings = {"name": name, "path": "${{ runner.temp }}/journal", "if-no-files-found": "ignore"}
    return {"name": "Keep the journal", "if": f"always() && {_HAS_ARTIFACTS}", "uses": _UPLOAD, "with": settings}


def _events(jobs: Sequence[Job]) -> dict[str, Any]:
    """The workflow's `on`."""
    on: dict[str, Any] = without_empty({"schedule": _schedules(jobs)})
    wanted = {event for job in jobs for event in job.events}
    if "push" in wanted:
        on["push"] = {"branches-ignore": ["loop/**"], **_paths(jobs, "push")}
    if "pull_request" in wanted:
        on["pull_request"] = {"types": ["opened", "synchronize", "reopened"], **_paths(jobs, "pull_request")}
    if "issue" in wanted:
        on["issues"] = {"types": ["labeled"]}
    if any(job.follows for job in jobs):
        # Not issue_comment, which has secrets whoever sets it off. The hourly job sees those comments.
        on["pull_request_review"] = {"types": ["submitted"]}
    if "ci_failed" in wanted:
        # Not workflow_run, which hands secrets to whatever a fork's failing pull request sets off.
        secrets = sorted({_TOKEN_SECRET, *(secret for job in jobs for secret in job.secrets)})
        on["workflow_call"] = {
            "inputs": {"ci_failed": {"type": "boolean", "default": True}},
            "secrets": {secret: {"required": False} for secret in secrets},
        }
    return on | {"workflow_dispatch": {"inputs": _inputs(jobs)}}


def _condition(job: Job, can_be_called: bool) -> str:
    """The job's `if`."""
    causes = ["github.event_name == 'workflow_dispatch'"]
    crons = dict.fromkeys([job.schedule, HOURLY_CRON if job.is_hourly else None])
    causes += [f"github.event.schedule == {_literal(cron)}" for cron in crons if cron]
    if "push" in job.events:
        branch = _literal(job.base) if job.base else "github.event.repository.default_branch"
        causes.append(f"(github.event_name == 'push' && github.ref_name == {branch})")
    if "pull_request" in job.events:
        causes.append("github.event_name == 'pull_request'")
    if "issue" in job.events:
        causes += [f"github.event.label.name == {_literal(issue_label(loop.spec))}" for loop in job.loops]
    if job.follows:
        causes.append(_review(job))
    cause = "(" + "\n  || ".join(causes) + ")"
    if can_be_called:  # then github.event is the caller's
        cause = f"(inputs.ci_failed || {cause})" if "ci_failed" in job.events else f"!inputs.ci_failed && {cause}"
    guards = [_NOT_DEPENDABOT] if job.events & {"push", "pull_request", "ci_failed"} else []
    if job.events & {"pull_request", "ci_failed"}:
        guards += [_NOT_A_FORK, "!startsWith(github.head_ref || github.ref_name, 'loop/')"]
        if job.own_branch and job.own_branch != job.base and job.opens_pull_requests:
            guards.append(f"(github.head_ref || github.ref_name) != {_literal(job.own_branch)}")
    return "\n&& ".join([*guards, cause])


def _review(job: Job) -> str:
    """This keeps strangers from starting a job. Whether a member may push is asked in `ci run`."""
    head = "github.event.pull_request.head"
    branches = [f"startsWith({head}.ref, 'loop/')"]
    if job.own_branch:
        branches.append(f"{head}.ref == {_literal(job.own_branch)}")
    conditions = [
        f"github.event_name == 'pull_request_review' && {head}.repo.full_name == github.repository",
        _BY_A_MEMBER,
        f"({' || '.join(branches)})",
    ]
    return "(" + "\n    && ".join(conditions) + ")"


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _inputs(jobs: Sequence[Job]) -> dict[str, Any]:
    names = [name for job in jobs for name in job.names]
    inputs: dict[str, Any] = {}
    if len(names) > 1:
        inputs["loop"] = {"description": "Which loop", "type": "choice", "options": [EVERY_LOOP_CHOICE, *names]}
    return inputs | {
        "action": {"description": "What to do", "type": "choice", "options": list(ACTIONS)},
        "run": {"description": "The run to resume, approve or reject", "type": "string"},
        "questions": {"description": "The questions to approve or reject: their ids, or all", "type": "string"},
        "text": {"description": "A work item, the reason for a rejection, or an answer", "type": "string"},
    }


def _schedules(jobs: Sequence[Job]) -> list[dict[str, str]]:
    zones: dict[str, str] = {}
    for job in jobs:
        if job.schedule:
            _require_github_can_keep(job.schedule, job.names[0])
            if zones.setdefault(job.schedule, job.timezone) != job.timezone:
                cause = f"GitHub cannot tell the cron line `{job.schedule}` in one time zone from that in another."
                raise UsageError(cause, f"Give {job.names[0]} a workflow of its own.")
    if any(job.is_hourly for job in jobs):
        zones.setdefault(HOURLY_CRON, "UTC")
    return [{"cron": cron} | ({} if zone == "UTC" else {"timezone": zone}) for cron, zone in zones.items()]


def _require_github_can_keep(cron: str, name: str) -> None:
    parts = cron.split()
    if len(parts) != 5 or not all(map(_POSIX_FIELD.fullmatch, parts)) or re.search(r"(?<!/)7", parts[4]):
        cause = f"GitHub does not take the schedule `{cron}` of {name}: it knows no L, W or #, and Sunday is 0."
        raise UsageError(cause, "Write it in plain POSIX cron, or use `loopctl watch`.")
    moment = next_firing(Trigger(cron), 0)
    for _ in range(30):
        later = moment and next_firing(Trigger(cron), moment)
        if moment and later and later - moment < _SHORTEST_GAP_SECONDS:
            cause = f"GitHub runs a schedule at most every five minutes, and that of {name} is `{cron}`."
            raise UsageError(cause, "Make it rarer, or use `loopctl watch`.")
        moment = later


def _paths(jobs: Sequence[Job], event: str) -> dict[str, list[str]]:
    first, *others = (job for job in jobs if event in job.events)
    if odd := next((job for job in others if job.paths != first.paths), None):
        cause = (
            f"{first.names[0]} and {odd.names[0]} differ in `trigger.paths`, which GitHub sets for a whole workflow."
        )
        raise UsageError(cause, "Give each a workflow of its own.")
    # In GitHub's globs, ? and + repeat the character before them.
    return without_empty({"paths": [glob.replace("?", "*").replace("+", r"\+") for glob in as_globs(first.paths)]})
