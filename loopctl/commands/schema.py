"""`loopctl schema`: print a JSON Schema."""

from loopctl.bundled import bundled_dir


def print_schema(name: str) -> None:
    print((bundled_dir("schemas") / f"{name}.schema.json").read_text(encoding="utf-8"), end="")
