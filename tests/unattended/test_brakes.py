import signal
from types import SimpleNamespace

import psutil
import pytest
import yaml

from loopctl.loop.state.account import DAY_SECONDS
from loopctl.spec.build import build_spec
from loopctl.unattended.delivery.backlog import declined_in_a_row
from loopctl.unattended.forges.client import PullRequest
from loopctl.unattended.memory.ledger import Ledger, is_fruitless, spent_in_a_day
from loopctl.unattended.memory.records import Delivery, LedgerEntry, LoopMemory, Pause
from loopctl.workspace.repository import Repository
from tests.support.lamps import say
from tests.support.project import wait_for
from tests.unattended.clones import NIGHTLY, SPEC, Origin


def test_a_pause_holds_a_loop_on_another_machine_though_it_shares_no_memory(origin):
    origin.publish("test -f a", agent=origin.project.agent("touch a"), trigger=NIGHTLY)
    assert "on origin" in origin.project.loopctl("pause", "--reason", "Release freeze").stdout
    held = origin.clone().loopctl("run", SPEC, "--json")
    assert (held.code, held.json["state"], held.json["agent_calls"]) == (0, "no_op", 0)
    assert "Release freeze" in held.json["reason"]


@pytest.mark.slow
def test_the_daily_cost_holds_across_clones_and_resumes_and_three_fruitless_runs_pause_the_loop(origin):
    agent = origin.project.agent(*[say(cost_usd=1, lessons=["Not to be told"])] * 9)
    stop, memory = {"max_iterations": 1, "max_cost_per_day": 4}, {"remote": "origin", "lessons": 0}
    origin.publish("test -f a", agent=agent, trigger=NIGHTLY, stop=stop, memory=memory)
    first, second = origin.clone(), origin.clone()

    runs = [clone.loopctl("run", SPEC, "--json") for clone in (first, second, first)]
    assert [(ran.code, "paused itself" in ran.stderr) for ran in runs] == [(5, False), (5, False), (5, True)]
    assert "Not to be told" not in origin.project.prompt(1)
    held = second.loopctl("run", SPEC, "--json").json
    assert (held["state"], held["agent_calls"]) == ("no_op", 0) and "kept nothing in 3 runs" in held["reason"]

    resumed = second.loopctl("resume", runs[1].json["run"], "--max-iterations", 9, "--json").json
    assert (resumed["reason"], resumed["agent_calls"]) == ("max_cost_per_day ($4.00) is spent", 2)

    assert origin.project.loopctl("unpause", "nightly").code == 0
    broke = first.loopctl("run", SPEC, "--json").json
    assert (broke["state"], broke["reason"], broke["agent_calls"]) == ("exhausted", resumed["reason"], 0)


@pytest.mark.parametrize(
    ("last", "pauses"),
    [
        (LedgerEntry("stalled", agent_calls=1), True),
        (LedgerEntry("error", agent_calls=1, kept=1, undelivered=True), True),
        (LedgerEntry("success", agent_calls=1, kept=1), False),
        (LedgerEntry("blocked", agent_calls=1, spent_nothing=True), False),
        (LedgerEntry("interrupted", agent_calls=1), False),
    ],
)
def test_a_run_is_fruitless_if_it_spent_and_delivered_nothing(last, pauses):
    memory = LoopMemory(runs={"1": last, "2": last})
    assert not is_fruitless(memory, {}, "nightly")
    memory.runs["3"] = last
    assert is_fruitless(memory, {}, "nightly") == pauses
    assert not is_fruitless(memory, {"nightly": Pause(paused=False, at=last.at + 1)}, "nightly")


