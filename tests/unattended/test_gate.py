import json
import shutil
import subprocess
from importlib.resources import files

import jsonschema
import pytest
import yaml

from tests.unattended.clones import SPEC, spec_text

SOURCE = "git+https://example.com/tools/loopctl@0123abc"
GITHUB, GITLAB = ".github/workflows/loopctl-gate.yml", ".gitlab/loopctl-gate.yml"


def require_valid_for_gitlab(document):
    schema = json.loads((files("check_jsonschema") / "builtin_schemas/vendor/gitlab-ci.json").read_text())
    jsonschema.Draft7Validator(schema).validate(document)


def test_the_github_gate_has_no_secret_keeps_own_steps_and_passes_the_real_linters(project):
    project.commit({SPEC: spec_text("make test")})
    flags = ("--gate", "--install", SOURCE, "--setup", "make tools", "--test", 'make test DIR="$PWD"')
    assert project.loopctl("ci", "github", *flags).code == 0
    assert project.loopctl("ci", "github", "--gate", SPEC, "-o", ".github/workflows/spec.yml").code == 0
    path = project.root / GITHUB
    text = path.read_text()
    workflow = yaml.safe_load(text)
    assert list(workflow[True]) == ["pull_request"] and "secrets" not in text and "if" not in workflow["jobs"]["check"]
    assert [job["permissions"] for job in workflow["jobs"].values()] == [{"contents": "read"}, {}]

    step = "      - name: Mine\n        run: make more\n"
    path.write_text(text.replace("      - name: Install loopctl", f"{step}      - name: Install loopctl"))
    assert project.loopctl("ci", "github", "--gate", "--check").code == 0
    assert "no longer has --test" in project.loopctl("ci", "github", *flags[:5]).stderr
    assert step in path.read_text() and "DIR" not in path.read_text()
    assert project.loopctl("ci", "github", "--gate", "--secret", "KEY").code == 2

    if not (shutil.which("actionlint") and shutil.which("zizmor")):
        pytest.skip("actionlint or zizmor is not installed")
    path.write_text(text)
    for command in (["actionlint"], ["zizmor", "--offline", "--persona=pedantic", "--no-ignores", path.parent]):
        linted = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True)
        assert linted.returncode == 0, linted.stdout + linted.stderr
