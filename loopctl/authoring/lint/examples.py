"""What the linter says of a rule's bad example."""

from pathlib import Path

from loopctl.authoring.lint.files import ProjectFiles
from loopctl.authoring.lint.linter import findings_in
from loopctl.authoring.lint.rules import Rule
from loopctl.authoring.lint.subject import Subject
from loopctl.views.findings import as_text


class _NoFiles(ProjectFiles):
    """So that the output does not depend on the folder in which it is asked for."""

    def __init__(self) -> None:
        super().__init__(Path())
        self.files = []

    def has_file(self, written: str) -> bool:
        return False

    def has_folder(self, written: str) -> bool:
        return False


def example_output(rule: Rule) -> str:
    subject = Subject(rule.example.encode(), _NoFiles(), {})
    return as_text(findings_in(subject, "loop.yaml"))
