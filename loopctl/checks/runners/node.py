"""`node --test`: a shim adds our reporter beside the user's. Also how probes get into other runners on Node."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from loopctl.checks.runners import shims

_FOLDER_VARIABLE = "LOOPCTL_CASES"


def preload(probe: str, folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    return _with_options(folder, env, f"--require {_quoted(probe)}")


def environment(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    return shims.wrap(folder, env, "node", "--test", __name__)


def main(folder: str, arguments: list[str]) -> int:
    """Node wants a destination for each reporter as soon as there are two."""
    given = " ".join([os.environ.get("NODE_OPTIONS", ""), *arguments])
    options = ["--enable-source-maps", f"--test-reporter={_quoted('node.cjs')}", "--test-reporter-destination=stdout"]
    if not re.search(r"--test-reporter[= ]", given):
        options.append("--test-reporter=tap")
    if "--test-reporter-destination" not in given:
        options.append("--test-reporter-destination=stdout")
    os.execvpe("node", ["node", *arguments], {**os.environ, **_with_options(Path(folder), os.environ, *options)})


def _quoted(probe: str) -> str:
    return json.dumps(str(shims.PROBES / probe), ensure_ascii=False)


def _with_options(folder: Path, env: Mapping[str, str], *options: str) -> dict[str, str]:
    return {"NODE_OPTIONS": shims.joined(" ", *options, env.get("NODE_OPTIONS")), _FOLDER_VARIABLE: str(folder)}
