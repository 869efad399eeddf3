import json
import random

import pytest

from loopctl.checks.metric import averaged
from loopctl.checks.reading import Reading
from loopctl.loop.state.events import decode, encode
from loopctl.spec.model import Check
from loopctl.verify.comparison import KeepCriteria, decide
from loopctl.verify.wording import reason_for_agent
from tests.support.lamps import counts

HEAD = {"home": 90, "cart": 40}


def reading_of(check, *runs):
    return averaged(check, [Reading("pass", samples={key: (value,) for key, value in run.items()}) for run in runs])


def verdict_on(after, head=HEAD, base=HEAD, keep_cases=True, **keys):
    check = Check("pages", "metric", **keys)
    base, head, after = ({"pages": reading_of(check, it)} for it in (base, head, after))
    verdict = decide([check], after, KeepCriteria(base, head, check.is_goal, keep_cases))
    return verdict.keep, reason_for_agent(verdict).removeprefix("pages: ")


@pytest.mark.parametrize(
    ("after", "keys", "keep", "reason"),
    [
        ({"home": 90, "cart": 30}, {}, True, "cart 40 → 30"),
        ({"home": 10, "cart": 41}, {}, False, "got worse, cart 40 → 41"),
        ({"js": 1048577}, {"head": {"js": 1048576}}, False, "got worse, js 1048576 → 1048577"),
        ({"home": 95, "cart": 40}, {"direction": "max"}, True, "home 90 → 95"),
        ({"home": 10, "cart": 41}, {"min_gain": 2}, True, "home 90 → 10"),
        ({"home": 10, "cart": 41}, {"hidden": True}, False, "a hidden check failed"),
        ({"cart": 30}, {"target": 50}, False, "1 case gone (home)"),
        ({"cart": 30}, {"target": 95, "role": "guard"}, False, "1 case gone (home)"),
        ({"cart": 30}, {"keep_cases": False}, True, "cart 40 → 30"),
        ({"": 1}, {"keep_cases": False, "target": 50}, False, "2 cases gone (home, cart)"),
        ({"start": 1, "cart": 40}, {}, False, "1 case gone (home)"),
        ({"home": 80, "cart": 40, "new": 45}, {"target": 50}, True, "home 90 → 80"),
        ({"home": 10, "cart": 40, "new": 70}, {"target": 50}, False, "1 case new and off the target (new)"),
        ({"home": 80, "cart": 40}, {"head": {**HEAD, "added": 1}}, True, "home 90 → 80"),
        ({"home": 90, "cart": 49}, {"target": 50, "role": "guard"}, True, "nothing got worse"),
        ({"home": 91, "cart": 40}, {"target": 50, "role": "guard"}, False, "got worse, home 90 → 91"),
        (
            {"home": 10, "cart": 42},
            {"min_gain": 2, "head": {"home": 50, "cart": 41}},
            False,
            "is worse than at the start, cart 40 → 42",
        ),
    ],
)
def test_progress_is_a_gain_in_one_number_with_no_loss_in_another(after, keys, keep, reason):
    assert verdict_on(after, **keys) == (keep, reason)


def test_a_new_key_is_no_progress():
    assert not verdict_on({**HEAD, "new": 1})[0]


def test_keys_that_vary_between_repeats_are_unmeasured():
    reading = reading_of(Check("pages", "metric"), HEAD, {"cart": 40})
    assert (reading.outcome, "home" in reading.detail) == ("unmeasured", True)


def test_many_noisy_numbers_seldom_seem_changed():
    chance, check = random.Random(1), Check("pages", "metric")

    def noisy():
        return {"pages": Reading("pass", samples={f"p{k}": [chance.gauss(0, 1) for _ in range(5)] for k in range(30)})}

    verdicts = [decide([check], noisy(), KeepCriteria(head := noisy(), head)) for _ in range(100)]
    assert sum(bool(it.progress) for it in verdicts) <= 3
    assert sum(bool(it.regressions) for it in verdicts) <= 10


def test_a_bare_number_is_stored_as_earlier_releases_did():
    readings = {"one": Reading("pass", samples={"": (1.0,)}), "two": Reading("pass", samples={"a": (1.0,)})}
    stored = encode(readings, {})
    assert (stored["one"].samples, decode(stored, {})) == ((1.0,), readings)


def test_a_run_brings_each_number_to_the_target_and_a_models_are_not_deterministic(project):
    project.commit({"pages.json": json.dumps({"home": 90, "cart": 80})})
    tries = [{"cart": 40}, {"home": 90, "cart": 40}, {"cart": 40, "home": 45}]
    agent = project.agent(*[f"echo '{json.dumps(it)}' > pages.json" for it in tries])
    check = {"metric": "cat pages.json", "direction": "min", "target": 50, "level": 4}
    ran = project.run(check, agent=agent, verification={"repairs": 0})
    assert counts(ran) == ("success", 3, 2, 1)
    after = ran.json["checks"][0]["after"]
    assert (after["values"], after["text"]) == ({"home": 45, "cart": 40}, "home 45, cart 40")
    assert (ran.json["level"], ran.json["proof"]) == (4, ["judge"])
    assert "Worst first:\n- home: 90\n- cart: 40" in project.prompt(3)
    views = [json.dumps(ran.json), project.git("log", ran.json["branch"]), project.loopctl("show").stdout]
    assert not [view for view in views if "deterministic" in view]


@pytest.mark.slow
def test_a_key_that_a_person_removes_on_the_branch_is_not_missed(project):
    project.commit({"pages.json": json.dumps(HEAD)})
    agent = project.agent("""echo '{"home": 45, "cart": 40}' > pages.json""")
    branch = project.run({"metric": "cat pages.json", "direction": "min", "target": 50}, agent=agent).json["branch"]
    project.git("switch", branch)
    project.commit({"pages.json": json.dumps({"home": 45})})
    project.git("switch", "main")
    assert project.loopctl("sync", "--json").json["state"] == "success"


@pytest.mark.slow
def test_a_key_that_a_fresh_checkout_lacks_is_not_confirmed(project):
    project.commit({"pages.json": json.dumps(HEAD)})
    once = project.tmp / "once"
    check = {"metric": f"if rm {once}; then echo '{json.dumps({**HEAD, 'cart': 1})}'; else cat pages.json; fi"}
    agent = project.agent(f"""touch {once}; echo '{{"cart": 1}}' > pages.json""")
    ran = project.run({**check, "direction": "min"}, agent=agent, stop={"max_iterations": 1})
    assert (ran.json["state"], "1 case gone (home)" in ran.stderr) == ("stalled", True)
