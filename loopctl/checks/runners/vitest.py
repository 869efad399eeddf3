"""vitest, which npm puts ahead of any shim on PATH: Node itself loads our probe."""

from collections.abc import Mapping
from pathlib import Path

from loopctl.checks.runners.node import preload


def environment(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    return preload("vitest.cjs", folder, env)
