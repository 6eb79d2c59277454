import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")

from tests.support.postgres import find_programs, running_postgres  # noqa: E402
from tests.support.service import Service  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def skip_outside_ci(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def corpora():
    """The folder of public data: `domains/`, `dstc2/` and `woz/`."""
    folder = os.environ.get("COMPANION_CORPORA")
    if not folder:
        skip_outside_ci("COMPANION_CORPORA does not name a folder of public corpora")
    return Path(folder)


@pytest.fixture(scope="session")
def postgres():
    if find_programs() is None:
        skip_outside_ci("PostgreSQL's server programs are not installed")
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """Runs a test on both databases. None stands for the default, SQLite."""
    if request.param == "sqlite":
        return None
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def new_service(tmp_path):
    """Makes services, not yet started, that share one store. None of them may log a crash."""
    made = []

    def make(database_url=None, **settings):
        made.append(Service(tmp_path / "data", database_url, **settings))
        return made[-1]

    yield make
    for service in made:
        service.close()
    for log in tmp_path.glob("data/service-*"):
        assert "Traceback" not in log.read_text()
