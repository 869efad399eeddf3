"""From the bytes of a spec to its text, however an editor saved it."""

import json
import re

from loopctl.spec.findings import Span, Unreadable

MOST_BYTES = 1_000_000
_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")  # those that the YAML parser counts
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")


def decode(content: bytes) -> str:
    if len(content) > MOST_BYTES:
        raise Unreadable(Span.at(1, 1), "The file is larger than 1 MB.", "Move long text into a file under `skills`.")
    encoding = json.detect_encoding(content)  # UTF-8, 16 or 32, with or without a BOM
    try:
        text = _with_unix_line_ends(content.decode(encoding))
    except UnicodeDecodeError as error:
        before = _with_unix_line_ends(error.object[: error.start].decode(error.encoding, "replace"))
        message = f"The byte 0x{error.object[error.start]:02X} is not valid {error.encoding.upper()}."
        raise Unreadable(_end_of(before), message, "Save the file as UTF-8.") from error
    if found := _UNPRINTABLE.search(text):
        message = f"The control character U+{ord(found[0]):04X} is not allowed in YAML."
        raise Unreadable(_end_of(text[: found.start()]), message, "Delete it, and save the file as plain text.")
    return text


def lines_of(text: str) -> list[str]:
    return _LINE_BREAK.split(text)


def _with_unix_line_ends(text: str) -> str:
    return re.sub(r"\r\r?\n|\r", "\n", text.lstrip("\ufeff"))


def _end_of(text: str) -> Span:
    lines = lines_of(text)
    return Span.at(len(lines), len(lines[-1]) + 1)
