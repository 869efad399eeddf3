"""Turn what a loop's open pull requests ask for into rounds of `revise` and `sync`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from loopctl.errors import LoopError, UsageError
from loopctl.lifecycle.open_pulls import MOST_ROUNDS, MOST_TRIES, Chore, OpenPulls, is_unfinished, was_overtaken
from loopctl.lifecycle.reopen import persons_commits, reopen_loop, revise_loop, sync_loop
from loopctl.lifecycle.resume import resume_loop
from loopctl.lifecycle.sharing import share_run
from loopctl.loop.journal.log import read_state
from loopctl.loop.state.state import State
from loopctl.spec.model import Spec
from loopctl.system.locks import locked
from loopctl.unattended.delivery import comments
from loopctl.unattended.delivery.feedback import request_for
from loopctl.unattended.memory.parked_runs import SharedRun
from loopctl.unattended.memory.records import Following
from loopctl.unattended.memory.store import ref_word
from loopctl.unattended.route import Route
from loopctl.views.progress import Progress
from loopctl.views.safety import inert
from loopctl.workspace.repository import Repository
from loopctl.workspace.secret_files import note_secret_files

_CLAIM_SECONDS = 600  # a round makes it longer


class Follower:
    def __init__(self, repository: Repository, spec: Spec, agent: str | None) -> None:
        self.repository = repository
        self.spec = spec
        self.agent = agent
        self.pulls = OpenPulls(repository, spec, tell)
        note_secret_files(repository, spec.workspace)  # an answer may be posted with no round before it

    def work(self, most_rounds: int | None = None) -> Iterator[tuple[State, Progress]]:
        """Each round as it ends."""
        if not self.spec.deliver.follow:
            fix = "Set `deliver: {to: pull_request, follow: true}` in its spec."
            raise UsageError(f"{self.spec.name} does not follow its pull requests.", fix)
        rounds = 0
        refusal = UsageError(f"{self.spec.name} is being followed in this clone already.", "Wait.")
        with locked(self.repository.state_dir / "follow" / ref_word(self.spec.name), refusal=refusal):
            for run in self.pulls.runs():
                with self.pulls.reporting(run):
                    while chore := self.pulls.chore_for(run):
                        if chore.kind in ("round", "resume"):
                            if rounds == most_rounds:
                                break
                            rounds += 1
                        progress = Progress()
                        if not (state := self._do(chore, progress)):
                            continue
                        yield state, progress
                        if state.ending and state.ending.state == "interrupted":
                            return
                        if is_unfinished(state) and not was_overtaken(state):  # the cause may pass
                            break

    def _do(self, chore: Chore, progress: Progress) -> State | None:
        """Returns the run, if it went on."""
        state = chore.state
        following = chore.following
        with self._claimed(chore):
            if chore.kind == "answer":
                comments.answer_round(self.pulls.forge, chore.pull, state, following)
                answered = (*following.answered, *following.items)
                self.pulls.note(state.run, replace(following, items=(), threads=(), answered=answered))
                tell(f"Answered on {chore.pull.url}.")
            elif chore.kind == "give up":
                why = _why_given_up(following)
                comments.give_up(self.pulls.forge, chore.pull, state, following, why)
                self.pulls.note(state.run, replace(following, gave_up=True))
                tell(f"Stopped working on {chore.pull.url}: {why}")
            else:
                return self._round(chore, progress)
        return None

    def _round(self, chore: Chore, progress: Progress) -> State | None:
        """It is counted before it begins, so that one whose machine disappears counts too."""
        folder = chore.folder
        state = chore.state
        feedback = chore.feedback
        before = chore.following
        following = replace(before, rounds=before.rounds + 1, tries=before.tries + 1)
        if chore.kind == "round":
            following = replace(following, items=feedback.items, threads=feedback.threads, subject=feedback.subject)
            following = replace(following, head=chore.pull.head, iteration=state.iteration)
            following = replace(following, seen=tuple(comment.id for comment in feedback.comments))
        tell(f"{chore.pull.url} has {following.subject}.")
        self.pulls.note(state.run, following)
        overrides = {"agent": self.agent} if self.agent else {}
        try:
            if chore.kind == "resume" and was_overtaken(state):
                return reopen_loop(self.repository, folder, persons_commits, overrides, progress)
            if chore.kind == "resume":
                return resume_loop(self.repository, folder, {}, progress)
            if feedback.conflict:
                onto = self._retargeted(chore)
                state = sync_loop(self.repository, folder, onto, overrides, progress, items=feedback.items)
                if feedback.conflict in state.followed:
                    return state
                # The service had not caught up yet: there was nothing to merge.
                self.pulls.note(state.run, replace(before, answered=(*before.answered, feedback.conflict)))
                return None
            request = request_for(self.pulls.forge, feedback)
            return revise_loop(self.repository, folder, request, overrides, progress, items=feedback.items)
        except LoopError:
            if read_state(folder.journal).last_event_at == state.last_event_at:  # it never began
                self.pulls.note(state.run, before)
            raise

    def _retargeted(self, chore: Chore) -> str | None:
        """The pull request's base, if somebody has changed it."""
        route = Route(self.repository, chore.state.spec)
        target = chore.pull.target
        if target == route.target_of(chore.state):
            return None
        route.remote.update_tracking_branch(target)
        return f"{route.remote.name}/{target}"

    @contextmanager
    def _claimed(self, chore: Chore) -> Iterator[None]:
        if not (shared := SharedRun.known_as(self.repository, chore.state.run)):
            yield
            return
        shared.claim(chore.state.head.commit, _CLAIM_SECONDS)
        try:
            yield
        finally:
            with suppress(LoopError):  # it expires
                if shared.is_claimed_here:
                    share_run(self.pulls.ledger, shared.remote, read_state(chore.folder.journal))


def tell(text: str) -> None:
    print(inert(text), file=sys.stderr)


def _why_given_up(following: Following) -> str:
    if following.rounds >= MOST_ROUNDS:
        return f"it has had {MOST_ROUNDS} rounds, which is the limit."
    return f"{MOST_TRIES} rounds in a row have not settled it. A comment or a push starts it again."
