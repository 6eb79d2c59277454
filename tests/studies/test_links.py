"""Each way that a link can be wrong gets a kind page, and writes nothing."""

import json
import time
from html import unescape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from sqlalchemy import select

from app.db.study_tables import enrolments
from app.services.studies.plans import PROLIFIC
from tests.support.crowd import Worker, arrival

IDS = {"PROLIFIC_PID": "5a9d64f5f6dfdd0001eaa73d", "STUDY_ID": "st1", "SESSION_ID": "se1"}
QUERY = "&".join(f"{name}={value}" for name, value in IDS.items())


def refused(service, link, query, status, words):
    page = service.http.get(f"{link}?{query}")
    assert (page.status_code, words in unescape(page.text)) == (status, True), page.text
    assert "frame-ancestors *" in page.headers["content-security-policy"]
    assert "set-cookie" not in page.headers
    path, body = arrival(link, query)
    assert words in service.http.post(path, json=body).json()["detail"]


def test_bad_parameters(new_service, study_on):
    service = new_service().start()
    link = study_on(service, **PROLIFIC)
    rest = "STUDY_ID=st1&SESSION_ID=se1"
    for query, status, words in [
        ("", 200, "This is a preview"),
        (rest, 422, "missing its PROLIFIC_PID"),
        ("PROLIFIC_PID=a1&STUDY_ID=st1&SESSION_ID=", 422, "missing its SESSION_ID"),
        (f"{QUERY}&PROLIFIC_PID=other", 422, "two different values"),
        (f"PROLIFIC_PID=%7B%7B%25PROLIFIC_PID%25%7D%7D&{rest}", 200, "isn't filled in"),
        (f"PROLIFIC_PID=ASSIGNMENT_ID_NOT_AVAILABLE&{rest}", 200, "isn't filled in"),
        (f"PROLIFIC_PID==1%2B1&{rest}", 422, "doesn't look like an id"),
        (f"PROLIFIC_PID=a%00,9.99&{rest}", 422, "doesn't look like an id"),
    ]:
        refused(service, link, query, status, words)
    refused(service, f"{link}0", QUERY, 404, "no study at this address")
    assert service.rows(select(enrolments)) == []
    Worker(service, link, f"{QUERY}&{QUERY}&STUDY_ID={{{{%25STUDY_ID%25}}}}")
    assert [row.worker for row in service.rows(select(enrolments))] == [IDS["PROLIFIC_PID"]]


def test_full_paused_and_closed(new_service, study_on):
    service = new_service().start()
    link, admin = study_on(service, quota=1, tasks=2), service.member("admin", "admin")
    inside = Worker(service, link, "worker=w1")
    inside.consent()
    refused(service, link, "worker=w2", 409, "every place in this study is taken")
    for status, words, step in (
        ("paused", "is paused", "task"),
        ("closed", "no more workers", "finished"),
    ):
        admin.call("POST", f"/admin/studies/{link[-16:]}/status", data={"status": status})
        refused(service, link, "worker=w2", 409, words)
        assert Worker(service, link, "worker=w1").step()["step"] == step


def test_declining_has_its_own_code_and_takes_no_place(new_service, study_on):
    service = new_service().start()
    link = study_on(service, quota=1, no_consent_code="NO1", **PROLIFIC)
    step = Worker(service, link, QUERY).consent(False)
    assert (step["code"], step["return_address"].endswith("?cc=NO1")) == ("NO1", True)
    assert Worker(service, link, QUERY).consent()["step"] == "task"  # It was a slip.


def test_an_invitation_is_good_for_one_place(new_service, study_on):
    service = new_service().start()
    link, admin = study_on(service, access="invited"), service.member("admin", "admin")
    made = admin.call("POST", f"/admin/studies/{link[-16:]}/invitations", data={"count": 2})
    first, second = (line.partition("?")[2] for line in made.text.splitlines())
    refused(service, link, "worker=w1", 403, "by invitation")
    refused(service, link, f"{first}x", 403, "isn't valid")
    for query in (first, first, second):
        Worker(service, link, query).consent()
    assert len(service.rows(select(enrolments))) == 2


@pytest.fixture
def key_server():
    """A local stand-in for Prolific's. Gives its address and the key that it vouches for."""
    key = rsa.generate_private_key(65537, 2048)
    public = jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True)

    class Keys(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"keys": [public | {"kid": "k1", "use": "sig"}]}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Keys) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/jwks.json", key
        server.shutdown()


def test_secure_links(new_service, study_on, key_server):
    address, key = key_server
    service = new_service(prolific_keys_url=address).start()
    link = study_on(service, access="secure", **PROLIFIC)

    def signed(signer=key, kid="k1", algorithm="RS256", **changes):
        claims = {"exp": time.time() + 120, "aud": service.url, "sub": "se1"}
        claims |= {"prolific": IDS | {"workspace_id": "w"}} | changes
        return f"{QUERY}&prolific_token={jwt.encode(claims, signer, algorithm, {'kid': kid})}"

    refused(service, link, signed(exp=time.time() - 60), 403, "has expired")
    for query in (
        QUERY,
        signed(rsa.generate_private_key(65537, 2048)),
        signed(None, algorithm="none"),
        signed(kid="k2"),
        signed(aud="https://another-tool.example"),
    ):
        refused(service, link, query, 403, "couldn't verify")
    for query in (signed(sub="se2"), signed(prolific=IDS | {"PROLIFIC_PID": "other"})):
        refused(service, link, query, 403, "made for somebody else")
    assert service.rows(select(enrolments)) == []
    assert Worker(service, link, signed()).consent()["step"] == "task"
