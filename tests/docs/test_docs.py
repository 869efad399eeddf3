"""The manual's generated pages are fresh, and each whole spec in it lints clean."""

import re
import runpy
import textwrap
from pathlib import Path

from loopctl.lint.registry import RULES

ROOT = Path(__file__).parents[2]
YAML_BLOCK = re.compile(r"^( *)```ya?ml\n(.*?)^\1```", re.MULTILINE | re.DOTALL)  # not those marked `yaml bad`
ABOUT_THE_READERS_FILES = {"missing-path", "unmatched-pattern"}


def test_the_generated_pages_are_fresh():
    for path, text in runpy.run_path(ROOT / ".ci" / "spec_docs.py")["pages"]():
        assert path.read_text() == text, f"{path.name} is stale: run `python .ci/spec_docs.py`"


def test_every_rule_has_a_file_of_its_name():
    files = {path.stem.replace("_", "-") for path in (ROOT / "loopctl" / "lint" / "rules").glob("[a-z]*.py")}
    assert files == set(RULES)


def test_every_whole_spec_in_the_manual_lints_clean(project):
    specs = {}
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("loops/**/*.md")]:
        for number, block in enumerate(YAML_BLOCK.finditer(page.read_text()), 1):
            if re.search(r"^goal:", text := textwrap.dedent(block[2]), re.MULTILINE):
                specs[f"loops/{page.stem}-block-{number}.yaml"] = text
    assert len(specs) >= 3
    project.write(specs)
    findings = project.loopctl("lint", "--format", "json").json
    assert [each for each in findings if each["rule"] not in ABOUT_THE_READERS_FILES] == []
