"""What `loopctl check` keeps between calls. Each entry is named by a digest of all that it depends on."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from loopctl.text import digest
from loopctl.workspace.repository import Repository

_LIFE_SECONDS = 24 * 3600  # a result may also depend on what no key can hold, such as the date


def remembered_dir(repository: Repository) -> Path:
    return repository.state_dir / "check"


class Remembered:
    def __init__(self, repository: Repository, *key: object) -> None:
        self._file = remembered_dir(repository) / f"{digest(key)[:32]}.json"

    def read(self) -> Any:
        """None if there is none, or it is old or damaged."""
        with suppress(OSError, ValueError):
            if 0 <= time.time() - self._file.stat().st_mtime < _LIFE_SECONDS:
                return json.loads(self._file.read_bytes())
        return None

    def write(self, value: Any) -> None:
        with suppress(OSError):  # the next call is then only slower
            self._file.parent.mkdir(parents=True, exist_ok=True)
            draft = self._file.with_suffix(f".{os.getpid()}")
            draft.write_text(json.dumps(value), encoding="utf-8")
            draft.replace(self._file)
            for old in self._file.parent.iterdir():
                if time.time() - old.stat().st_mtime > _LIFE_SECONDS:
                    old.unlink()
