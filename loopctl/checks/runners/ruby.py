"""RSpec and minitest: every Ruby of the command loads our probe."""

import os
from collections.abc import Mapping
from pathlib import Path

from loopctl.checks.runners.shims import PROBES, joined


def environment(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    # RUBYOPT cannot hold a path with a space, so the probe goes by a name that no file of the checkout can guess.
    (folder / f"{folder.name}.rb").symlink_to(PROBES / "ruby.rb")
    return {
        "RUBYLIB": joined(os.pathsep, env.get("RUBYLIB"), str(folder)),
        "RUBYOPT": joined(" ", env.get("RUBYOPT"), f"-r{folder.name}"),
        "LOOPCTL_RUBY_CASES": str(folder),
    }
