"""Split a shell command into words, operators and redirections."""

import re

_BETWEEN_WORDS = re.compile(
    r"""[ \t]+ | \\\n | \#[^\n]*
      | (?P<redirect> [0-9]*(?:>>|>&|<&|>\||>|<(?![<(])) | &>>? )
      | (?P<operator> &&|\|\||[;&|()\n] )""",
    re.VERBOSE,
)
_PIECE = re.compile(r"\\.|\$[({]|<<|\w+|.", re.DOTALL)
_CLOSER = {"'": "'", '"': '"', "`": "`", "$(": ")", "(": ")", "${": "}"}
_OPENS_IN_QUOTES = ("`", "$(", "${")
_UNBALANCES = ("case", "<<", "#")  # after these, a `)` or a quote inside $(...) may be plain text


def tokens(command: str) -> list[tuple[str, str]]:
    """Pairs of a kind and a text. What cannot be split with certainty is of the kind `unknown`."""
    found, at = [], 0
    while at < len(command):
        if between := _BETWEEN_WORDS.match(command, at):
            kind, end = between.lastgroup, between.end()
        elif (end := _end_of_word(command, at)) > at:
            kind = "word"
        else:
            kind, end = "unknown", at + 1 if command[at] == "<" else len(command)
        if kind:
            found.append((kind, command[at:end]))
        at = end
    return found


def _end_of_word(command: str, start: int) -> int:
    """`start` if no whole word begins there. Quotes and substitutions nest, as in "$(python -c "f()")"."""
    closers: list[str] = []
    at = start
    while piece := _PIECE.match(command, at):
        text, closer = piece[0], closers[-1] if closers else None
        if not closer and text[0] in " \t\n;&|()<>":
            break
        at = at + 1 if closer == "'" and text[0] == "\\" else piece.end()
        if text == closer:
            closers.pop()
        elif closer in ("'", "`"):
            continue
        elif text in _OPENS_IN_QUOTES or (text in _CLOSER and closer != '"'):
            closers.append(_CLOSER[text])
        elif closer == ")" and text in _UNBALANCES:
            return start
    return start if closers else at
