"""Each bundled loop, run to its end with a scripted agent in place of a model."""

import json
import re
import shlex
from pathlib import Path

import pytest
import yaml

from loopctl.bundled import bundled_dir
from tests.support.history import SOLVE, commit_history, spec_of
from tests.support.toolchains import require

DONE = """\nsay '{"status": "done"}'"""
RIGHT = "def double(n):\n    return n * 2\n"
WRONG = "def double(n):\n    return n + 2\n"
FIX = "echo 'def double(n): return n * 2' > src/calc.py"
UNITTEST = "python -m unittest discover -s tests"
QUICK_TEST = "python -S -c 'from src.calc import double; assert double(2) == 4'"
SERVER = """
import http.server, os, time
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(float(open("slow").read()) * ("slow" in self.path))
        open("page.log", "a").write(self.path)
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + open("index.html", "rb").read())
http.server.HTTPServer(("127.0.0.1", int(os.environ["LOOP_PORT"])), Page).serve_forever()
"""


def calculator(project, source=RIGHT, number=2, **files):
    test = unittest_case(f"double({number})", number * 2)
    settings = "[pytest]\npythonpath = .\n"
    project.commit({"pytest.ini": settings, "src/calc.py": source, "tests/test_calc.py": test, **files})


def unittest_case(call, expected):
    """Where a loop needs cases, unittest gives them at a fifth of pytest's cost."""
    lines = ("import unittest", "from src import calc", "class T(unittest.TestCase):")
    return "\n".join([*lines, f"    def test_it(self): assert calc.{call} == {expected}", ""])


def add_case(call, expected):
    return f"printf %s {shlex.quote(unittest_case(call, expected))} > tests/test_new.py"


def run(project, name, *steps, item=None, passes_review="true", judge=None, **params):
    """The agent's Nth step is its Nth iteration. As a judge it passes every criterion if `passes_review` exits 0."""
    text = (bundled_dir("loops") / f"{name}.yaml").read_text()
    checks = yaml.safe_load(text)["verification"]["checks"]
    criteria = range(1, sum(len(check.get("judge", ())) for check in checks) + 1)
    good, bad = (
        shlex.quote(json.dumps({"verdicts": [{"criterion": n, "pass": ok, "evidence": "scripted"} for n in criteria]}))
        for ok in (True, False)
    )
    judge = judge or f'if {passes_review}; then echo {good}; else echo {bad}; fi > "$LOOP_RESULT"'
    maker = project.agent(*steps)["command"]
    agent = {"command": f'if [ "$LOOP_ROLE" = judge ]; then {judge}; else {maker}; fi'}
    text = text.replace("by: ${{ params.reviewer }}", f"by: {json.dumps({'command': judge})}")
    spec = project.tmp / f"{name}.yaml"
    spec.write_text(f"{text}agent: {json.dumps(agent)}\n")
    flags = [word for key, value in params.items() for word in ("-p", f"{key}={value}")]
    flags += ["--input", item] if item else []
    return project.loopctl("run", spec, "--json", "--max-iterations", len(steps), *flags)


def assert_ended(ran, state, kept, reverted=0):
    assert (ran.json["state"], ran.json["kept"], ran.json["reverted"]) == (state, kept, reverted), ran


def test_every_loop_lints_clean_and_has_a_test(project):
    project.commit({"README.md": "", "tests/test_a.py": ""})

    linted = project.loopctl("lint", "--strict", bundled_dir("loops"))
    loops = project.loopctl("library", "--json").json

    assert linted.code == 0, linted
    assert {loop["level"] for loop in loops} == {1, 2, 3, 4, 5}
    assert [loop["name"] for loop in loops if f"test_{loop['name'].replace('-', '_')}" not in globals()] == []
    page = (Path(__file__).parents[2] / "docs/library.md").read_text()
    listed = re.findall(r"^\| `([a-z-]+)` \| (\d) \|", page, re.MULTILINE)
    assert len(loops) >= 15 and dict(listed) == {loop["name"]: str(loop["level"]) for loop in loops}


def test_fix_tests(project):
    calculator(project, WRONG, 3)
    assert_ended(run(project, "fix-tests", FIX), "success", 1)


