"""Join the shards of a comparison, and act on what a whole one shows."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from loopctl.errors import UsageError
from loopctl.lifecycle.comparing.sides import BY_AGENTS
from loopctl.loop.state.comparison import Comparison, paired_test
from loopctl.text import listed
from loopctl.unattended.memory.store import MemoryStore
from loopctl.workspace.repository import Repository


class _Result(msgspec.Struct):
    comparison: Comparison


def join(files: Sequence[str]) -> Comparison:
    parts = sorted(map(_read, files), key=lambda part: part.shard)
    first = parts[0]
    count = first.shard[1]
    if any((part.id, part.shard[1]) != (first.id, count) for part in parts):
        fix = "Each shard needs the same commit, specs and flags, but for the I of --shard I/N."
        raise UsageError("These files are parts of different comparisons.", fix)
    given = [part.shard[0] for part in parts]
    if given != list(range(1, count + 1)):
        cause = f"The comparison has {count} shards, and the files hold {listed(list(map(str, given)), 20)}."
        raise UsageError(cause, "Give each of them once.")
    # A flaky test can shift one shard's list, so that two of them have the same task.
    tasks = {task.id: task for part in parts for task in part.tasks}
    trials = {(trial.task, trial.side): trial for part in parts for trial in part.trials}
    spent_usd = round(sum(part.spent_usd for part in parts), 6)
    whole = {"tasks": list(tasks.values()), "trials": list(trials.values()), "spent_usd": spent_usd}
    return msgspec.structs.replace(first, shard=(1, 1), **whole)


def is_result(file: str) -> bool:
    try:
        _read(file)
    except UsageError:
        return False
    return True


def _read(file: str) -> Comparison:
    try:
        return msgspec.json.decode(Path(file).read_bytes(), type=_Result).comparison
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}.", "Give --join the shards' files.") from error
    except msgspec.DecodeError as error:
        fix = "Give --join what `loopctl compare --shard I/N --json` printed."
        raise UsageError(f"{file} is no result of `loopctl compare`: {error}.", fix) from error


def notes_do_harm(comparison: Comparison) -> bool:
    """Only the whole comparison is tested, as each look at a part would be another chance of a false alarm."""
    if comparison.mode != "lessons" or comparison.due or comparison.shard != (1, 1):
        return False
    test = paired_test(*comparison.scored)
    return test.is_beyond_chance and test.only_a > test.only_b


def retire_notes(repository: Repository, comparison: Comparison) -> list[str]:
    """Returns their texts. One that a person has taught since then stays."""
    with MemoryStore.of_loop(repository, comparison.loop).editing() as memory:
        keys = [key for key, it in memory.lessons.items() if key in comparison.notes and it.source in BY_AGENTS]
        return [memory.lessons.pop(key).text for key in keys]
