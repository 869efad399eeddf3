"""Find the simple commands in shell text, without running any of it."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

_TOKEN = re.compile(r"""#[^\n]*|\d*[<>]+&?|&&|\|\||[;&|()\n]|(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;&|()<>"'\\])+""")
_QUOTED = re.compile(r""""((?:\\.|[^"\\])*)"|'([^']*)'|\\(.)""")
_OWN_FOLDER = re.compile(r"""\$\(dirname\s+(?:--\s+)?"?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?\)|\$\{0%/\*\}""")
_WORKING_FOLDER = re.compile(r"\$PWD\b|\$\{PWD\}|\$\(pwd\)")
_SUBSTITUTION = re.compile(r"[$<]\(([^()]*)\)|`([^`]*)`")
_COMPARES = re.compile(r"(?:^|[\s;&|(])(?:test|\[\[?|diff|cmp)\s")
_COMPARERS = ("grep", "diff", "cmp")


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    output_is_compared: bool


def commands(text: str, script: str = "") -> Iterator[Command]:
    """`script` is the path of the text's own file, from the folder that it runs in."""
    text = _OWN_FOLDER.sub(lambda _: posixpath.dirname(script) or ".", text.replace("\\\n", " "))
    text = _WORKING_FOLDER.sub(".", text)
    compares = bool(_COMPARES.search(text))
    for found in _SUBSTITUTION.finditer(text):
        yield from (Command(inner.words, compares) for inner in commands(found[1] or found[2] or ""))
    tokens = [token for token in _TOKEN.findall(_SUBSTITUTION.sub("$_", text)) if not token.startswith("#")]
    words: list[str] = []
    is_saved = False
    for before, token, after in zip(["", *tokens], [*tokens, ";"], [*tokens[1:], "", ""], strict=False):
        if token[0] in ";&|()\n":
            if words:
                yield Command(tuple(words), (token == "|" and after in _COMPARERS) or (is_saved and compares))
            words, is_saved = [], False
        elif _is_redirection(token):
            is_saved = is_saved or (token == ">" and after != "/dev/null")
        elif not _is_redirection(before):
            words.append(_QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or quoted[3] or "", token))


def _is_redirection(token: str) -> bool:
    return token.lstrip("0123456789").startswith(("<", ">"))
