"""`strategy.explore`: lines of attempts that go on from a reverted one."""

import pytest

from loopctl.loop.policy import exploring, steps
from loopctl.loop.policy.prompt import maker_prompt
from loopctl.loop.state import events
from tests.loop.test_next_step import Scripted, evidence
from tests.support.project import wait_for
from tests.unattended.clones import SPEC

METRIC = {"metric": "cat height", "direction": "min", "name": "height"}
GUARD = {"run": "test ! -e broken", "role": "guard", "name": "whole"}
MISSES = ["echo 12 > height", "echo 13 > height", "echo 11 > height; touch broken"]


class Exploring(Scripted):
    """The head's height is 10."""

    def __init__(self, metric=METRIC, **keys):
        super().__init__([metric], strategy={"explore": 2}, **{"stop": {"max_iterations": 50}, **keys})
        self.record(events.Measured(_height("tree", 10)))

    def begin(self, slots=1):
        assert self.step() == steps.Begin()
        origin = next((it.name for it in exploring.origins(self.state)), "")
        return self.record(events.IterationStarted(self.state.iteration + 1, slots, origin))

    def reach(self, height, file="a", kind="worse"):
        attempt = self.begin().record(self.proposal()).state.work.in_hand[-1]
        found = (events.StoredFinding(kind, "", "height"),) if height > 10 else ()
        judged = events.Judged(attempt.name, height < 10, (), found, _height(attempt.tree, height), (file,), 1, {}, {})
        return self.record(judged).settle()

    @property
    def origins(self):
        return [it.origin and it.origin.name for it in self.state.attempts]


def _height(tree, value):
    found = evidence(tree, {"height": "pass"})
    found.readings["height"].samples = (value,)
    return found


def test_lines_take_turns_with_the_head_and_start_from_the_best_of_each_set_of_files():
    run = Exploring().reach(12).reach(13).reach(14, "b")
    for _ in range(7):
        run.reach(20)
    assert run.origins == [None, None, None, "1", "4", None, None, None, "3", "9"]


def test_a_step_that_breaks_something_is_left_out_and_a_gain_ends_the_line():
    run = Exploring().reach(11, kind="rule").reach(12).reach(13).reach(11, kind="rule").reach(9).reach(12)
    assert run.origins == [None, None, None, "2", "2", None]


def test_a_hidden_metric_does_not_choose_the_start():
    assert Exploring({**METRIC, "hidden": True}).reach(11).reach(12).reach(13).reach(14).origins[-1] == "3"


def test_a_stall_waits_for_a_line_but_the_limit_on_iterations_does_not():
    run = Exploring(stop={"max_stall": 1}).reach(12).reach(13).reach(14)
    assert run.origins == [None, "1", "2"] and run.ending() == ("stalled", None)
    assert Exploring(stop={"max_stall": 1}).reach(12, kind="rule").ending() == ("stalled", None)
    run = Exploring(stop={"max_stall": 1, "max_iterations": 2}).reach(12).reach(13)
    assert run.ending() == ("stalled", "max_iterations")


def test_done_with_no_change_gets_one_line_and_on_it_ends_only_the_line():
    run = Exploring().reach(12).idle("done").idle("done").idle("done")
    assert run.origins == [None, None, "1", None] and run.ending() == ("stalled", None)


def test_the_maker_is_told_of_its_line_and_not_to_change_course():
    prompt = maker_prompt(Exploring().reach(12).reach(13).reach(14).reach(15).begin().state)
    assert "- 4, reverted" in prompt and "- 1, reverted" in prompt and "step 2 of at most 2" in prompt
    assert "circles" not in prompt


def test_a_valley_is_crossed_in_one_commit_from_an_attempt_that_broke_no_guard(project):
    project.commit({"height": "10\n"})
    climb = 'echo $(($(cat height) + 3)) > height; echo x > ramp; say \'{"summary": "Build a ramp"}\''
    agent = project.agent(*MISSES, climb, "echo $((16 - $(cat height))) > height")
    keys = {"strategy": {"explore": 2}, "stop": {"max_iterations": 5}, "verification": {"repairs": 0}}
    result = project.run(METRIC, GUARD, agent=agent, **keys).json
    assert (result["state"], result["agent_calls"], result["kept"]) == ("improved", 5, 1)
    assert project.git("show", f"{result['head']}:height") == "1"
    assert project.git("diff", "--name-only", "HEAD", result["head"]).split() == ["height", "ramp"]
    assert "4: Build a ramp" in project.git("log", "--format=%B", f"HEAD..{result['head']}")
    assert "went on from 4; " in project.loopctl("show").stdout


def test_the_rules_hold_for_a_lines_whole_change(project):
    project.commit({"height": "10\n"})
    agent = project.agent("echo 12 > height; seq 3 > a", "echo 1 > height; seq 3 > b")
    verification = {"repairs": 0, "rules": {"max_changed_lines": 6}}
    keys = {"strategy": {"explore": 1}, "stop": {"max_stall": 1}, "verification": verification}
    result = project.run(METRIC, agent=agent, **keys).json
    assert (result["state"], result["agent_calls"], result["kept"]) == ("stalled", 2, 0)


@pytest.mark.slow
def test_parallel_attempts_go_on_from_the_best_by_the_mean_of_several_numbers(project):
    project.commit({"height": '{"a": 10, "b": 10}'})
    write = """echo '{{"a": {}, "b": {}}}' > height""".format
    first = f"if [ $LOOP_ATTEMPT = 1 ]; then {write(9, 20)}; else {write(12, 9)}; fi"
    agent = project.agent(first, "sed -i s/12/8/ height")
    keys = {"strategy": {"explore": 1, "parallel": 2}, "stop": {"max_stall": 1, "max_iterations": 2}}
    result = project.run(METRIC, agent=agent, verification={"repairs": 0}, **keys).json
    assert project.git("show", f"{result['head']}:height") == '{"a": 8, "b": 9}'


@pytest.mark.slow
@pytest.mark.parametrize(("is_elsewhere", "found"), [(False, "12"), (True, "10")])
def test_a_line_is_resumed_after_a_gc_but_another_clone_starts_from_the_head(origin, is_elsewhere, found):
    origin.project.commit({"height": "10\n"})
    seen = origin.project.tmp / "seen"
    stop_once = f"[ -e {seen} ] || {{ touch {seen}; sleep 60; }}"
    ask = """say '{"status": "blocked", "summary": "Which colour?"}'"""  # a run with a question is shared
    agent = origin.project.agent(ask, "echo 12 > height", f"{stop_once}; cat height > {seen}; echo 1 > height")
    tasks = [{"name": "paint", "goal": "Paint."}, {"name": "descend", "goal": "Descend.", "checks": [METRIC]}]
    keys = {"strategy": {"explore": 1}, "stop": {"max_stall": 1, "max_iterations": 3}, "deliver": {"to": "push"}}
    origin.publish(tasks=tasks, agent=agent, **keys)
    home = origin.clone()
    running = home.start("run", SPEC, "--json")
    wait_for(seen.exists)
    running.terminate()
    run = home.finish(running).json["run"]
    home.git("gc", "-q", "--prune=now")
    resumed = (origin.clone() if is_elsewhere else home).loopctl("resume", run, "--json")
    assert resumed.json["kept"] == 1 and seen.read_text().strip() == found, resumed
