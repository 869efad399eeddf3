"""Rules on whether the file says what its author meant: its YAML, its keys and its values."""

from collections.abc import Iterator

from loopctl.authoring.lint.rules import rule
from loopctl.authoring.lint.subject import Subject
from loopctl.redaction import secret_pattern
from loopctl.spec.findings import KeyPath, Problem, Span, dotted

_EVENTS_WITH_PATHS = {"push", "pull_request", "files_changed"}


@rule(
    id="invalid-yaml",
    severity="error",
    summary="The file is not one YAML document, or is past the limits on size, nesting and aliases.",
    why="Nothing else in the file can be checked until it can be read.",
    example="""
        goal: Fix this: the tests fail.
        verification:
          checks:
            - run: pytest -q
    """,
    can_be_ignored=False,
)
def invalid_yaml(subject: Subject) -> Iterator[Problem]:
    if subject.unreadable:
        yield subject.unreadable


@rule(
    id="duplicate-key",
    severity="error",
    summary="A map has the same key twice.",
    why="One of the two values would be silently dropped.",
    example="""
        goal: Make the tests pass.
        verification:
          checks:
            - run: pytest -q
              run: ruff check
    """,
    can_be_ignored=False,
)
def duplicate_key(subject: Subject) -> Iterator[Problem]:
    yield from subject.parsed.duplicates


@rule(
    id="unknown-key",
    severity="error",
    summary="A key is misspelt, or is under the wrong parent.",
    why="A setting that is not understood would have no effect.",
    example="""
        goal: Make the tests pass.
        verification:
          checks:
            - run: pytest -q
        stop:
          max_iteration: 3
    """,
    can_be_ignored=False,
)
def unknown_key(subject: Subject) -> Iterator[Problem]:
    yield from (mismatch.problem for mismatch in subject.mismatches if mismatch.kind == "unknown")


@rule(
    id="missing-key",
    severity="error",
    summary="A required key is absent, or a key is given to a kind of check that has no use for it.",
    why="loopctl does not guess a missing value.",
    example="""
        goal: Make the bundle smaller.
        verification:
          checks:
            - metric: wc -c < dist/app.js
    """,
    can_be_ignored=False,
)
def missing_key(subject: Subject) -> Iterator[Problem]:
    yield from (mismatch.problem for mismatch in subject.mismatches if mismatch.kind == "missing")


@rule(
    id="invalid-value",
    severity="error",
    summary="A value has the wrong type or form, as written or once a param is filled in.",
    why="loopctl does not guess at a value that it cannot read.",
    example="""
        goal: Make the tests pass.
        verification:
          checks:
            - run: pytest -q
        stop:
          max_time: 0
    """,
    can_be_ignored=False,
)
def invalid_value(subject: Subject) -> Iterator[Problem]:
    refused = [mismatch.problem for mismatch in subject.mismatches if mismatch.kind == "invalid"]
    yield from refused
    reported = {problem.where for problem in refused}
    for bad in subject.bad_values:
        waits_for_a_param = any(name not in subject.params for name in bad.params)
        if not waits_for_a_param and not any(bad.path[:end] in reported for end in range(len(bad.path) + 1)):
            fix = (
                f"The value comes from the param `{bad.params[0]}`: change that." if bad.params else "Change the value."
            )
            yield Problem(bad.path, bad.message, fix)


@rule(
    id="ineffective-key",
    severity="warning",
    summary="A key has no effect with the rest of the spec as it is.",
    why="The spec promises something that the run will not do.",
    example="""
        goal: Make the tests pass.
        verification:
          checks:
            - run: pytest -q
        deliver:
          to: push
          labels: [automated]
    """,
)
def ineffective_key(subject: Subject) -> Iterator[Problem]:
    for path, needed in _idle_keys(subject):
        if subject.has(*path) and subject.knows(*path[:-1]):
            message = f"`{dotted(path)}` has no effect without {needed}."
            yield Problem(path, message, "Add that, or remove this key.", on_key=True)


def _idle_keys(subject: Subject) -> Iterator[tuple[KeyPath, str]]:
    trigger, deliver = subject.spec.trigger, subject.spec.deliver
    if not trigger.schedule and trigger.timezone != "UTC":
        yield ("trigger", "timezone"), "a `schedule`"
    if _EVENTS_WITH_PATHS.isdisjoint(trigger.events):
        yield ("trigger", "paths"), "the event `push`, `pull_request` or `files_changed`"
    # Where `to` is a param, the keys are there for its other values.
    if "${{" not in str(subject.section("deliver", "to").content):
        if deliver.to != "pull_request":
            for key in ("title", "labels", "draft"):
                if getattr(deliver, key):
                    yield ("deliver", key), "`to: pull_request`"
        if deliver.to == "branch":
            yield ("deliver", "branch"), "`to: push` or `to: pull_request`"
    if subject.spec.agent and subject.spec.agent.use not in ("builtin", "command"):
        yield ("agent", "api_base"), "`use: builtin`"
    if subject.spec.strategy.tasks_at_once > 1 and not subject.spec.tasks:
        yield ("strategy", "tasks_at_once"), "`tasks`"
    if subject.spec.strategy.explore and not any(each.is_open_metric for each in subject.spec.all_checks):
        yield ("strategy", "explore"), "a goal `metric` that has no `target`"
    for each in subject.spec.all_checks:
        if each.kind == "field" and each.after_seconds > each.within_seconds:
            yield (*each.origin, "after"), "a `within` that is longer"


@rule(
    id="pasted-secret",
    severity="error",
    summary="The file contains what looks like an API key, a token or a private key.",
    why="A spec is committed, and stored with each run.",
    example="""
        goal: Make the tests pass.
        agent:
          use: claude
          env:
            ANTHROPIC_API_KEY: sk-ant-NOTAREALKEY0NOTAREALKEY0
        verification:
          checks:
            - run: pytest -q
    """,
)
def pasted_secret(subject: Subject) -> Iterator[Problem]:
    if not secret_pattern().search(subject.text):
        return
    for number, line in enumerate(subject.lines, 1):
        for found in secret_pattern().finditer(line):
            fix = "Revoke it, and keep the new one in an environment variable: agents and checks inherit those."
            yield Problem(
                (), "This looks like a secret key.", fix, span=Span.at(number, found.start() + 1, len(found[0]))
            )
