from pathlib import Path

import pytest

from benchmarks.language import pipeline_for
from policy_core.domain.folder import BUNDLED_DOMAIN


@pytest.fixture(scope="session")
def restaurants():
    return pipeline_for(BUNDLED_DOMAIN)


@pytest.fixture(scope="session")
def cottages():
    return pipeline_for(Path(__file__).parents[2] / "examples" / "cottages")
