"""The user's git config, as a checkout's own repository gets it: with no login, and no way to push."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from loopctl.workspace.remote import Setting, has_password, without_credentials

LISTING = ("config", "-z", "--list", "--show-scope", "--show-origin")
SHARED_HOOKS = ".git/shared-hooks"  # stands for a `core.hooksPath` outside the project

_LEFT_OUT = re.compile(
    r"core\.(bare|worktree|sparsecheckout.*|hookspath)|extensions\.(refstorage|worktreeconfig)|include(if)?\..*"
    r"|lfs\.(storage|pushurl)|credential\..*|.*\.(extraheader|pushurl|pushinsteadof)"
)
_NOWHERE = f"{os.devnull}/loopctl-does-the-pushing/"
_FIXED = (
    ("core.bare", "false"),
    ("commit.gpgSign", "false"),  # only what has passed the verdict is signed
    ("core.sparseCheckout", "false"),
    ("core.fsmonitor", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    (f"url.{_NOWHERE}.pushInsteadOf", ""),  # every URL starts with the empty text
)


def copied_config(every: Sequence[str], without_includes: Sequence[str], users_root: Path) -> bytes:
    """From the records of `LISTING`, and of the same with `--no-includes`."""
    entries = [entry for entry in zip(every[::3], every[1::3], every[2::3], strict=True) if entry[0] != "command"]
    settings = [_setting(text) for _, _, text in entries]
    # Git finds the user's other files by itself. A condition on the git folder would not hold from here.
    found = {origin for scope, origin, _ in entries if scope in ("system", "global")} & {*without_includes[1::3]}
    keys = {key for (_, origin, _), (key, _) in zip(entries, settings, strict=True) if origin not in found}
    copies = [
        (key, without_credentials(value) if has_password(value) else value)
        for key, value in settings
        if key in keys and not _LEFT_OUT.fullmatch(key) and not has_password(key)
    ]
    remotes = [key.removesuffix(".url") for key, _ in settings if re.fullmatch(r"remote\..*\.url", key)]
    copies += [(f"{remote}.pushurl", _NOWHERE) for remote in remotes]
    if hooks := dict(settings).get("core.hookspath"):
        copies.append(("core.hooksPath", _own_hooks_path(hooks, users_root)))
    return _as_file([*copies, *_FIXED])


def _own_hooks_path(configured: str, users_root: Path) -> str:
    """Never the user's folder, to which an installer would write."""
    path = Path(os.path.normpath(users_root / Path(configured).expanduser()))
    return str(path.relative_to(users_root)) if path.is_relative_to(users_root) else SHARED_HOOKS


def _setting(text: str) -> Setting:
    key, has_value, value = text.partition("\n")
    return key, value if has_value else "true"


def _as_file(settings: Iterable[Setting]) -> bytes:
    lines = []
    for key, value in settings:
        head, _, name = key.rpartition(".")
        section, has_subsection, subsection = head.partition(".")
        lines.append(f"[{section} {quoted(subsection)}]" if has_subsection else f"[{section}]")
        lines.append(f"\t{name} = {quoted(value)}")
    return os.fsencode("\n".join(lines) + "\n")


def quoted(text: str) -> str:
    """As git reads it in a config, and in a list of paths."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
