"""Commands that start a run or act on one."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from loopctl.cli.options import Directory, Json, Params, RunName, complete_run, repository
from loopctl.errors import UsageError
from loopctl.spec.agent_table import AGENT_CLIS

if TYPE_CHECKING:
    from loopctl.state.fold import State
    from loopctl.views.progress import Progress
    from loopctl.views.summary import BranchStatus

commands = typer.Typer()

Agent = Annotated[
    str | None, typer.Option(metavar="NAME", help=f"{', '.join(AGENT_CLIS)}, builtin, acp:CMD or command:CMD.")
]
Model = Annotated[str | None, typer.Option(metavar="NAME", help="The agent's model.")]
MaxIterations = Annotated[int | None, typer.Option(metavar="N", help="The run's iteration limit.")]
MaxCost = Annotated[float | None, typer.Option(metavar="USD", help="The run's total cost limit, in US dollars.")]
MaxTokens = Annotated[str | None, typer.Option(metavar="N", help="The run's total token limit: 500000, 2M.")]
MaxTime = Annotated[str | None, typer.Option(metavar="TIME", help="The run's total time limit: 90s, 15m, 1h30m.")]
Input = Annotated[
    str | None, typer.Option("--input", metavar="TEXT|@FILE", help="The work item, such as a bug report.")
]
ExitZeroOn = Annotated[str, typer.Option(metavar="STATE,...", help="Exit 0 in these states too.", show_default=False)]
From = Annotated[
    str | None, typer.Option("--remote", metavar="NAME", help="Where to fetch a run that this clone lacks.")
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only how the run ended.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Also print what the agent is doing.")]


@commands.command()
def run(
    spec: Annotated[str | None, typer.Argument(help="A spec file, or a bundled loop's name.")] = None,
    goal: Annotated[str | None, typer.Option(metavar="TEXT", help="The goal, if there is no spec.")] = None,
    check: Annotated[list[str] | None, typer.Option(metavar="CMD", help="A check, if there is no spec.")] = None,
    params: Params = None,
    work_item: Input = None,
    agent: Agent = None,
    model: Model = None,
    max_iterations: MaxIterations = None,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    max_time: MaxTime = None,
    in_place: Annotated[bool, typer.Option("--in-place", help="Work on the current branch and checkout.")] = False,
    include_uncommitted: Annotated[
        bool, typer.Option("--include-uncommitted", help="Make uncommitted changes the run's first commit.")
    ] = False,
    triggered: Annotated[
        bool | None,
        typer.Option("--triggered/--manual", help="Whether pauses and max_open apply.", show_default=False),
    ] = None,
    tester: Annotated[
        bool | None,
        typer.Option("--tester/--no-tester", help="Have a second agent write tests of its own.", show_default=False),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Measure the baseline and print the first prompt.")
    ] = False,
    exit_zero_on: ExitZeroOn = "",
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
    directory: Directory = None,
) -> None:
    """Run a loop."""
    from loopctl.commands.run import RunRequest, run_loop
    from loopctl.views.progress import Progress

    forgiven, progress = _states(exit_zero_on), Progress(quiet=quiet, verbose=verbose)
    budgets = _given(max_iterations=max_iterations, max_cost=max_cost, max_tokens=max_tokens, max_time=max_time)
    overrides = _given(agent=agent, model=model, tester=tester) | budgets
    request = RunRequest(
        spec, goal, check or (), params or (), work_item, overrides, in_place, include_uncommitted, triggered
    )
    if not dry_run:
        _finish(run_loop(repository(directory), request, progress), progress, as_json, forgiven)

    from loopctl.commands.dry_run import dry_run as decide_dry_run
    from loopctl.views.safety import inert

    dry = decide_dry_run(repository(directory), request, progress)
    if dry.prompt and not as_json:
        typer.echo(err=True)
        print(inert(dry.prompt))
    _finish(dry.state, progress, as_json, forgiven, {"prompt": inert(dry.prompt)})


@commands.command()
def resume(
    run: RunName = None,
    agent: Agent = None,
    model: Model = None,
    max_iterations: MaxIterations = None,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    max_time: MaxTime = None,
    spec: Annotated[str | None, typer.Option(metavar="FILE", help="Go on under this spec.")] = None,
    params: Params = None,
    remote: From = None,
    if_due: Annotated[
        bool, typer.Option("--if-due", help="Only if a field check is due, and nothing is paused.")
    ] = False,
    exit_zero_on: ExitZeroOn = "",
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
    directory: Directory = None,
) -> None:
    """Continue a run, optionally with new budgets or another spec."""
    from loopctl.commands.resume import respecify_loop, resume_loop
    from loopctl.lifecycle.branch_status import branch_status
    from loopctl.lifecycle.locate_run import locate_run
    from loopctl.views.progress import Progress

    forgiven, progress, here = _states(exit_zero_on), Progress(quiet=quiet, verbose=verbose), repository(directory)
    budgets = _given(max_iterations=max_iterations, max_cost=max_cost, max_tokens=max_tokens, max_time=max_time)
    overrides = _given(agent=agent, model=model) | budgets
    if (params and not spec) or (spec and if_due):
        raise UsageError("-p needs --spec, and --if-due excludes it.", "A run keeps the spec that it started with.")
    folder = locate_run(here, run, remote)
    if spec:
        state = respecify_loop(here, folder, spec, params or (), overrides, progress)
    else:
        state = resume_loop(here, folder, overrides, progress, only_if_due=if_due)
    # It has just caught up with the remote, so that needs no mention.
    _finish(state, progress, as_json, forgiven, since=replace(branch_status(here, state), shared_on=""))


@commands.command()
def revise(
    words: Annotated[list[str], typer.Argument(metavar="[RUN] TEXT|@FILE", help="What should change, in quotes.")],
    agent: Agent = None,
    model: Model = None,
    max_iterations: MaxIterations = None,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    max_time: MaxTime = None,
    remote: From = None,
    exit_zero_on: ExitZeroOn = "",
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
    directory: Directory = None,
) -> None:
    """Ask a finished run for a change, on the same branch and pull request."""
    from loopctl.commands.revise import revise_loop
    from loopctl.commands.run import read_input
    from loopctl.lifecycle.locate_run import locate_run
    from loopctl.views.progress import Progress

    if len(words) > 2:
        raise UsageError("The request must be one argument.", 'Put it in quotes: loopctl revise "Add a docstring"')
    forgiven, progress, here = _states(exit_zero_on), Progress(quiet=quiet, verbose=verbose), repository(directory)
    budgets = _given(max_iterations=max_iterations, max_cost=max_cost, max_tokens=max_tokens, max_time=max_time)
    folder = locate_run(here, words[0] if len(words) == 2 else None, remote)
    if words == [folder.id]:
        raise UsageError("The request is missing.", f'Say what should change: loopctl revise {folder.id} "TEXT"')
    state = revise_loop(here, folder, read_input(words[-1]), _given(agent=agent, model=model) | budgets, progress)
    _finish(state, progress, as_json, forgiven)


@commands.command()
def sync(
    run: RunName = None,
    onto: Annotated[
        str | None, typer.Option(metavar="REF", help="What to merge. Default: the branch that the run started from.")
    ] = None,
    agent: Agent = None,
    model: Model = None,
    max_iterations: MaxIterations = None,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    max_time: MaxTime = None,
    remote: From = None,
    exit_zero_on: ExitZeroOn = "",
    as_json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
    directory: Directory = None,
) -> None:
    """Merge the base into a run's branch, and check the result."""
    from loopctl.commands.sync import sync_loop
    from loopctl.lifecycle.locate_run import locate_run
    from loopctl.views.progress import Progress

    forgiven, progress, here = _states(exit_zero_on), Progress(quiet=quiet, verbose=verbose), repository(directory)
    budgets = _given(max_iterations=max_iterations, max_cost=max_cost, max_tokens=max_tokens, max_time=max_time)
    state = sync_loop(here, locate_run(here, run, remote), onto, _given(agent=agent, model=model) | budgets, progress)
    _finish(state, progress, as_json, forgiven)


