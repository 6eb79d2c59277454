import json
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tests.doors.things import METRICS_TOKEN
from tests.support.calls import AUTH_TOKEN
from tests.support.service import Service


class NoKeys(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"keys": []}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def keys_url():
    """Stands in for Prolific, so that nothing we send can make the service call out."""
    with ThreadingHTTPServer(("127.0.0.1", 0), NoKeys) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/keys"
        server.shutdown()


@pytest.fixture(scope="session")
def serving(tmp_path_factory, keys_url):
    """Runs a service with the phone and the metrics on. It may log nothing once it has started."""

    @contextmanager
    def serve(database_url=None, start=Service.start, **settings):
        settings = {
            "prolific_keys_url": keys_url,
            "twilio_auth_token": AUTH_TOKEN,
            "phone_number": "+44 1632 960000",
            "metrics_token": METRICS_TOKEN,
        } | settings
        data = tmp_path_factory.mktemp("doors") / "data"
        with closing(Service(data, database_url, **settings)) as service:
            start(service)
            greeting = service.output
            yield service
            assert service.output.removeprefix(greeting) == ""

    return serve


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def on_each_database(request, serving):
    """One service for all the fuzzing, with no rate limit to get in their way."""
    url = request.getfixturevalue("postgres").new_database() if request.param != "sqlite" else None
    with serving(url, rate_limit=False) as service:
        yield service
