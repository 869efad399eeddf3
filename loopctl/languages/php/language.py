"""PHP as a `Language`."""

import json
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING

from loopctl.languages.base import option_values
from loopctl.languages.declarations import ClassesOfTests
from loopctl.languages.layout import Layout, Scripts
from loopctl.languages.manifests import Sections, picked
from loopctl.languages.php.toolchain import survey_php
from loopctl.languages.probes import link_probe
from loopctl.languages.syntax import Node, field_text
from loopctl.workspace.trees import Tree, within

if TYPE_CHECKING:
    from loopctl.languages.install import Install

_OWN_SETTINGS = ("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")
_KEYS = {"scripts": "composer", "autoload-dev.files": "", "config.bin-dir": "", "config.vendor-dir": ""}


class Php(ClassesOfTests):
    grammars = MappingProxyType({"": "tree_sitter_php.language_php"})
    project_files = ("composer.json",)
    reaches_others = re.compile(
        r"function\s+(setUp\w*|assert\w+|run\w*|onNotSuccessfulTest|__construct)\b|(@|#\[)[bB]efore"
        r"|^(exit|die|return|use \w|register_shutdown_function|ini_set)"
    )

    def test_name_of(self, function: Node, head: str) -> str | None:
        name = field_text(function, "name")
        return name if name.startswith("test") or re.search(r"@test\b|[\[\\ ]Test[\],]", head) else None

    def sections(self, path: str, source: str, layout: Layout) -> Sections:
        return picked(json.loads(source), (key for key, tools in _KEYS.items() if layout.tools.may_run(tools)))

    def add_to_layout(self, base: Tree, scripts: Scripts, layout: Layout) -> None:
        for folder, words in scripts.invocations:
            if self.is_run_by(words):
                named = [within(folder, path) for path in option_values(words, "-c", "--configuration", "--bootstrap")]
                texts = (base.text(path) for path in (*named, *(within(folder, name) for name in _OWN_SETTINGS)))
                loaded = re.findall(r"""\bbootstrap\s*=\s*["']([^"']+)""", "".join(texts))
                # A bootstrap among the source, such as the project's autoloader, may have to change with it.
                layout.settings |= {*named, *(within(folder, path) for path in loaded if "test" in path.lower())}

    def probes(self, runners: Collection[str], folder: Path, env: Mapping[str, str], commands: str) -> dict[str, str]:
        """Every PHP of the command loads ours first, which asks PHPUnit for its JUnit report."""
        (folder / "loopctl.ini").write_text('auto_prepend_file="${LOOPCTL_PHP_CASES}/phpunit.php"\n')
        link_probe(Path(__file__).with_name("probe.php"), folder / "phpunit.php")
        # An empty entry stands for the folder that PHP was built with.
        return {
            "PHP_INI_SCAN_DIR": f"{env.get('PHP_INI_SCAN_DIR', '')}{os.pathsep}{folder}",
            "LOOPCTL_PHP_CASES": str(folder),
        }

    def installs(self, tree: Tree) -> "list[Install]":
        from loopctl.languages.php.installs import installs

        return installs(tree, self.row)

    toolchain = staticmethod(survey_php)
