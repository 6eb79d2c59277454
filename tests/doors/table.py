"""Every door of the service, who may pass it, and a call that does.

A value that is a function is given the `Things`. A part of a path that has no value here is the
thing of that name.
"""

from dataclasses import dataclass, field
from string import Formatter

from app.services.studies.plans import Plan
from tests.doors.samples import CSV
from tests.doors.things import PASSWORD, unique

ADMINS = {"admin", "admin by cookie"}
STAFF = ADMINS | {"teacher", "teacher by cookie", "another teacher"}
OTHER_SITES = {"another site", "a sandboxed page", "a lookalike site"}  # With an admin's cookie.
SHUT_OUT = {"revoked admin", "revoked admin by cookie", "expired admin", "made-up token"}
OUTSIDERS = {"anonymous", "participant", "another participant", "worker", "another worker"}
MACHINES = {"connector", "revoked connector", "scraper", "twilio", "forged twilio"}
ANYONE = STAFF | OTHER_SITES | SHUT_OUT | OUTSIDERS | MACHINES
WORKERS = {"worker", "another worker"}  # A pass opens only its holder's own record.


@dataclass
class Door:
    route: str
    allowed: set[str]
    status: int = 200
    writes: bool | None = False  # None where that depends on the caller.
    parts: dict = field(default_factory=dict)  # `path`, `params`, `json`, `data`, `files`
    refused_with: int | None = None  # Where the thing is denied, not the caller.

    def __post_init__(self):
        self.method, self.template = self.route.split()

    def __str__(self):
        words = [word for word in self.parts.get("path", {}).values() if isinstance(word, str)]
        return " ".join([self.route, *words])

    def call(self, things):
        names = [name for _, name, _, _ in Formatter().parse(self.template) if name]
        given = self.parts.get("path", {})
        call = {part: _filled(value, things) for part, value in self.parts.items()}
        call["path"] = {n: call["path"][n] if n in given else getattr(things, n) for n in names}
        return call


def _filled(value, things):
    if isinstance(value, dict):
        return {name: _filled(part, things) for name, part in value.items()}
    return value(things) if callable(value) else value


def reads(route, allowed, status=200, **parts):
    return Door(route, allowed, status, False, parts)


def writes(route, allowed, status=200, refused_with=None, **parts):
    return Door(route, allowed, status, True, parts, refused_with)


def form(route, data=None, **path):
    return writes(f"POST /admin/{route}", ADMINS, 303, path=path, data=data or {})


def pay_file(name, **path):
    """The first to be fetched brings the study's checks up to date."""
    path |= {"key": lambda things: things.finished_key}
    return Door(f"GET /admin/studies/{{key}}/{name}", ADMINS, writes=None, parts={"path": path})


def page(route, **params):
    return reads(f"GET /admin{route}", ADMINS, params=params)


def phone(step, kind=writes, **fields):
    def data(things):
        call = {"CallSid": unique(), "From": "+441632960001"} if step == "begin" else things.call
        return call | fields

    params = {"turn": 2 if step == "turn" else 1, "tries": 0}
    return kind(
        "POST /webhooks/twilio/{step}", {"twilio"}, path={"step": step}, params=params, data=data
    )


def plan(things):
    fields = Plan(name=unique()).model_dump(mode="json")
    return fields | {"arms": things.main_arm.id, "questions": "How was it?"}


SAME_SITE = ANYONE - OTHER_SITES
OWNER = {"participant"}
THEIR_TEACHER = {"teacher", "teacher by cookie"}
THAI = {"act": "inform", "slot": "food", "value": "thai"}
SEARCH = {
    "text": "thai",
    "arm": 1,
    "users": "live",
    "outcome": "open",
    "ending": "goodbye",
    "only": "taught",
    "participant": lambda t: t.participant_id,
    "before": "fff",
    "point": 1,
    "first_version": 0,
    "last_version": 1,
    "since": "2020-01-01",
    "until": "2999-01-01",
}
ARM_SETTINGS = {
    "name": lambda _: unique(),
    "weight": 2,
    "scheme": "default",
    "budget": 500,
    "teacher_deadline": 10,
    "safety_threshold": 0.5,
    "guarded": "true",
    "unsure_below": 1,
    "failure_ratio": 1,
    "failure_window": 5,
    "important_above": 1,
    "ask_probability": 0.5,
}
NEW_ARM = {
    "name": lambda t: t.room_for_an_arm,
    "start": "rules",
    "weight": 0,
    "scheme": "default",
    "budget": 10,
    "learner": "dqn",
    "tracker": "focus",
}
CHOICES = {
    "title": lambda _: unique(),
    "thing": "inn",
    "name": "Name",
    "search": "Town",
    "ignore": "Phone",
    "sheet": "",
    "decimal": ".",
    "header-row": 1,
    "wording": "fresh",
}

