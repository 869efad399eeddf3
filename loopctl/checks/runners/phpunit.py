"""PHPUnit: every PHP of the command loads our probe first, which asks for the JUnit report."""

import os
from collections.abc import Mapping
from pathlib import Path

from loopctl.checks.runners.shims import PROBES


def environment(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    (folder / "loopctl.ini").write_text('auto_prepend_file="${LOOPCTL_PHP_CASES}/phpunit.php"\n')
    (folder / "phpunit.php").symlink_to(PROBES / "phpunit.php")
    # An empty entry stands for the folder that PHP was built with.
    return {
        "PHP_INI_SCAN_DIR": f"{env.get('PHP_INI_SCAN_DIR', '')}{os.pathsep}{folder}",
        "LOOPCTL_PHP_CASES": str(folder),
    }
