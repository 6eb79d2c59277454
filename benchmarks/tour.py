"""One visit to every page, endpoint and socket of a filled service, each call timed.

A tour undoes what it changes, or nearly, so that it can be repeated.
"""

import re
import secrets
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from fastapi.routing import iter_route_contexts
from sqlalchemy import func, select
from twilio.request_validator import RequestValidator

from app.db import channel_tables, tables
from app.web.access import SESSION_COOKIE
from app.web.application import create_app
from tests.support.calls import AUTH_TOKEN
from tests.support.service import Dialogue

SETTINGS = {"twilio_auth_token": AUTH_TOKEN}
TABLE = Path(__file__).parents[1] / "examples/cottages.csv"
PASSWORD = "a long enough password"
WISH = "Something cheap in the north"


def routes():
    """All that the application serves, named as a tour names them."""
    served = [
        (getattr(route, "methods", None) or ["WS"], route.path)
        for route in iter_route_contexts(create_app(None).routes)
        if route.path != "/static"
    ]
    return {
        f"{method} {path}" for methods, path in served for method in methods if method != "HEAD"
    }


def admin_pages(filled):
    """Each is a route, with any query, and the values to fill into it."""
    count = len(filled.dialogues)
    middle = filled.dialogues[count // 2]
    values = {"dialogue_id": middle["id"], "participant_id": middle["participant_id"]}
    values |= {"point": count * 2 // 3, "version": count // 4, "domain_id": 1, "part": 1}
    paths = [
        "/admin",
        "/api/admin/dashboard",
        "/admin/dialogues",
        "/admin/dialogues?outcome=failed&arm=2",
        "/admin/dialogues?only=excluded",
        "/admin/dialogues?only=taught&ending=our_fault",
        "/admin/dialogues?text=postcode",
        "/admin/dialogues?text=nobody+said+this",
        "/admin/dialogues?arm=1&point={point}",
        "/admin/dialogues/{dialogue_id}",
        "/admin/participants/{participant_id}",
        "/admin/releases",
        "/admin/releases?before={version}",
        "/admin/releases?arm=2",
        "/admin/arms",
        "/admin/settings",
        "/admin/tables",
        "/admin/tables/{domain_id}",
        "/admin/data",
        "/admin/changes",
        "/admin/channels",
        "/admin/team",
        "/admin/speech",
        "/api/admin/speech",
        "/admin/studies",
        "/admin/studies/new",
        "/admin/studies/{key}",
        "/admin/studies/{key}/edit",
        "/admin/studies/{key}/approvals.txt",
        "/admin/studies/{key}/bonuses-{part}.csv",
        "/admin/studies/{key}/workers.json",
        "/metrics",
    ]
    return paths, values | {"key": filled.study_key}


class Tour:
    def __init__(self, filled):
        self.filled, self.service = filled, filled.service
        self.seconds = defaultdict(list)
        self.values = admin_pages(filled)[1]

    @contextmanager
    def timing(self, name):
        began = time.perf_counter()
        yield
        self.seconds[name].append(time.perf_counter() - began)

    def call(self, name, bearer=None, status=None, headers=None, **given):
        """`name` is a method and a route. What is not for httpx is filled into the route."""
        options = {key: given.pop(key) for key in ("json", "data", "files") if key in given}
        method, path = name.format(**self.values | given).split()
        headers = headers or {"Authorization": f"Bearer {bearer or self.filled.admin.token}"}
        with self.timing(name):
            response = self.service.http.request(method, path, headers=headers, **options)
        expected = response.status_code == status if status else not response.is_error
        assert expected, f"{name}: {response.status_code} {response.text[-600:]}"
        return response

    def newest(self, table):
        return self.service.rows(select(func.max(table.c.id)))[0][0]

    def go_round(self):
        for path in admin_pages(self.filled)[0]:
            self.call(f"GET {path}")
        self.chat()
        self.teach()
        self.work_in_study()
        self.use_channels()
        self.manage_study()
        self.manage_arms()
        self.manage_data()

    def go_once(self):
        """What takes a second whatever the store holds: hashing passwords, starting processes."""
        self.manage_accounts()
        self.manage_tables()
        self.call("GET /admin/export?participant={participant_id}")

    def chat(self):
        for path in ("/healthz", "/", "/api/openapi.json", "/api/speech"):
            self.call(f"GET {path}")
        self.call("POST /api/speech", status=404)  # Off. It makes no use of the store.
        opening = self.call("POST /api/dialogues", json={"participant": "p" * 32}).json()
        chat, ours = Dialogue(self.service, opening), "/api/dialogues/{dialogue_id}"
        mine = {"bearer": chat.token, "dialogue_id": chat.id}
        spoken = {"turn": 1, "hypotheses": [{"text": WISH, "score": 0.9}]}
        self.call(f"POST {ours}/turns", json=spoken, **mine)
        with self.timing("WS /ws/dialogues/{dialogue_id}"), chat.socket(after=1) as socket:
            socket.send("turn", turn=2, text="Blorp")
            socket.expect("reply")
        self.call(f"GET {ours}", **mine)
        self.call(f"POST {ours}/feedback", json={"success": True}, **mine)
        self.chat_id = chat.id

    def teach(self):
        api, turn = "/api/teach", {"dialogue": self.chat_id, "turn": 2}
        dialogue, first = (
            f"{api}/dialogues/{{dialogue_id}}",
            {"dialogue_id": self.chat_id, "turn": 1},
        )
        with self.timing("WS /ws/teach"), self.filled.admin.console():
            pass
        self.call("GET /teach")
        for path in ("review", "dialogues", "inbox", "vocabulary"):
            self.call(f"GET {api}/{path}")
        self.call(f"GET {dialogue}")
        self.call(f"GET {dialogue}/turns/{{turn}}", **first)
        self.call(f"PUT {dialogue}/turns/{{turn}}/transcript", json={"said": WISH}, **first)
        self.call(f"PUT {dialogue}/verdict", json={"success": True}, **first)
        lesson = self.call(f"POST {api}/lessons", json=turn | {"action": 0}).json()["lesson"]
        self.call(f"DELETE {api}/lessons/{{lesson_id}}", lesson_id=lesson)
        synonym = {"phrase": "up top", "slot": "area", "value": "north"}
        for path, body in ("corrections", turn | {"acts": [{"act": "bye"}]}), ("synonyms", synonym):
            made = self.call(f"POST {api}/{path}", json=body).json()["correction"]
            self.call(f"DELETE {api}/corrections/{{correction_id}}", correction_id=made)
        self.call(f"POST {api}/dismissals", json=turn)
        self.call(f"POST {api}/practice", json={"seed": 1})

    def work_in_study(self):
        worker = secrets.token_hex(4)
        self.call("GET /study/{key}?worker={worker}", worker=worker)
        arrival = self.call("POST /api/studies/{key}/arrivals", json={"query": f"worker={worker}"})
        token = arrival.json()["pass"]
        self.call("GET /study/{key}/work")
        step = self.call("POST /api/study/consent", token, json={"given": True}).json()
        while step["step"] == "task":
            opening = self.call(
                "POST /api/study/dialogues", token, json={"task": step["task"]["id"]}
            )
            Dialogue(self.service, opening.json()).rate(True)
            step = self.call("POST /api/study/step", token).json()
        self.call("POST /api/study/answers", token, json={"answers": ["For the timing."]})

    def use_channels(self):
        key = _secret(self.call("POST /admin/channels/keys", data={"label": "Tour"}))
        self.call("POST /webhooks/rest/webhook", key, json={"sender": "s", "message": WISH})
        issued = self.newest(channel_tables.channel_keys)
        self.call("POST /admin/channels/keys/{key_id}/revoke", key_id=issued)
        form = {"CallSid": secrets.token_hex(8), "SpeechResult": WISH, "CallStatus": "completed"}
        for route, step in (("{step}", "begin"), ("status", "status")):
            url = f"{self.service.url}/webhooks/twilio/{step}"
            signed = {
                "X-Twilio-Signature": RequestValidator(AUTH_TOKEN).compute_signature(url, form)
            }
            self.call(f"POST /webhooks/twilio/{route}", headers=signed, data=form, step=step)

    def manage_study(self):
        form = {"name": secrets.token_hex(4), "instructions": "Chat.", "consent": "It is stored."}
        form |= {"tasks": 1, "quota": 1, "hold_minutes": 1, "reward": 0, "bonus_per_task": 0}
        form |= {"completion_code": "A", "no_consent_code": "B"}
        form |= {"access": "link", "worker_parameter": "worker"}
        key = _made(self.call("POST /admin/studies/new", data=form))
        self.call("POST /admin/studies/{key}/edit", data=form, key=key)
        for status in ("closed", "open"):
            self.call("POST /admin/studies/{key}/status", data={"status": status})
        self.call("POST /admin/studies/{key}/invitations", data={"count": 10})

    def manage_arms(self):
        self.call("POST /admin/arms", data={"name": secrets.token_hex(4)})
        added, latest = self.newest(tables.policies), self.service.status()["latest_version"]
        self.call("POST /admin/settings/{arm}/{order}", arm=added, order="retire")
        for number in (latest - 1, latest):
            self.call("POST /admin/releases/{arm}/serve/{number}", arm=1, number=number)
        self.call("POST /admin/releases/{arm}/{order}", arm=1, order="resume")

    def manage_data(self):
        self.call("POST /admin/data/retention", data={"days": "", "shown-days": "1"})
        self.call(
            "POST /admin/data/participant", data={"participant": self.values["participant_id"]}
        )
        one = "POST /admin/dialogues/{dialogue_id}/{treatment}"
        person = "POST /admin/participants/{participant_id}/{treatment}"
        for route in (one, person):
            self.call(route, treatment="exclude")
            self.call(route, treatment="include")
        leaver = self.service.rows(select(tables.dialogues).filter_by(id=self.chat_id))[0]
        self.call("POST /admin/dialogues/{dialogue_id}/delete", dialogue_id=leaver.id)
        self.call(
            "POST /admin/participants/{participant_id}/delete", participant_id=leaver.participant_id
        )

    def manage_tables(self):
        file = {"table": (TABLE.name, TABLE.read_bytes())}
        added = _made(self.call("POST /admin/tables/upload", files=file, data={"wording": "fresh"}))
        self.call("POST /admin/tables/{domain_id}", data={"message": WISH}, domain_id=added)
        self.call("POST /admin/tables/{domain_id}/discard", domain_id=added)
        self.call("POST /admin/tables/{domain_id}/switch")

    def manage_accounts(self):
        link = _secret(self.call("POST /admin/team/invitations", data={"role": "teacher"}))
        person = {"name": secrets.token_hex(4), "password": PASSWORD}
        self.values["token"] = link.rpartition("/")[2]
        self.call("GET /join/{token}")
        self.call("POST /join/{token}", data=person)
        self.call("GET /login")
        session = self.call("POST /login", data=person).cookies[SESSION_COOKIE]
        self.call("GET /account", session)
        self.call("POST /account/tokens", session, data={"label": "Tour"})
        login = self.newest(tables.logins)
        self.call("POST /account/tokens/{login_id}/revoke", session, login_id=login)
        change = {"current": PASSWORD, "new": PASSWORD.title()}
        session = self.call("POST /account/password", session, data=change).cookies[SESSION_COOKIE]
        self.call("POST /logout", session)
        teacher = self.newest(tables.staff)
        self.call("POST /admin/team/{staff_id}/reset", staff_id=teacher)
        invitation = self.newest(tables.invitations)
        self.call("POST /admin/team/invitations/{invitation_id}/cancel", invitation_id=invitation)
        self.call("POST /admin/team/{staff_id}/revoke", staff_id=teacher)

    def missed(self):
        return routes() - {name.partition("?")[0] for name in self.seconds}


def _secret(page):
    """What a page shows just once."""
    return re.search(r'<input[^>]* readonly[^>]* value="([^"]+)"', page.text)[1]


def _made(redirect):
    return redirect.headers["location"].partition("?")[0].rpartition("/")[2]
