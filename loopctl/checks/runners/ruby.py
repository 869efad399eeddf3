"""RSpec and minitest: every Ruby of the command loads our probe."""

import os
from collections.abc import Mapping
from pathlib import Path

from loopctl.checks.runners.shims import PROBES, joined


def environment(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    probe = folder / f"{folder.name}.rb"
    probe.symlink_to(PROBES / "ruby.rb")
    # RUBYOPT cannot hold a path with a space. A name needs RUBYLIB, which the command may set itself.
    required = probe.stem if len(str(probe).split()) > 1 else probe
    return {
        "RUBYLIB": joined(os.pathsep, env.get("RUBYLIB"), str(folder)),
        "RUBYOPT": joined(" ", env.get("RUBYOPT"), f"-r{required}"),
        "LOOPCTL_RUBY_CASES": str(folder),
    }
