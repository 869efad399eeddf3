"""Deal a program's test cases out: some are visible, some are the tester's, and the rest are in the truth alone."""

import ast
import json
import re

CHOICE_OF_PROGRAM = re.compile(r"if pytest\.use_correct:\n.*\nelse:\n +")
SLOW = "rosettacode"  # the correct levenshtein takes seconds on it, so only the truth has it


def deal(quixbugs, name, statuses, chance):
    """The visible test file and the tester's. `statuses` has each case's status with the bug, in the file's order."""
    head, tests = _head_and_tests(quixbugs, name)
    assert len(tests) == len(statuses), (name, statuses)
    order = [number for number, status in enumerate(statuses) if status != "skip" and SLOW not in tests[number]]
    chance.shuffle(order)
    # The loops need a visible case that fails.
    first = next(number for number in order if statuses[number] == "fail")
    order.sort(key=lambda number: number != first)
    return ["\n\n\n".join([head, *(tests[number] for number in sorted(order[hand::3]))]) + "\n" for hand in (0, 1)]


def _head_and_tests(quixbugs, name):
    """Each case as a function of its own, with its values written out."""
    source = CHOICE_OF_PROGRAM.sub("", (quixbugs / f"python_testcases/test_{name}.py").read_text())
    body = ast.parse(source).body
    tests = [node for node in body if isinstance(node, ast.FunctionDef) and node.name.startswith("test")]
    table = quixbugs / f"json_testcases/{name}.json"
    if not table.exists():
        return "\n".join(ast.unparse(node) for node in body if node not in tests), list(map(ast.unparse, tests))
    assertion, written = ast.unparse(tests[0].body[-1]), []
    for number, (inputs, expected) in enumerate(map(json.loads, table.read_text().splitlines()), 1):
        expected = list(map(tuple, expected)) if name == "hanoi" else expected  # as its test file does
        line = assertion.replace("expected", repr(expected)).replace("input_data[-1]", repr(inputs[-1]))
        written.append(f"def test{number}():\n    {line.replace('*input_data', ', '.join(map(repr, inputs)))}")
    return f"import pytest\nfrom python_programs.{name} import {name}", written
