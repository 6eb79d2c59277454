import pytest

from tests.admin.population import served_store


@pytest.fixture
def store(tmp_path, database_url):
    """On both databases, with no service running."""
    with served_store(tmp_path / "data", database_url) as opened:
        yield opened


@pytest.fixture
def sqlite_store(tmp_path):
    with served_store(tmp_path / "data") as opened:
        yield opened
