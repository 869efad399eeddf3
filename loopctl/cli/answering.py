"""Commands that show a run's questions and answer them."""

from typing import Annotated, Any, NoReturn

import typer

from loopctl.cli.options import Directory, Json, complete_run, repository
from loopctl.cli.run_options import From, finish

commands = typer.Typer()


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
        finish(resume_loop(here, folder, {}, progress, answers), progress, False, set())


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


def _answer(directory: Directory, run: str | None, remote: str | None, as_json: bool, **answer: Any) -> NoReturn:
    from loopctl.commands.answer import Reply, answers_to
    from loopctl.commands.resume import resume_loop
    from loopctl.lifecycle.locate_run import locate_run, run_to_answer
    from loopctl.views.progress import Progress

    here, progress, reply = repository(directory), Progress(), Reply(**answer)
    folder = locate_run(here, run, remote) if run else run_to_answer(here, remote, is_for_a_check=reply.is_for_a_check)
    finish(resume_loop(here, folder, {}, progress, answers_to(folder, reply)), progress, as_json, set())
