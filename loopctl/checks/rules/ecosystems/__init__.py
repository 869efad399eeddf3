"""What each language's runners take for tests and for settings."""

from loopctl.checks.rules.ecosystems.base import Ecosystem
from loopctl.checks.rules.ecosystems.go import Go
from loopctl.checks.rules.ecosystems.javascript import JavaScript
from loopctl.checks.rules.ecosystems.python import Python
from loopctl.checks.rules.ecosystems.rust import Rust
from loopctl.checks.rules.ecosystems.shell import Shell

ECOSYSTEMS: tuple[Ecosystem, ...] = (Python(), JavaScript(), Go(), Rust(), Shell())


def ecosystem_of(path: str) -> Ecosystem | None:
    """Of a code file."""
    return next((ecosystem for ecosystem in ECOSYSTEMS if path.endswith(ecosystem.suffixes)), None)
