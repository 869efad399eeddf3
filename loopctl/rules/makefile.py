"""What make would run for a target, as far as reading the Makefile can tell."""

import re
from collections.abc import Sequence

NAMES = ("GNUmakefile", "makefile", "Makefile")  # in the order that make tries them
_VARIABLE = re.compile(r"^(?:export\s+)?(\w+)\s*[:?+]*=\s*(.*)$", re.MULTILINE)
_RULE = re.compile(r"^([^\s#:=][^:=\n]*)::?(?!=)([^;\n]*)(?:;(.*))?((?:\n(?:\t.*|#.*|if.*|else.*|endif.*|$))*)", re.M)


def includes(text: str) -> list[str]:
    return [name for names in re.findall(r"^[-s]?include\s+(.*)$", text, re.MULTILINE) for name in names.split()]


def recipe_lines(text: str, targets: Sequence[str]) -> list[str]:
    """Of the targets, or else of the first one, and of all that they depend on."""
    text = text.replace("\r", "").replace("\\\n", " ")
    values = {"MAKE": "make", "CURDIR": ".", **dict(_VARIABLE.findall(text))}
    for _ in range(3):  # variables within variables
        text = re.sub(r"(?<!\$)\$[({](\w+)[)}]", lambda found: values.get(found[1], found[0])[:1000], text)
    rules = [(names.split(), needs.split(), f"{first}\n{rest}") for names, needs, first, rest in _RULE.findall(text)]
    wanted = list(targets) or next((names[:1] for names, _, _ in rules if not names[0].startswith(".")), [])
    lines = []
    for target in wanted:
        for names, needs, recipe in rules:
            if target in names:
                wanted += [need for need in needs if need not in wanted]
                lines += [line.lstrip("\t @+-").replace("$$", "$") for line in recipe.splitlines() if line.strip()]
    return lines