@pytest.mark.parametrize(
    ("numbers", "since", "urls"),
    [
        ([8, 1, 2, 3], 0, ["1", "2", "3"]),
        ([1, 2, 3], 1, []),  # the first is older than the unpause
        ([1, 2, 2], 0, []),
        ([1, 2, 8, 3], 0, []),
        ([1, 2, 9], 0, []),
    ],
)
def test_drift_is_three_distinct_pull_requests_that_are_still_closed_and_unmerged(numbers, since, urls):
    forge = SimpleNamespace(pull_request=lambda it: PullRequest(it, "", it == 9, "", is_merged=it == 8))
    deliveries = {str(at): Delivery(number=it, url=str(it), settled=True, at=at) for at, it in enumerate(numbers, 1)}
    assert declined_in_a_row(SimpleNamespace(forge=forge), LoopMemory(deliveries=deliveries), since) == urls


@pytest.mark.slow
@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_three_declined_pull_requests_pause_a_loop_that_always_runs_in_a_fresh_clone(origin, host, service):
    forge = host(service)
    origin.publish("test -f a", agent=origin.project.agent("touch a"), trigger=NIGHTLY, deliver={"to": "pull_request"})

    def night():
        return origin.clone().loopctl("run", SPEC, "--json").json

    for _ in range(3):
        last = night()
        forge.pulls[-1] |= {"open": False, "declined": True}
        origin.git("branch", "-D", last["delivery"]["branch"])
    held = night()
    assert (held["state"], held["agent_calls"]) == ("no_op", 0)
    assert "closed unmerged" in held["reason"] and last["delivery"]["url"] in held["reason"]
    assert origin.clone().loopctl("unpause", "nightly").code == 0
    assert (night()["state"], len(forge.pulls)) == ("success", 4)


def test_a_run_of_unknown_cost_counts_as_all_that_it_might_have_spent(project):
    project.commit()
    keys = {"agent": project.agent("touch b"), "stop": {"max_cost_per_day": 3}}
    first, second = (project.run("test -f a", **keys).json for _ in range(2))
    assert first["state"] == "blocked" and "so max_cost_per_day cannot be enforced" in first["reason"]
    assert (second["state"], second["agent_calls"]) == ("exhausted", 0)
    assert f"the cost of {first['run']} is unknown" in second["reason"]
    capped = {"run": LedgerEntry(unpriced=True, max_cost_usd=2, cost_usd=0.5, spent_at=1, at=1)}
    assert [spent_in_a_day(capped, now, 3) for now in (2, 2 + DAY_SECONDS)] == [2, 0]


def test_a_signal_while_the_trigger_is_asked_leaves_no_process(project):
    project.commit()
    mark = project.tmp / "pid"
    when = f"echo $$ > {mark}.new; mv {mark}.new {mark}; exec sleep 600"
    running = project.start("run", project.spec("test -f a", agent=project.agent(), trigger={"when": when}), "--json")
    wait_for(mark.exists)
    running.send_signal(signal.SIGTERM)
    stopped = project.finish(running)
    assert (stopped.code, stopped.json["state"]) == (143, "interrupted")
    assert not psutil.pid_exists(int(mark.read_text()))


def test_a_run_that_is_going_reserves_its_max_cost_against_other_machines(repo):
    origin = Origin(repo)
    origin.publish("test -f a", stop={"max_cost": 2, "max_cost_per_day": 5}, memory={"remote": "origin"})
    spec = build_spec(yaml.safe_load((origin.project.root / SPEC).read_text()), {}, "nightly")
    recalls = [Ledger(Repository.around(origin.clone().root), spec) for _ in range(3)]
    assert [ledger.reserve(f"run-{number}") for number, ledger in enumerate(recalls)] == [0, 2, 4]


def test_max_open_counts_local_branches_too(project):
    project.commit()
    keys = {"agent": project.agent("touch a"), "trigger": NIGHTLY, "stop": {"max_time": "10m"}}
    *delivered, held = (project.run("test -f a", deliver={"max_open": 2}, **keys).json for _ in range(3))
    assert (held["state"], held["agent_calls"]) == ("no_op", 0)
    assert all(result["branch"] in held["reason"] for result in delivered)
