"""Rules on whether the checks can show that the work is done."""

import re
from collections.abc import Iterator

from loopctl.authoring.lint.exit_codes import can_fail, exit_codes, is_judged_by_exit_code
from loopctl.authoring.lint.files import matches_any
from loopctl.authoring.lint.rules import rule
from loopctl.authoring.lint.subject import Subject
from loopctl.spec.findings import Problem, shown
from loopctl.spec.keys import LEVEL
from loopctl.spec.language_table import runs_tests
from loopctl.spec.model import LEVELS, AgentSpec, Check

_RULES = ("verification", "rules")
_TEST_TARGET = re.compile(r"\b\w+ (run )?test\b")
_ABOUT_TESTS = re.compile(r"test|spec|^[*/]+$", re.IGNORECASE)
_NOISY = re.compile(
    r"(?<![a-z])(bench(marks?)?|hyperfine|time(it)?|timing|perf|latency|throughput|elapsed|wrk|k6|lighthouse|train)(?![a-z])"
)
_READS_A_FILE = re.compile(r"(cat|wc|du|stat|grep|git)\b[^;&]*")


@rule(
    id="unverified-loop",
    severity="error",
    summary="No goal check can fail, or there are only guards and `until` is not `done`.",
    why="A loop that nothing can fail reports success without evidence.",
    example="""
        goal: Make the tests pass.
        verification:
          checks:
            - run: pytest -q || true
    """,
)
def unverified_loop(subject: Subject) -> Iterator[Problem]:
    deciding = _deciding_checks(subject)
    if not subject.knows_checks or any(map(can_fail, deciding)):
        return
    for each in deciding:
        message = f"No {'goal check' if each.is_goal else 'check'} can fail: {shown(each.command)} always passes."
        fix = "Use a command that exits non-zero while the goal is not met, and do not mask its exit code."
        yield Problem((*each.origin, each.kind), message, fix)
    if not subject.spec.all_checks:
        fix = "Add one under `verification.checks`, such as `- run: pytest -q`."
        yield Problem(("verification", "checks"), "The loop has no check.", fix, on_key=True)
    elif not deciding and subject.knows("stop", "until"):
        fix = "Make a check a goal. For work that no failing check describes, keep a guard and set `stop.until: done`."
        yield Problem((*subject.spec.all_checks[0].origin, "role"), "The loop has no goal check.", fix)


def _deciding_checks(subject: Subject) -> list[Check]:
    """The goals, or in a loop that has none and ends on the agent's word, the guards."""
    if subject.goals or not (subject.spec.stop.until == "done" or subject.spec.tasks):
        return subject.goals
    return [check for check in subject.spec.all_checks if check.role == "guard"]


@rule(
    id="hidden-exit-code",
    severity="warning",
    summary="A check ends in a pipe to a filter, whose exit code takes the place of the command's.",
    why="A pipe exits as its last command does, so a failure before it is lost.",
    example="""
        goal: Make the tests pass.
        verification:
          checks:
            - run: pytest -q
            - run: mypy src | tee mypy.log
    """,
)
def hidden_exit_code(subject: Subject) -> Iterator[Problem]:
    for each in subject.spec.all_checks:
        if is_judged_by_exit_code(each) and (program := exit_codes(each.command).masked_by):
            fix = "Drop the pipe, since loopctl logs the output anyway. Or use `bash -o pipefail -c '...'`."
            yield Problem((*each.origin, each.kind), f"The pipe to `{program}` hides the command's exit code.", fix)


@rule(
    id="vacuous-check",
    severity="warning",
    summary="One check can never fail, beside others that can.",
    why="It looks like evidence but proves nothing.",
    example="""
        goal: Make the tests pass.
        verification:
          checks:
            - run: pytest -q
            - run: ruff check || true
    """,
)
def vacuous_check(subject: Subject) -> Iterator[Problem]:
    deciding = _deciding_checks(subject)
    reported_as_unverified = [] if any(map(can_fail, deciding)) else deciding
    for each in subject.spec.all_checks:
        if not can_fail(each) and not exit_codes(each.command).masked_by and each not in reported_as_unverified:
            fix = "Let it exit non-zero on a fault. If it fails today and must only not get worse, use `role: guard`."
            yield Problem((*each.origin, each.kind), f"{shown(each.command)} always passes.", fix)


@rule(
    id="self-approval",
    severity="error",
    summary="The only goal checks are judges, and each is the same agent and model that writes the code.",
    why="A model that grades its own work tends to pass it.",
    example="""
        goal: Make the guide clear.
        agent: claude
        verification:
          checks:
            - judge: A newcomer can follow each step.
    """,
)
def self_approval(subject: Subject) -> Iterator[Problem]:
    goals = subject.goals
    if not (goals and subject.knows_checks and subject.knows("agent") and all(goal.kind == "judge" for goal in goals)):
        return
    if not all(subject.knows(*goal.origin, "by") for goal in goals):
        return
    spec = subject.spec
    judges = {_identity(judge) for goal in goals for judge in goal.judges or (spec.agent,)}
    if len(judges) == 1 and judges <= {_identity(maker) for maker in spec.strategy.parallel_agents or (spec.agent,)}:
        fix = "Name another agent or model under `by`, or add a goal check that runs a command."
        yield Problem((*goals[0].origin, "judge"), "The agent is the only judge of its own work.", fix, on_key=True)


def _identity(agent: AgentSpec | None) -> object:
    return agent and agent.identity


