"""Call an agent, in any role: keep within the budget, get past usage limits, and watch what the agent disturbs."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from math import ceil, inf
from pathlib import Path
from typing import NamedTuple

from loopctl.agents.base import Call, Reply
from loopctl.agents.registry import agent_for
from loopctl.agents.roles import ROLES, AgentRole
from loopctl.checkouts.pool import Checkouts
from loopctl.checkouts.prepared import PreparedCheckout
from loopctl.errors import LoopError, NeedsNewRun
from loopctl.loop.policy import stopping
from loopctl.loop.state import events
from loopctl.loop.state.account import Account, Limit
from loopctl.loop.state.records import Ending
from loopctl.redaction import redact
from loopctl.spec.model import AgentSpec
from loopctl.system import check_pipe, interrupts
from loopctl.system.shell import Shell
from loopctl.text import duration, listed, one_line
from loopctl.workspace.repository import REFLOG_MARK
from loopctl.workspace.watched_files import WatchedFiles
from loopctl.workspace.watched_git import WatchedGit

_FIRST_WAIT_SECONDS = 30
_LONGEST_WAIT_SECONDS = 900
_SHORTEST_WAIT_SECONDS = 0.2
_OUTAGE_WAITS_SECONDS = (5, 10, 20, 40, 80, 160, 300)
_TRIES_FOR_AN_ANSWER = 2
_TRIAL_SECONDS = 300
_COMMIT_THE_SCRIPT = (
    "It runs in a fresh checkout: commit the script as executable, or give its absolute path. Then start a new run."
)

_Reach = Callable[[Shell], Shell]  # makes a shell one from which the services can be reached


class WorkEnds(Exception):
    """The work cannot go on from inside a step. Resuming it does the step again."""

    def __init__(self, ending: Ending) -> None:
        super().__init__(ending.reason)
        self.ending = ending


class NoAnswer(WorkEnds):
    """This call could not be made, or came to nothing. What other calls have made is still sound."""


class Answer(NamedTuple):
    call: int
    agent: str  # the label of the one that answered, which may be a fallback
    reply: Reply  # never `rate_limited`


class Turn(NamedTuple):
    """What a call belongs to. By the time that it starts, another task may be in hand."""

    iteration: int = 0
    task: str = ""
    attempt: int = 1  # among parallel ones
    slot: int = 1  # of its checkout
    sharers: int = 1  # how many calls share what is left of the budget


@dataclass(frozen=True)
class Shown:
    """What an agent gets beside its prompt."""

    products: Mapping[str, PreparedCheckout] = field(default_factory=dict)  # by the variable that holds its port
    pictures: Mapping[str, bytes] = field(default_factory=dict)  # by the name that the agent sees
    legend: str = ""  # for the prompt
    needs_pictures: bool = False


class _Price(NamedTuple):
    usd: float
    tokens: float


@dataclass(frozen=True)
class Budget:
    """What calls may spend, and where they are booked."""

    account: Account
    record: Callable[[events.Event], None]  # must book the event on the account
    elapsed_seconds: Callable[[], float]
    lock: AbstractContextManager[object]

    @property
    def seconds_left(self) -> float:
        return stopping.time_limit(self.account) - self.elapsed_seconds()


class Caller:
    def __init__(
        self, budget: Budget, checkouts: Checkouts, on_activity: Callable[[str], None] = lambda text: None
    ) -> None:
        site = checkouts.site
        self.watched_git = WatchedGit(site.repository, site.branch, lambda name: site.folder.ref(f"saved/{name}"))
        replaced = site.repository.state_dir / "kept" / site.folder.id / "replaced"
        self._watched_files = WatchedFiles(site.repository, site.folder.path / "spares", replaced, site.workspace.link)
        self.has_called = False
        self._budget = budget
        self._account = budget.account
        self._checkouts = checkouts
        self._on_activity = on_activity
        self._agents_at_work = 0
        self._dearest: dict[str, _Price] = {}  # by role and agent
        self._under_way: dict[int, str] = {}  # by thread, which makes one call at a time
        self._why_blind: dict[str, str | None] = {}  # by agent

    def call(
        self,
        role: AgentRole,
        agent: AgentSpec,
        prompt: str,
        checkout: PreparedCheckout,
        turn: Turn,
        shown: Shown | None = None,
    ) -> Answer:
        shown = shown or Shown()
        if ROLES[role].uses_product and self._checkouts.site.spec.workspace.services:
            shown = replace(shown, products={"LOOP_PORT": checkout})
        for _ in range(_TRIES_FOR_AN_ANSWER):
            with self._as_role(role, agent, checkout, is_alone=checkout not in shown.products.values()):
                answer = self._call_any(role, agent, prompt, checkout, turn, shown)
            reply = answer.reply
            if not ROLES[role].must_answer or reply.status in ("ok", "done"):
                return answer
            if reply.status == "blocked":
                raise NoAnswer(Ending("blocked", f"a {role} is blocked: {reply.detail or reply.summary}"))
            if ROLES[role].may_write and self._budget.seconds_left <= 0:
                raise interrupts.OutOfTime
        raise NoAnswer(
            Ending("error", f"unscored: the {role} {agent.label} failed twice: {one_line(reply.detail, 600)}")
        )

    def takes_pictures(self, judge: AgentSpec, prepared: PreparedCheckout, shown: Shown) -> bool:
        """If not, it says so. Where its own evidence is pictures, a verdict without them would be worth nothing."""
        if judge.digest not in self._why_blind:
            log = self._checkouts.site.folder.log("pictures", judge.label)
            with prepared.scratch() as scratch:
                trial = Call("judge", "", prepared.agent_shell(judge, may_write=False), scratch, log, _TRIAL_SECONDS)
                self._why_blind[judge.digest] = agent_for(judge).why_no_pictures(trial)
        why = self._why_blind[judge.digest]
        if why and shown.needs_pictures:
            cause = f"the judge {judge.label} cannot take the pictures of its evidence: {why}"
            raise WorkEnds(Ending("blocked", f"{cause}. Name another judge in the check's `by`"))
        if why:
            self._notice(f"The judge {judge.label} gets no pictures: {why}.")
        return not why

    def tell_of_users_files(self) -> None:
        """After the last call."""
        for text in self._watched_files.conclude():
            self._budget.record(events.Notice(text, is_of_users_side=True))

    def _notice(self, text: str) -> None:
        self._budget.record(events.Notice(text))

    @contextmanager
    def _as_role(
        self, role: AgentRole, agent: AgentSpec, prepared: PreparedCheckout, *, is_alone: bool
    ) -> Iterator[None]:
        if ROLES[role].may_write:
            yield
            return
        prepared.checkout.sweep()
        try:
            yield
        finally:
            written = prepared.checkout.sweep(spare_builds=False)
        if written and is_alone:  # else a service may have
            self._notice(f"The {role} {agent.label} wrote to {listed(written)}. Its writes were discarded.")

    def _call_any(
        self, role: AgentRole, wanted: AgentSpec, prompt: str, prepared: PreparedCheckout, turn: Turn, shown: Shown
    ) -> Answer:
        """The agent that is wanted, or a fallback while that is at a usage limit."""
        account = self._account
        agent, limit = account.choose(wanted, role, time.time())
        outages = Counter[str]()  # by agent
        while True:
            if limit and limit.until < inf:
                self._wait(limit)
            label = account.label(wanted, agent)
            kind = f"{role} {agent!r}"
            is_blind = shown.pictures and not self.takes_pictures(agent, prepared, shown)
            given = Shown(shown.products) if is_blind else shown
            with self._room_for(kind), self._running(shown.products, role) as reach:
                if agent is not wanted:
                    self._notice(f"{label} takes over as the {role} while {wanted.label} is at a usage limit.")
                if account.is_own_reviewer(wanted, agent, role):
                    self._notice(
                        f"The {role} {label} also wrote code in this run, as a fallback: it checks its own work."
                    )
                answer = self._call_once(role, agent, label, prompt, prepared, turn, given, reach)
                self._learn_price(kind, answer.reply)
            reply = answer.reply
            if reply.could_not_start:
                raise _cannot_start(agent, answer)
            if reply.status != "rate_limited":
                return answer
            self._note_limit(agent, answer, outages[agent.digest])
            outages[agent.digest] += reply.is_outage
            has_waited_enough = outages[agent.digest] > len(_OUTAGE_WAITS_SECONDS)
            agent, limit = account.choose(wanted, role, time.time())
            if limit and reply.is_outage and has_waited_enough:
                raise NoAnswer(Ending("error", f"{label} got no answer for minutes: {one_line(reply.detail, 600)}"))
            if limit and limit.until == inf:
                return answer._replace(reply=replace(reply, status="blocked"))
            if not limit and (spent := stopping.out_of_time(account, self._budget.elapsed_seconds())):
                raise NoAnswer(spent)

    @contextmanager
    def _running(self, products: Mapping[str, PreparedCheckout], role: AgentRole) -> Iterator[_Reach]:
        if not products:
            yield lambda shell: shell
            return
        from loopctl.checks.services import running_products

        log = self._checkouts.site.folder.log(role.split()[-1], "services")
        with self._checkouts.turn(), running_products(products, log) as reach:
            yield reach

    def _call_once(
        self,
        role: AgentRole,
        spec: AgentSpec,
        label: str,
        prompt: str,
        prepared: PreparedCheckout,
        turn: Turn,
        shown: Shown,
        reach: _Reach,
    ) -> Answer:
        budget, folder = self._budget, self._checkouts.site.folder
        called: AgentRole = "judge" if role == "comparing judge" else role  # they differ only in their reports
        agent = agent_for(_with_check_on_path(spec, prepared) if role == "maker" else spec)
        if shown.legend:
            prompt += f"\n\n{shown.legend}"
        if shown.products:
            from loopctl.checks.services import how_to_reach

            prompt += f"\n\n{how_to_reach(self._checkouts.site.spec.workspace.services, list(shown.products))}"
        prompt = f"{prompt}\n\n{agent.reply_format(role)}\n"
        with budget.lock:
            number = self._account.spend.calls + 1
            budget.record(events.CallStarted(number, called, label, turn.iteration, turn.slot, spec.digest, turn.task))
        saved = folder.prompt(number)
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_text(redact(prompt), encoding="utf-8", errors="replace")
        variables = {
            "LOOP_ITERATION": str(max(turn.iteration, 1)),
            "LOOP_ROLE": called,
            "LOOP_ATTEMPT": str(turn.attempt),
            "LOOP_TASK": turn.task.replace("\0", ""),
            **REFLOG_MARK,
        }
        seconds = spec.timeout_seconds
        # A writer ends with the run's time, but as a time-out, so that its cost is still read. A verdict may finish.
        if ROLES[role].may_write:
            seconds = max(min(seconds, budget.seconds_left), 0.01)
        with (
            self._watching_users_side(),
            prepared.scratch() as scratch,
            self._checkouts.artifacts(prepared, folder.artifacts_of_call(number, called)) as for_artifacts,
        ):
            shell = prepared.agent_shell(spec, may_write=ROLES[role].may_write).with_env(variables | for_artifacts)
            call = Call(
                role,
                prompt,
                reach(shell),
                scratch,
                folder.transcript(number),
                seconds,
                on_activity=self._on_activity,
                pictures=_written(shown.pictures, scratch / "pictures"),
                has_product=bool(shown.products),
            )
            with self._checkouts.stopwatch.timing("agents"):
                reply = agent.call(self._with_share_of_budget(call, turn))
            cost = 0 if reply.could_not_start else reply.cost_usd
            tokens = reply.input_tokens, reply.output_tokens
            budget.record(events.CallFinished(number, called, reply.status, reply.detail, cost, *tokens))
        if self._account.spec.stop.max_tokens and reply.input_tokens is None and reply.status in ("ok", "done"):
            self._notice(f"The agent {spec.label} reports no tokens, so its calls do not count against max_tokens.")
        if reply.status in ("error", "blocked") and prepared.is_confined:
            from loopctl.checkouts.denials import fix_for

            if fix := fix_for(reply.detail, prepared.site):
                self._notice(f"The agent {spec.label} failed. {fix}")
        return Answer(number, label, reply)

    def _with_share_of_budget(self, call: Call, turn: Turn) -> Call:
        sharers = max(turn.sharers, len(self._under_way))
        cost = stopping.cost_left_usd(self._account) or stopping.default_cost_left_usd(self._account) or 0
        tokens = stopping.tokens_left(self._account) or 0
        return replace(
            call,
            cost_left_usd=cost / sharers if cost > 0 else None,
            tokens_left=max(tokens // sharers, 1) if tokens > 0 else None,
        )

    @contextmanager
    def _room_for(self, kind: str) -> Iterator[None]:
        """Wait until the budget covers one more call beside those under way, or it is certain that it never will."""
        while True:
            with self._budget.lock:
                if spent := stopping.spent_on_calls(self._account):
                    raise NoAnswer(spent)
                if self._has_room():
                    self._under_way[threading.get_ident()] = kind
                    break
            interrupts.sleep(interrupts.TICK_SECONDS)
        try:
            yield
        finally:
            with self._budget.lock:
                del self._under_way[threading.get_ident()]

    def _has_room(self) -> bool:
        """A call under way reserves as much as the dearest of its kind took. The first of a kind reserves it all."""
        reserved = [self._dearest.get(kind, _Price(inf, inf)) for kind in self._under_way.values()]
        usd = stopping.cost_left_usd(self._account)
        tokens = stopping.tokens_left(self._account)
        has_usd = usd is None or round(sum(price.usd for price in reserved), 9) < usd
        return has_usd and (tokens is None or sum(price.tokens for price in reserved) < tokens)

    def _learn_price(self, kind: str, reply: Reply) -> None:
        if kind not in self._dearest and reply.status not in ("ok", "done"):
            return  # a call that was cut short says little of a whole one
        with self._budget.lock:
            before = self._dearest.get(kind, _Price(0, 0))
            tokens = (reply.input_tokens or 0) + (reply.output_tokens or 0)
            self._dearest[kind] = _Price(max(before.usd, reply.cost_usd or 0), max(before.tokens, tokens))

    @contextmanager
    def _watching_users_side(self) -> Iterator[None]:
        with self._budget.lock:
            if not self._agents_at_work:
                self.watched_git.note()
                self._look_at_users_files()
            self._agents_at_work += 1
            self.has_called = True
        try:
            yield
        finally:
            with self._budget.lock:
                self._agents_at_work -= 1
                review = self.watched_git.review()
                for text in review.notices:
                    self._budget.record(events.Notice(text, is_of_users_side=True))
                if review.doubtful:
                    self._budget.record(events.CommitsAppeared(review.doubtful))
                self._look_at_users_files()
        if review.changes_content:
            cause = (
                "a git filter or attribute was changed during the agent's call, so a commit may differ from its files"
            )
            raise WorkEnds(Ending("blocked", f"{cause}. Look at .git/config and .git/info/attributes, then resume"))

    def _look_at_users_files(self) -> None:
        if not self._checkouts.site.in_place:
            self._watched_files.look()

    def _note_limit(self, agent: AgentSpec, answer: Answer, earlier_outages: int) -> None:
        seconds = answer.reply.retry_after_seconds
        if seconds is None and answer.reply.is_outage:
            seconds = _OUTAGE_WAITS_SECONDS[min(earlier_outages, len(_OUTAGE_WAITS_SECONDS) - 1)]
        if seconds is None:
            seconds = min(_FIRST_WAIT_SECONDS * 2 ** self._account.limits.refusals(agent.digest), _LONGEST_WAIT_SECONDS)
        lasts = None if seconds == inf else max(seconds, _SHORTEST_WAIT_SECONDS)
        why = one_line(answer.reply.detail or answer.reply.summary)
        self._budget.record(events.AgentLimited(answer.agent, agent.digest, lasts, why))

    def _wait(self, limit: Limit) -> None:
        seconds = max(ceil((limit.until - time.time()) * 10) / 10, 0)
        if seconds >= self._budget.seconds_left:
            most = duration(self._account.spec.stop.max_seconds)
            reason = (
                f"the agent is rate limited for {duration(seconds)}, which is more than is left of max_time ({most})"
            )
            if limit.detail:
                reason += f": {limit.detail}"
            raise NoAnswer(Ending("exhausted", reason, budget="max_time"))
        if spent := stopping.spent_budget(self._account, self._budget.elapsed_seconds()):
            raise NoAnswer(spent)
        self._budget.record(events.RateLimited(seconds=seconds, detail=limit.detail))
        interrupts.sleep(seconds)


def _written(pictures: Mapping[str, bytes], folder: Path) -> tuple[Path, ...]:
    """The run's own folder is out of an agent's sight, and its paths name the trees."""
    for name, content in pictures.items():
        folder.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    return tuple(folder / name for name in pictures)


def check_pipe_folder(prepared: PreparedCheckout) -> Path:
    return prepared.side_dir / "check"


def _with_check_on_path(agent: AgentSpec, prepared: PreparedCheckout) -> AgentSpec:
    folder = check_pipe_folder(prepared)
    path = {**prepared.unconfined_shell(None).env, **agent.env}.get("PATH", os.defpath)
    variables = {"PATH": f"{check_pipe.programs_in(folder)}{os.pathsep}{path}", check_pipe.VARIABLE: str(folder)}
    return replace(agent, env={**agent.env, **variables})


def _cannot_start(agent: AgentSpec, answer: Answer) -> LoopError:
    cause = f"The agent {answer.agent} cannot start: {answer.reply.detail}"
    if agent.command:
        return NeedsNewRun(cause, _COMMIT_THE_SCRIPT)
    return LoopError(cause, "`loopctl doctor` checks the agents.")
