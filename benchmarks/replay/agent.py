"""The scripted agent: agent.py COMMIT. It lays the commit down and says "done".

It declares amendments only when it is sent back, and only those that the prompt names.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path


def asked_for(prompt):
    """The files of the `amends` line that follows the reason for a repair."""
    _, _, feedback = prompt.partition("\nReason: ")
    line = re.search(r'^\s*("amends": \[.*"reason": "\.\.\.".*\])\s*$', feedback, re.MULTILINE)
    return [entry["path"] for entry in json.loads(f"{{{line[1]}}}")["amends"]] if line else []


if __name__ == "__main__":
    subprocess.run(["git", "read-tree", "--reset", "-u", sys.argv[1]], check=True)
    amends = [{"path": path, "reason": "The commit changes it"} for path in asked_for(sys.stdin.read())]
    report = {"status": "done", "summary": f"Lay down {sys.argv[1][:7]}", **({"amends": amends} if amends else {})}
    Path(os.environ["LOOP_RESULT"]).write_text(json.dumps(report))
