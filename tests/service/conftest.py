import pytest

from tests.support.service import Service


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def shared_service(request, tmp_path_factory):
    """One service for a module's tests, on each database. It asks a teacher on every turn."""
    url = None if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
    service = Service(tmp_path_factory.mktemp("data"), url, scheme="EA+Early")
    try:
        yield service.start()
    finally:
        service.close()


@pytest.fixture
def service(shared_service):
    logged = shared_service.output
    yield shared_service
    assert shared_service.output == logged
