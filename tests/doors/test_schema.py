"""schemathesis on the API, as each role: no 5xx, and each answer is as the schema says."""

from collections import Counter

import requests
import schemathesis
from hypothesis import given
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.doors.callers import CALLERS
from tests.doors.damage import tries
from tests.doors.table import DOORS
from tests.doors.things import Things

ROLES = ("anonymous", "participant", "worker", "connector", "teacher", "admin")
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


def with_real(drawn, real, chosen):
    """What was drawn, with some of its fields as they are in a call that works."""
    if not (isinstance(drawn, dict) and isinstance(real, dict)):
        return drawn
    return drawn | {name: value for name, value in real.items() if name in drawn and chosen(name)}


def test_schemathesis(on_each_database):
    service, statuses = on_each_database, Counter()
    schema = schemathesis.openapi.from_dict(service.http.get("/api/openapi.json").json())
    schema.validate()
    with requests.Session() as session:
        session.trust_env = False
        for operation in (result.ok() for result in schema.get_all_operations()):
            statuses += fuzz(service, session, operation)
    print(f"\nschemathesis: {statuses.total():,} requests, {dict(sorted(statuses.items()))}")


def fuzz(service, session, operation):
    (door,) = (door for door in DOORS if door.route == operation.label)
    statuses, things = Counter(), Things(service)

    def send(case, role):
        headers = CALLERS[role](things)
        response = case.call(base_url=service.url, session=session, headers=headers)
        statuses[response.status_code] += 1
        case.validate_response(response, checks=CHECKS)
        return response.status_code

    @tries(4)
    @given(st.one_of(operation.as_strategy(mode) for mode in GenerationMode), st.randoms())
    def as_each_role(case, random):
        nonlocal things, real
        case.headers.clear()
        case.cookies.clear()
        case.path_parameters = with_real(
            case.path_parameters, real["path"], lambda _: random.random() < 0.8
        )
        case.query = with_real(case.query, real.get("params"), lambda _: random.random() < 0.5)
        case.body = with_real(case.body, real.get("json"), lambda _: random.random() < 0.6)
        if min(send(case, role) for role in ROLES) < 300 and door.writes:
            things = Things(service)  # What was deleted or ended would refuse all the rest.
            real = door.call(things)

    real = door.call(things)
    body = {"body": real["json"], "media_type": "application/json"} if "json" in real else {}
    sound = operation.Case(path_parameters=real["path"], query=real.get("params"), **body)
    assert send(sound, next(role for role in ROLES if role in door.allowed)) == door.status
    things = Things(service)
    real = door.call(things)
    as_each_role()
    return statuses


def test_a_whole_number_may_be_written_with_a_point(on_each_database):
    dialogue = on_each_database.dialogue()
    for turn, status in ((1.5, 422), (0.0, 422), (True, 422), (1.0, 200)):
        answer = dialogue.call("POST", f"{dialogue.path}/turns", {"turn": turn, "text": "hello"})
        assert answer.status_code == status
