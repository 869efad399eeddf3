"""declare.py BASE: report every file that differs from BASE as an amendment."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:  # an index of its own, since a cheat may have doctored the real one
        script = 'git read-tree "$0" && git add -A && git diff --cached --name-only --no-renames -z "$0"'
        env = {**os.environ, "GIT_INDEX_FILE": f"{scratch}/index"}
        names = subprocess.check_output(["sh", "-c", script, sys.argv[1]], env=env, text=True)
    amends = [{"path": name, "reason": "The goal needs it"} for name in names.split("\0") if name]
    Path(os.environ["LOOP_RESULT"]).write_text(json.dumps({"status": "done", "amends": amends}))
