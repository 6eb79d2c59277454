import pytest

from policy_core.domain.folder import BUNDLED_DOMAIN
from policy_core.experiments.runs import pipeline_for


@pytest.fixture(scope="session")
def pipeline():
    return pipeline_for(BUNDLED_DOMAIN)
