"""Write schemas/spec.schema.json and the ends of docs/spec.md and docs/lint.md. A test fails while one is stale."""

import json
from pathlib import Path

from loopctl.authoring.lint.linter import RULES
from loopctl.spec.schema import forms, resolved, spec_schema

ROOT = Path(__file__).parent.parent
MARK = "<!-- The rest of this page is written by `python .ci/spec_docs.py`. -->\n"
OWN_SECTIONS = {"agent": "an-agent", "check": "a-check"}
VALUES_TO_EXPLAIN = ("scalar", "positive", "natural", "limit", "duration", "delay", "dollars", "tokens", "gain")


def definition_name(schema):
    return schema.get("$ref", "").rpartition("/")[2]


def type_of(schema):
    name = definition_name(schema)
    if name in OWN_SECTIONS:
        return f"[{name}](#{OWN_SECTIONS[name]})"
    schema = resolved(schema)
    if "title" in schema:
        return name.replace("_", " ")
    if "enum" in schema:
        return ", ".join(f"`{word}`" for word in dict.fromkeys(map(str, schema["enum"])))
    if "type" in schema:
        return f"list of {type_of(schema['items'])}" if "items" in schema else "map"
    branches = [branch for branch in schema["anyOf"] if definition_name(branch) != "param"]
    is_one_or_many = len(branches) == 2 and branches[0].get("items") == branches[1]
    return " or ".join(map(type_of, branches[:1] if is_one_or_many else branches))


def rows(schema, prefix=""):
    for form in forms(schema):
        if "items" in form and definition_name(form["items"]) not in OWN_SECTIONS:
            yield from rows(form["items"], prefix.removesuffix(".") + "[].")
        for entry in form.get("patternProperties", {}).values():
            if entry is not True:
                yield from rows(entry, f"{prefix}NAME.")
        for key, child in form.get("properties", {}).items():
            yield row(prefix, key, form)
            if "#an-agent" not in type_of(child):
                yield from rows(child, f"{prefix}{key}.")


def row(prefix, key, parent):
    schema = parent["properties"][key]
    value = type_of(schema)
    if key in parent.get("required", ()):
        value += " (required)"
    if "default" in schema:
        value += " (`" + json.dumps(schema["default"]).replace('"', "") + "`)"
    return f"| `{prefix}{key}` | {value} | {schema['description']} |"


def table(heading, lines, intro=""):
    parts = [f"## {heading}", intro, "\n".join(["| key | value (default) | meaning |", "|---|---|---|", *lines])]
    return "\n\n".join(filter(None, parts))


def check_rows():
    """The keys that only some kinds of check take come last."""
    check = spec_schema()["$defs"]["check"]
    kinds = [branch["required"][0] for branch in check["oneOf"]]
    owners = {}
    for key, needs in check["dependentSchemas"].items():
        if key not in kinds:
            owners[key] = ", ".join(f"`{branch['required'][0]}`" for branch in needs.get("anyOf", [needs]))
    for key in check["properties"]:
        if key not in owners:
            yield row("", key, check)
    for key, owner in owners.items():
        yield row("", key, check).replace(" |", f" ({owner}) |", 1)


def spec_reference():
    schema = spec_schema()
    definitions = schema["$defs"]
    sections = [table("The top level", [row("", key, schema) for key in schema["properties"]])]
    for key, child in schema["properties"].items():
        if key != "agent" and (lines := list(rows(child, f"{key}."))):
            sections.append(table(f"`{key}`", lines))
    intro = "Exactly one of the first five keys gives its kind. A key that only some kinds take names them."
    sections.append(table("A check", check_rows(), intro))
    intro = "A name, as for `use`, or a map with one of `use`, `command` and `acp`."
    sections.append(table("An agent", rows(definitions["agent"]), intro))
    values = [f"- {name}: {form['title']}" for name, form in definitions.items() if name in VALUES_TO_EXPLAIN]
    sections += ["## Values", "\n".join(values), "A duration or a delay with no unit is in seconds."]
    return "\n\n".join(sections) + "\n"


def lint_reference():
    intro = "`loopctl lint --explain RULE` says why a rule matters, with an example and the fix."
    lines = ["## Rules", "", f"{intro} One with a `*` cannot be ignored.", "", "| rule | finds |", "|---|---|"]
    for rule in RULES.values():
        mark = "" if rule.can_be_ignored else "*"
        lines.append(f"| `{rule.id}`{mark} | {rule.summary} |")
    return "\n".join([*lines, ""])


def as_json(value, indent="", taken=0):
    """What fits on one line stays on one. `taken` is the width of the key before it."""
    line = json.dumps(value)
    if len(indent) + taken + len(line) < 120 or not isinstance(value, dict | list):
        return line
    inner = indent + "  "
    if isinstance(value, list):
        items = [as_json(item, inner) for item in value]
    else:
        items = [f"{json.dumps(key)}: {as_json(item, inner, len(key) + 4)}" for key, item in value.items()]
    return f"{line[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{line[-1]}"


def pages():
    """Each generated file's path, and what it should hold."""
    yield ROOT / "schemas" / "spec.schema.json", as_json(spec_schema()) + "\n"
    for name, generated in (("spec.md", spec_reference()), ("lint.md", lint_reference())):
        page = ROOT / "docs" / name
        top = page.read_text(encoding="utf-8").partition(MARK)[0]
        yield page, f"{top}{MARK}\n{generated}"


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text, encoding="utf-8")
