"""What each event of a run says, as lines that stay on the screen."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from loopctl.checks.reading import Reading, describe
from loopctl.loop.state import events
from loopctl.loop.state.events import Event
from loopctl.loop.state.records import Attempt
from loopctl.loop.state.state import State
from loopctl.spec.model import Task
from loopctl.text import clip, duration, listed, one_line, plural, tail
from loopctl.views import wording
from loopctl.views.lines import Line
from loopctl.views.screens import attempt_lines, header, note_lines
from loopctl.views.summarize import setup_of

_FAILURES_SHOWN = 5


def narrate(event: Event, state: State, *, verbose: bool) -> Iterator[Line]:
    """`state` has taken the event in."""
    match event:
        case events.Started() | events.Resumed():
            yield from header(setup_of(state))
            yield from note_lines(notices_of(event, state))
            yield Line()
        case events.Notice() | events.Salvaged() | events.Respecified():
            yield from note_lines(notices_of(event, state))
        case events.Measured():
            hidden = {check.name for check in state.spec.all_checks if check.hidden}
            for name, reading in state.head.readings.items():
                if name in event.evidence.readings:
                    yield Line("baseline", f"{name}: {describe(reading)}")
                    # A failure with no cases may be a mistake in the check, which only its output shows.
                    is_bare = reading.outcome == "fail" and not reading.failures and name not in hidden
                    if verbose or is_bare:
                        yield from _failures([reading])
        case events.Settled():
            latest = takewhile(lambda attempt: attempt.iteration == event.iteration, reversed(state.attempts))
            for attempt in reversed(list(latest)):
                yield from attempt_lines(attempt, names_task=state.spec.strategy.tasks_at_once > 1)
                if verbose:
                    yield from _failures(attempt.readings.values())
                yield from _amendments(attempt, state)
        case events.MergeBegun() if event.conflicts:
            yield Line("conflict", listed(event.conflicts), "warning")
        case events.Staged() if event.cases or state.spec.strategy.tasks_at_once == 1:
            yield Line(
                "goal", f"pass the checks with {listed(list(event.cases) or list(state.test_history.goal_files))}"
            )
        case events.QuestionAnswered():
            subject = state.questions.by_id[event.question].subject
            words = f"{event.question}, {subject}" + (f": {clip(event.note, 300)}" if event.note else "")
            yield Line("approved", words, "good") if event.approved else Line("rejected", words, "bad")
        case events.TaskEnded() if event.state == "blocked":
            asked = state.questions.open_dispute(event.task) or state.questions.open("task")[-1]
            yield Line("task blocked", f"{event.task}, question {asked.id}: {clip(asked.reason, 300)}", "warning")
        case events.Confirmed() if event.ok:
            rounds = f", {event.rounds} times in a row" if event.rounds > 1 else ""
            yield Line("confirmed", f"{event.commit[:8]} in a fresh checkout{rounds}", "good")
        case events.Confirmed():
            yield Line("unconfirmed", f"not confirmed in a fresh checkout: {event.reason}", "bad")
        case _:
            yield from _steering(event, state)
    if isinstance(event, events.Measured | events.Judged | events.Confirmed):
        for check, cases in event.flaky.items():
            if cases:
                yield Line("flaky", listed([case or check for case in cases]), "warning")


def notices_of(event: Event, state: State) -> Sequence[str]:
    """Each notice is told once, when it arises."""
    match event:
        case events.Started():
            return state.notices
        case events.Notice():
            return [event.text]
        case events.Salvaged() if event.ref:
            return state.notices[-1:]
        case events.Respecified():
            return event.notices
    return ()


def calling(event: events.CallStarted, state: State) -> Line:
    if event.task and state.task_runs[event.task].work.calling_in:
        label = f"{event.iteration} maker" if event.role == "maker" else event.role
        return Line(label, f"calling {event.agent} for {event.task}")
    slot = f".{event.slot}" if event.slot > 1 else ""
    label = f"{event.iteration}{slot} {event.role}" if event.iteration else event.role
    is_repair = event.role == "maker" and any(attempt.slot == event.slot for attempt in state.work.in_hand)
    purpose = " to fix its attempt" if is_repair else ""
    if event.role == "maker" and state.work.origin and not is_repair:
        purpose = f" to go on from attempt {state.work.origin.name}"
    return Line(label, f"calling {event.agent}{purpose}")


def _steering(event: Event, state: State) -> Iterator[Line]:
    match event:
        case events.TasksListed():
            yield from _plan(state)
        case events.TaskStarted():
            yield Line("task", event.task)
        case events.TaskEnded():
            claim = ", on the agent's claim" if event.claimed else ""
            claim = ", claimed with no change" if state.task_runs[event.task].is_unchanged else claim
            skipped = f"; skipped with it: {listed(event.skipped)}" if event.skipped else ""
            yield Line(f"task {event.state}", f"{event.task}{claim}{skipped}", wording.tone_of(event.state))
        case events.Attacked() if state.work.attack and event.outcome not in ("unjudged", "passed"):
            yield Line("attack", *wording.attack_result([state.work.attack]))
        case events.Tested() if state.work.attack and event.when == "attack":
            yield Line("attack", *wording.attack_result([state.work.attack]))
        case events.Tested() if event.when == "before":
            yield Line("tester", f"wrote {listed(event.files)}" if event.files else "gave no acceptance test that runs")
        case events.Tested() if event.files != event.passing:
            failing = [path for path in event.files if path not in event.passing]
            yield Line("tester", f"found a fault: {listed(failing)} fails, so the work goes on", "warning")
        case events.Tested() if event.report.findings:
            yield Line("tester", f"says, with no test: {clip(event.report.findings[0].text, 300)}", "warning")
        case events.Tested() if event.discarded or not event.cases:
            yield Line("tester", "its tests could not be used" if event.discarded else "wrote no test", "warning")
        case events.Tested():
            yield Line("tester", f"found no fault, in {plural(event.cases, 'case')}", "good")
        case events.TestsCommitted() if event.commit:
            yield Line("tester", f"its passing tests are committed: {listed(event.files)}", "good")
        case events.Escalated():
            yield Line("escalated", f"{event.agent} takes over", "warning")
        case events.Directed() if event.text:
            yield Line("controller", clip(event.text, 300))
        case events.Steered():
            yield Line("steered", clip(event.text, 300))
        case events.AgentLimited() if state.spec.strategy.fallback:
            lasts = "until the run is resumed" if event.seconds is None else f"for {duration(event.seconds)}"
            yield Line("usage limit", f"{event.agent} is not called {lasts}: {event.detail}", "warning")
        case events.RateLimited():
            why = f": {event.detail}" if event.detail else ""
            yield Line("rate limited", f"waiting {duration(event.seconds)}{why}", "warning")
        case events.Answered() if event.passed is not None:
            yes, no = ("approved", "rejected") if event.by == "human" else ("confirmed", "refuted")
            words = f"{event.check}: {clip(event.reason, 300)}" if event.reason else event.check
            yield Line(yes, words, "good") if event.passed else Line(no, words, "bad")
        case events.WorkDelivered() if event.delivery.branch:
            yield Line("delivered", wording.destination(event.delivery), "good")


def _plan(state: State) -> Iterator[Line]:
    """The tasks as they were read: their number, and in a dry run each one."""
    tasks = [it.task for it in state.task_runs.values()]
    words = plural(len(tasks), "task")
    if done := sum(task.ticked for task in tasks):
        words += f", {done:,} already done"
    yield Line("plan", words)
    if state.started.is_dry_run:
        yield from map(_planned_task, tasks)


def _planned_task(task: Task) -> Line:
    text = f"[{'x' if task.ticked else ' '}] {task.name}"
    title = one_line(task.goal.strip().partition("\n")[0], 70)
    if title != task.name:
        text += f": {title}"
    facts = []
    if task.line:
        facts.append(f"line {task.line}")
    if task.needs and not task.ticked:
        facts.append(f"needs {listed(task.needs)}")
    if facts:
        text += f" ({'; '.join(facts)})"
    return Line("", text, "aside" if task.ticked else "plain")


def _amendments(attempt: Attempt, state: State) -> Iterator[Line]:
    if attempt.outcome != "kept":
        return
    asked = {question.subject: question.id for question in state.questions.open("amendment")}
    for change in attempt.test_changes:
        if change.kind == "amendment":
            question = f", question {asked[change.path]}" if change.path in asked else ""
            yield Line("amended", f"{change.path}{question}: {clip(change.reason, 300)}", "warning")


def _failures(readings: Iterable[Reading]) -> Iterator[Line]:
    for reading in readings:
        for failure in reading.failures[:_FAILURES_SHOWN]:
            yield Line("", f"{failure.case}: {clip(failure.message, 200)}".removesuffix(": "), "aside")
        if not reading.passed and not reading.failures and reading.detail:
            yield Line("", tail(reading.detail.strip(), 300), "aside")