DOORS = [
    # Anyone's
    reads("GET /", ANYONE),
    reads("GET /healthz", ANYONE),
    reads("GET /api/openapi.json", ANYONE),
    reads("HEAD /api/openapi.json", ANYONE),
    reads("GET /static/{file}", ANYONE, path={"file": "js/chat.js"}),
    reads("HEAD /static/{file}", ANYONE, path={"file": "js/chat.js"}),
    reads("GET /api/speech", ANYONE),
    reads("POST /api/speech", SAME_SITE, 404),  # Off here. The recogniser's own tests turn it on.
    # Chat
    writes("POST /api/dialogues", ANYONE, json={"participant": "a-secret-of-their-own"}),
    reads("GET /api/dialogues/{dialogue_id}", OWNER),
    writes("POST /api/dialogues/{dialogue_id}/turns", OWNER, json={"turn": 2, "text": "cheap"}),
    writes("POST /api/dialogues/{dialogue_id}/feedback", OWNER, json={"success": True}),
    # Studies
    reads("GET /study/{key}", ANYONE, params={"worker": "w9"}),
    reads("GET /study/{key}/work", ANYONE),
    writes("POST /api/studies/{key}/arrivals", ANYONE, json={"query": "worker=w9"}),
    reads("POST /api/study/step", WORKERS),
    writes("POST /api/study/consent", WORKERS, json={"given": True}),
    writes("POST /api/study/dialogues", {"worker"}, 200, 409, json={"task": lambda t: t.task}),
    Door(
        "POST /api/study/answers",
        WORKERS,
        parts={"json": lambda t: t.finished_key and {"answers": ["Fine"]}},
        writes=None,
    ),
    # Channels
    writes("POST /webhooks/rest/webhook", {"connector"}, json={"sender": "ann", "message": "hi"}),
    phone("voice", reads),
    phone("begin", SpeechResult="thai food", Confidence="0.9"),
    phone("turn", SpeechResult="cheap", Confidence="0.9"),
    phone("hold", reads),
    phone("rating", Digits="1"),
    writes(
        "POST /webhooks/twilio/status",
        {"twilio"},
        204,
        data=lambda t: t.call | {"CallStatus": "completed"},
    ),
    reads("GET /metrics", ADMINS | {"scraper"}),
    # Accounts
    reads("GET /login", SAME_SITE, params={"next": "/teach"}),
    writes(
        "POST /login",
        SAME_SITE,
        303,
        data={"name": lambda t: t.teacher.name, "password": PASSWORD, "next": "/teach"},
    ),
    writes("POST /logout", STAFF, 303),
    reads("GET /join/{token}", SAME_SITE),
    writes(
        "POST /join/{token}",
        SAME_SITE,
        303,
        data={"name": lambda _: unique(), "password": PASSWORD},
    ),
    reads("GET /account", STAFF),
    writes("POST /account/password", STAFF, 303, data={"current": PASSWORD, "new": PASSWORD * 2}),
    writes("POST /account/tokens", STAFF, data={"label": "A script"}),
    writes("POST /account/tokens/{login_id}/revoke", THEIR_TEACHER, 303, 404),
    # Teaching
    reads("GET /teach", STAFF),
    reads("GET /api/teach/review", STAFF, params={"skip": lambda t: f"{t.dialogue_id}:1"}),
    writes(
        "POST /api/teach/lessons",
        STAFF,
        json=lambda t: t.turn_named | {"source": "review", "action": 1, "seconds": 2.5},
    ),
    writes("DELETE /api/teach/lessons/{lesson_id}", THEIR_TEACHER | ADMINS, 204, 404),
    reads("GET /api/teach/dialogues", STAFF),
    reads("GET /api/teach/dialogues/{dialogue_id}", STAFF),
    reads("GET /api/teach/dialogues/{dialogue_id}/turns/{turn}", STAFF, path={"turn": 1}),
    writes(
        "PUT /api/teach/dialogues/{dialogue_id}/turns/{turn}/transcript",
        STAFF,
        204,
        path={"turn": 1},
        json={"said": "thai food"},
    ),
    writes(
        "PUT /api/teach/dialogues/{dialogue_id}/verdict",
        STAFF,
        204,
        path={"dialogue_id": lambda t: t.ended_id},
        json={"success": False},
    ),
    reads("GET /api/teach/inbox", STAFF),
    reads("GET /api/teach/vocabulary", STAFF),
    writes("POST /api/teach/corrections", STAFF, json=lambda t: t.turn_named | {"acts": [THAI]}),
    writes(
        "POST /api/teach/synonyms",
        STAFF,
        json={"phrase": "bangkok", "slot": "food", "value": "thai"},
    ),
    writes("DELETE /api/teach/corrections/{correction_id}", STAFF, 204),
    writes("POST /api/teach/dismissals", STAFF, 204, json=lambda t: t.unclear_turn),
    reads("POST /api/teach/practice", STAFF, json={"seed": 1, "actions": [0]}),
    # Admins
    page("", arm=1, users="live", done="add"),
    reads("GET /api/admin/dashboard", ADMINS, params={"arm": 1, "users": "live"}),
    reads("GET /api/admin/speech", ADMINS),
    page("/speech"),
    page("/changes", before=100),
    page("/team"),
    writes("POST /admin/team/invitations", ADMINS, data={"role": "admin"}),
    form("team/invitations/{invitation_id}/cancel"),
    writes("POST /admin/team/{staff_id}/reset", ADMINS),
    form("team/{staff_id}/revoke"),
    page("/channels"),
    writes("POST /admin/channels/keys", ADMINS, data={"label": "A connector"}),
    form("channels/keys/{key_id}/revoke"),
    page("/dialogues", **SEARCH),
    page("/dialogues/{dialogue_id}"),
    form("dialogues/{dialogue_id}/{treatment}", treatment="exclude"),
    form(
        "dialogues/{dialogue_id}/{treatment}",
        treatment="include",
        dialogue_id=lambda t: t.excluded("dialogues", t.dialogue_id),
    ),
    form("dialogues/{dialogue_id}/{treatment}", treatment="delete"),
    page("/participants/{participant_id}"),
    form("participants/{participant_id}/{treatment}", treatment="exclude"),
    form(
        "participants/{participant_id}/{treatment}",
        treatment="include",
        participant_id=lambda t: t.excluded("participants", t.participant_id),
    ),
    form("participants/{participant_id}/{treatment}", treatment="delete"),
    page("/data"),
    page("/export", format="csv", arm=1, participant=lambda t: t.participant_id),
    form("data/retention", {"days": lambda t: 100 + t.staff_id}),
    reads(
        "POST /admin/data/participant",
        ADMINS,
        303,
        data={"participant": lambda t: t.participant_id},
    ),
    page("/releases", arm=1, users="live", before=5, learned=0),
    form("releases/{arm}/{order}", order="freeze"),
    form("releases/{arm}/{order}", order="resume", arm=lambda t: t.change_arm(t.arm, frozen=True)),
    form("releases/{arm}/{order}", order="retrain"),
    form("releases/{arm}/serve/{number}", number=0),
    page("/arms", users="live"),
    form("arms", NEW_ARM),
    page("/settings", arm=1),
    form("settings/{arm}/{order}", ARM_SETTINGS, order="save"),
    form("settings/{arm}/{order}", {"amount": 10}, order="top-up"),
    form("settings/{arm}/{order}", order="retire"),
    form(
        "settings/{arm}/{order}",
        order="bring-back",
        arm=lambda t: t.change_arm(t.arm, active=False, retired=True),
    ),
    form("settings/{arm}/{order}", order="make-main"),
    page("/studies"),
    page("/studies/new", preset="prolific"),
    form("studies/new", plan),
    page("/studies/{key}", start=0),
    page("/studies/{key}/edit"),
    form("studies/{key}/edit", plan),
    form("studies/{key}/status", {"status": "closed"}),
    writes("POST /admin/studies/{key}/invitations", ADMINS, data={"count": 2}),
    pay_file("approvals.txt"),
    pay_file("bonuses-{part}.csv", part=1),
    pay_file("workers.json"),
    page("/tables"),
    writes(
        "POST /admin/tables/upload", ADMINS, 303, data=CHOICES, files={"table": ("inns.csv", CSV)}
    ),
    page("/tables/{domain_id}"),
    reads("POST /admin/tables/{domain_id}", ADMINS, data={"message": "with a sauna"}),
    form("tables/{domain_id}/switch"),
    form("tables/{domain_id}/discard"),
]

# Who gets past the hello, and the frame that they then get.
SOCKETS = {"/ws/dialogues/{dialogue_id}": (OWNER, "ready"), "/ws/teach": (STAFF, "status")}
