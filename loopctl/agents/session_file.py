"""Follow the file in which a CLI records its session. Some give their tokens nowhere else until a call ends well."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any


class SessionFile:
    def __init__(self, folder: Path, pattern: str) -> None:
        self._folder, self._pattern = folder, pattern
        self._path: Path | None = None
        self._offset = 0

    def new_entries(self, holding: bytes) -> Iterator[Any]:
        """The whole lines that were added since the last look and hold that word. The file may never appear."""
        with suppress(OSError, ValueError):
            self._path = self._path or next(self._folder.glob(self._pattern), None)
            if not (self._path and self._path.is_file()):
                return
            with self._path.open("rb") as file:
                file.seek(self._offset)
                while (line := file.readline()).endswith(b"\n"):
                    self._offset += len(line)
                    if holding in line:
                        with suppress(ValueError):
                            yield json.loads(line)
