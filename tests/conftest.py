import pytest

from tests.support.project import Project


@pytest.fixture
def project(tmp_path):
    """An empty git repository with a home folder of its own, and no agent on its PATH."""
    return Project(tmp_path)
