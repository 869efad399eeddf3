import json
import os

import pytest
import yaml

from loopctl.authoring.first_spec import InitOptions, init
from loopctl.authoring.survey import survey
from loopctl.workspace.repository import Repository

PYTEST = ".venv/bin/python -m pytest -q"
VENV = dict.fromkeys(
    [".venv/pyvenv.cfg", *(f".venv/bin/{it}" for it in ("python", "pytest", "django-admin", "mypy"))], ""
)
A_TEST = "def test_a():\n    assert 1\n"
PYTHON = {**VENV, "requirements.txt": "", "app/__init__.py": "", "tests/unit/test_a.py": A_TEST}
JS_TEST = "test('a', () => { expect(1).toBe(1) })\n"
GO_TEST = 'package a\nimport "testing"\nfunc TestA(t *testing.T) { t.Fail() }\n'


def workflow(*steps, on="push", name="test", **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {f".github/workflows/{name}.yml": yaml.safe_dump({"on": on, "jobs": {name: {**job, "steps": steps}}})}


def node(folder="", tests=True, **manifest):
    start = f"{folder}/" if folder else ""
    return {f"{start}package.json": json.dumps(manifest), **({f"{start}src/a.test.js": JS_TEST} if tests else {})}


def installed(*programs):
    return {f"node_modules/.bin/{program}": "" for program in programs}


@pytest.fixture
def surveyed(repo, monkeypatch):
    def call(files):
        programs = ("npm", "pnpm", "go", "make", "mix", "uv", "poetry")
        repo.write({f"../bin/{name}": "#!/bin/sh\nexit 99\n" for name in programs})
        monkeypatch.setenv("PATH", f"{repo.tmp / 'bin'}{os.pathsep}{repo.env['PATH']}")
        repo.write({".gitignore": ".venv\nnode_modules\n", **files})
        return survey(Repository.around(repo.root))

    return call


def commands(found):
    return [it.run for each in found.toolchains for it in (*each.tests, each.lint, each.types) if it]


PYTHON_PROJECTS = {
    "only what chooses the tests": (
        workflow("pip install .", "coverage run -m pytest -x -n auto --cov app -m 'not slow' ${{ matrix.x }} tests"),
        [f"{PYTEST} -m 'not slow' tests"],
    ),
    "variables that hold anywhere": (
        workflow(
            "pytest",
            services={"db": {}},
            env={
                "MODE": "a b; c",
                "KEY": "${{ secrets.KEY }}",
                "OTHER_KEY": "sk-ant-NOTAREALKEY0NOTAREALKEY0",
                "DB_HOST": "localhost",
                "PYTHONPATH": "${{ github.workspace }}/app",
            },
        ),
        [f"MODE='a b; c' PYTHONPATH=\"$PWD\"/app {PYTEST}"],
    ),
    "no constant of the workflow's own": (
        {
            "app/settings.py": "region: str\n",
            "README.md": "IMAGE",
            **workflow(
                "pytest",
                "echo ${{ env.IMAGE }} ${REGISTRY} $REGION",
                env={"IMAGE": "a/b", "REGISTRY": "r", "REGION": "eu", "TZ": "UTC", "HUSKY": "0"},
            ),
        },
        [f"REGION=eu TZ=UTC {PYTEST}"],
    ),
    "what a fresh checkout needs": (
        {"Makefile": "test:\n\tpytest\n", ".env.dist": "", **workflow("mkdir data\ncp .env.dist .env", "make test")},
        [f"mkdir -p data && if [ ! -e .env ]; then cp .env.dist .env; fi && {PYTEST}"],
    ),
    "suites in several jobs": (
        {
            **{f"tests/{name}/test_b.py": A_TEST for name in ("api", "e2e")},
            **workflow("pytest tests/unit", "pytest tests/api", "pytest tests/e2e", "pytest"),
        },
        [f"{PYTEST} tests/unit", f"{PYTEST} tests/api"],
    ),
    "no container, release or other system": (
        {
            **workflow("docker compose run web python -m pytest --doctest-modules"),
            **workflow("A=1 pytest", on="release", name="publish"),
            **workflow("A=1 pytest", name="other", **{"runs-on": "windows-latest"}),
        },
        [PYTEST],
    ),
    "through a script": (
        {"ci.sh": '#!/bin/sh\nLOCAL=1\nexport MODE=ci\npytest "$@"\n', **workflow("./ci.sh --doctest-modules")},
        [f"MODE=ci {PYTEST} --doctest-modules"],
    ),
    "make": (
        {"Makefile": "export MODE := test\ntest: install\n\t$(PY) -m pytest $(ARGS)\ninstall:\n\tpip install .\n"},
        [f"MODE=test {PYTEST}"],
    ),
    "just": ({"justfile": 'export MODE := "x"\ntest *args:\n    uv run pytest {{args}}\n'}, [f"MODE=x {PYTEST}"]),
    "gitlab": (
        {".gitlab-ci.yml": "unit:\n  variables: {A: 1, B: 2}\n  script: [pytest, echo $B]\n"},
        [f"A=1 {PYTEST}"],
    ),
    "tox": (
        {
            "tox.ini": "[testenv]\nsetenv =\n  DJANGO_SETTINGS_MODULE = {env:S:app.s}\n  pg: DB = pg\n"
            "commands = {envpython} -m django test -v2 {posargs:tests}\n"
            "[testenv:types]\ncommands = mypy --install-types --strict app\n"
        },
        ["DJANGO_SETTINGS_MODULE=app.s .venv/bin/python -m django test tests", ".venv/bin/mypy --strict app"],
    ),
    "tox in TOML": (
        {"tox.toml": '[env_run_base]\ncommands = [["pytest", {replace = "posargs", default = ["tests"]}]]'},
        [f"{PYTEST} tests"],
    ),
    "nox": (
        {"noxfile.py": "@nox.session\ndef tests(s):\n    s.run('pytest', 'tests', *s.posargs, env={'A': 'b'})\n"},
        [f"A=b {PYTEST} tests"],
    ),
    "unittest": (
        workflow("python -m unittest discover -v -s tests"),
        [".venv/bin/python -m unittest discover -s tests"],
    ),
    "only the doctests": (workflow("pytest --doctest-modules app"), [f"{PYTEST} --doctest-modules app", PYTEST]),
    "files that cannot be read": (
        {".github/workflows/a.yml": "{", ".gitlab-ci.yml": "- 1", "tox.ini": "[", "noxfile.py": "def ("},
        [PYTEST],
    ),
}
REPOSITORIES = {
    "Django below the root": (
        {**VENV, "requirements.txt": "", "src/manage.py": "", "src/a/tests.py": A_TEST}
        | workflow("python src/manage.py test --settings=ci --parallel 4"),
        ['cd src && PYTHONPATH="$PWD"/.. ../.venv/bin/python manage.py test --settings=ci'],
    ),
    "Poetry with a venv in the project": ({**PYTHON, "poetry.lock": 'name = "pytest"'}, [PYTEST]),
    "Poetry with none": (
        {"pyproject.toml": "", "poetry.lock": 'name = "pytest"', "test_a.py": A_TEST},
        ["poetry run python -m pytest -q"],
    ),
    "a member of a uv workspace": (
        {"pyproject.toml": "", "uv.lock": 'name = "pytest"\neditable = "api"', "api/pyproject.toml": ""}
        | {"api/test_a.py": A_TEST, **workflow({"run": "A=1 uv run pytest", "working-directory": "api"})},
        ["cd api && A=1 uv run python -m pytest -q"],
    ),
    "a package beside the root's own tests": (
        {**PYTHON, **node("web", scripts={"test": "node --test"}), **node("examples/a", scripts={"test": "ava"})},
        [PYTEST, "cd web && npm test"],
    ),
    "the part of a script that only tests": (
        installed("eslint", "jest", "playwright")
        | node(scripts={"test": "eslint . && npm run a && playwright test", "a": "jest", "lint": "eslint --fix ."}),
        ["npm run a"],
    ),
    "no watch mode, and no linter that is missing": (
        installed("jest") | node(scripts={"test": "cross-env TZ=UTC jest -i --watchAll", "lint": "absent-linter ."}),
        ["TZ=UTC npx jest -i"],
    ),
    "the scripts that the CI starts": (
        installed("jest")
        | node(scripts={"test:api": "jest api", "test:web": "jest web", "test:e2e": "jest e2e"})
        | workflow("npm ci", "npm run test:api", "npm run test:web", "npm run test:e2e", env={"MODE": "ci"}),
        ["MODE=ci npm run test:api", "MODE=ci npm run test:web"],
    ),
    "turbo, and the package that it leaves out": (
        installed("turbo", "jest")
        | node(tests=False, workspaces=["apps/*"], scripts={"test": "turbo run test --filter=!b"})
        | node("apps/a", name="a", scripts={"test": "jest"})
        | node("apps/b", name="b", scripts={"test": "jest"}),
        ["npm test -- --continue", "cd apps/b && npm test"],
    ),
    "pnpm, with the build that a package needs": (
        {**installed("jest", "tsc"), "pnpm-lock.yaml": "", "pnpm-workspace.yaml": "packages:\n  - 'p/*'\n"}
        | node(tests=False, scripts={"test": "pnpm -r test"})
        | node("p/app", scripts={"test": "jest", "build": "tsc"}, dependencies={"lib": "workspace:*"})
        | node("p/lib", tests=False, name="lib", main="dist/index.js", scripts={"build": "tsc"}),
        ["(cd p/lib && pnpm run build) && pnpm --no-bail -r test"],
    ),
    "each package, where one drives a browser": (
        installed("jest", "playwright")
        | node(tests=False, workspaces=["*"], scripts={"test": "npm test --workspaces"})
        | node("api", scripts={"test": "jest"})
        | node("web", scripts={"test": "playwright test"}),
        ["cd api && npm test"],
    ),
    "one runner for the workspace": (
        {**installed("vitest"), "vitest.config.ts": "projects: ['p/*']"}
        | node(tests=False, workspaces=["p/*"], scripts={"test": "vitest run"})
        | node("p/a", scripts={"test": "vitest run"}),
        ["npm test"],
    ),
    "Go modules": (
        {"go.mod": "", "a_test.go": GO_TEST, "sdk/go.mod": "", "sdk/a_test.go": GO_TEST, "android/build.gradle": ""}
        | workflow("go test -tags e2e ./...", "CGO_ENABLED=0 go test -race -short -tags fts5 ./..."),
        ["CGO_ENABLED=0 go test -short -tags=fts5 ./...", "go vet ./...", "cd sdk && go test ./..."],
    ),
    "a list of Go packages": (
        {"go.mod": "", "Makefile": "test:\n\tgo test $$(go list ./... | grep -v /e2e) -coverprofile c.out\n"},
        ["go test $(go list ./... | grep -v /e2e)", "go vet ./..."],
    ),
    "a runner behind a wrapper, and a package outside the workspace": (
        installed("c8", "mocha")
        | node(tests=False, workspaces=["p/*"], scripts={"test": "npm test --workspaces"})
        | node("p/a", scripts={"test": "c8 --reporter text mocha"})
        | node("tool", scripts={"test": "node --test"}),
        ["npm test", "cd tool && npm test"],
    ),
    "the build that tests import": (
        node(scripts={"test": "node --test", "build": "node b.js"}) | {"src/a.test.js": "require('../dist/a')"},
        ["npm run build && npm test"],
    ),
    "another language": (workflow("mix deps.get", "mix test", env={"MIX_ENV": "test"}), ["MIX_ENV=test mix test"]),
    "recipes that are no checks": (
        {"Makefile": "test:\n\tdocker run a\ncheck:\n\tfalse\nlint:\n\tblack .\ntypes:\n\tabsent-checker\n"},
        ["make check"],
    ),
}


@pytest.mark.parametrize(("files", "expected"), PYTHON_PROJECTS.values(), ids=PYTHON_PROJECTS)
def test_declared_tools_start_in_the_environment_that_is_here(surveyed, files, expected):
    assert commands(surveyed({**PYTHON, **files})) == expected


@pytest.mark.parametrize(("files", "expected"), REPOSITORIES.values(), ids=REPOSITORIES)
def test_every_package_is_tested_once(surveyed, files, expected):
    assert commands(surveyed(files)) == expected


def test_what_python_would_warn_of_in_a_projects_files_is_not_shown(surveyed, recwarn):
    surveyed({**PYTHON, **dict.fromkeys(("setup.py", "noxfile.py"), r'PATTERN = "\d"')})

    assert not [it for it in recwarn if "escape sequence" in str(it.message)]


def test_the_tests_that_no_check_runs_are_named(repo, surveyed):
    found = surveyed(
        {**PYTHON, "tests/e2e/test_b.py": A_TEST, "tests/fixtures/test_c.py": A_TEST, ".env.dist": ""}
        | node("web", scripts={"test": "playwright test"})
        | workflow("cp .env.dist .env", "pytest tests/unit")
    )

    lines = init(Repository.around(repo.root), InitOptions(), ask=None, files_needed=lambda _: [])

    assert found.unrun == ["tests/e2e", "web/src"]
    assert any("No check runs the tests in tests/e2e" in line for line in lines)


@pytest.mark.slow
def test_check_uses_what_is_declared_and_gets_past_a_linter_that_crashes(project):
    test = "import os, a\n\ndef test_a():\n    assert a.TWO == int(os.environ['TWO'])\n"
    project.write({"../bin/mypy": "#!/bin/sh\nexit 2\n"})
    project.env["PATH"] = f"{project.tmp / 'bin'}{os.pathsep}{project.env['PATH']}"
    files = {"a.py": "TWO = 2\n", "tests/unit/test_a.py": test, "tests/e2e/test_b.py": A_TEST}
    project.commit(files | workflow("TWO=2 pytest tests/unit", "mypy a.py"))

    project.write({"a.py": "TWO = 3\n"})
    broken = project.loopctl("check")
    project.write({"a.py": "TWO = 1 + 1\n"})
    harmless = project.loopctl("check")

    assert (broken.code, harmless.code) == (4, 0), (broken, harmless)
    assert "tests/e2e" in harmless.text and "types" in harmless.text
