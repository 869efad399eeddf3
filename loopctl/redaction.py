"""Keep the environment's keys out of everything that is stored or shown."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass, replace
from functools import cache
from typing import Annotated, Any, TypeVar, get_type_hints

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|(^|_)(AUTH|PAT|PASS|DSN)($|_)")
_NAME_OF_A_POINTER = re.compile(r"_(FILE|PATH|DIR|SOCK|NAME|URL)$|^GIT_CONFIG_KEY_")
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_PLACEHOLDER = re.compile(r"\[redacted:(\w+)\]")
_NAMING_KEYS = ("name", "needs")  # of a spec

T = TypeVar("T")
Prose = Annotated[T, "prose"]  # marks a stored field that may quote a key. Other fields are identifiers, and stay


def _can_be_told_from_prose(value: str) -> bool:
    """Hiding a password such as `postgres` would mangle ordinary text, and give it away too."""
    return len(value) >= 12 or (len(value) >= 8 and not value.isalpha() and not value.isdigit())


def secrets_in(environment: Mapping[str, str]) -> dict[str, str]:
    found = {}
    for name, value in environment.items():
        upper = name.upper()
        if password := _URL_PASSWORD.search(value):
            found[name] = password[1]
        elif _SECRET_NAME.search(upper) and ("WEBHOOK" in upper or not _NAME_OF_A_POINTER.search(upper)):
            found[name] = value.strip()
    return {name: value for name, value in found.items() if _can_be_told_from_prose(value)}


@cache
def known_secrets() -> dict[str, str]:
    """Variable name to secret, longest first so that a secret inside another does not split it."""
    return dict(sorted(secrets_in(os.environ).items(), key=lambda item: -len(item[1])))


def redact(text: str) -> str:
    for name, secret in known_secrets().items():
        text = text.replace(secret, f"[redacted:{name}]")
    return text


def redact_bytes(data: bytes) -> bytes:
    for name, secret in known_secrets().items():
        data = data.replace(os.fsencode(secret), os.fsencode(f"[redacted:{name}]"))
    return data


def redact_json(value: Any) -> Any:
    """The texts in a value, but for the keys of maps and the names that a spec gives to things."""
    return _map_texts(value, redact) if known_secrets() else value


def restore_json(value: Any) -> Any:
    """Undo `redact_json` from this environment, so that a stored spec runs as it was written."""
    secrets = known_secrets()
    return _map_texts(value, lambda text: _PLACEHOLDER.sub(lambda found: secrets.get(found[1], found[0]), text))


def redact_prose(value: Any) -> Any:
    """A copy of a struct or a dataclass, with each `Prose` field in it redacted."""
    from msgspec import Struct, structs

    if isinstance(value, list | tuple):
        return [redact_prose(item) for item in value]
    if isinstance(value, dict):
        return {key: item if isinstance(item, str) else redact_prose(item) for key, item in value.items()}
    if not known_secrets() or not (isinstance(value, Struct) or is_dataclass(value)):
        return value
    kind: Any = type(value)
    changed = {name: change(getattr(value, name)) for name, change in _redactors(kind).items()}
    return (structs.replace if isinstance(value, Struct) else replace)(value, **changed)  # type: ignore[type-var]


@cache
def _redactors(kind: type) -> dict[str, Callable[[Any], Any]]:
    hints = get_type_hints(kind, include_extras=True).items()
    return {name: redact_json if "prose" in getattr(hint, "__metadata__", ()) else redact_prose for name, hint in hints}


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Mapping):
        return {key: item if key in _NAMING_KEYS else _map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_texts(item, change) for item in value]
    return value
