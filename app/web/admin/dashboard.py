"""The dashboard, and the same figures for Prometheus."""

import hmac

import orjson
from fastapi import APIRouter, Request
from fastapi.responses import Response

from app.services.admin.dashboard import dashboard
from app.services.admin.outcomes import Users
from app.services.refusals import Forbidden, Refusal
from app.services.tokens import token_hash
from app.web.access import Services, bearer_token, identify
from app.web.admin.visits import Number, Visit

router = APIRouter(tags=["admin"])


@router.get("/admin", include_in_schema=False)
async def dashboard_page(visit: Visit, arm: Number = None, users: Users | None = None) -> Response:
    return visit.show("dashboard", choice=await visit.choose(arm, users))


@router.get("/api/admin/dashboard")
async def figures(visit: Visit, arm: Number = None, users: Users | None = None) -> Response:
    choice = await visit.choose(arm, users)
    report = await visit.services.database.report(dashboard, choice.line.id, choice.users)
    body = orjson.dumps(report, option=orjson.OPT_NON_STR_KEYS)
    return Response(body, media_type="application/json")


@router.get("/metrics", include_in_schema=False)
async def read_metrics(request: Request, services: Services) -> Response:
    secret, given = services.settings.metrics_token, bearer_token(request) or ""
    if not (secret and hmac.compare_digest(token_hash(secret), token_hash(given))):
        try:
            if not (await identify(request)).is_admin:
                raise Forbidden("admins_only", "Only an admin may read the metrics.")
        except Refusal as refusal:  # A scraper wants a status, not the sign-in page.
            return Response(str(refusal), refusal.status, {"WWW-Authenticate": "Bearer"})
    from prometheus_client import CONTENT_TYPE_LATEST  # Here, as it is large and few use it.

    from app.services.admin import metrics

    text = await services.database.report(metrics.exposition, services.board.teachers_on_duty)
    return Response(text, media_type=CONTENT_TYPE_LATEST)
