"""Each kind of caller, as the headers that they send."""

import json
from urllib.parse import quote, urlencode

from sqlalchemy import update
from twilio.request_validator import RequestValidator

from app.db.tables import logins
from app.services import accounts
from app.services.changes import COMMAND_LINE
from app.services.channels import rest
from app.web.access import SESSION_COOKIE
from tests.doors.damage import as_bytes
from tests.doors.things import METRICS_TOKEN, Things, unique
from tests.support.calls import AUTH_TOKEN
from tests.support.crowd import Worker

TWILIO_TOKENS = {"twilio": AUTH_TOKEN, "forged twilio": AUTH_TOKEN.upper()}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def cookie(member, origin=None):
    return {"Cookie": f"{SESSION_COOKIE}={member.session}", "Origin": origin or member.service.url}


def _revoked(things):
    admin = things.admin and things.staff("admin")  # The last one can't be revoked.
    things.write(accounts.revoke, admin.id)
    return admin


def _expired(things):
    admin = things.staff("admin")
    things.run(update(logins).filter_by(staff_id=admin.id).values(expires_at=1))
    return admin


def _revoked_key(things):
    others = Things(things.service)
    key = others.channel_key
    things.write(rest.revoke_key, others.key_id, COMMAND_LINE)
    return key


CALLERS = {
    "anonymous": lambda t: {},
    "made-up token": lambda t: bearer(unique()),
    "participant": lambda t: bearer(t.dialogue.token),
    "another participant": lambda t: bearer(t.service.dialogue().token),
    "worker": lambda t: bearer(t.worker.token),
    "another worker": lambda t: bearer(Worker(t.service, f"/study/{t.key}", "worker=w2").token),
    "connector": lambda t: bearer(t.channel_key),
    "revoked connector": lambda t: bearer(_revoked_key(t)),
    "scraper": lambda t: bearer(METRICS_TOKEN),
    "twilio": lambda t: {},
    "forged twilio": lambda t: {},
    "teacher": lambda t: bearer(t.teacher.token),
    "teacher by cookie": lambda t: cookie(t.teacher),
    "another teacher": lambda t: bearer(t.staff("teacher").token),
    "admin": lambda t: bearer(t.admin.token),
    "admin by cookie": lambda t: cookie(t.admin),
    "another site": lambda t: cookie(t.admin, "https://example.org"),
    "a sandboxed page": lambda t: cookie(t.admin, "null"),
    "a lookalike site": lambda t: cookie(t.admin, f"{t.service.url}0"),
    "revoked admin": lambda t: bearer(_revoked(t).token),
    "revoked admin by cookie": lambda t: cookie(_revoked(t)),
    "expired admin": lambda t: cookie(_expired(t)),
}


def send(service, door, call, headers, caller):
    """Encodes the call itself, as httpx won't write a NaN or a lone surrogate."""
    parts = {name: quote(as_bytes(str(part))) for name, part in call["path"].items()}
    query = urlencode(call.get("params", {}), errors="surrogatepass")
    url = f"{service.url}{door.template.format(**parts)}?{query}".removesuffix("?")
    fields = {name: as_bytes(str(value)) for name, value in call.get("data", {}).items()}
    body = {"content": call.get("content")}
    if "files" in call:
        body = {"data": fields, "files": call["files"]}
    elif "data" in call:
        body = {"content": urlencode(fields)}
        headers = headers | {"Content-Type": "application/x-www-form-urlencoded"}
    elif "json" in call:
        body = {"content": json.dumps(call["json"])}
        headers = headers | {"Content-Type": "application/json"}
    if caller in TWILIO_TOKENS:
        signed = {name: value.decode(errors="replace") for name, value in fields.items()}
        signature = RequestValidator(TWILIO_TOKENS[caller]).compute_signature(url, signed)
        headers = headers | {"X-Twilio-Signature": signature}
    service.http.cookies.clear()
    return service.http.request(door.method, url, headers=headers, **body)
