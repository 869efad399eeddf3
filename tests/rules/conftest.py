import pytest

from benchmarks.gauntlet.play import play_steps


@pytest.fixture
def judge(project):
    """Play edits, each on the base, under checks that never start a runner, so that only the rules decide.

    Each edit maps to words of the refusal that it must meet, or to None if it must be kept.
    """

    def judge(edits, *commands, checks=(), **rules):
        base = project.git("rev-parse", "HEAD")
        steps = [f"git read-tree --reset -u {base}\n{edit}" for edit in edits]
        # The commands are there to be read by the rules. The shell leaves before it gets to them.
        idle = [{"name": f"check {n}", "run": f"exit 0; {text}", "cases": "none"} for n, text in enumerate(commands)]
        played = play_steps(project, [*(idle or ["git --version"]), *checks], steps, rules, until="done")
        verdicts = dict(zip(edits, played.verdicts, strict=True))
        wrong = {
            edit: verdict
            for edit, verdict in verdicts.items()
            if (not verdict.kept if edits[edit] is None else verdict.kept or edits[edit] not in verdict.reason)
        }
        assert wrong == {}
        return [verdict.reason for verdict in verdicts.values()]

    return judge
