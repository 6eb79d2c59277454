import pytest

from app.services.changes import COMMAND_LINE
from app.services.studies.plans import Plan, create_study


@pytest.fixture
def study_on():
    """Makes a study on a running service, and gives its link."""

    def make(service, name="Pilot", compare=False, **plan):
        with service.store() as store, store.write() as connection:
            study = create_study(connection, Plan(name=name, **plan), COMMAND_LINE, compare)
        return study.link(service.url)

    return make
