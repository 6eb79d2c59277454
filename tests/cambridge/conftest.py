import pytest

from tests.support.calls import AUTH_TOKEN
from tests.support.service import Service


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def service(request, tmp_path_factory):
    """A service with the phone on, on each database. It asks a teacher on every turn."""
    url = None if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
    settings = {"twilio_auth_token": AUTH_TOKEN, "phone_number": "01632 960000"}
    served = Service(tmp_path_factory.mktemp("data"), url, scheme="EA+Early", **settings)
    try:
        yield served.start()
        assert "Traceback" not in served.output
    finally:
        served.close()
