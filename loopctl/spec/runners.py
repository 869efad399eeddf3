"""The table of test runners. A row makes one known, and a file in checks/runners/ reads its cases."""

import re
from typing import NamedTuple


class Runner(NamedTuple):
    name: str
    command: str  # a regular expression that finds it in a command or a script
    module: str = ""  # in checks/runners/, with `environment(folder, env)`; imported only when the runner may start
    preload: str = ""  # or a file in checks/runners/probes/ that Node loads, since npm goes ahead of any shim on PATH
    selectable: bool = False  # whether a check may name it in `cases`
    reports: tuple[str, ...] = ()  # globs of the JUnit reports that it writes, from the folder of any of its modules
    is_built_first: bool = False  # whether a compiler's error leaves it with nothing to report


_MINITEST = r"(?m)\b(rake|rails)\s+(-\S+\s+)*test\b|\brake *$|\bruby\s[^\n;&|]*(test|_spec)|\bminitest\b"
_MAVEN = r"\bmvn[wd]?\s(?![^\n;&|]*-DskipTests(?!=false))[^\n;&|]*(?<!\S)(\S+[:-])?(test|verify|package|install)(?!\S)"
_GRADLE = r"\bgradlew?\s(?![^\n;&|]*-x test\b)[^\n;&|]*(?<![^\s:])(\w*[tT]est\w*|check|build)(?!\S)"
RUNNERS = (
    Runner("pytest", r"\bpytest\b", selectable=True),  # its plugin is always loaded
    Runner("go", r"(\bgo|\$[({]?GO\w*[)}]?)\s+(-C\s+\S+\s+|-\S+\s+)*test\b|\bgotestsum\b", "go", selectable=True),
    Runner("vitest", r"\bvitest\b", preload="vitest.cjs", selectable=True),
    Runner("jest", r"\bjest\b|\b(react-scripts|craco) test\b", preload="jest.cjs", selectable=True),
    Runner("cargo", r"(\bcargo|\$[({]?CARGO\w*[)}]?)\s+([-+]\S+\s+)*test\b", "cargo", selectable=True),
    Runner("tap", r"(^|[\s;&|/])(bats|tape)(\s|$)|\s--tap\b", selectable=True),  # read from the command's output
    Runner("node", r"\b(node|tsx)\s([^\n;&|]*\s)?--test(?![\w-])", "node"),
    Runner("unittest", r"\s-m\s+unittest\b", "unittest"),
    Runner("django", r"(\bmanage\.py|\bdjango-admin|\s-m\s+django)\s+test\b", "unittest"),
    Runner("mocha", r"\b_?mocha\b", preload="mocha.cjs", selectable=True),
    Runner("rspec", r"\brspec\b|\brake\s+(\S+\s+)?spec\b", "ruby", selectable=True),
    Runner("minitest", _MINITEST, "ruby", selectable=True),
    Runner("phpunit", r"\bphpunit\b|\bcomposer\s+(run(-script)?\s+)?tests?\b", "phpunit", selectable=True),
    Runner("ctest", r"\bctest\b", "ctest", selectable=True, is_built_first=True),
    Runner(
        "nextest",
        r"\bnextest\s+r(un)?\b",
        "cargo",
        selectable=True,
        reports=("target/nextest/*/*.xml",),
        is_built_first=True,
    ),
    Runner("maven", _MAVEN, selectable=True, reports=("target/*-reports/TEST-*.xml",), is_built_first=True),
    Runner("gradle", _GRADLE, selectable=True, reports=("build/test-results/**/TEST-*.xml",), is_built_first=True),
)
# These run tests too, but their cases are not read. Of the first, the rules know the files and settings.
_OTHERS = r"\b(unittest|nose2?|tox|nox|ava|tape?|bats|prove)\b|\s--test\b|\b(bun|hatch) (-\S+ )*test\b"
_UNKNOWN = (
    r"\b(jasmine|pest|busted|behat|cucumber|rebar3 (eunit|ct)|dune runtest|zig build test)\b"
    r"|\b(deno|dotnet|mix|swift|dart|flutter|sbt|artisan|meson|cabal|stack|bazel|lein|ant|xcodebuild) (-\S+ )*test\b"
)
CASES = ("auto", *(runner.name for runner in RUNNERS if runner.selectable), "none")


def runs_tests(command: str) -> bool:
    return any(re.search(pattern, command) for pattern in (*(runner.command for runner in RUNNERS), _OTHERS, _UNKNOWN))


def unknown_runner_in(commands: str) -> str | None:
    return found[0] if (found := re.search(_UNKNOWN, commands)) else None
