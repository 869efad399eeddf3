"""The formats of keys and tokens, for the linter and for the `secrets` rule."""

import re
from typing import NamedTuple


class SecretFormat(NamedTuple):
    name: str
    exact: str  # as it is issued. An attempt is refused only for this, since tests are full of made-up keys
    loose: str = ""  # what else counts in a spec, where a false alarm costs little


# Only formats that a prefix gives away. Guessing from entropy would refuse every lock file.
FORMATS = (
    SecretFormat("an AWS access key", r"(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    SecretFormat(
        "a GitHub token", r"gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{60,}", r"gh[pousr]_[^\W_]{30,}|github_pat_\w{30,}"
    ),
    SecretFormat("a GitLab token", r"glpat-[\w-]{20,}"),
    SecretFormat("an Anthropic key", r"sk-ant-[a-z]+\d\d-[\w-]{32,}"),
    SecretFormat(
        "an OpenAI key",
        r"sk-(?:proj|svcacct|admin)-[\w-]{40,}|sk-[A-Za-z0-9]{48}\b",
        r"sk-(?=[\w-]{0,200}[0-9A-Z])(?=[\w-]{0,200}[A-Za-z0-9]{16})[\w-]{20,}",  # many providers copy the prefix
    ),
    SecretFormat("an OpenRouter key", r"sk-or-v1-[0-9a-f]{64}"),
    SecretFormat("a Groq key", r"gsk_[A-Za-z0-9]{30,}"),
    SecretFormat("a Google API key", r"AIza[\w-]{35}(?![\w-])", r"AIza[\w-]{35}"),
    SecretFormat("a Slack token", r"xox[abeprs]-\d{6,}-[\w-]{16,}", r"xox[abprs]-[\w-]{20,}"),
    SecretFormat("a Slack webhook", r"hooks\.slack\.com/services/T\w+/B\w+/\w{20,}"),
    SecretFormat("a Stripe key", r"[sr]k_live_[A-Za-z0-9]{24,}", r"[sr]k_live_[A-Za-z0-9]{16,}"),
    SecretFormat("an npm token", r"npm_[A-Za-z0-9]{36}\b", r"npm_[A-Za-z0-9]{30,}"),
    SecretFormat("a PyPI token", r"pypi-AgE[\w-]{50,}", r"pypi-AgE[\w-]{30,}"),
    SecretFormat("a Hugging Face token", r"hf_[A-Za-z0-9]{34}\b", r"hf_[A-Za-z0-9]{30,}"),
    SecretFormat("a SendGrid key", r"SG\.[\w-]{22}\.[\w-]{43}"),
)
PRIVATE_KEY_HEADER = r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_PATTERNS = [*(each.loose for each in FORMATS if each.loose), *(each.exact for each in FORMATS)]
SECRET = re.compile(rf"{PRIVATE_KEY_HEADER}|(?<![\w-])(?:{'|'.join(_PATTERNS)})", re.ASCII)


def masked(text: str) -> str:
    """The same length, so that columns still hold."""
    return SECRET.sub(lambda found: found[0][:4].ljust(len(found[0]), "*"), text)
