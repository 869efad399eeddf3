"""Put a value into a shell command so that the shell reads it as data, wherever it stands."""

import re
import shlex

_HEREDOC = re.compile(r"<<-?[ \t]*(?P<quote>['\"\\]?)(?P<end>[^\s'\"<>;&|()]+)['\"]?")
_CLOSER = {"'": "'", '"': '"', "`": "`", "(": ")", "#": "\n"}


def quoted_after(before: str, value: str) -> str:
    """`value` as it must be written when the command so far is `before`."""
    contexts = _open_contexts(before)
    innermost = contexts[-1] if contexts else ""
    takes_escapes = innermost not in ("'", "#", "<<'")
    # A backslash of the author's would otherwise swallow our opening quote.
    lead = "\\" if takes_escapes and (len(before) - len(before.rstrip("\\"))) % 2 else ""
    if shlex.quote(value) == value and not re.search(r"\$\w*\Z", before[-100:]):
        return lead + value
    if "`" in contexts:
        raise ValueError("a command that uses $(...), not backticks, around a param with special characters")
    if innermost == "#":
        return " ".join(value.split())
    if innermost.startswith("<<"):
        if "\n" in value or (takes_escapes and re.search(r"\$[({][^\n]*\Z|`[^\n]*\Z", before)):
            raise ValueError("a command that takes this param outside its here-document")
        return lead + re.sub(r"[\\$`]", r"\\\g<0>", value) if takes_escapes else value
    word = "'" + value.replace("'", "'\"'\"'") + "'"
    return lead + (f"{innermost}{word}{innermost}" if innermost in ("'", '"') else word)


def _open_contexts(command: str) -> list[str]:
    """The quotes, substitutions, comment or here-document that are open at the end of `command`."""
    contexts: list[str] = []
    heredocs: list[re.Match[str]] = []
    at = 0
    while at < len(command):
        char, innermost = command[at], contexts[-1] if contexts else ""
        at += 1
        if char == _CLOSER.get(innermost):
            contexts.pop()
        elif innermost in ("'", "#"):
            continue
        elif char == "\\":
            at += 1
        elif char == "`" or (char == "(" and (innermost != '"' or command[at - 2] == "$")):
            contexts.append(char)
        elif innermost == '"':
            continue
        elif char in "'\"" or (char == "#" and (at == 1 or command[at - 2] in " \t\n;&|(")):
            contexts.append(char)
        elif char == "<" and contexts[-2:] != ["(", "("] and (heredoc := _HEREDOC.match(command, at - 1)):
            heredocs.append(heredoc)
            at = heredoc.end()
        while char == "\n" and heredocs:
            heredoc = heredocs.pop(0)
            end = re.compile(rf"^\t*{re.escape(heredoc['end'])}\n", re.MULTILINE).search(command, at)
            if not end:
                return [*contexts, "<<'" if heredoc["quote"] else "<<"]
            at = end.end()
    return contexts
