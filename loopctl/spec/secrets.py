"""Find keys and tokens in the text of a spec, and keep them out of findings."""

import re

SECRET = re.compile(
    r"""-----BEGIN\ [A-Z ]{0,20}PRIVATE\ KEY-----
      | (?<![A-Za-z0-9_-])(?:
          sk-(?=[\w-]{0,200}[0-9A-Z])(?=[\w-]{0,200}[A-Za-z0-9]{16})[\w-]{20,}
        | [sr]k_live_[A-Za-z0-9]{16,}
        | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{30,} | glpat-[\w-]{20,}
        | (?:AKIA|ASIA)[0-9A-Z]{16}\b | AIza[\w-]{35}
        | xox[abprs]-[\w-]{20,} | hooks\.slack\.com/services/T\w+/B\w+/\w{20,}
        | (?:hf|npm|gsk)_[A-Za-z0-9]{30,} | pypi-AgE[\w-]{30,}
      )""",
    re.VERBOSE | re.ASCII,
)


def masked(text: str) -> str:
    """The same length, so that columns still hold."""
    return SECRET.sub(lambda found: found[0][:4].ljust(len(found[0]), "*"), text)
