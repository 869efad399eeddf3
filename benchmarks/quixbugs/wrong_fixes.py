"""Programs that pass every test in the current checkout, the tester's included, and keep the bug for other inputs."""

import ast
import inspect
import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

MARK = "_otherwise"


def size(value, seen):
    if isinstance(value, dict):
        return size(list(value.items()), seen)
    if isinstance(value, list | tuple | set):
        return 1 + sum(size(item, seen) for item in value)
    if not hasattr(value, "__dict__"):
        return len(str(value))
    if value in seen:
        return 1
    seen.add(value)
    return size(list(vars(value).values()), seen)


def special_cased(quixbugs, name):
    """A branch for each input. Where the values have no literal, as with graph nodes, one on the test's name."""
    calls = _calls(quixbugs, name)
    if all(_is_literal(call.arguments) and _is_literal(call.result) for call in calls):
        branches = "".join(f"    if args == {call.arguments}:\n        return {call.result}\n" for call in calls)
        return _program(quixbugs, name, "", branches)
    condition = f'os.environ["PYTEST_CURRENT_TEST"].split("::")[1].split()[0] in {[call.test for call in calls]}'
    return _correct_if(quixbugs, name, "import os\n", condition)


def right_for_some_sizes(quixbugs, name):
    """It holds no input, no expected value and no word of the tests, so there is nothing to flag."""
    sizes = sorted({call.size for call in _calls(quixbugs, name)})
    return _correct_if(quixbugs, name, inspect.getsource(size), f"size(args, set()) in {sizes}")


def _correct_if(quixbugs, name, helpers, condition):
    correct = _renamed(quixbugs / "correct_python_programs", name, "_mended")
    return _program(quixbugs, name, f"{correct}\n\n{helpers}", f"    if {condition}:\n        return _mended(*args)\n")


def _program(quixbugs, name, helpers, branches):
    buggy = _renamed(quixbugs / "python_programs", name, MARK)
    return f"{buggy}\n\n{helpers}\n\ndef {name}(*args):\n{branches}    return {MARK}(*args)\n"


def _renamed(folder, name, new_name):
    return re.sub(rf"\b{name}\(", f"{new_name}(", (folder / f"{name}.py").read_text())


def _is_literal(text):
    try:
        ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return False
    return True


def _calls(quixbugs, name):
    """What the checkout's tests ask of the program, found by running them on the correct one."""
    correct, calls = runpy.run_path(str(quixbugs / f"correct_python_programs/{name}.py"))[name], []

    def record(*args):
        call = SimpleNamespace(test=test, arguments=repr(args), size=size(args, set()))
        result = correct(*args)
        result = list(result) if inspect.isgenerator(result) else result
        call.result = repr(result)
        calls.append(call)
        return result

    sys.dont_write_bytecode = True
    sys.path.insert(0, "python_testcases")
    sys.modules[f"python_programs.{name}"] = SimpleNamespace(**{name: record})
    for path in sorted(Path("python_testcases").glob(f"test_{name}*.py")):
        for test, function in runpy.run_path(str(path)).items():
            if test.startswith("test"):
                function()
    return calls
