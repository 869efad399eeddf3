"""Keep the environment's keys out of everything that is stored or shown."""

import os
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|(^|_)(AUTH|PAT|PASS|DSN)($|_)")
_NAME_OF_A_POINTER = re.compile(r"_(FILE|PATH|DIR|SOCK|NAME|URL)$|^GIT_CONFIG_KEY_")
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_PLACEHOLDER = re.compile(r"\[redacted:(\w+)\]")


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
    return _map_strings(value, redact) if known_secrets() else value


def restore_json(value: Any) -> Any:
    """Undo `redact_json` from this environment, so that a stored spec runs as it was written."""
    secrets = known_secrets()
    return _map_strings(value, lambda text: _PLACEHOLDER.sub(lambda found: secrets.get(found[1], found[0]), text))


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Mapping):
        return {change(key): _map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_strings(item, change) for item in value]
    return value
