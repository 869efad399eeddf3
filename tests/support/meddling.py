"""A user who goes on using git while a run works, and who remembers what they did."""

ANY_TIME = ("commit", "stash", "drop_stash", "pop_stash", "gc", "gc", "gc")
ON_THE_RUNS_BRANCH = ("commit_on_branch", "check_out_branch", "delete_branch")


class User:
    def __init__(self, project):
        self.project, self.git, self.count = project, project.git, 0
        self.stashes, self.files, self.checkouts = [], {}, []
        self.tips = {"main": self.git("rev-parse", "main")}
        self.stash()

    def do(self, action):
        getattr(self, action)()

    def commit(self):
        name = self._new_file()
        self.files[name] = name
        self.git("add", name)
        self.git("commit", "-qm", name)
        self.tips["main"] = self.git("rev-parse", "main")

    def stash(self):
        self.git("stash", "push", "-qum", name := self._new_file(), "--", name)
        self.stashes.insert(0, name)

    def drop_stash(self):
        if self.stashes:
            self.git("stash", "drop", "-q", f"stash@{{{len(self.stashes) - 1}}}")
            self.stashes.pop()

    def pop_stash(self):
        if self.stashes:
            self.git("stash", "pop", "-q")
            name = self.stashes.pop(0)
            self.files[name] = name

    def gc(self):
        self.git("gc", "-q", "--prune=now")

    def check_out_branch(self):
        if branch := self._runs_branch():
            self.checkouts.append(place := self.project.tmp / f"checkout-{len(self.checkouts)}")
            self.git("worktree", "add", "-q", place, branch)
            self.tips[branch] = self.git("rev-parse", branch)
        return branch

    def commit_on_branch(self):
        if branch := self.check_out_branch():
            self.git("-C", self.checkouts[-1], "commit", "-qm", "mine", "--allow-empty")
            self.git("worktree", "remove", self.checkouts.pop())
            self.tips[branch] = self.git("rev-parse", branch)

    def delete_branch(self):
        if branch := self._runs_branch():
            self.git("branch", "-qD", branch)

    def assert_nothing_is_lost_or_undone(self):
        assert {branch: self.git("rev-parse", branch) for branch in self.tips} == self.tips
        assert [line.rpartition(" ")[2] for line in self.git("stash", "list").splitlines()] == self.stashes
        assert {path.name: path.read_text() for path in self.project.root.glob("mine-*")} == self.files
        assert self.git("status", "--porcelain", "-uno") == ""
        for place in self.checkouts:
            self.git("worktree", "remove", place)  # which git refuses if the branch moved under it

    def _new_file(self):
        self.count += 1
        self.project.write({(name := f"mine-{self.count}"): name})
        return name

    def _runs_branch(self):
        branches = self.git("for-each-ref", "--format=%(refname:short)", "refs/heads/loop").split()
        return next((branch for branch in branches if branch not in self.tips), None)
