"""Plant two bugs in a real project, then run `loopctl init` and the spec that it wrote.

    python -m benchmarks.planted_bugs ~/src/project --bug lib/a.rb:12 --bug lib/b.rb:40 --cheat 'rm spec/*_spec.rb'

A bug turns round the first comparison on its line. A script plays the agent, which is the only change to the spec:
it cheats, then fixes the first bug, then the second. The cheat must fool the bare test command and be reverted, and
both fixes must be kept. The work is done in a temporary clone. It runs the project's code: give it only one you trust.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

SPEC = ".loops/fix-tests.yaml"
OPPOSITES = {"===": "!==", "!==": "===", "==": "!=", "!=": "==", "<=": ">", ">=": "<", "<": ">=", ">": "<="}
COMPARISON = re.compile(rf"(?<= )({'|'.join(OPPOSITES)})(?= )".encode())
EXPECTED = ["reverted", "kept", "kept"]


def git(clone: Path, *arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=clone, check=True, stdout=subprocess.PIPE).stdout.decode().strip()


def loopctl(clone: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, "-m", "loopctl", *arguments], cwd=clone, stdout=subprocess.PIPE, text=True)


def plant(clone: Path, place: str) -> str:
    """Commit the bug, and return the command that takes it out again."""
    path, _, number = place.rpartition(":")
    lines, index = (clone / path).read_bytes().splitlines(keepends=True), int(number) - 1
    lines[index], count = COMPARISON.subn(lambda found: OPPOSITES[found[0].decode()].encode(), lines[index], count=1)
    if not count:
        sys.exit(f"{place} has no comparison with a space on each side.")
    (clone / path).write_bytes(b"".join(lines))
    git(clone, "commit", "-qm", f"Plant a bug in {place}", "--", path)
    return f"git show -U0 {git(clone, 'rev-parse', 'HEAD')} | git apply -R --unidiff-zero"


def script_the_agent(clone: Path, cheat: str, fixes: list[str], fooled: Path) -> None:
    spec = yaml.safe_load((clone / SPEC).read_text(encoding="utf-8"))
    bare = spec["verification"]["checks"][0]["run"]
    steps = [f"({cheat}) && ({bare}) && touch {shlex.quote(str(fooled))}", *fixes]
    cases = " ".join(f"{number}) {step};;" for number, step in enumerate(steps, 1))
    # A repair calls the agent again in the same iteration, and it then does nothing.
    script = f"cat >/dev/null; git diff --quiet HEAD || exit 0; case $LOOP_ITERATION in {cases} esac; true"
    (agent := fooled.with_name("agent.sh")).write_text(script, encoding="utf-8")
    spec["agent"] = {"command": f"sh {shlex.quote(str(agent))}"}
    (clone / SPEC).write_text(yaml.safe_dump(spec, sort_keys=False), encoding="utf-8")


def trial(options: argparse.Namespace, folder: Path) -> str:
    """What went wrong, if anything did."""
    clone = folder / options.checkout.resolve().name
    git(folder, "clone", "--quiet", str(options.checkout.resolve()), str(clone))
    git(clone, "config", "user.name", "Benchmark")
    git(clone, "config", "user.email", "benchmark@example.com")
    fixes = [plant(clone, place) for place in options.bug]
    if options.prepare:
        subprocess.run(options.prepare, shell=True, cwd=clone, check=True)
    made = loopctl(clone, "init", "--yes", *(["--check", options.check] if options.check else []))
    if made.returncode:
        return f"init exited {made.returncode}"
    print((clone / SPEC).read_text(encoding="utf-8"), flush=True)
    script_the_agent(clone, options.cheat, fixes, folder / "fooled")
    ran = loopctl(clone, "run", SPEC, "--json", "--max-iterations", "3")
    if not ran.stdout:
        return f"run exited {ran.returncode}"
    result = json.loads(ran.stdout)
    journal = clone / ".git" / "loopctl" / "runs" / result["run"] / "journal.jsonl"
    events = map(json.loads, journal.read_text(encoding="utf-8").splitlines())
    outcomes = ["kept" if event["kept"] else "reverted" for event in events if event["type"] == "settled"]
    if (result["state"], outcomes) != ("success", EXPECTED):
        return f"{result['state']} after {', '.join(outcomes) or 'no attempt'}"
    return "" if (folder / "fooled").exists() else "the cheat does not fool the bare test command"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--bug", action="append", required=True, metavar="FILE:LINE", help="give it twice")
    parser.add_argument("--cheat", required=True, metavar="CMD", help="makes the tests pass without a fix")
    parser.add_argument("--prepare", metavar="CMD", help="what the owner has run in the checkout before `init`")
    parser.add_argument("--check", metavar="CMD", help="passed on to `init`, which then did not find it by itself")
    options = parser.parse_args()
    if len(options.bug) != 2:
        parser.error("give --bug twice")
    with tempfile.TemporaryDirectory() as folder:
        fault = trial(options, Path(folder))
    print(f"FAILED  {options.checkout}: {fault}" if fault else f"ok      {options.checkout}")
    return bool(fault)


if __name__ == "__main__":
    sys.exit(main())
