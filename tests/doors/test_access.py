"""Every route and socket, tried by every kind of caller, against the table of who may do what."""

import re
from dataclasses import replace
from typing import Literal, get_args, get_origin, get_type_hints

import pytest
from fastapi.routing import iter_route_contexts
from sqlalchemy import select
from starlette.routing import Mount
from websockets.exceptions import ConnectionClosed, InvalidStatus

from app.db import tables
from app.services import accounts
from app.services.runtime import Runtime
from app.settings import Settings
from app.web.application import create_app
from tests.doors.callers import CALLERS, bearer, send
from tests.doors.table import ANYONE, DOORS, SOCKETS
from tests.doors.things import Things

METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"}


@pytest.fixture(scope="module")
def service(serving):
    with serving() as service:
        yield service


def contents(service):
    """All that is stored, but for what refusals and the passing of time do change."""
    kept = (t for t in tables.metadata.sorted_tables if t.name not in ("rate_counts", "seats"))
    with service.store() as store, store.read() as connection:
        driver = connection.connection.driver_connection
        return {t.name: driver.execute(f'SELECT * FROM "{t.name}"').fetchall() for t in kept}


def changed(before, after):
    return [name for name in before if before[name] != after[name]]


def test_the_table_knows_every_route(service):
    with service.store() as store:
        app = create_app(Runtime(Settings(**service.settings, speech="server"), store))
    found = set()
    for route in iter_route_contexts(app.routes):
        if isinstance(route.route, Mount):
            found |= {f"{method} {route.path}/{{file}}" for method in ("GET", "HEAD")}
            continue
        found |= {f"{method} {route.path}" for method in route.methods or ["SOCKET"]}
        for name, kind in get_type_hints(route.endpoint).items():
            if get_origin(kind) is Literal and f"{{{name}}}" in route.path:
                tried = {d.parts["path"][name] for d in DOORS if d.template == route.path}
                assert tried == set(get_args(kind))
    assert found == {door.route for door in DOORS} | {f"SOCKET {path}" for path in SOCKETS}
    assert set(CALLERS) == ANYONE


def is_refusal(response, door):
    if response.status_code == 303:
        return (
            response.headers["location"].startswith("/login")
            and "set-cookie" not in response.headers
        )
    return response.status_code in (401, 403, door.refused_with)


@pytest.mark.parametrize("door", DOORS, ids=str)
def test_a_door_opens_only_to_those_in_the_table(service, door):
    things = Things(service)
    call = door.call(things)
    refused = {caller: CALLERS[caller](things) for caller in sorted(ANYONE - door.allowed)}
    before = contents(service)
    for caller, headers in refused.items():
        response = send(service, door, call, headers, caller)
        assert is_refusal(response, door), (caller, response.status_code)
        if door.method == "GET" and caller in ("anonymous", "teacher"):
            head = replace(door, route=f"HEAD {door.template}")  # A GET route answers this too.
            assert is_refusal(send(service, head, call, headers, caller), door), caller
    assert changed(before, contents(service)) == []

    for caller in sorted(door.allowed):
        headers = CALLERS[caller](things)
        before = contents(service)
        response = send(service, door, call, headers, caller)
        assert response.status_code == door.status, (caller, response.text[-2000:])
        assert not is_refusal(response, door), caller
        assert door.writes in (None, bool(changed(before, contents(service)))), caller
        if door.writes:
            things = Things(service)
            things.switch_back()
            call = door.call(things)


def test_no_other_method_gets_in(service):
    things = Things(service)
    calls = {door.template: door for door in DOORS}
    calls = {template: door.call(Things(service))["path"] for template, door in calls.items()}
    dialogue_id = things.dialogue_id
    headers, before = bearer(things.admin.token), contents(service)
    for template, parts in calls.items():
        path = template.format(**parts)
        fitting = (d for d in DOORS if re.fullmatch(re.sub("{.*?}", ".+?", d.template), path))
        known = {d.method for d in fitting if d.template.count("/") == template.count("/")}
        for method in METHODS - known - ({"HEAD"} if "GET" in known else set()):
            response = service.http.request(method, path, headers=headers)
            assert response.status_code == 405, (method, path)
        with pytest.raises(InvalidStatus, match="403"), service.socket(path):
            pass
    for template in SOCKETS:
        assert service.http.get(template.format(dialogue_id=dialogue_id)).status_code == 404
    assert changed(before, contents(service)) == []


@pytest.mark.parametrize("template", SOCKETS)
def test_a_socket_opens_only_to_those_in_the_table(service, template):
    things, (allowed, first_frame) = Things(service), SOCKETS[template]
    path = template.format(dialogue_id=things.dialogue_id)
    for caller in sorted(ANYONE):
        headers = CALLERS[caller](things)
        token = headers.pop("Authorization", "").removeprefix("Bearer ")
        before, seats = contents(service), set(service.rows(select(tables.seats.c.id)))
        with service.socket(path, {"token": token}, additional_headers=headers) as socket:
            frame = socket.expect("error", first_frame)
            if caller in allowed:
                assert frame["type"] == first_frame, (caller, frame)
                continue
            assert frame.get("status") in (401, 403), (caller, frame)
            with pytest.raises(ConnectionClosed):
                socket.expect()
        assert changed(before, contents(service)) == []
        assert set(service.rows(select(tables.seats.c.id))) <= seats


def test_a_revoked_teacher_loses_an_open_console(service):
    things = Things(service)
    with things.teacher.console() as console:
        things.write(accounts.revoke, things.teacher.id)
        assert console.expect("error")["error"] == "signed_out"


def test_the_schema_names_the_credentials_that_the_table_does(service):
    holders = {
        "dialogueToken": "participant",
        "studyPass": "worker",
        "staffToken": "admin",
        "staffLogin": "admin by cookie",
        "channelKey": "connector",
        "channelPassword": "connector",
    }
    paths = service.http.get("/api/openapi.json").json()["paths"]
    for door in DOORS:
        if door.template.startswith("/api/") and "openapi" not in door.template:
            assert door.method.lower() in paths[door.template]
        if operation := paths.get(door.template, {}).get(door.method.lower()):
            named = {holders[scheme] for choice in operation["security"] for scheme in choice}
            expected = (
                set() if "anonymous" in door.allowed else set(holders.values()) & door.allowed
            )
            assert named == expected, door.route


@pytest.mark.parametrize("path", ["..%2fapp/settings.py", "%2e%2e/pyproject.toml", "%00", "js"])
def test_the_static_files_are_all_that_their_mount_serves(service, path):
    assert service.http.get(f"/static/{path}").status_code == 404
