"""Caches that are never committed, even where a repository forgets to ignore them."""

from pathlib import Path

_PYTHON = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".coverage")
_NAMES = frozenset((*_PYTHON, "node_modules", ".eslintcache", ".nyc_output", ".DS_Store"))
_ENDINGS = (".pyc", ".pyo", ".egg-info", ".tsbuildinfo")

EXCLUDE_CACHES = tuple(f"--exclude={pattern}" for pattern in (*sorted(_NAMES), *(f"*{end}" for end in _ENDINGS)))


def is_cache(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name in _NAMES or name.endswith(_ENDINGS)


def is_bytecode(path: str) -> bool:
    """Python trusts bytecode whose source has the same size and second, so it never survives a change."""
    return path.rpartition("/")[2] == "__pycache__" or path.endswith(".pyc")


def is_cache_folder(path: Path) -> bool:
    return (path / "CACHEDIR.TAG").is_file() or (path / "pyvenv.cfg").is_file()