@commands.command()
def stop(run: RunName = None, directory: Directory = None) -> None:
    """Stop a run so that it can be resumed."""
    from loopctl.commands.control import stop_run

    print(stop_run(repository(directory), run))


@commands.command()
def steer(
    words: Annotated[list[str], typer.Argument(metavar="[RUN] NOTE", help="The note, in quotes.")],
    directory: Directory = None,
) -> None:
    """Send a note to a run's next prompt."""
    from loopctl.commands.control import steer_run

    if len(words) > 2:
        raise UsageError("The note must be one argument.", 'Put it in quotes: loopctl steer "Leave the parser alone"')
    print(steer_run(repository(directory), words[0] if len(words) == 2 else None, words[-1]))


Waiting = Annotated[
    str | None,
    typer.Argument(
        metavar="[RUN]",
        help="A run's id or a part of it. Default: the one that has open questions in this clone.",
        autocompletion=complete_run,
    ),
]
Tree = Annotated[str | None, typer.Option(metavar="SHA", help="Fail unless this tree or commit awaits approval.")]
Questions = Annotated[
    list[str] | None, typer.Option("--question", metavar="ID", help="Answer this question. May be repeated.")
]
Everything = Annotated[bool, typer.Option("--all", help="Answer every open question.")]


@commands.command()
def review(run: Waiting = None, remote: From = None, directory: Directory = None) -> None:
    """Show a run's open questions and changed tests, and at a terminal take the answers."""
    from loopctl.commands.resume import resume_loop
    from loopctl.commands.review import review_run
    from loopctl.lifecycle.locate_run import locate_run, run_to_review
    from loopctl.views.progress import Progress

    here = repository(directory)
    folder = locate_run(here, run, remote) if run else run_to_review(here, remote)
    if answers := review_run(here, folder):
        progress = Progress()
        _finish(resume_loop(here, folder, {}, progress, answers), progress, False, set())


