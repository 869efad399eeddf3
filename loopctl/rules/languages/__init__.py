"""What each language's runners take for tests and for settings."""

from loopctl.rules.languages.base import Language
from loopctl.rules.languages.cmake import CMake
from loopctl.rules.languages.cpp import Cpp
from loopctl.rules.languages.django import Django
from loopctl.rules.languages.go import Go
from loopctl.rules.languages.javascript import JavaScript
from loopctl.rules.languages.jvm import Jvm
from loopctl.rules.languages.php import Php
from loopctl.rules.languages.python import Python
from loopctl.rules.languages.ruby import Ruby
from loopctl.rules.languages.rust import Rust
from loopctl.rules.languages.shell import ShellScripts

LANGUAGES: tuple[Language, ...] = (
    Python(),
    JavaScript(),
    Go(),
    Rust(),
    ShellScripts(),
    Ruby(),
    Php(),
    Jvm(),
    Cpp(),
    CMake(),
    Django(),
)


def language_of(path: str) -> Language | None:
    """Of a code file."""
    return next((language for language in LANGUAGES if path.endswith(language.suffixes)), None)
