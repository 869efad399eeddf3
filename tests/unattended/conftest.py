import shutil

import pytest

from tests.unattended.clones import Origin
from tests.unattended.hosting import Hosting, make_certificate


@pytest.fixture
def origin(project):
    return Origin(project)


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    return make_certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture
def host(origin, certificate):
    """host("github") puts the origin behind a stand-in for that service."""
    servers = []

    def serve(service):
        program = {"github": "gh", "gitlab": "glab"}[service]
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
        servers.append(server := Hosting(service, origin.bare, certificate))
        origin.url, origin.env = server.url, server.env
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()
