"""What an attempt must pass before any check runs: the rules on its diff, and the repository's pre-commit hook."""

import os
import shlex
import shutil
from pathlib import Path

from loopctl.engine.branch import commit_aside
from loopctl.engine.checkouts import PreparedCheckout
from loopctl.engine.run import Run
from loopctl.state.verdict import Finding
from loopctl.text import printable, tail
from loopctl.workspace.change import Change
from loopctl.workspace.commits import tree_with_files

_HOOK_SECONDS = 600
_MOST_VIOLATIONS = 10


def broken_rules(run: Run, change: Change) -> list[Finding]:
    # A conflict has to be resolved even where its file may not change otherwise.
    conflicts = run.state.merge.conflicts if run.state.merge else ()
    violations = [
        it for it in run.yardsticks.latest.violations(change) if it.rule == "secrets" or it.path not in conflicts
    ]
    findings = [Finding("secret" if it.rule == "secrets" else "rule", it.text) for it in violations[:_MOST_VIOLATIONS]]
    if more := len(violations) - len(findings):
        findings.append(Finding("rule", f"and {more:,} more broken rules"))
    return findings


def pass_hook(run: Run, prepared: PreparedCheckout) -> list[Finding]:
    """If the hook edits files, they are snapshotted and it runs once more. The checkout then holds the new tree."""
    hook, checkout, head = run.repository.hooks_dir / "pre-commit", prepared.checkout, run.state.head.commit
    if not hook.is_file() or not os.access(hook, os.X_OK):
        return []
    standing = run.yardsticks.trusted_settings(checkout.tree)
    own = {path: run.repository.read_file(checkout.tree, path) for path in standing}
    if standing:
        prepared.move_to(head, tree_with_files(run.repository, checkout.tree, standing), run.deadline)
    findings = _run_hook(run, prepared, hook)
    if standing:
        prepared.move_to(head, commit_aside(run, checkout.tree, own)[1], run.deadline)
    return findings


def _run_hook(run: Run, prepared: PreparedCheckout, hook: Path) -> list[Finding]:
    checkout = prepared.checkout
    for _ in range(2):
        before = checkout.tree
        with prepared.scratch() as scratch:
            shutil.copy2(checkout.index, scratch / "index")
            shell = prepared.shell(run.deadline).with_env({"GIT_INDEX_FILE": str(scratch / "index")})
            log = run.folder.log(str(run.state.iteration), "pre-commit")
            outcome = shell.run(shlex.quote(str(hook)), timeout_seconds=_HOOK_SECONDS, log=log)
        checkout.snapshot(run.folder.left_out_dir)
        prepared.move_to(run.state.head.commit, checkout.tree, run.deadline)
        if checkout.tree == before:
            break
    if outcome.ok and checkout.tree == before:
        return []
    how = "timed out" if outcome.timed_out else "keeps editing the files" if outcome.ok else "refused the change"
    return [Finding("hook", f"the repository's pre-commit hook {how}: {tail(printable(outcome.output).strip(), 1500)}")]
