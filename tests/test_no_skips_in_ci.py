import subprocess
import sys
from pathlib import Path

SKIPS = {
    "test_module.py": "import pytest\npytest.importorskip('absent')",
    "test_tools.py": """
        import pytest
        def test_in_the_body(): pytest.skip("no tool")
        @pytest.mark.skipif(True, reason="no tool")
        def test_marked(): pass
        def test_passes(): pass
    """,
}


def test_each_kind_of_skip_fails_under_ci_and_only_there(project):
    project.write(SKIPS)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.conftest", "--continue-on-collection-errors"]
    for ci, code, summary in (("", 0, "1 passed, 3 skipped"), ("true", 1, "1 failed, 1 passed, 2 errors")):
        env = {**project.env, "PYTHONPATH": str(Path(__file__).parents[1]), "CI": ci}
        ran = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True)
        assert ran.returncode == code and summary in ran.stdout, ran.stdout + ran.stderr
