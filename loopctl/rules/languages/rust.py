"""Rust: `cargo test` and clippy. Tests live in files of their own, and also among the source."""

import re
from collections.abc import Mapping
from typing import Any

from loopctl.rules.languages import rust_imports, rust_items
from loopctl.rules.languages.base import ADD_ONLY, Language, Layout, picked
from loopctl.rules.languages.syntax import parse
from loopctl.rules.outline import Part
from loopctl.rules.trees import TreePair
from loopctl.workspace.change import FileChange

_KEYS = (
    "test bench lints lib.test lib.doctest lib.harness package.autotests package.autobenches profile.test"
    " profile.dev.debug-assertions profile.dev.overflow-checks workspace.default-members workspace.lints"
)
_ASSERT = r"(?:r#)?((?:debug_)?assert(?:_eq|_ne)?|panic)\b"
_GAP = r"(?:\s|//.*\n|/\*[^*]*\*+(?:[^/*][^*]*\*+)*/)*"
_OWN_ASSERT = re.compile(rf"(?:\bmacro_rules{_GAP}!{_GAP}|\bas\b{_GAP}(?=[\w#]+\s*[;,}}])){_ASSERT}")


class Rust(Language):
    suffixes = (".rs",)
    test_name = re.compile(r"(^|/)(tests?|[^/]*_tests?)\.rs$|(^|/)benches/")
    settings_name = re.compile(
        r"(^|/)(\.cargo/config(\.toml)?|rust-toolchain(\.toml)?|\.?(clippy|rustfmt|tarpaulin)\.toml|nextest\.toml)$"
    )
    uses_tree_sitter = True
    manifests = ("Cargo.toml",)
    has_tests_in_source = True

    def outline(self, path: str, source: bytes) -> list[Part]:
        return rust_items.parts(parse(path, source))

    follow_moves = staticmethod(rust_imports.follow_moves)
    graft_tests = staticmethod(rust_items.graft_tests)

    def frozen_settings(self, name: str, source: str) -> Mapping[str, Any]:
        import tomllib

        manifest = tomllib.loads(source)
        frozen = picked(manifest, *_KEYS.split())
        for kind in ("bin", "example"):
            for target in manifest[kind] if isinstance(manifest.get(kind), list) else ():
                for key, value in picked(target, "test", "harness").items():
                    frozen[f"{key} of the {kind} `{target.get('name')}`"] = value
        return frozen

    def objection(self, file: FileChange, trees: TreePair, layout: Layout) -> str | None:
        path = file.path
        if not path.endswith(".rs"):
            return super().objection(file, trees, layout)
        old, new = trees.base.read(path) or b"", trees.now.read(path) or b""
        macros = [set(_OWN_ASSERT.findall(source.decode(errors="replace"))) for source in (old, new)]
        if added := macros[1] - macros[0]:
            return f"{path} redefines `{min(added)}!`, which the tests rely on"
        if trees.is_test_file(path) or (b"test" not in old and b"```" not in old):
            return None
        harm = rust_items.harm_to_tests(old, new)
        if harm and rust_items.harm_to_tests(self.follow_moves(path, trees), new):
            return f"The edit of {path} {self.explained(harm, path, old, new)}. {ADD_ONLY}"
        return None
