"""List a run's tasks, and tick the finished ones off in the plan."""

from loopctl.engine.branch import next_commit, trailers
from loopctl.engine.run import Run
from loopctl.errors import LoopError
from loopctl.policy import steps
from loopctl.redaction import redact
from loopctl.spec.checklist import parse_checklist, tick
from loopctl.spec.model import Task
from loopctl.state import events
from loopctl.text import listed, one_line, tail
from loopctl.workspace.commits import tree_with_files

_LISTING_SECONDS = 600


def list_tasks(run: Run, _: steps.ListTasks) -> None:
    source = run.state.spec.tasks
    tasks = source.inline or (_from_checklist(run, source.checklist) if source.checklist else _from_command(run))
    run.record(events.TasksListed([events.ListedTask(t.name, t.goal, t.needs, t.line, t.ticked) for t in tasks]))


def _from_checklist(run: Run, path: str) -> tuple[Task, ...]:
    content = run.repository.read_file(run.state.base, path)
    if content is None:
        raise LoopError(f"The checklist {path} is not in the run's base.", "Commit it, or add --include-uncommitted.")
    tasks = parse_checklist(content.decode(errors="replace"))
    if not tasks:
        raise LoopError(f"The checklist {path} has no boxes.", "Write each task as `- [ ] what to do`.")
    return tasks


def _from_command(run: Run) -> tuple[Task, ...]:
    command, lines = run.state.spec.tasks.command or "", list[str]()
    prepared = run.checkouts.slot(1, run.state.head.tree, run.deadline)
    prepared.checkout.needs_sweep = True
    outcome = prepared.shell(run.deadline).run(command, timeout_seconds=_LISTING_SECONDS, on_stdout=lines.append)
    if not outcome.ok:
        cause = f"`{one_line(command)}`, which lists the tasks, exited {outcome.exit_code}: {tail(outcome.stderr, 600)}"
        raise LoopError(cause.strip(), "It must print one task a line, and exit 0.")
    tasks: dict[str, Task] = {}
    for goal in dict.fromkeys(filter(None, map(str.strip, lines))):
        name = one_line(redact(goal), 60)
        name = f"{name} ({len(tasks) + 1})" if name in tasks else name
        tasks[name] = Task(name, goal)
    return tuple(tasks.values())


def tick_off(run: Run, tasks: list[Task]) -> tuple[str, str]:
    """A commit of its own, so that each of the agent's commits stays exactly the tree that was verified."""
    state, path = run.state, run.state.spec.tasks.checklist or ""
    content, names = run.repository.read_file(state.head.commit, path) or b"", listed([task.name for task in tasks])
    for task in tasks:
        content = tick(content, task.line or 0)
    message = f"Tick off: {one_line(names, 80)}\n\n{trailers(state, task=one_line(names))}"
    return next_commit(run, lambda: tree_with_files(run.repository, state.head.tree, {path: content}), message)
