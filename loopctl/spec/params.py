"""Params: their values, and how `${{ params.NAME }}` is filled in."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from loopctl.errors import UsageError
from loopctl.spec.model import KeyPath
from loopctl.spec.quoting import quoted_after
from loopctl.spec.values import spelling
from loopctl.spec.words import did_you_mean
from loopctl.text import one_line

REFERENCE = re.compile(r"\$\{\{ *params\.([A-Za-z_][A-Za-z0-9_-]*) *\}\}")


def parse_assignments(assignments: Sequence[str]) -> dict[str, str]:
    given = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals or not name.strip():
            raise UsageError(f"-p takes NAME=VALUE, not `{one_line(assignment)}`.", "For example: -p path=src")
        given[name.strip()] = value
    return given


def declared_params(document: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    params = document.get("params")
    entries = params.items() if isinstance(params, Mapping) else ()
    return {name: entry if isinstance(entry, Mapping) else {} for name, entry in entries if not name.startswith("x-")}


def param_values(document: Mapping[str, Any], given: Mapping[str, str]) -> dict[str, str]:
    """The defaults, and over them what was given. A required param that is not given is left out."""
    declared = declared_params(document)
    return {**{name: spelling(entry["default"]) for name, entry in declared.items() if "default" in entry}, **given}


def require_params(document: Mapping[str, Any], given: Mapping[str, str]) -> None:
    declared = declared_params(document)
    for name in given:
        if name not in declared:
            known = f"Its params are {', '.join(declared)}." if declared else "It takes no params."
            raise UsageError(f"The spec has no param `{name}`.", did_you_mean(name, declared) or known)
    if missing := [name for name, entry in declared.items() if "default" not in entry and name not in given]:
        described = ", ".join(_described(name, declared[name]) for name in missing)
        flags = " ".join(f"-p {name}=VALUE" for name in missing)
        raise UsageError(f"The spec needs a value for the param{'s' * (len(missing) > 1)} {described}.", f"Add {flags}")


def _described(name: str, entry: Mapping[str, Any]) -> str:
    description = one_line(str(entry.get("description", ""))).rstrip(".")
    return f"`{name}` ({description})" if description else f"`{name}`"


def fill(template: str, values: Mapping[str, str], *, is_command: bool = False) -> str:
    """Fill in each reference that has a value, in one pass: a value is never read as a template."""
    if whole := REFERENCE.fullmatch(template.strip()):
        return values.get(whole[1], template)

    def value_of(found: re.Match[str]) -> str:
        if found[1] not in values:
            return found[0]
        if not is_command:
            return values[found[1]]
        return quoted_after(REFERENCE.sub("-", template[: found.start()]), values[found[1]])

    return REFERENCE.sub(value_of, template)


def templates(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """Each text of a document in which a param can be used and `${{` occurs."""
    if isinstance(value, str):
        if "${{" in value:
            yield path, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            if not key.startswith("x-") and (path or key != "params"):
                yield from templates(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from templates(item, (*path, index))
