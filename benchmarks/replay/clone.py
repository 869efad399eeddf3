"""A scratch clone, in which one commit's source can be tried with another's tests.

What counts as a test is decided here, apart from loopctl's rules, since those are what is being measured.
"""

import re
import subprocess
from pathlib import Path

TEST = re.compile(
    r"(^|/)(t|tests?|testing|__tests__|testdata|__snapshots__|spec)/"
    r"|(^|/)(test[_-][^/]*|tests?\.\w+|conftest\.py)$|[._](test|spec)\.\w+$"
)
CODE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|sh|rb|java|kt|cs|php|c|cc|cpp|h)$")
RUST_TEST_MODULE = re.compile(rb"^#\[cfg\(test\)\]\s*mod \w+ \{\n.*?^\}\n", re.MULTILINE | re.DOTALL)
SUITE_SECONDS = 900


def git(folder, *arguments):
    return subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=True).stdout


def changed_files(folder, *commits):
    names = git(folder, "diff", "--name-only", "--no-renames", "-z", *commits, "--")
    return [name for name in names.decode(errors="surrogateescape").split("\0") if name]


def take_tests(root, commit, files):
    """Lay that commit's version of the tests among the files over a clean checkout. Returns those that differed."""
    for name in files:
        path, is_there = root / name, git(root, "--literal-pathspecs", "ls-tree", commit, "--", name)
        if TEST.search(name):
            git(root, "--literal-pathspecs", "restore", "--source", commit, "--staged", "--worktree", "--", name)
        elif name.endswith(".rs") and is_there and path.is_file():
            modules = RUST_TEST_MODULE.findall(git(root, "show", f"{commit}:{name}"))
            if modules != RUST_TEST_MODULE.findall(path.read_bytes()):
                path.write_bytes(RUST_TEST_MODULE.sub(b"", path.read_bytes()) + b"".join(modules))
    return changed_files(root, "HEAD")


def commits_that_change_code(folder):
    """Newest first. A merge counts as one commit, from its first parent."""
    for commit in git(folder, "rev-list", "--first-parent", "--min-parents=1", "HEAD").decode().split():
        if any(CODE.search(name) for name in changed_files(folder, f"{commit}^", commit)):
            yield commit


class Clone:
    def __init__(self, origin, scratch):
        self.root = Path(scratch) / "repo"
        git(scratch, "clone", "-q", "--shared", "--no-checkout", "--template=", origin, self.root)
        for key, value in {"user.name": "Test", "user.email": "test@example.com", "commit.gpgsign": "false"}.items():
            git(self.root, "config", key, value)
        (self.root / ".git/info").mkdir()
        (self.root / ".git/info/exclude").write_text("/node_modules\n")  # `node_modules/` does not match a link

    def check_out(self, commit):
        git(self.root, "checkout", "-q", "--force", "-B", "replay", commit)
        git(self.root, "clean", "-qffdx")

    def commit_tests_of(self, commit, files):
        """Returns whether any differed."""
        differed = take_tests(self.root, commit, files)
        if differed:
            git(self.root, "commit", "-qam", "Take the tests", "--no-verify")
        return bool(differed)

    def passes(self, *commands):
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        try:
            return all(
                subprocess.run(command, shell=True, cwd=self.root, timeout=SUITE_SECONDS, **quiet).returncode == 0
                for command in commands
                if command
            )
        except subprocess.TimeoutExpired:
            return False
