"""Each call in the table with one field gone wrong, pages and forms included: never a 5xx."""

import json
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection
from random import Random

import pytest

from tests.doors.callers import CALLERS, send
from tests.doors.damage import AWKWARD, EFFORT, NUMBERS
from tests.doors.table import DOORS
from tests.doors.things import Things

TEXTS = [*AWKWARD, "x" * 1001, "😀" * 3000]
JSON_VALUES = [*TEXTS, *NUMBERS, None, True, [], {}, [[]], [None], [{}]]
# A short run tries only what its database's driver is known to refuse.
FOR_SQLITE, FOR_POSTGRESQL = [str(2**63)], ["a\0b", "\ud800"]
FORMS = [door for door in DOORS if door.parts.get("data")]


def places(value, at=()):
    """The way to each single value in a call."""
    if not isinstance(value, dict | list):
        yield at
        return
    for key in value if isinstance(value, dict) else range(len(value)):
        yield from places(value[key], (*at, key))


def put(value, at, new):
    if not at:
        return new
    copy = value.copy()
    copy[at[0]] = put(value[at[0]], at[1:], new)
    return copy


def multipart(fields):
    head = '--cut\r\nContent-Disposition: form-data; name="{}"\r\n\r\n{}\r\n'
    parts = "".join(head.format(*field) for field in fields.items())
    return f"{parts}--cut--\r\n".encode(), "multipart/form-data; boundary=cut"


def insider(door):
    return min(door.allowed)


def test_one_field_wrong(on_each_database):
    service, statuses, faults = on_each_database, Counter(), []
    suspects = FOR_POSTGRESQL if service.database_url else FOR_SQLITE
    for door in DOORS:
        things, random = Things(service), Random(str(door))
        call = door.call(things)
        for at in list(places({part: call[part] for part in call.keys() - {"files"}})):
            values = JSON_VALUES if at[0] == "json" else TEXTS
            count = min(len(values), 4 * (EFFORT - 1))
            for value in (*suspects, *random.sample(values, count)):
                wrong, headers = put(call, at, value), CALLERS[insider(door)](things)
                # Or the limit on sign-ins would answer for those forms.
                headers["X-Forwarded-For"] = f"127.1.{random.randrange(256)}.1"
                status = send(service, door, wrong, headers, insider(door)).status_code
                statuses[status] += 1
                if status >= 500:
                    faults.append((str(door), at, ascii(value)[:20]))
                if status == door.status and door.writes:
                    things = Things(service)
                    things.switch_back()
                    call = door.call(things)
    print(f"\nFields: {statuses.total():,} requests, {dict(sorted(statuses.items()))}")
    assert faults == []


def test_a_form_of_the_wrong_shape(on_each_database):
    service, faults = on_each_database, []
    for door in FORMS:
        things = Things(service)
        call = door.call(things)
        fields, headers = call["data"], CALLERS[insider(door)](things)
        whole, kind = multipart(fields)
        bodies = [
            (whole.replace(b"\r\n\r\n", b"\r\n\r\n\\ud800\xff"), f"{kind}; charset=unicode_escape"),
            (whole.replace(b'"\r\n', b'"; filename="a.txt"\r\n', 1), kind),
            (whole.replace(b'name="', b'name="\xff\0'), kind),
            (whole[:-20], kind),
            (b"nonsense", kind),
            (whole, "multipart/form-data"),
            (b"%ff=%00&&=&\xff", "application/x-www-form-urlencoded"),
            (json.dumps(fields), "application/json"),
        ]
        for number, (content, kind) in enumerate(bodies):
            wrong = {"path": call["path"], "content": content}
            response = send(service, door, wrong, headers | {"Content-Type": kind}, insider(door))
            if response.status_code >= 500:
                faults.append((str(door), number))
    assert faults == []


@pytest.mark.parametrize(
    "name",
    ["Authorization", "Cookie", "Origin", "Host", "X-Twilio-Signature", "X-Forwarded-For", "Range"],
)
def test_a_header_of_odd_bytes(on_each_database, name):
    values = [b"", b"\xff\xfe", b"Bearer \xe9", b"Basic \xe9", b"Basic /w==", b"[", b"bytes=9-1"]
    values += [b'companion_session="\\000\\377"', b"http://[", b"a:b:c"]
    for route in (
        "GET /metrics",
        "POST /api/dialogues",
        "POST /webhooks/rest/webhook",
        "POST /webhooks/twilio/status",
        "GET /admin/studies/{key}",
        "GET /static/{file}",
        "GET /teach",
    ):
        things = Things(on_each_database)
        door = next(door for door in DOORS if door.route == route)
        call, headers = door.call(things), CALLERS["admin by cookie"](things)
        for value in values:
            response = send(things.service, door, call, headers | {name: value}, "admin")
            assert response.status_code < 500, (route, value)


def test_a_body_that_is_cut_off(on_each_database):
    """The service's log, which must stay empty, is read when it is closed."""
    service = on_each_database
    for door in (door for door in DOORS if door.parts.get("json") or door.parts.get("data")):
        things = Things(service)
        path = door.template.format(**door.call(things)["path"])
        kind = "json" if "json" in door.parts else "x-www-form-urlencoded"
        headers = CALLERS[insider(door)](things) | {"Content-Type": f"application/{kind}"}
        with closing(HTTPConnection("127.0.0.1", service.port)) as connection:
            connection.request(door.method, path, b"a=", headers | {"Content-Length": "9"})
    assert service.http.get("/healthz").is_success
