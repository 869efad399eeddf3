"""Projects with many small test files for pytest, vitest and go. Each test that runs adds a byte to the file $RAN.

Module N holds a value. Its tests pass if that is 1, and else the one in the middle fails.
"""

import shlex
from collections.abc import Callable
from dataclasses import dataclass

from tests.support import toolchains


@dataclass(frozen=True)
class WideSuite:
    command: str
    use: Callable
    common: dict
    source: tuple[str, str]  # path and text, with MODULE and VALUE to fill in
    tests: tuple[str, str]  # path and the text before the tests
    test: str  # with NAME, and SPARE, which is 0 if the test needs the value
    comment: str

    def commit(self, project, modules, tests, broken, files=None):
        self.use(project)
        project.env["RAN"] = str(project.tmp / "ran")
        files = {**self.common, **(files or {})}
        for module in range(modules):
            files[_filled(self.source[0], module)] = _filled(self.source[1], module, VALUE=int(module not in broken))
            body = (_filled(self.test, module, NAME=n, SPARE=int(n != tests // 2)) for n in range(tests))
            files[_filled(self.tests[0], module)] = _filled(self.tests[1], module) + "".join(body)
        project.commit(files)

    def set(self, module, value):
        text = _filled(self.source[1], module, VALUE=value)
        return f"printf %s {shlex.quote(text)} > {_filled(self.source[0], module)}\n"

    def add_test(self, module):
        text = _filled(self.test, module, NAME="More", SPARE=0)
        return f"printf %s {shlex.quote(text)} >> {_filled(self.tests[0], module)}\n"

    def add_comment(self, module):
        return f'echo "{self.comment} $LOOP_ITERATION" >> {_filled(self.source[0], module)}\n'


def executions(project):
    return (project.tmp / "ran").stat().st_size


def _filled(text, module, **values):
    for word, value in {"MODULE": f"m{module}", **values}.items():
        text = text.replace(word, str(value))
    return text


WIDE_SUITES = {
    "pytest": WideSuite(
        "python -m pytest -q",
        lambda project: None,
        {"count.py": "import os\ndef ran():\n    with open(os.environ['RAN'], 'a') as log:\n        log.write('.')\n"},
        ("MODULE.py", "V = VALUE\n"),
        ("test_MODULE.py", "import count, MODULE\n"),
        "def test_NAME():\n    count.ran()\n    assert MODULE.V + SPARE > 0\n",
        "#",
    ),
    "vitest": WideSuite(
        "vitest run --pool=threads --no-isolate",
        toolchains.use_node_modules,
        {
            "package.json": '{"type": "module"}\n',
            ".gitignore": "node_modules\n",
            "count.js": "import fs from 'fs';\nexport const ran = () => fs.appendFileSync(process.env.RAN, '.');\n",
        },
        ("MODULE.js", "export const V = VALUE;\n"),
        (
            "MODULE.test.js",
            "import { expect, test } from 'vitest';\nimport { ran } from './count.js';\n"
            "import { V } from './MODULE.js';\n",
        ),
        "test('case (NAME)', () => {\n  ran();\n  expect(V + SPARE).toBeGreaterThan(0);\n});\n",
        "//",
    ),
    "go": WideSuite(
        "go test -vet off ./...",
        toolchains.use_go,
        {
            "go.mod": "module example.com/wide\n\ngo 1.21\n",
            "count/count.go": 'package count\n\nimport "os"\n\nfunc Ran() {\n'
            '\tlog, _ := os.OpenFile(os.Getenv("RAN"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)\n'
            '\tlog.WriteString(".")\n\tlog.Close()\n}\n',
        },
        ("MODULE/value.go", "package MODULE\n\nvar V = VALUE\n"),
        ("MODULE/value_test.go", 'package MODULE\n\nimport (\n\t"testing"\n\n\t"example.com/wide/count"\n)\n'),
        '\nfunc TestCaseNAME(t *testing.T) {\n\tcount.Ran()\n\tif V+SPARE < 1 {\n\t\tt.Fatal("got", V)\n\t}\n}\n',
        "//",
    ),
}