def test_fix_ci(project):
    calculator(project, "def double(n):\n    return n\n", **{".github/workflows/ci.yml": "on: push\n"})
    ran = run(project, "fix-ci", f"rm -rf .github; {FIX}", FIX, test=QUICK_TEST)
    assert_ended(ran, "success", 1, 1)


def test_raise_coverage(project):
    calculator(project, f"{RIGHT}def half(n):\n    n /= 2\n    return n\n")
    project.env["PYTEST_PLUGINS"] = "pytest_cov.plugin"
    ran = run(project, "raise-coverage", FIX, add_case("half(4)", 2), test=QUICK_TEST)
    assert_ended(ran, "success", 1, 1)


def test_fix_lint(project):
    require("ruff")
    calculator(project, f"import os\nimport re\n{RIGHT}", **{"ruff.toml": "lint.select = ['F']\n"})
    silence = "echo '# ruff: noqa' > new; git show HEAD:src/calc.py >> new; mv new src/calc.py"
    one = "grep -v os src/calc.py > new; mv new src/calc.py"
    assert_ended(run(project, "fix-lint", silence, one, FIX, test=QUICK_TEST), "success", 2, 1)


@pytest.mark.slow
def test_fix_types(project):
    require("mypy")
    calculator(project, f"{RIGHT}A: int = ''\nB: str = 1\n")
    mypy = f"mypy --cache-dir {project.tmp}/mypy src"
    ran = run(project, "fix-types", "echo 'def (' > src/calc.py", FIX, types=mypy, test=QUICK_TEST)
    assert_ended(ran, "success", 1, 1)


def test_fix_bug(project):
    calculator(project, WRONG)
    step = f"{FIX}; {add_case('double(5)', 10)}{DONE}"
    assert_ended(run(project, "fix-bug", step, item="double(5) gives 7", test=UNITTEST), "success", 1)
    assert "double(5) gives 7" in project.prompt(1)


def test_cure_flaky_test(project):
    every_other_time = f"rm {project.tmp}/coin 2>/dev/null || {{ touch {project.tmp}/coin; exit 1; }}\n"
    calculator(project, **{"src/job.sh": every_other_time, "tests/job_test.sh": "sh src/job.sh\n"})
    params = {"flaky": "sh tests/job_test.sh", "file": "tests/job_test.sh", "runs": 4, "test": QUICK_TEST}
    gut, cure = "echo : > tests/job_test.sh", "echo : > src/job.sh"
    assert_ended(run(project, "cure-flaky-test", gut, cure, **params), "success", 1, 1)


def test_speed_up(project):
    calculator(project, **{"src/cost": "100\n"})
    steps = ("echo 99 > src/cost", "echo 50 > src/cost")
    ran = run(project, "speed-up", *steps, benchmark="cat src/cost", path="src", test=QUICK_TEST)
    assert_ended(ran, "improved", 1, 1)


def web_site(project):
    require("curl")
    project.commit({"index.html": "Shpo\n", "slow": "0.3\n", "serve.py": SERVER, "check.sh": "test -s index.html\n"})
    return {"start": "python -S serve.py", "test": "sh check.sh"}


@pytest.mark.slow
def test_find_bugs(project):
    params = web_site(project) | {"test": "python -m unittest"}
    test = "import os, unittest, urllib.request as u\n@unittest.skipUnless(os.getenv('LOOP_PORT'), 'no product')\n"
    test += "class T(unittest.TestCase):\n    def test_title(self):\n"
    test += "        assert b'Shop' in u.urlopen('http://127.0.0.1:' + os.environ['LOOP_PORT']).read()\n"
    project.commit({"test_old.py": test.replace("Shop", "Sh")})
    finds = f"! curl -s 127.0.0.1:$LOOP_PORT | grep Shpo || printf %s {shlex.quote(test)} > test_page.py"
    steps = (
        f"if [ $LOOP_ROLE = tester ]; then {finds}; else {work}; fi{DONE}" for work in (":", "echo Shop > index.html")
    )
    ran = run(project, "find-bugs", *steps, ":", **params)
    assert_ended(ran, "success", 1)
    assert project.git("diff", "--name-only", "main", ran.json["branch"]).split() == ["index.html", "test_page.py"]


