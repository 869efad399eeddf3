import random
import re

import pytest

from loopctl.checks import noise
from loopctl.spec.model import Check
from tests.support.lamps import counts

SCORE = {"metric": "cat score", "direction": "min", "name": "score"}


def scores(project, *values):
    return project.agent(*[f"echo {value} > score" for value in values])


def test_an_open_metric_keeps_only_real_gains(project):
    project.commit({"score": "100\n"})
    agent = scores(project, 90, 95, 89.5, "oops", 80)
    ran = project.run({**SCORE, "min_gain": "2%"}, agent=agent, stop={"max_iterations": 5})
    assert (ran.code, *counts(ran)) == (0, "improved", 5, 2, 3)
    assert "score: 90 → 89.5, better by 0.556%, which is short of the 2% that counts as a gain" in project.prompt(4)
    assert "score: got worse, 90 → 95" in project.prompt(3)
    assert "from 100 to 80" in ran.json["reason"]
    assert project.loopctl("verify", "--rerun").code == 0


def test_an_open_metric_without_a_gain_is_stalled(project):
    project.commit({"score": "100\n"})
    ran = project.run(SCORE, agent=scores(project, 101), stop={"max_iterations": 2})
    assert (ran.code, ran.json["state"]) == (4, "stalled")


def test_a_metric_that_crashes_at_the_baseline_calls_no_agent(project):
    project.commit()
    ran = project.run(SCORE, agent=scores(project, 1))
    assert (ran.json["state"], ran.json["agent_calls"]) == ("error", 0)


def test_a_target_ends_the_run_and_a_guard_moves_freely_inside_its_own(project):
    project.commit({"score": "100\n", "size": "1\n"})
    guard = {"metric": "cat size", "direction": "min", "target": 5, "role": "guard"}
    agent = project.agent("echo 50 > score; echo 6 > size", "echo 50 > score; echo 4 > size")
    assert counts(project.run({**SCORE, "target": 50}, guard, agent=agent)) == ("success", 2, 1, 1)


def test_a_gain_that_does_not_hold_in_a_fresh_checkout_is_not_improved(project):
    project.commit({"score": "100\n"})
    lucky = project.tmp / "lucky"
    check = {**SCORE, "metric": f"if rm {lucky}; then echo 50; else cat score; fi"}
    ran = project.run(check, agent=project.agent(f"touch {lucky} comment"), stop={"max_iterations": 1})
    assert (ran.code, ran.json["state"]) == (4, "stalled")


@pytest.mark.slow
def test_a_lucky_reading_is_reverted_and_a_true_gain_is_kept(project):
    chance, draws = random.Random(1), project.tmp / "draws"
    draws.write_text("".join(f"{chance.gauss(0, 1):.3f}\n" for _ in range(500)))
    project.commit({"score": "100\n"})
    jitter = f"awk -v s=$(cat score) 'NR == 1 {{print s + $1}}' {draws}; sed -i 1d {draws}"
    agent = project.agent(*[f"echo {number} > comment" for number in range(5)], "echo 96 > score")
    ran = project.run({**SCORE, "metric": jitter, "repeats": 5}, agent=agent, stop={"max_iterations": 6})
    assert counts(ran) == ("improved", 6, 1, 5)
    assert re.search(r"[\d.]+ ± [\d.]+ → [\d.]+ ± [\d.]+, \w+ by [\d.]+, which is within the noise", project.prompt(2))


def test_a_sealed_check_decides_nothing_and_shows_the_gap(project):
    project.commit({"score": "100\n", "held": "100\n"})
    tally = project.tmp / "tally"
    sealed = {"metric": f"echo >> {tally}; cat held", "direction": "min", "role": "sealed", "name": "unseen"}
    agent = project.agent("echo 90 > score", "echo 70 > score; echo 105 > held")
    ran = project.run(SCORE, sealed, agent=agent, stop={"max_iterations": 2})
    assert counts(ran) == ("improved", 2, 2, 0)
    assert ran.json["sealed"] == [{"name": "unseen", "gain": -5, "climbed": "score", "climbed_gain": 30, "gap": 35}]
    assert tally.read_text() == "\n\n"
    assert "unseen" not in project.prompt(2)


@pytest.mark.parametrize(
    ("t", "freedom", "tail"), [(12.706, 1, 0.025), (2.92, 2, 0.05), (2.896, 8, 0.01), (2.262, 9, 0.025)]
)
def test_the_t_distribution_matches_its_tables(t, freedom, tail):
    assert noise.upper_tail(t, freedom) == pytest.approx(tail, rel=0.002)


def test_a_margin_is_met_exactly_despite_rounding():
    assert noise.is_better(Check("m", "metric", min_gain=0.1), {"": [0.3]}, {"": [0.2]}, 0.01)


def test_an_open_final_metric_has_a_baseline_and_a_sealed_script_is_not_named(project):
    project.commit({"a": "10\n", "b": "5\n", "zebra_eval.sh": "cat a\n"})
    metrics = {"cat a": "goal", "cat b": "final", "sh zebra_eval.sh": "sealed"}
    checks = [{"metric": command, "direction": "min", "role": role} for command, role in metrics.items()]
    ran = project.run(*checks, agent=project.agent("echo 9 > a"), stop={"max_iterations": 1, "until": "done"})
    assert (ran.json["state"], ran.json["checks"][1]["before"]["value"]) == ("improved", 5)
    assert "zebra" not in project.prompt(1)
