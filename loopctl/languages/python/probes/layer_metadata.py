"""Runs at each start of a layer's Python, from 3.8 on: a package in the layer hides the metadata of a copy under it.

Otherwise pytest would load the plugins that one version declares from the code of another.
"""

from __future__ import annotations

import os
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from importlib.metadata import Distribution
    from typing import Any

_LAYER = os.path.dirname(__file__)
_find_all = PathFinder.find_distributions


def _find_visible(*args: Any, **kwargs: Any) -> Iterator[Distribution]:
    in_layer = set()
    for package in _find_all(*args, **kwargs):
        # That of the folder, where Python offers it: to read every package's metadata is slow.
        name = getattr(package, "_normalized_name", None) or package.metadata["Name"]
        if name not in in_layer:
            yield package
        if str(package.locate_file("")) == _LAYER:
            in_layer.add(name)


PathFinder.find_distributions = staticmethod(_find_visible)  # type: ignore[method-assign, assignment]
