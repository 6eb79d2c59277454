import os
from pathlib import Path

import pytest
from hypothesis import settings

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