@rule(
    id="gameable-verifier",
    severity="warning",
    summary="The checks' own files are not protected, or `keep_cases` is off with nothing in its place.",
    why="The cheapest way to pass a check is to change the check.",
    example="""
        goal: Make the tests pass.
        verification:
          checks:
            - run: pytest -q
          rules:
            protect: []
    """,
)
def gameable_verifier(subject: Subject) -> Iterator[Problem]:
    rules = subject.spec.verification.rules
    checks = [each for each in subject.spec.all_checks if each.kind in ("run", "metric") and each.role != "sealed"]
    if not checks or not subject.knows(*_RULES, "protect") or not subject.knows(*_RULES, "only"):
        return
    if "auto" not in rules.protect and not (rules.protect or rules.only):
        yield _unprotected("Nothing is protected, so the agent may edit the checks' own files.")
    elif script := _free_script(checks, subject):
        yield _unprotected(f"The agent may edit `{script}`, which a check runs.")
    elif _tests_are_free(subject) and any(map(_runs_tests, checks)) and not _has_second_opinion(subject):
        yield _unprotected("The agent may rewrite the tests that the checks run.")
    if not rules.keep_cases and any(each.kind == "run" for each in checks) and not _counts_cases_otherwise(subject):
        fix = "Remove this line, or add a guard metric on coverage or the number of tests, a hold-out, or a reviewer."
        yield Problem((*_RULES, "keep_cases"), "A failing case may be deleted or skipped, and nothing notices.", fix)


def _unprotected(message: str) -> Problem:
    fix = 'Keep `auto` in `protect`, and free only the files that must change, with "!PATH".'
    return Problem((*_RULES, "protect"), message, fix, on_key=True)


def _runs_tests(each: Check) -> bool:
    has_cases = each.junit or each.cases not in ("auto", "none")
    return bool(has_cases or runs_tests(each.command) or _TEST_TARGET.search(each.command))


def _free_script(checks: list[Check], subject: Subject) -> str | None:
    rules = subject.spec.verification.rules
    if rules.protect == ("auto",):
        return None
    from loopctl.system.shell_walk import SCRIPT_NAME, Folder, Walk

    walk = Walk(Folder(None))
    for each in checks:
        walk.add(each.command)
    for path in sorted(path for path in walk.programs if SCRIPT_NAME.search(path) or "/" not in path):
        protect = tuple(f"/{path}" if each == "auto" else each for each in rules.protect)
        if (not rules.only or matches_any(rules.only, [path])) and not matches_any(protect, [path]):
            return path
    return None


def _tests_are_free(subject: Subject) -> bool:
    """Wholesale, that is. Freeing one named file is how a loop says that this test must change."""
    rules = subject.spec.verification.rules
    if rules.only and not any(map(_ABOUT_TESTS.search, rules.only)):
        return False
    freed = [pattern[1:] for pattern in rules.protect if pattern.startswith("!")]
    if any(_ABOUT_TESTS.search(pattern) and ("*" in pattern or "." not in pattern) for pattern in freed):
        return True
    return not any(pattern == "auto" or "${{" in pattern or _ABOUT_TESTS.search(pattern) for pattern in rules.protect)


def _has_second_opinion(subject: Subject) -> bool:
    return any(each.overlay or each.level >= 3 for each in subject.spec.all_checks if each.role != "sealed")


def _counts_cases_otherwise(subject: Subject) -> bool:
    return _has_second_opinion(subject) or any(
        each.kind == "metric" and each.direction == "max" and each.role != "sealed" for each in subject.spec.all_checks
    )


_LEVELS_IN_WORDS = {"run": "1, or 2 for a linter, schema or policy", "metric": "1, or 4 where a model makes the number"}


@rule(
    id="level-mismatch",
    severity="error",
    summary="The declared level is not the checks' real one.",
    why="The level tells readers how far a result can be trusted.",
    example="""
        goal: Make the guide clear.
        agent: claude
        verification:
          level: 1
          checks:
            - judge: A newcomer can follow each step.
              by: codex
    """,
)
def level_mismatch(subject: Subject) -> Iterator[Problem]:
    spec = subject.spec
    for each in spec.all_checks:
        declared = subject.section(*each.origin, "level").read(LEVEL, each.level)
        if declared != each.level:
            real = _LEVELS_IN_WORDS.get(each.kind) or _described(each.level)
            message = f"A `{each.kind}` check is level {real}, not {declared}."
            yield Problem((*each.origin, "level"), message, "Remove `level`: it follows from the kind of check.")
    is_certain = subject.knows_checks and all(subject.knows(*goal.origin, "level") for goal in subject.goals)
    if is_certain and (level := spec.verification.declared_level) and level != spec.level:
        message = (
            f"The spec declares level {_described(level)}, but its goal checks are level {_described(spec.level)}."
        )
        yield Problem(("verification", "level"), message, f"Write `level: {spec.level}`, or leave it out.")


def _described(level: int) -> str:
    return f"{level} ({LEVELS[level]})"


@rule(
    id="noisy-metric",
    severity="warning",
    summary="A metric that is a model's, or seems a timing or training result, has neither `repeats` nor `min_gain`.",
    why="Without a margin, a lucky reading is kept as a gain and an unlucky one reverts good work.",
    example="""
        goal: Make the parser faster.
        verification:
          checks:
            - metric: python bench.py
              direction: min
    """,
)
def noisy_metric(subject: Subject) -> Iterator[Problem]:
    for each in subject.spec.all_checks:
        if each.kind != "metric" or each.role == "sealed" or (each.role == "guard" and each.target is not None):
            continue
        has_margin = each.repeats > 1 or subject.has(*each.origin, "min_gain")
        if has_margin or not subject.knows(*each.origin) or _READS_A_FILE.fullmatch(each.command):
            continue
        if each.level == 4 or _NOISY.search(each.command.lower()):
            fix = "Add `repeats: 5`, or a margin such as `min_gain: 2%`. If the number is exact, say `min_gain: 0`."
            yield Problem((*each.origin, "metric"), "This metric is likely to differ from run to run.", fix)
