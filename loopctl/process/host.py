"""What other folders need of the operating system, beyond running commands."""

import os
from pathlib import Path
from typing import Any

OUT_OF_REACH_OF_CTRL_C: dict[str, Any] = {"process_group": 0}  # options for Popen


def user_id() -> int:
    return os.getuid()


def is_ours_to_write(folder: Path) -> bool:
    return os.access(folder, os.W_OK) and folder.stat().st_uid == user_id()