@pytest.mark.slow
def test_polish_page(project):
    params = web_site(project) | {"screenshot": '(printf GIF89a; curl -s "$URL") > "$FILE"'}
    verdicts = ", ".join(f'{{"criterion": {number}, "better": "\'$best\'"}}' for number in range(1, 5))
    judge = 'best=A; grep -q Shop "$LOOP_PICTURES"/B1.gif && best=B; '
    judge += f"""echo '{{"verdicts": [{verdicts}]}}' > $LOOP_RESULT"""
    ran = run(project, "polish-page", "echo Shop > index.html", judge=judge, **params)
    assert_ended(ran, "improved", 1)
    assert sorted(Path(it).name for it in ran.json["artifacts"]) == ["desktop.png"] * 2 + ["phone.png"] * 2
    ran = run(project, "polish-page", ":", judge=judge, **params | {"screenshot": "no-such-browser"})
    assert (ran.json["state"], ran.json["agent_calls"]) == ("error", 0) and "no-such-browser" in ran.json["reason"], ran


@pytest.mark.slow
def test_speed_up_pages(project):
    params = web_site(project) | {"pages": "/ /slow?a=1&b=*", "milliseconds": 200}
    assert_ended(run(project, "speed-up-pages", "echo 0 > slow", **params), "success", 1)


def test_shrink_bundle(project):
    build = "rm -rf dist; mkdir dist; cat src/*.js > dist/app.js"
    project.commit({".gitignore": "dist\n", "src/app.js": "run()\n", "src/unused.js": str(list(range(99)))})
    ran = run(project, "shrink-bundle", "rm -f src/unused.js", build=build, test="grep -q run src/app.js")
    assert_ended(ran, "improved", 1)


def test_lower_loss(project):
    fit = "awk '{ w = 0; for (i = 0; i < 9; i++) w += $1 * (GOAL - w); print (GOAL - w) ^ 2 }' rate"
    project.commit({"rate": "0.01\n"})
    params = {"validate": fit.replace("GOAL", "3"), "final": fit.replace("GOAL", "4"), "path": "rate"}
    assert_ended(run(project, "lower-loss", "echo 2.5 > rate", "echo 0.2 > rate", **params), "improved", 1, 1)


def test_upgrade_dependencies(project):
    """`outdated` prints what `npm outdated --parseable` does, which would ask a registry."""
    project.commit({".gitignore": "node_modules\n", "package.json": '{"dependencies": {"left": "1.0.0"}}'})
    line = "/app/node_modules/left:left@1.0.0:left@1.0.0:left@2.0.0:app"
    params = {
        "setup": "mkdir -p node_modules && cp package.json node_modules/state",
        "outdated": f"if grep -q 1.0.0 node_modules/state; then echo {line}; exit 1; fi",
        "test": "grep -q left node_modules/state",
    }
    upgrade = """echo '{"dependencies": {"left": "2.0.0"}}' > package.json"""
    assert_ended(run(project, "upgrade-dependencies", "echo {} > package.json", upgrade, **params), "success", 1, 1)


def test_finish_migration(project):
    calculator(project, **{"src/a.py": "old_log(1)\n", "src/b.py": "old_log(2)\n"})
    steps = ("echo 'log(1)' > src/a.py", "test ! -f src/b.py || mv src/b.py src/c.py", "echo 'log(2)' > src/b.py")
    ran = run(project, "finish-migration", *steps, old=r"old_log\(", new="Call log().", path="src", test=QUICK_TEST)
    assert_ended(ran, "success", 2, 1)


def test_simplify(project):
    calculator(project, f"{RIGHT}def unused():\n    a = 1\n    b = 2\n    return a + b\n")
    crammed = "printf 'def double(n): return n * 2\\ndef unused(): a = 1; return a + 2\\n' > src/calc.py"
    review = "! grep -q ';' src/calc.py"
    ran = run(project, "simplify", crammed, FIX, passes_review=review, path="src", test=QUICK_TEST)
    assert_ended(ran, "improved", 1, 1)


def test_build_feature(project):
    calculator(project)
    step = f"echo 'def half(n): return n / 2' >> src/calc.py; {add_case('half(4)', 2)}{DONE}"
    assert_ended(run(project, "build-feature", step, item="Add half().", test=UNITTEST), "success", 1)


