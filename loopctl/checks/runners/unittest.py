"""`python -m unittest` and Django's runner: Python loads our probe at start-up, as its sitecustomize."""

import os
from collections.abc import Mapping
from pathlib import Path

from loopctl.checks.runners.shims import PROBES, joined


def environment(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    (folder / "sitecustomize.py").symlink_to(PROBES / "unittest_recorder.py")
    return {"PYTHONPATH": joined(os.pathsep, str(folder), env.get("PYTHONPATH"))}
