"""An admin's use of the pages, without a browser."""

import html
import re


def submit(admin, path, files=None, **fields):
    headers = {"Authorization": f"Bearer {admin.token}"}
    return admin.service.http.post(f"/admin/{path}", data=fields, files=files, headers=headers)


def accept(admin, path, files=None, **fields):
    """Submit a form that must be accepted, and return where it leads."""
    response = submit(admin, path, files, **fields)
    assert response.status_code == 303, refusal(response)
    return response.headers["location"]


def refusal(response):
    assert 400 <= response.status_code < 500
    return html.unescape(re.search(r'role="alert">([^<]+)', response.text)[1])


def page(admin, path):
    return html.unescape(admin.call("GET", path).raise_for_status().text)


def listed(admin, query):
    return re.findall(r'/admin/dialogues/(\w+)"', page(admin, f"/admin/dialogues?{query}"))


def start(service, participant):
    opened = service.http.post("/api/dialogues", json={"participant": participant})
    return opened.raise_for_status().json()
