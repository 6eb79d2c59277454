"""Who a study's link says that its visitor is."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from sqlalchemy import Connection, select

from app.db.study_tables import study_invitations
from app.services.refusals import Forbidden, Invalid, Refusal, Unavailable
from app.services.studies.plans import Access, Study
from app.services.tokens import token_hash
from app.settings import Settings

Query = Sequence[tuple[str, str]]

INVITATION = "invitation"
PROLIFIC_TOKEN = "prolific_token"
KEY_LIFE_SECONDS = 24 * 3600
CLOCK_SKEW_SECONDS = 10
GO_BACK = "Please open the study again from the page that sent you here."

# Ids go into payment files, so they hold nothing that a spreadsheet or a CSV reader acts on.
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@+:-]{0,99}")
_PLACEHOLDER = re.compile(
    r".*[{}<>\[\]%$].*|undefined|null|none|id|.*_not_available|(worker|prolific|session|study)_?p?id",
    re.IGNORECASE | re.DOTALL,
)


class Identity(NamedTuple):
    worker: str
    submission: str = ""


class Anonymous(Refusal):
    """The link names nobody, as a platform's preview does."""

    status = 200


def identify(connection: Connection, study: Study, query: Query, settings: Settings) -> Identity:
    plan = study.plan
    if any(name == INVITATION for name, _ in query):
        return _invited(connection, study, _only(query, INVITATION))
    if plan.access is Access.INVITED:
        raise Forbidden(
            "not_invited", "This study is by invitation. Use the link that you were sent."
        )
    values = {name: _only(query, name) for name in plan.parameters}
    if not any(values.values()):
        raise Anonymous("preview", f"This is a preview: the link has no worker id in it. {GO_BACK}")
    for name, value in values.items():
        if not value:
            raise Invalid("missing_id", f"Your link is missing its {name}. {GO_BACK}")
        if _PLACEHOLDER.fullmatch(value):
            raise Anonymous(
                "preview", f"This is a preview: {name} in the link isn't filled in. {GO_BACK}"
            )
        if not _ID.fullmatch(value):
            raise Invalid("bad_id", f"The {name} in your link doesn't look like an id. {GO_BACK}")
    if plan.access is Access.SECURE:
        claims = _verified(_only(query, PROLIFIC_TOKEN), study, settings)
        signed = claims["prolific"]
        same_submission = values.get(plan.submission_parameter, claims["sub"]) == claims["sub"]
        if (
            not same_submission
            or not isinstance(signed, dict)
            or not values.items() <= signed.items()
        ):
            raise Forbidden("bad_token", f"This link was made for somebody else. {GO_BACK}")
    return Identity(values[plan.worker_parameter], values.get(plan.submission_parameter, ""))


def _only(query: Query, name: str) -> str:
    """A parameter given twice is fine if it says the same twice, or once as a placeholder."""
    given = {value.strip() for key, value in query if key == name} - {""}
    real = {value for value in given if not _PLACEHOLDER.fullmatch(value)}
    if len(real) > 1:
        raise Invalid("repeated_id", f"Your link has two different values for {name}. {GO_BACK}")
    return min(real or given, default="")


def _invited(connection: Connection, study: Study, token: str) -> Identity:
    number = connection.scalar(
        select(study_invitations.c.number).filter_by(
            study_id=study.id, token_hash=token_hash(token)
        )
    )
    if number is None:
        raise Forbidden("not_invited", "That invitation isn't valid. Check that the link is whole.")
    return Identity(f"invitation {number}")  # No id in a link has a space, so none can claim this.


def _verified(token: str, study: Study, settings: Settings) -> dict[str, Any]:
    import jwt  # With its cryptography it weighs 10 MiB, and few studies need it.

    unverified = Forbidden("bad_token", f"We couldn't verify your link. {GO_BACK}")
    try:
        claims = jwt.decode(
            token,
            _keys(settings.prolific_keys_url).get_signing_key_from_jwt(token),
            algorithms=["RS256"],
            leeway=CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "aud", "sub", "prolific"], "verify_aud": False},
        )
    except jwt.ExpiredSignatureError:
        raise Forbidden(
            "expired_token", f"Your link has expired, but any work you did is safe. {GO_BACK}"
        ) from None
    except jwt.PyJWKClientConnectionError:
        raise Unavailable(
            "no_keys", f"We can't check links just now. Wait a minute. {GO_BACK}"
        ) from None
    except jwt.PyJWTError:
        raise unverified from None
    audiences = claims["aud"] if isinstance(claims["aud"], list) else [claims["aud"]]
    if not any(_is_ours(str(audience), study.link(settings.address)) for audience in audiences):
        raise unverified
    return claims


def _is_ours(audience: str, link: str) -> bool:
    """Prolific's docs say "the domain": accept ours bare, as an origin, or as this study's link."""
    ours = urlsplit(link)
    named = audience.partition("?")[0].rstrip("/")
    return named in (ours.hostname, ours.netloc, f"{ours.scheme}://{ours.netloc}", link)


@cache
def _keys(url: str) -> Any:
    import jwt

    return jwt.PyJWKClient(url, lifespan=KEY_LIFE_SECONDS, timeout=5)
