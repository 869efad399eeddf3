"""Rules for a loop that starts by itself, with nobody watching."""

from collections.abc import Iterator
from datetime import datetime

from loopctl.authoring.lint.rules import rule
from loopctl.authoring.lint.subject import Subject
from loopctl.spec.findings import Problem, did_you_mean, shown

_BUDGETS = ("max_cost", "max_tokens", "max_time")
_CRON_FORM = 'Give five fields: minute, hour, day of month, month and day of week. "0 3 * * *" is 03:00 each day.'


@rule(
    id="unattended-runaway",
    severity="error",
    summary="A schedule or event has neither `max_cost` nor `max_tokens` nor an explicit `max_time`.",
    why="Nobody watches a triggered run, and it starts again and again.",
    example="""
        trigger:
          schedule: "0 3 * * *"
        goal: Make the tests pass.
        verification:
          checks:
            - run: pytest -q
    """,
)
def unattended_runaway(subject: Subject) -> Iterator[Problem]:
    if any(subject.has("stop", budget) or not subject.knows("stop", budget) for budget in _BUDGETS):
        return
    if key := next((key for key in ("schedule", "event") if subject.section("trigger", key).items()), None):
        fix = "Set `max_cost`, `max_tokens` or `max_time` under `stop`."
        yield Problem(("trigger", key), "This loop starts by itself, and no budget is set for it.", fix, on_key=True)


@rule(
    id="invalid-schedule",
    severity="error",
    summary="The cron line is invalid or never fires, or the time zone is unknown.",
    why="The loop would never start, and nobody would be told.",
    example="""
        trigger:
          schedule: "0 3 31 2 *"
        goal: Make the tests pass.
        verification:
          checks:
            - run: pytest -q
        stop:
          max_cost: 5
    """,
    can_be_ignored=False,
)
def invalid_schedule(subject: Subject) -> Iterator[Problem]:
    for path, line in subject.texts("trigger", "schedule"):
        if fault := _fault_of_cron(line):
            yield Problem(path, f"The schedule {shown(line)} {fault}.", _CRON_FORM)
    for path, zone in subject.texts("trigger", "timezone"):
        if zone != "UTC" and (fix := _fix_for_zone(zone)):
            yield Problem(path, f"There is no time zone {shown(zone)}.", fix)


def _fault_of_cron(line: str) -> str | None:
    from cronsim import CronSim, CronSimError

    fields = line.split()
    if len(fields) != 5:
        return "does not have five fields"
    try:
        next(CronSim(line, datetime(2000, 1, 1)))
    except StopIteration:
        return "never fires"
    except (CronSimError, ValueError) as error:
        if fields[2] in ("30", "31") and "day-of-month" in str(error):
            return "never fires: that month has no such day"
        return f"is not a valid cron line: {str(error).lower()}"
    return None


def _fix_for_zone(zone: str) -> str | None:
    import zoneinfo

    try:
        zoneinfo.ZoneInfo(zone)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        known = sorted(zoneinfo.available_timezones())
        of_city = [name for name in known if name.lower().endswith("/" + zone.lower().replace(" ", "_"))]
        return did_you_mean(of_city[0] if of_city else zone, known) or "Give an IANA name, such as Europe/Berlin."
    return None


@rule(
    id="unattended-judge",
    severity="warning",
    summary="A loop that starts by itself is checked only by judges.",
    why="A judge can be persuaded, and no person or test is there to notice.",
    example="""
        trigger:
          event: push
        goal: Keep the guide true to the code.
        agent: claude
        verification:
          checks:
            - judge: The guide matches the code.
              by: codex
        stop:
          max_time: 30m
    """,
)
def unattended_judge(subject: Subject) -> Iterator[Problem]:
    checks = [each for each in subject.spec.all_checks if each.role != "sealed"]
    if subject.spec.trigger.is_unattended and subject.knows_checks and {each.level for each in checks} == {4}:
        fix = "Add a check that runs a command, as a goal or a guard, or a `human` check."
        yield Problem(
            (*checks[0].origin, checks[0].kind), "Only a model checks this unattended loop.", fix, on_key=True
        )


@rule(
    id="word-alone",
    severity="note",
    summary="An unattended loop ends when the agent says so, and nothing in it could show that the work is done.",
    why="Checks that passed before the work say nothing of the work.",
    example="""
        goal: Build the feature that the issue describes.
        trigger:
          schedule: "0 3 * * *"
        verification:
          checks:
            - run: pytest -q
          tester: false
        stop:
          until: done
          max_cost: 5
    """,
)
def word_alone(subject: Subject) -> Iterator[Problem]:
    spec = subject.spec
    if spec.trigger.is_unattended and spec.can_end_on_word_alone and subject.knows("verification"):
        path = ("stop", "until") if spec.stop.until == "done" else ("tasks",)
        fix = "Set `verification.tester: true`, or `verification.rules.require_new_test: true`."
        yield Problem(path, "This unattended loop can end in success on the agent's word alone.", fix, on_key=True)


@rule(
    id="issue-until-pass",
    severity="warning",
    summary="An `issue` trigger starts a loop that ends as soon as its checks pass.",
    why="No check fails for a new issue, so each run would end in `no_op` without calling the agent.",
    example="""
        trigger:
          event: issue
        goal: Fix the reported bug.
        verification:
          checks:
            - run: pytest -q
        stop:
          max_cost: 5
    """,
)
def issue_until_pass(subject: Subject) -> Iterator[Problem]:
    spec = subject.spec
    starts_when_green = spec.stop.until == "done" or spec.tasks or any(goal.is_deferred for goal in subject.goals)
    is_certain = subject.knows("stop", "until") and subject.knows("verification", "rules", "require_new_test")
    if is_certain and not starts_when_green:
        for path, event in subject.texts("trigger", "event"):
            if event == "issue":
                fix = "Set `stop.until: done`, or for bugs `verification.rules.require_new_test: true`."
                yield Problem(path, "An issue starts this loop, but it stops `until: pass`.", fix)
