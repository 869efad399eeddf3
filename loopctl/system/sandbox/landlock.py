"""Confine a command with Landlock, which needs no namespace. Its arguments are pairs of an access and a path.

Landlock only grants, and a grant holds for all that lies below. So a folder that holds something hidden is granted
entry by entry, and nothing in a writable folder can be taken back.
"""

import os

from loopctl.system.sandbox.linux import become, call, environment, give_up_privileges, packed, split_command

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # system calls
_EXECUTE, _WRITE_FILE, _READ_FILE, _LIST, _MAKE_DEVICES = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 6 | 1 << 11
_TRUNCATE, _CONNECT = 1 << 14, 1 << 16
_OF_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _CONNECT
_RIGHTS_SINCE = {2: (1 << 14) - 1, 3: _TRUNCATE, 9: _CONNECT}  # under version 1, no file could change its folder
_SIGNALS, _SIGNALS_SINCE = 1 << 1, 6
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")


def version() -> int:
    try:
        return call("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def main(words: list[str]) -> None:
    pairs, command = split_command(words)
    rules = dict(zip(pairs[1::2], pairs[::2], strict=True))
    rights = sum(added for since, added in _RIGHTS_SINCE.items() if since <= version())
    if not rights:
        raise SystemExit("It needs Linux 5.19, with Landlock turned on.")
    handled = packed(8, rights, 0, _SIGNALS if version() >= _SIGNALS_SINCE else 0)
    ruleset = call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    # Tools list the folders above their own. That shows the names of hidden files, but not what they hold.
    _grant(ruleset, "/", _LIST)
    for path in granted(rules, but=("hidden", "closed")):
        _grant(ruleset, path, _READ_FILE | _EXECUTE)
    if rights & _CONNECT:
        for path in granted(rules, but=("closed",)):
            _grant(ruleset, path, _CONNECT)
    for path in [*(f"/dev/{name}" for name in _DEVICES), *(path for path, it in rules.items() if it == "write")]:
        _grant(ruleset, path, rights & ~_MAKE_DEVICES & ~_CONNECT)
    env = environment()
    give_up_privileges()
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    become(command, env)


def granted(rules: dict[str, str], but: tuple[str, ...]) -> list[str]:
    """The largest files and folders that hold no path with one of these kinds of access."""
    denied = [path for path, access in rules.items() if access in but]
    above = {path[:at] or "/" for path in denied for at, letter in enumerate(path) if letter == "/"}
    found, pending = [], ["/", *(path for path in rules if any(path.startswith(f"{it}/") for it in denied))]
    while pending:
        path = pending.pop()
        if path in denied or os.path.islink(path):
            continue
        if path not in above:
            found.append(path)
        elif os.access(path, os.R_OK):
            pending += [os.path.join(path, name) for name in os.listdir(path)]
        else:
            pending += [it for it in above if os.path.dirname(it) == path != it]
    return found


def _grant(ruleset: int, path: str, rights: int) -> None:
    try:
        place = os.open(path, os.O_PATH)
    except OSError:  # it is gone, or out of this user's reach
        return
    allowed = rights if os.path.isdir(place) else rights & _OF_FILES
    call("syscall", _ADD_RULE, ruleset, 1, packed(8, allowed) + packed(4, place), 0)
    os.close(place)
