"""Which of a loop's deliveries still wait for a person, and what its reviewers have said."""

from dataclasses import replace

from loopctl.unattended.delivery.comments import Reviews
from loopctl.unattended.delivery.merged import is_merged
from loopctl.unattended.forges.client import NotFound, PullRequest
from loopctl.unattended.memory.records import Delivery, LoopMemory, best
from loopctl.unattended.memory.store import MemoryStore, taking_turns
from loopctl.unattended.route import Route

_DEEPEN_COMMITS = 200
DECLINED_IN_A_ROW = 3


def open_deliveries(route: Route, store: MemoryStore, target: str) -> dict[str, Delivery]:
    """By run. Along the way, memory notes those that were merged or closed, and learns from their reviews."""
    memory = store.read()
    if not route.pushes:
        return _unmerged_branches(route, memory)
    prefix = f"loop/{route.spec.name}/"
    # A branch that memory does not know still counts: the push of that memory may have failed.
    found = {
        branch.removeprefix(prefix): Delivery(branch, target)
        for branch in route.remote_branches
        if branch.startswith(prefix)
    }
    unsettled = {run: delivery for run, delivery in (found | memory.deliveries).items() if not delivery.settled}
    pulls = {run: pull for run, delivery in unsettled.items() if (pull := _pull_request(route, delivery))}
    still_open = {run for run, pull in pulls.items() if pull.is_open}
    pushes = {run: it for run, it in unsettled.items() if run not in pulls}
    still_open |= _unmerged_pushes(route, pushes)
    merged = {run for run, pull in pulls.items() if pull.is_merged}
    merged |= {run for run, it in pushes.items() if run not in still_open and it.branch in route.remote_branches}
    reviews = Reviews(route.forge) if route.forge and route.spec.memory.lessons else None
    advice = {run: reviews.unread(pull, unsettled[run].comments_read) for run, pull in pulls.items() if reviews}

    with store.editing() as memory:
        for run, delivery in unsettled.items():
            read = tuple(comment.id for comment in advice.get(run, ()))
            for comment in advice.get(run, ()):
                memory.learn(comment.text, "review", comment.url)
            if read or run not in still_open:
                comments_read = (*delivery.comments_read, *read)
                memory.deliveries[run] = replace(delivery, settled=run not in still_open, comments_read=comments_read)
            if run not in still_open and run in memory.runs:  # a person has dealt with a half-made delivery
                entry = memory.runs[run]
                memory.runs[run] = replace(entry, undelivered=False, has_questions=False, merged=run in merged)
        needed = {*found, *_last_pull_requests(memory)}
        memory.deliveries = {run: it for run, it in memory.deliveries.items() if not it.settled or run in needed}
    return {run: delivery for run, delivery in unsettled.items() if run in still_open}


def declined_in_a_row(route: Route, memory: LoopMemory, since: float) -> list[str]:
    """The last three pull requests, if all were closed unmerged. The forge is asked, as one may have been reopened."""
    last = [it for it in _last_pull_requests(memory).values() if it.settled and it.at > since]
    if len(last) < DECLINED_IN_A_ROW:
        return []
    pulls = (_pull_request(route, delivery) for delivery in last)
    are_declined = all(pull and not (pull.is_open or pull.is_merged) for pull in pulls)
    return [delivery.url for delivery in reversed(last)] if are_declined else []


def _last_pull_requests(memory: LoopMemory) -> dict[str, Delivery]:
    """By run, newest first. With `deliver.branch`, several runs have the same one."""
    runs: dict[int, str] = {}
    for run, delivery in best(memory.deliveries).items():
        if delivery.number:
            runs.setdefault(delivery.number, run)
    return {run: memory.deliveries[run] for run in list(runs.values())[:DECLINED_IN_A_ROW]}


def _pull_request(route: Route, delivery: Delivery) -> PullRequest | None:
    if not route.forge:
        return None
    try:
        if delivery.number:
            return route.forge.pull_request(delivery.number)
        return route.forge.latest_from(delivery.branch)
    except NotFound:
        return None


def _unmerged_pushes(route: Route, deliveries: dict[str, Delivery]) -> set[str]:
    repository = route.repository
    remote = route.remote
    tips = route.remote_branches
    standing = {run: it for run, it in deliveries.items() if it.branch in tips and it.branch != it.target}
    if not standing:
        return set()
    names = {name for it in standing.values() for name in (it.branch, it.target) if name in tips}
    refs = [f"refs/heads/{name}" for name in sorted(names)]
    with taking_turns(repository):  # loops that fire together fetch the same target
        remote.fetch(*refs, deepen=_DEEPEN_COMMITS if repository.is_shallow() else 0)
        repository.set_refs(dict.fromkeys(map(remote.copy_of, refs)))
    return {
        run
        for run, it in standing.items()
        if it.target not in tips or not is_merged(repository, run, tips[it.branch], tips[it.target])
    }


def _unmerged_branches(route: Route, memory: LoopMemory) -> dict[str, Delivery]:
    repository = route.repository
    prefix = f"refs/heads/loop/{route.spec.name}/"
    found = {}
    for ref in repository.refs(prefix):
        run = ref.removeprefix(prefix)
        if (entry := memory.runs.get(run)) and entry.state in (*route.spec.deliver.states, "waiting"):
            target = repository.commit_of(entry.target) or "HEAD"
            if not is_merged(repository, run, ref, target):
                found[run] = Delivery(ref.removeprefix("refs/heads/"), entry.target, entry.item)
    return found
