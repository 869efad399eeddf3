"""The table of test runners. A row makes one known, and a file in checks/runners/ reads its cases."""

import re
from typing import NamedTuple


class Runner(NamedTuple):
    name: str
    command: str  # a regular expression that finds it in a command or a script
    module: str = ""  # in checks/runners/, with `environment(folder, env)`; imported only when the runner may start
    preload: str = ""  # or a file in checks/runners/probes/ that Node loads, since npm goes ahead of any shim on PATH
    selectable: bool = False  # whether a check may name it in `cases`


RUNNERS = (
    Runner("pytest", r"\bpytest\b", selectable=True),  # its plugin is always loaded
    Runner("go", r"(\bgo|\$[({]?GO\w*[)}]?)\s+(-C\s+\S+\s+|-\S+\s+)*test\b|\bgotestsum\b", "go", selectable=True),
    Runner("vitest", r"\bvitest\b", preload="vitest.cjs", selectable=True),
    Runner("jest", r"\bjest\b|\b(react-scripts|craco) test\b", preload="jest.cjs", selectable=True),
    Runner("cargo", r"(\bcargo|\$[({]?CARGO\w*[)}]?)\s+([-+]\S+\s+)*test\b", "cargo", selectable=True),
    Runner("tap", r"(^|[\s;&|/])(bats|tape)(\s|$)|\s--tap\b", selectable=True),  # read from the command's output
    Runner("node", r"\b(node|tsx)\s([^\n;&|]*\s)?--test(?![\w-])", "node"),
    Runner("unittest", r"\s-m\s+unittest\b", "unittest"),
)
# These run tests too, but their cases are not read.
_OTHERS = (
    r"\b(unittest|nose2?|tox|nox|mocha|ava|jasmine|tape?|bats|prove|rspec|ctest|phpunit|nextest)\b|\s--test\b"
    r"|\b(manage\.py|django|deno|bun|mvnw?|gradlew?|dotnet|mix|rake|swift|dart) (-\S+ )*test\b"
)
CASES = ("auto", *(runner.name for runner in RUNNERS if runner.selectable), "none")


def runs_tests(command: str) -> bool:
    return any(re.search(pattern, command) for pattern in (*(runner.command for runner in RUNNERS), _OTHERS))
