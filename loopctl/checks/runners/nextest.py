"""`cargo nextest run`: the shim of cargo turns on its JUnit report, and keeps it going after a failure."""

import os
import re
from pathlib import Path

_STOPS_EARLY = re.compile(r"\0(?:--(?:no-)?fail-fast|--n?ff|--max-fail[=\0][^\0]+)(?=\0|$)")
# A tool's settings rank below the project's, so a report that the project names keeps its name.
_SETTINGS = '[profile.default.junit]\npath = "loopctl.xml"\n'


def main(folder: str, arguments: list[str]) -> int:
    words = _STOPS_EARLY.sub("", "\0".join(arguments)).split("\0")
    run = next((at for at, word in enumerate(words) if word in ("run", "r")), None)
    if run is not None and "--no-run" not in words:
        settings = Path(folder, "nextest.toml")
        settings.write_text(_SETTINGS)
        ours = ["--no-fail-fast", "--tool-config-file", f"loopctl:{settings}"]
        arguments = [*words[: run + 1], *ours, *words[run + 1 :]]
    os.execvp("cargo", ["cargo", *arguments])