@commands.command()
def approve(
    run: Waiting = None,
    questions: Questions = None,
    everything: Everything = False,
    note: Annotated[str, typer.Option(metavar="TEXT", help="Your answer to a blocked task. The agent reads it.")] = "",
    tree: Tree = None,
    remote: From = None,
    as_json: Json = False,
    directory: Directory = None,
) -> None:
    """Say yes to a run's `human` check or to its questions, and continue the run."""
    _answer(directory, run, remote, as_json, approved=True, note=note, ids=questions, everything=everything, tree=tree)


@commands.command()
def reject(
    reason: Annotated[
        str, typer.Option("--reason", "--note", metavar="TEXT", help="What is wrong. The agent reads it.")
    ],
    run: Waiting = None,
    questions: Questions = None,
    everything: Everything = False,
    tree: Tree = None,
    remote: From = None,
    as_json: Json = False,
    directory: Directory = None,
) -> None:
    """Say no to a run's `human` check or to its questions, and send the agent back to work."""
    _answer(
        directory, run, remote, as_json, approved=False, note=reason, ids=questions, everything=everything, tree=tree
    )


@commands.command()
def verify(
    run: RunName = None,
    rerun: Annotated[bool, typer.Option("--rerun", help="Also run the checks again, in a fresh checkout.")] = False,
    as_json: Json = False,
    directory: Directory = None,
) -> None:
    """Check that a run's branch matches the recorded evidence."""
    from loopctl.commands.verify import verify_run
    from loopctl.journal.runs import find_run
    from loopctl.views.safety import inert, inert_json

    here = repository(directory)
    folder = find_run(here, run)
    points = verify_run(here, folder, rerun=rerun)
    holds = all(point.holds for point in points)
    if as_json:
        found = [{"ok": point.holds, "text": inert(point.text)} for point in points]
        print(inert_json({"run": folder.id, "ok": holds, "points": found}))
    else:
        print("\n".join(inert(f"{'ok    ' if point.holds else 'FAILED'} {point.text}") for point in points))
    raise typer.Exit(0 if holds else 1)


@commands.command()
def compare(
    a: Annotated[str, typer.Argument(help="The spec as it is.")],
    b: Annotated[str, typer.Argument(help="The spec with your change.")],
    repeat: Annotated[int, typer.Option(min=1, metavar="N", help="Runs of each spec.")] = 5,
    params: Params = None,
    work_item: Input = None,
    agent: Agent = None,
    model: Model = None,
    as_json: Json = False,
    directory: Directory = None,
) -> None:
    """Run two specs from one commit and report the difference."""
    from loopctl.commands import compare as command
    from loopctl.views.comparison import comparison_table
    from loopctl.views.safety import inert, inert_json

    overrides = _given(agent=agent, model=model)
    result = command.compare(repository(directory), (a, b), repeat, params or (), work_item or "", overrides)
    print(inert_json(result, indent=2) if as_json else inert(comparison_table(result)))


@commands.command()
def clean(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Delete this run's journal and attempts.")] = None,
    older_than: Annotated[str | None, typer.Option(metavar="TIME", help="Delete runs older than this: 30d.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Delete all but active and waiting runs.")] = False,
    directory: Directory = None,
) -> None:
    """Clean up after killed runs, and optionally delete old runs."""
    from loopctl.commands import clean as command

    print("\n".join(command.clean(repository(directory), run, older_than, everything)) or "Nothing to clean.")


def _answer(directory: Directory, run: str | None, remote: str | None, as_json: bool, **answer: Any) -> NoReturn:
    from loopctl.commands.answer import Reply, answers_to
    from loopctl.commands.resume import resume_loop
    from loopctl.lifecycle.locate_run import locate_run, run_to_answer
    from loopctl.views.progress import Progress

    here, progress, reply = repository(directory), Progress(), Reply(**answer)
    folder = locate_run(here, run, remote) if run else run_to_answer(here, remote, is_for_a_check=reply.is_for_a_check)
    _finish(resume_loop(here, folder, {}, progress, answers_to(folder, reply)), progress, as_json, set())


def _given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _states(listing: str) -> set[str]:
    from loopctl.views.result import EXIT_CODES

    states = {state.strip() for state in listing.split(",") if state.strip()}
    if unknown := states - EXIT_CODES.keys():
        raise UsageError(f"--exit-zero-on names no state in `{min(unknown)}`.", f"Use {', '.join(EXIT_CODES)}.")
    return states


def _finish(
    state: "State",
    progress: "Progress",
    as_json: bool,
    forgiven: set[str],
    more: dict[str, Any] | None = None,
    since: "BranchStatus | None" = None,
) -> NoReturn:
    from loopctl.views.result import ending_of, exit_code, result_of
    from loopctl.views.safety import inert_json

    ending = ending_of(state)
    progress.finish(state, since)
    if as_json:
        print(inert_json(result_of(state) | (more or {}), indent=2))
    raise typer.Exit(0 if ending.state in forgiven else exit_code(ending))
