"""Which forge stands behind a remote, and where its API is."""

import pytest

from loopctl.spec.forge_table import FORGES
from loopctl.unattended.forges.registry import load_forge
from loopctl.workspace.remote import Address


@pytest.mark.parametrize(
    ("url", "named", "host"),
    [
        ("git@gitlab.com-work:acme/widgets.git", "", "gitlab.com"),
        ("ssh://git@altssh.gitlab.com:443/acme/widgets.git", "", "gitlab.com"),
        ("git@gitlab-work:acme/widgets.git", "", "gitlab-work"),
        ("git@gitlab.com-work:acme/widgets.git", "https://code.example.com", "code.example.com"),
        ("git@work:acme/widgets.git", "code.example.com", "code.example.com"),
        ("git@bitbucket.org:acme/widgets.git", "code.example.com", None),
        ("https://gitlab.example.org/acme/widgets.git", "code.example.com", "gitlab.example.org"),
    ],
)
def test_gitlabs_api_is_found_behind_an_ssh_alias(monkeypatch, url, named, host):
    monkeypatch.setenv("GITLAB_HOST", named)
    found = load_forge("gitlab").guess_address(Address.of(url))
    assert (found and found.host) == host


@pytest.mark.parametrize("known", FORGES, ids=lambda known: known.name)
def test_each_forge_of_the_table_knows_its_public_host(monkeypatch, known):
    monkeypatch.delenv("GH_REPO", raising=False)
    address = Address("https", known.public_host, "acme/widgets")
    assert address.named_forge == known
    assert load_forge(known.name).guess_address(address) == address