def test_work_through_plan(project):
    calculator(project, **{"PLAN.md": "- [ ] Add a\n- [ ] Add b\n"})
    ran = run(project, "work-through-plan", f"touch a{DONE}", f"touch b{DONE}", plan="PLAN.md", test=QUICK_TEST)
    assert_ended(ran, "success", 2)
    assert project.git("show", f"{ran.json['branch']}:PLAN.md").count("[x]") == 2


def test_build_prd(project):
    calculator(project, **{"PRD.md": "half(n) gives half of n.\n"})
    step = f"""if [ "$LOOP_ROLE" = maker ]; then echo 'def half(n): return n / 2' >> src/calc.py{DONE}
    else {add_case("half(4)", 2).replace("test_new", "test_new$LOOP_ITERATION$$")}; fi"""
    ran = run(project, "build-prd", step, ":", prd="PRD.md", test=UNITTEST)
    assert_ended(ran, "success", 1)
    assert "acceptance" in ran.json["proof"] and "gives half of n" in project.prompt(1)


def test_second_review(project):
    calculator(project)
    steps = (f"touch draft{DONE}", f"touch answer{DONE}")
    ran = run(project, "second-review", *steps, item="Add an answer.", passes_review="test -f answer", test=QUICK_TEST)
    assert (ran.json["state"], ran.json["level"], ran.json["iterations"]) == ("success", 4, 2), ran


def test_mend_docs(project):
    calculator(project, **{"README.md": "It adds two.\n"})
    steps = (f"echo '# Doubles' > src/note{DONE}", f"echo It doubles. > README.md{DONE}")
    assert_ended(run(project, "mend-docs", *steps, test=QUICK_TEST), "success", 1, 1)


def test_update_changelog(project):
    project.commit({"CHANGELOG.md": "# Unreleased\n"})
    assert_ended(run(project, "update-changelog", "false"), "no_op", 0)
    project.commit({"colour": ""}, "Add colour")
    assert_ended(run(project, "update-changelog", f"echo '- Colour.' >> CHANGELOG.md{DONE}"), "success", 1)
    assert "Add colour" in project.prompt(1)


def test_fix_production_error(project):
    calculator(project, WRONG)
    project.write({"../errors": "double(5) gave 7\n"})
    params = {"errors": f"grep . {project.tmp}/errors", "gone": f"test -f {project.tmp}/live || exit 75", "wait": 0}
    step = f"{FIX}; {add_case('double(5)', 10)}{DONE}"
    assert_ended(run(project, "fix-production-error", step, test=UNITTEST, **params), "waiting", 1)
    project.write({"../live": ""})
    assert_ended(project.loopctl("resume", "--json"), "success", 1)


def test_change_with_approval(project):
    calculator(project)
    ran = run(project, "change-with-approval", f"touch drop.sql{DONE}", item="Drop the table.", test=QUICK_TEST)
    assert_ended(ran, "waiting", 1)
    assert_ended(project.loopctl("approve", "--json"), "success", 1)


@pytest.mark.slow
def test_improve_loop(project):
    """The inner agent can redo the older commit once its skill has a hint, and never sees the answer."""
    commit_history(project, "ab", **{"skill.md": "Be brief.\n"})
    seen = project.tmp / "seen"
    look = f'echo "$LOOPCTL_SANDBOXED" $(cat {project.root}/b.txt ~/loopctl-work/*/*/b.txt) >> {seen}\n'
    work = f'{look}grep -q "hint-$name" "$LOOP_PROMPT_FILE" && {SOLVE}'
    spec = spec_of(project, "inner", work, skills=["skill.md"], stop={"max_iterations": 1})
    ran = run(project, "improve-loop", "echo hint-a > skill.md" + DONE, spec=spec, skill="skill.md", commits=2)
    assert_ended(ran, "improved", 1)
    assert [(it["gain"], it["climbed_gain"]) for it in ran.json["sealed"]] == [(0, 1)]
    words = seen.read_text().split()
    if {"bubblewrap", "namespaces"} & {*words}:  # Landlock hides nothing in the temporary folder, where this all lies
        assert "b" not in words
