import re

import httpx
import pytest
from sqlalchemy import select

from app.db.tables import invitations, logins, staff

PASSWORD = "a long enough password"


@pytest.fixture
def site(new_service):
    return new_service().start()


@pytest.fixture
def visitor(site):
    """Makes browsers, each with its own cookies."""
    clients = []

    def make():
        clients.append(httpx.Client(base_url=site.url, trust_env=False, timeout=60))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


@pytest.fixture
def admin(site, visitor):
    return join(visitor(), site.first_admin_link, "Admin")


def join(browser, link, name, password=PASSWORD):
    assert browser.post(link, data={"name": name, "password": password}).status_code == 303
    return browser


def log_in(browser, name, password=PASSWORD, **more):
    return browser.post("/login", data={"name": name, "password": password, **more})


def secret_in(page):
    return re.search(r'id="secret"[^>]* value="([^"]+)"', page.text)[1]


def invite(admin, role="teacher"):
    return secret_in(admin.post("/admin/team/invitations", data={"role": role}))


def test_the_first_link_works_once_and_nothing_else_gets_in(site, visitor):
    earlier = site.first_admin_link
    site.stop()
    link, stranger = site.start().first_admin_link, visitor()
    assert site.rows(select(staff)) == []
    for page in ("/teach", "/admin", "/account"):
        assert stranger.get(page).headers["location"] == f"/login?next={page}"
    assert stranger.post(link, data={"name": "a", "password": "short"}).status_code == 422
    assert join(visitor(), link, "Admin").get("/admin").status_code == 200
    for used in (link, earlier):
        assert stranger.post(used, data={"name": "b", "password": PASSWORD}).status_code == 404
    site.stop()
    assert "first admin" not in site.start().output
    stored = str([site.rows(select(table)) for table in (staff, logins, invitations)])
    assert PASSWORD not in stored


def test_a_teacher_may_teach_but_not_administer(admin, visitor):
    link, teacher = invite(admin), visitor()
    assert teacher.post(link, data={"name": " ADMIN ", "password": PASSWORD}).status_code == 409
    join(teacher, link, "<b>Teacher</b>")
    assert teacher.get("/teach").status_code == 200
    for path in ("/admin", "/admin/team", "/api/admin/dashboard"):
        assert teacher.get(path).status_code == 403
    assert teacher.post("/admin/team/invitations", data={"role": "admin"}).status_code == 403
    assert "&lt;b&gt;Teacher" in admin.get("/admin/team").text
    assert admin.post("/admin/team/1/revoke").status_code == 409
    admin.post("/admin/team/2/revoke")
    assert teacher.get("/teach").status_code == 303
    assert log_in(teacher, "<b>Teacher</b>").status_code == 401


def test_signing_out_ends_the_session_on_the_server(site, admin):
    cookies = dict(admin.cookies)
    admin.post("/logout")
    admin.cookies.update(cookies)
    assert admin.get("/admin").status_code == 303


def test_a_new_password_shuts_out_old_sessions_and_tokens(site, admin, visitor):
    other = visitor()
    log_in(other, "admin")
    token = secret_in(admin.post("/account/tokens", data={"label": "script"}))
    bearer = {"Authorization": f"Bearer {token}"}
    assert site.http.get("/api/teach/review", headers=bearer).status_code == 200
    change = {"current": "not the password", "new": "another long password"}
    assert admin.post("/account/password", data=change).status_code == 422
    admin.post("/account/password", data=change | {"current": PASSWORD})
    assert (admin.get("/teach").status_code, other.get("/teach").status_code) == (200, 303)
    assert site.http.get("/api/teach/review", headers=bearer).status_code == 401
    assert log_in(other, "Admin").status_code == 401
    assert log_in(other, "Admin", change["new"]).status_code == 303


def test_guessing_is_throttled_and_a_reset_link_lets_the_owner_back(site, admin, visitor):
    guesser = visitor()
    statuses = [log_in(guesser, "Admin", f"guess {n}").status_code for n in range(11)]
    assert statuses == [401] * 10 + [429]
    assert log_in(guesser, "Admin").status_code == 429
    link = site.run("invite", "--reset", "admin", "--port", site.port).stdout.strip()
    join(visitor(), link, "", "a third long password")
    assert log_in(guesser, "Admin", "a third long password").status_code == 303


@pytest.mark.parametrize("elsewhere", ["https://example.org", "//example.org", "/\\example.org"])
def test_signing_in_never_leads_off_the_site(admin, elsewhere):
    assert log_in(admin, "Admin", next=elsewhere).headers["location"] == "/teach"


@pytest.mark.parametrize("origin", ["http://127.0.0.1:1", "null"])
def test_another_sites_forms_and_sockets_are_refused(site, admin, origin):
    foreign = {"Origin": origin}
    for path in ("/login", "/logout", "/account/tokens", "/admin/team/1/reset"):
        assert admin.post(path, headers=foreign).status_code == 403
    cookie = {"Cookie": f"companion_session={admin.cookies['companion_session']}"}
    with site.socket("/ws/teach", {}, additional_headers=cookie | foreign) as socket:
        assert socket.expect("error", "status")["error"] == "cross_origin"
    with site.socket("/ws/teach", {}, additional_headers=cookie | {"Origin": site.url}) as socket:
        assert socket.expect("status")["on_duty"]
    with site.socket("/ws/teach", {"token": site.dialogue().token}) as socket:
        assert socket.expect("error", "status")["status"] == 401
