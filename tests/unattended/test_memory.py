import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from loopctl.spec.model import Rules
from loopctl.unattended.memory.lessons import dead_ends_for_prompt, lessons_for_prompt
from loopctl.unattended.memory.parked_runs import Claimed, SharedRun
from loopctl.unattended.memory.records import DEAD_END_SECONDS, MAX_LESSONS, DeadEnd, LedgerEntry, LoopMemory
from loopctl.unattended.memory.store import MemoryStore, fetch_memory
from loopctl.workspace.remote import Remote
from loopctl.workspace.repository import Repository
from tests.support.lamps import say
from tests.unattended.clones import SPEC, Origin

RUN = "20270101-0300-ab12"


def remote_of(clone):
    return Remote(Repository.around(clone.root), "origin")


def test_a_lesson_that_one_clone_adds_and_another_forgets_stays_forgotten(origin):
    origin.publish("test -f a", memory={"remote": "origin"})
    one, other = origin.clone(), origin.clone()
    added = one.loopctl("memory", "add", SPEC, "The tests need TZ=UTC.")
    key = added.stdout.split()[1].rstrip(",")
    assert f"{key}  person     The tests need TZ=UTC." in other.loopctl("memory", "list", "nightly").stdout
    assert other.loopctl("memory", "forget", "nightly", key[:4]).code == 0
    missing = one.loopctl("memory", "forget", "nightly", key)
    assert missing.code == 2 and "No lesson" in missing.stderr


@pytest.mark.slow
def test_machines_that_write_at_once_lose_nothing(repo):
    origin = Origin(repo)
    origin.publish("test -f a")
    remotes = [remote_of(origin.clone()) for _ in range(3)]
    stores = [MemoryStore.of_loop(remote.repository, "nightly") for remote in remotes]
    for turn in range(2):  # first with no history in common, then with some
        for number, store in enumerate(stores):
            with store.editing() as memory:
                memory.learn(f"Lesson {turn}-{number}", "note", "")
        with ThreadPoolExecutor() as pool:
            list(pool.map(MemoryStore.share, stores, remotes))
    fetch_memory(remotes[0])
    stores[0].take_in(remotes[0])
    assert len(stores[0].read().lessons) == 6


def test_of_two_clones_only_one_goes_on_with_a_parked_run(repo):
    origin = Origin(repo)
    origin.publish("test -f a")
    head = origin.git("rev-parse", "main")
    one, other = (SharedRun(remote_of(origin.clone()), RUN) for _ in range(2))
    for shared in (one, other):
        shared.run.path.mkdir(parents=True)
    one.claim(head, 600)
    with pytest.raises(Claimed, match="just taken up"):
        other.claim(head, 600)
    other.remote.fetch(other.ref)
    with pytest.raises(Claimed, match="has claimed"):
        other.claim(head, 600)
    one.publish(head)
    other.remote.fetch(other.ref)
    other.claim(head, 600)


def test_lessons_are_ranked_deduplicated_and_bounded():
    memory = LoopMemory()
    memory.learn("Use the logger.", "person", "Maria")
    memory.learn("Run `make` first", "note", RUN)
    memory.learn("run make  first!", "kept", RUN)
    memory.learn("use the LOGGER", "note", RUN)
    for number in range(MAX_LESSONS):
        memory.learn(f"Guess {number} " + "x" * 1000, "note", RUN)
    memory = LoopMemory.from_bytes(memory.trimmed().to_bytes())
    assert len(memory.lessons) == MAX_LESSONS and max(len(it.text) for it in memory.lessons.values()) <= 400
    first, second, third = lessons_for_prompt(memory, 3)
    assert (first, second) == ("Use the logger. (from a maintainer)", "run make first! (from work that was kept)")
    assert third.startswith(f"Guess {MAX_LESSONS - 1} ") and third.endswith("(unverified)")


def test_a_note_expires_at_its_fifth_run_unless_kept_work_repeats_it(project):
    project.commit()
    store = MemoryStore.of_loop(Repository.around(project.root), "loop")
    with store.editing() as memory:
        old = tuple(memory.learn(text, "note", RUN) for text in ("Borne out", "Echoed", "Passed over"))
        young = memory.learn("Young", "note", RUN)
        memory.runs = {str(number): LedgerEntry(notes_told=(*old, young)) for number in range(3)}
        memory.runs["3"] = LedgerEntry(notes_told=old)
    agent = project.agent("touch b\n" + say(lessons=["Echoed"]), "touch a\n" + say(lessons=["Borne out (unverified)"]))
    assert project.run("test -f a", agent=agent, verification={"repairs": 0}).code == 0
    assert {it.text: it.source for it in store.read().lessons.values()} == {"Borne out": "kept", "Young": "note"}


def test_a_dead_end_is_told_for_its_own_work_item_until_it_is_old():
    ends = {
        "a": DeadEnd("Cache it", "slower", item="mine"),
        "b": DeadEnd("Inline it", "slower", item="another"),
        "c": DeadEnd("Unroll it", "slower", item="mine", at=time.time() - DEAD_END_SECONDS - 1),
    }
    assert dead_ends_for_prompt(LoopMemory(dead_ends=ends), "mine", Rules()) == ["Cache it: slower"]


def test_a_record_of_the_wrong_shape_is_left_out():
    memory = LoopMemory.from_bytes(
        b'{"lessons": {"a": {"text": 3}, "b": {"text": "Fine"}}, "runs": {"r": {"cost_usd": -9}}}'
    )
    assert (list(memory.lessons), memory.runs) == (["b"], {})
